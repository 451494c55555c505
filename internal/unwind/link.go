package unwind

import "github.com/profsym/profsym/internal/object"

// ppc64 serves only [Table.LinkAt]; its copied stacks are not unwound.
var ppc64 = Arch{sp: 1, link: 32, pc: 32, linkColumn: 65}

// tableArch returns the architecture of a binary whose rules can be read, or nil.
func tableArch(name string) *Arch {
	if object.NormalArch(name) == "ppc64" {
		return &ppc64
	}
	return ArchOf(name)
}

// A Link says where interrupted code has its return address, on a processor with a link register.
// A walk by frame pointers needs it for the first step.
type Link uint8

// The places of a return address.
const (
	LinkUnknown   Link = iota
	LinkFrameless      // in the link register, and the function has no frame
	LinkUnsaved        // in the link register, though the function has a frame
	LinkSaved          // elsewhere, so the link register may be stale
)

// LinkAt returns where the return address is when the code at a link-time address is interrupted.
func (t *Table) LinkAt(address uint64) Link {
	var r *rule
	if t.arch == &ppc64 {
		t.read(func() { r = t.recordedRule(address) })
	} else if t.arch != nil {
		r = t.siteAt(address, true).rule
	}
	if r == nil || r.kind != ordinary {
		return LinkUnknown
	}
	switch {
	case r.cfaRegister == t.arch.sp && r.cfaOffset == 0 && (r.rare == nil || r.rare.cfa == ""):
		return LinkFrameless
	case r.returnIn == t.arch.link, t.arch == &ppc64 && r.rare != nil && r.rare.returnTo.how == inRegister:
		return LinkUnsaved // ppc64's prologue only copies it, on its way to the stack
	}
	return LinkSaved
}

// StripSignature returns the code address in a link register, whose top bits may hold a signature.
func (a *Arch) StripSignature(value uint64, isCode func(address uint64) bool) (uint64, bool) {
	for _, width := range a.addressBits {
		if address := value & (^uint64(0) >> (64 - width)); isCode(address) {
			return address, true
		}
	}
	return 0, false
}
