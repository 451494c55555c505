package kernel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/symbol"
)

// names is a list that may be used for a request.
type names struct {
	*kallsyms.Table
	fit
	path string
}

// fit is how a list relates to the recording.
type fit struct {
	slide    uint64 // of the core kernel
	sameBoot bool   // its modules and generated code are where the recording had them
	doubt    string // why it is unverified; empty if it is proven
}

// chooseKallsyms returns the first list that fits the request, or nil. Only for the core kernel may it be of
// another boot. The caller may add a check of its own.
func (j *job) chooseKallsyms(check func(kallsyms.Outline) error) *names {
	if path := j.options.Kallsyms; path == j.machine.kallsyms && j.machine.hasOtherBuild(j.Env) {
		j.refuse(path, symbol.RoleKallsyms, "it is of the kernel that runs here, which has another build ID")
	} else if path != "" {
		if n := j.tryList(listCandidate{at(path).usual(), given}, check); n != nil {
			return n
		}
	}
	for _, c := range j.listCandidates() {
		if j.ctx.Err() != nil || c.origin == systemMap && j.Binary.Kind != symbol.KernelImage {
			break
		}
		if c.Path == j.options.Kallsyms || !j.present(c) {
			continue
		}
		if n := j.tryList(c, check); n != nil {
			return n
		}
	}
	return nil
}

// present reports whether there is something to read at a candidate's place.
func (j *job) present(c listCandidate) bool {
	trial := locate.Trial{Role: symbol.RoleKallsyms}
	if trial.Try(c.Candidate, func(*symbol.Attempt) error { return locate.Missing(c.Path) }) {
		return true
	}
	for _, failure := range trial.Attempts {
		j.record(failure)
	}
	return false
}

func (j *job) tryList(c listCandidate, check func(kallsyms.Outline) error) *names {
	var f fit
	var unfit error
	table, err := j.load(c, func(o kallsyms.Outline) bool {
		f, unfit = j.judge(o, c.origin)
		if unfit == nil && check != nil {
			unfit = check(o)
		}
		return unfit == nil
	})
	switch {
	case err != nil:
		j.record(listFailure(c, err))
		return nil
	case errors.Is(unfit, errNoModules):
		j.record(symbol.Attempt{Path: c.Path, Role: symbol.RoleKallsyms, Outcome: symbol.FileNotFound, Detail: unfit.Error()})
		return nil
	case unfit != nil:
		j.refuse(c.Path, symbol.RoleKallsyms, unfit.Error())
		return nil
	}
	attempt := symbol.Attempt{Path: c.Path, Role: symbol.RoleKallsyms, Outcome: symbol.NoDebugInfo, Unverified: f.doubt != "", Detail: f.doubt}
	if table.CutShort() {
		attempt.Detail, attempt.Remedy = "it stops before _etext, so it may be cut off", saveKallsyms
	}
	j.record(attempt)
	return &names{table, f, c.Path}
}

func listFailure(c listCandidate, err error) symbol.Attempt {
	attempt := locate.Failure(c.Path, symbol.RoleKallsyms, err)
	switch {
	case errors.Is(err, kallsyms.ErrZeroed) && c.origin == running:
		attempt.Detail = "every address in it is zero: the kernel hides them from this user"
		attempt.Remedy = "run profsym as root, or save a copy with `sudo cat /proc/kallsyms > kallsyms` and pass --kallsyms kallsyms; " + unhide
	case errors.Is(err, kallsyms.ErrZeroed):
		attempt.Detail = "every address in it is zero: it was saved by a user from whom the kernel hides them"
		attempt.Remedy = saveKallsyms + "; " + unhide
	case errors.Is(err, kallsyms.ErrELF) && c.origin == given:
		attempt.Remedy = "pass a vmlinux with --vmlinux"
	case errors.Is(err, kallsyms.ErrPlaceholder) && c.origin != given:
		attempt.Outcome = symbol.FileNotFound
	case errors.Is(err, kallsyms.ErrPlaceholder):
		attempt.Remedy = "use the System.map in /usr/lib/debug/boot, which comes with the kernel's -dbg package"
	}
	return attempt
}

var errNoModules = errors.New("it lists the core kernel alone, and no modules")

// judge returns how a list fits the recording, or why it does not.
func (j *job) judge(o kallsyms.Outline, from origin) (fit, error) {
	forCore := j.Binary.Kind == symbol.KernelImage
	if !forCore && len(o.Modules) == 0 {
		return fit{}, errNoModules
	}
	sameExtent, err := j.checkBuild(o.Landmarks)
	if err != nil {
		return fit{}, err
	}
	var hasBuild, thisBoot, otherBoot bool
	if from == running {
		hasBuild = j.machine.hasBuild(j.Env)
		thisBoot, otherBoot = j.machine.inBoot(j.Env)
	}
	slide, anchored := j.slide(o.Landmarks)
	f := fit{slide: slide, sameBoot: slide == 0 && !otherBoot && j.modulesAgree(o)}
	anchor := j.Env.Kernel.Anchor
	// A System.map whose name does not tell its release needs other evidence.
	isMap := len(o.Modules) == 0 && (sameExtent || from == bundled && len(j.Env.Kernel.Modules) > 0)
	switch {
	case !anchored && (from == saved || from == running && !thisBoot):
		return f, errors.New("the recording does not say where the kernel lay, so nothing shows that this list is of the same boot")
	case !anchored && forCore && !j.couldBeUnmoved(o):
		return f, errors.New("the recorded addresses lie outside its code: it is of another boot or a System.map, " +
			"and the recording does not say where KASLR put the kernel")
	case !anchored:
		f.doubt = "taken to be of the recorded boot: the recording does not say where the kernel lay"
	case slide == 0:
		f.doubt = "matched by the address of " + anchor + ": such a list has no build ID"
	case !forCore:
		return f, fmt.Errorf("it is of another boot, when modules lay elsewhere: %s", j.anchors(o))
	case from == systemMap:
		f.doubt = "matched by the release in its name: a System.map has no build ID"
	case from == given, hasBuild, isMap && from != running:
		f.doubt = fmt.Sprintf("of another boot or a System.map (%s), so it was moved to fit and names the core kernel only", j.anchors(o))
	default:
		return f, fmt.Errorf("it is of another boot or kernel: %s", j.anchors(o))
	}
	if !forCore && !f.sameBoot {
		return f, errors.New("it is of another boot, when modules lay elsewhere")
	}
	if hasBuild && (anchored || thisBoot) {
		f.doubt = ""
	}
	return f, nil
}

func (j *job) anchors(o kallsyms.Outline) string {
	k := j.Env.Kernel
	return fmt.Sprintf("it has %s at %#x, the recording at %#x", k.Anchor, o.Landmarks[k.Anchor], k.AnchorAddress)
}

// couldBeUnmoved reports whether the addresses make sense in a list as it is.
func (j *job) couldBeUnmoved(o kallsyms.Outline) bool {
	if j.probing() || o.Landmarks["_etext"] == 0 {
		return true
	}
	inside, past := j.inCode(o.Landmarks)
	return past == 0 && (inside > 0 || len(o.Modules) > 0 && j.allNearModules(o))
}

// allNearModules is the evidence that is left where no address is in the core kernel.
func (j *job) allNearModules(o kallsyms.Outline) bool {
	const largeModule = 32 << 20
	lowest, highest := ^uint64(0), uint64(0)
	for _, start := range o.Modules {
		lowest, highest = min(lowest, start), max(highest, start)
	}
	return !slices.ContainsFunc(j.Addresses, func(a symbol.Address) bool {
		return a.Value < lowest || a.Value > highest && a.Value-highest > largeModule
	})
}

// modulesAgree tells two boots apart that had the core kernel at one place, as all do without KASLR.
// A few modules may have been loaded anew within one boot.
func (j *job) modulesAgree(o kallsyms.Outline) bool {
	balance := 0
	for _, module := range j.Env.Kernel.Modules {
		if first, listed := o.Modules[ko.Name(module.Name)]; listed && module.Start != 0 {
			if beginsAt(first, module.Start) {
				balance++
			} else {
				balance--
			}
		}
	}
	return balance >= 0
}

// beginsAt reports whether a module whose first function is at one address was loaded at another.
func beginsAt(first, start uint64) bool { return first-start < 4096 }
