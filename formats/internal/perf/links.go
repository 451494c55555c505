package perf

import (
	"math/bits"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

// linkRegisters corrects callchains on processors whose calls leave the return address in a register.
// The kernel cannot know whether the interrupted function has saved it; the function's CFI says so.
type linkRegisters struct {
	info     *perfdata.Info
	unwinder *unwinder
	known    map[linkKey]unwind.Link
	// undecided has the interrupted locations without CFI that are followed by ppc64's link register.
	undecided map[model.LocationID]bool
}

type linkKey struct {
	mapping *mapping
	address uint64
}

// linkRegister returns arm64's x30 from a sample's user registers, or 0.
func linkRegister(arch string, mask uint64, registers perfdata.Words) uint64 {
	const x30 = 1 << 30
	isARM64 := object.NormalArch(arch) == "aarch64" || arch == "" && mask == x30 // a killed capture names no machine
	if !isARM64 || mask&x30 == 0 {
		return 0
	}
	c := registers.Cursor()
	c.Skip(8 * uint64(bits.OnesCount64(mask&(x30-1))))
	return c.U64()
}

// correctFirstCaller returns one mode's part of a callchain, whose callers are already moved back, with
// the true caller of its first frame.
func (l *locator) correctFirstCaller(part []uint64, mode perfdata.Mode, sample *keptSample) []uint64 {
	switch arch := l.links.info.Arch; {
	case sample.link != 0 && mode == perfdata.ModeUser:
		return l.links.addARM64(part, sample)
	case (arch == "ppc64le" || arch == "ppc64") && len(part) > 1:
		return l.dropPPC64(part, mode, sample)
	}
	return part
}

// addARM64 adds the caller of a function that has no frame record, which the kernel's walk passes over.
func (k *linkRegisters) addARM64(part []uint64, sample *keptSample) []uint64 {
	if link := k.at(part[0], &sample.snapshot); link != unwind.LinkFrameless && link != unwind.LinkUnsaved {
		return part
	}
	isCode := func(address uint64) bool { return sample.user.find(address-1) != nil }
	caller, found := unwind.ArchOf("aarch64").StripSignature(sample.link, isCode)
	if !found || len(part) > 1 && part[1] == caller-1 { // CFI may lag behind a prologue
		return part
	}
	return slices.Insert(part, 1, caller-1)
}

// dropPPC64 removes what is no caller. The kernel records the link register, and then the
// slot in which the function saves that register if it has a frame.
func (l *locator) dropPPC64(part []uint64, mode perfdata.Mode, sample *keptSample) []uint64 {
	const register, slot = 1, 2
	link := unwind.LinkUnknown
	if mode == perfdata.ModeUser {
		link = l.links.at(part[0], &sample.snapshot)
	}
	hasSlot := len(part) > slot
	switch {
	case link == unwind.LinkFrameless:
		return part
	case link == unwind.LinkSaved, part[register] == 0: // the kernel zeroes those of its own that it knows to be wrong
		return slices.Delete(part, register, register+1)
	case hasSlot && (link == unwind.LinkUnsaved || part[slot] == 0 || part[slot] == part[register]):
		return slices.Delete(part, slot, slot+1)
	case link == unwind.LinkUnknown:
		l.links.undecided[l.inMode(mode, part[0], &sample.snapshot)] = true
	}
	return part
}

// at returns where the return address is at an interrupted user address.
func (k *linkRegisters) at(address uint64, at *snapshot) unwind.Link {
	r := at.user.find(address)
	if r == nil || r.mapping.jit != nil {
		return unwind.LinkUnknown
	}
	m := r.mapping
	link, known := k.known[linkKey{m, address}]
	if known {
		return link
	}
	k.unwinder.findFiles(m)
	if table, linkAddress := m.tableAt(address); table != nil {
		link = table.LinkAt(linkAddress)
	}
	k.known[linkKey{m, address}] = link
	return link
}

// dropStaleLinks removes a link register that points into the interrupted function itself,
// as it does once a call has returned.
func dropStaleLinks(p *model.Profile, undecided map[model.LocationID]bool) {
	for id := 0; len(undecided) > 0 && id < p.Stacks.Len(); id++ {
		stack := p.Stacks.At(model.StackID(id))
		for i := len(stack) - 1; i > 0; i-- {
			if undecided[stack[i-1]] && inOneFunction(&p.Locations[stack[i-1]], &p.Locations[stack[i]]) {
				p.Stacks.Delete(model.StackID(id), i)
			}
		}
	}
}

func inOneFunction(a, b *model.Location) bool {
	return a.Mapping == b.Mapping && symbol.HasName(a.Frames) && symbol.HasName(b.Frames) &&
		a.Frames[len(a.Frames)-1].LinkageName == b.Frames[len(b.Frames)-1].LinkageName
}
