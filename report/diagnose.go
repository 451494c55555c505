package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// diagnose picks, from all that was tried for a binary, the one thing that a user should hear.
func diagnose(u symbol.Usage) (cause, remedy string) {
	find := func(matches func(symbol.Attempt) bool) (symbol.Attempt, bool) {
		if i := slices.IndexFunc(u.Attempts, matches); i >= 0 {
			return u.Attempts[i], true
		}
		return symbol.Attempt{}, false
	}
	// A missing supplement costs inlined frames, which no share shows.
	if a, ok := mostTelling(u.Attempts, lacksSupplement); ok {
		return describe(a, u.Binary), a.Remedy
	}
	if u.Named == u.Frames && u.WithLines+u.Stubs >= u.Frames {
		return diagnoseUnchecked(u)
	}
	// Of the files that are used in spite of a doubt, only those of several builds that fit equally have a remedy.
	if a, ok := find(func(a symbol.Attempt) bool { return u.Binary.Kind == symbol.UserFile && a.Unverified && a.Remedy != "" }); ok {
		return a.Detail, a.Remedy
	}
	used, found := find(func(a symbol.Attempt) bool { return a.Outcome == symbol.OK })
	hasLines := found
	if !found { // a stripped PDB says more than its image
		used, found = find(func(a symbol.Attempt) bool { return a.Role == symbol.RolePDB && a.Used() })
	}
	if !found {
		used, found = find(symbol.Attempt.Used)
	}
	failed, anyFailed := mostTelling(u.Attempts, func(a symbol.Attempt) bool {
		switch {
		case hasLines: // only damage to the file itself, or a source's own advice, explains the rest
			return a.Path == used.Path && a.Outcome == symbol.ParseError || a.Remedy != "" && u.Named < u.Frames || a.Role == symbol.RoleTool
		case found && a.Role == symbol.RoleKallsyms && u.Named == u.Frames: // another list would add nothing
			return false
		case found:
			return a.Remedy != "" || !isAbsence(a)
		}
		return true
	})
	switch {
	case u.Addressless > 0 && isAndroidJava(u.Binary):
		return "this Java code has only the names that were recorded with it, and no file adds to them", ""
	case u.Addressless > 0 && u.Addressless == u.Frames-u.WithLines-u.Stubs:
		return "the recorder kept no addresses for these frames", ""
	case isNamelessProgram(u) && !found && (!anyFailed || isAbsence(failed)):
		return "the profile does not name its program", "give the program's file itself with --symbol-path"
	case anyFailed && (!found || u.Named < u.Frames || used.Remedy == "" || failed.Outcome != symbol.FileNotFound):
		return describe(failed, u.Binary), cmp.Or(withRuntime(failed.Remedy, u.Runtimes), remedyFor(failed, u.Binary))
	case used.Remedy != "" && used.Role == symbol.RoleJIT && u.Named < u.Frames:
		return used.Path + " does not name all of this code", used.Remedy
	case used.Remedy != "":
		return describe(used, u.Binary), used.Remedy
	case hasLines && used.Role == symbol.RoleJIT:
		return "the runtime recorded no more about this code", ""
	case hasLines && slices.Contains(u.Runtimes, symbol.RuntimeGo):
		return diagnoseCgo(u)
	case hasLines:
		return "its debug info leaves out this code: assembly, or parts built without -g", ""
	case found && used.Role == symbol.RoleJIT && u.Named == u.Frames:
		return describe(used, u.Binary), forJITLines(u.Runtimes)
	case found && u.Binary.Kind != symbol.UserFile:
		return describe(used, u.Binary), ""
	case found && locate.IsVDSO(u.Binary.Name):
		return "the vdso has no lines, and names only its entry points", ""
	case found && used.Role == symbol.RolePDB: // no server is asked once there is one
		return describe(used, u.Binary) + withID(u.Binary), "if the program is yours, give its unstripped PDB with --symbol-path, or build with debug info and record again"
	case found:
		return describe(used, u.Binary) + withID(u.Binary), forStripped(u.Binary)
	}
	return withoutFile(u)
}

// diagnoseUnchecked explains a binary that is missing although its frames came with lines.
func diagnoseUnchecked(u symbol.Usage) (cause, remedy string) {
	failed, anyFailed := mostTelling(u.Attempts, func(symbol.Attempt) bool { return true })
	if !u.LacksInlining || !anyFailed {
		return "", ""
	}
	return describe(failed, u.Binary), remedyFor(failed, u.Binary)
}

// mostTelling returns the failure that says the most: a file of another build or a damaged one
// before a missing one, and the source's own advice before none.
func mostTelling(attempts []symbol.Attempt, relevant func(symbol.Attempt) bool) (best symbol.Attempt, ok bool) {
	rank := func(a symbol.Attempt) int {
		rank := 2 * slices.Index([]symbol.Outcome{symbol.NotInIndex, symbol.FileNotFound, symbol.Unavailable, symbol.BuildIDMismatch, symbol.ParseError}, a.Outcome)
		if a.Remedy != "" {
			rank += 3
		}
		return rank
	}
	for _, a := range attempts {
		if !a.Used() && relevant(a) && (!ok || rank(a) > rank(best)) {
			best = a
			ok = true
		}
	}
	return best, ok
}

func describe(a symbol.Attempt, binary symbol.Binary) string {
	detail := ""
	if a.Detail != "" {
		detail = ": " + a.Detail
	}
	switch a.Outcome {
	case symbol.FileNotFound, symbol.NotInIndex:
		if a.Role == symbol.RoleSupplement {
			return locate.BaseName(a.Path) + ", a part of its debug info, was not found"
		}
		if a.Role == symbol.RoleJIT {
			return cmp.Or(a.Detail, "no perf map or jitdump was found")
		}
		return cmp.Or(a.Detail, cmp.Or(binary.Name, "its file")+" was not found"+withID(binary))
	case symbol.BuildIDMismatch:
		return a.Path + " is not the recorded one" + detail
	case symbol.ParseError:
		return a.Path + " cannot be used" + detail
	case symbol.NoDebugInfo:
		if a.Role == symbol.RoleObject {
			return a.Path + " has no debug info"
		}
		return a.Path + " has names but no lines"
	}
	return a.Path + detail
}

func remedyFor(a symbol.Attempt, binary symbol.Binary) string {
	switch {
	case a.Role == symbol.RoleTool:
		return ""
	case locate.IsVDSO(binary.Name):
		return "run profsym bundle on the recording machine, which saves its vdso"
	case isAbsence(a):
		return forMissing(binary)
	case a.Outcome == symbol.BuildIDMismatch:
		return "give the recorded build" + withID(binary) + " or its debug file with --symbol-path"
	}
	return "give a whole, readable copy" + withID(binary) + " with --symbol-path"
}

// withoutFile explains addresses for which there was nothing to look for.
func withoutFile(u symbol.Usage) (cause, remedy string) {
	switch binary := u.Binary; {
	case binary.Kind == symbol.KernelJIT:
		return "the recording has no source lines for this generated code", ""
	case locate.IsVDSO(binary.Name):
		return "the recording does not say which vdso it ran",
			"record with perf and let it end normally, then run profsym bundle on that machine, which saves its vdso"
	case u.Nameless:
		return "the profile names no file for this mapping, which may hold generated code", ""
	case binary.Name == "" && binary.BuildID == "":
		return "no mapped file holds these addresses; code without frame pointers leaves such values in stacks",
			"build with -fno-omit-frame-pointer, or record with perf record --call-graph dwarf"
	}
	return "no file is behind this mapping", ""
}

// isNamelessProgram recognises the first mapping of a pprof profile. Any other without a name or a build ID counts as generated code.
func isNamelessProgram(u symbol.Usage) bool {
	return u.Nameless && u.Binary.Kind == symbol.UserFile && u.Binary.BuildID == ""
}

// isAndroidJava recognises bytecode, and what ART has compiled from it while it ran.
func isAndroidJava(binary symbol.Binary) bool {
	return strings.HasPrefix(binary.Name, "[JIT ") || slices.Contains([]string{".dex", ".vdex", ".jar"}, path.Ext(binary.Name))
}

func withID(binary symbol.Binary) string {
	if binary.BuildID == "" {
		return ""
	}
	return fmt.Sprintf(" (build ID %s)", binary.BuildID)
}

func isAbsence(a symbol.Attempt) bool {
	return a.Outcome == symbol.FileNotFound || a.Outcome == symbol.NotInIndex
}

func lacksSupplement(a symbol.Attempt) bool { return a.Role == symbol.RoleSupplement && a.Remedy != "" }
