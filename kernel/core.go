package kernel

import (
	"errors"
	"fmt"

	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/symbol"
)

// core answers for the core kernel, and for the kernel addresses that no mapping claims.
func (j *job) core() {
	defer j.advise()
	image := j.findVmlinux()
	var agrees func(kallsyms.Outline) error
	verified := image != nil && j.Env.Kernel.BuildID != ""
	if verified {
		agrees = func(o kallsyms.Outline) error { return sameBuild(image, o) }
	}

	// Reading a kallsyms is put off where it could only fill gaps.
	var list *names
	_, anchored := j.slide(image.landmarks())
	early := !verified || !anchored || j.options.Kallsyms != ""
	if early {
		list = j.chooseKallsyms(agrees)
	}
	if image != nil && list != nil && sameBuild(image, list.Outline) != nil {
		// Neither has a build ID to go by, but a list that has the kernel where it was recorded is the better witness.
		if list.slide == 0 {
			j.refuse(image.Path, symbol.RoleObject, "its code differs in size from that in "+list.path)
			image = nil
		} else {
			j.refuse(list.path, symbol.RoleKallsyms, sameBuild(image, list.Outline).Error())
			list = nil
		}
	}
	if image != nil && !j.probing() {
		j.coreLines(image, list)
	}
	if !early && j.wantsNames() {
		list = j.chooseKallsyms(agrees)
	}
	if list == nil {
		return
	}
	if !j.coreNames(list) && verified && !early && !j.probing() {
		j.doubt(list.path, "") // all names are from a vmlinux that its build ID proves
	}
	// perf saves a kallsyms once, so it may be older than some modules and programs.
	if c, ok := j.runningCandidate(); ok && list.path != c.Path && list.path != j.options.Kallsyms && !j.probing() && j.wantsNames() {
		list = j.tryList(c, agrees)
		if list != nil {
			j.coreNames(list)
		}
	}
}

// coreNames names what the vmlinux has not, and reports whether that was anything.
func (j *job) coreNames(list *names) bool {
	before := j.unnamed()
	if list.sameBoot {
		j.unannouncedModules(list, func(symbol.Address, string) bool { return true })
	}
	for i, address := range j.Addresses {
		if s, ok := list.Core(address.Value - list.slide); ok {
			j.name(i, s, list.slide)
		} else if s, sure := list.Loaded(address.Value); sure && list.sameBoot {
			j.name(i, s, 0)
		}
	}
	return j.unnamed() < before
}

func sameBuild(image *vmlinux, o kallsyms.Outline) error {
	if _, _, same := distance(image.marks, o.Landmarks); !same {
		return errors.New("it is of another build: its code differs in size from that in " + image.Path)
	}
	return nil
}

func (j *job) coreLines(image *vmlinux, list *names) {
	slide, ok := j.slideOfVmlinux(image, list)
	if !ok {
		j.record(symbol.Attempt{
			Path: image.Path, Role: symbol.RoleObject, Outcome: symbol.Unavailable, Remedy: saveKallsyms,
			Detail: "KASLR moves the kernel at each boot, and neither the recording nor its return addresses tell where to",
		})
		return
	}
	var which []int
	var addresses []uint64
	for i, address := range j.Addresses {
		if image.holdsCode(address.Value - slide) {
			which, addresses = append(which, i), append(addresses, address.Value-slide)
		}
	}
	if j.Env.Kernel.BuildID == "" && !j.fitsCallers(image, which, addresses) {
		return
	}
	hasSizes := image.HasSymtab
	if j.lookUp(image.binary, which, addresses) && hasSizes {
		for _, i := range which {
			j.settled[i] = true
		}
	}
}

// fitsCallers tests a vmlinux that no build ID vouches for against the return addresses, and records the outcome.
// The kernel rewrites some of its calls at boot, so more misfits are allowed than in a program.
func (j *job) fitsCallers(image *vmlinux, which []int, addresses []uint64) bool {
	var callers []uint64
	for i, at := range which {
		if j.Addresses[at].Caller {
			callers = append(callers, addresses[i])
		}
	}
	verdict, _ := image.binary.Judge(j.ctx, callers) // an error leaves no evidence
	switch {
	case verdict.Misfit >= 4 && 2*verdict.Misfit > verdict.Fit, verdict.Run >= 12:
		j.refuse(image.Path, symbol.RoleObject, fmt.Sprintf(
			"it is of another build of the kernel: %d of the %d return addresses that were checked follow no call in it",
			verdict.Misfit, verdict.Misfit+verdict.Fit))
		return false
	case verdict.Fit >= 10 && verdict.Fit >= 5*verdict.Misfit && verdict.Run < 4:
		j.doubt(image.Path, "")
	}
	return true
}

func (j *job) slideOfVmlinux(image *vmlinux, list *names) (uint64, bool) {
	if slide, ok := j.slide(image.marks); ok {
		return slide, true
	}
	if slide, ok := j.slideByLength(image.marks); ok {
		return slide, true
	}
	if list != nil {
		if by, known, _ := distance(image.marks, list.Landmarks); known {
			if list.doubt != "" {
				j.doubt(image.Path, "placed by "+list.path+": the recording does not say where the kernel lay")
			}
			return by + list.slide, true
		}
	}
	return j.slideByEvidence(image)
}
