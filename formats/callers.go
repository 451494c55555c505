package formats

import (
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// findCallers marks the locations that are return addresses, in the binaries that have no build ID.
// They are the evidence by which a file is told from another build.
func (p *Profile) findCallers() []bool {
	m := p.model
	callers := make([]bool, len(m.Locations))
	doubtful := func(mapping model.Mapping) bool {
		if mapping.Binary.Kind == symbol.KernelImage {
			kernel := m.Envs[mapping.Env].Kernel
			return kernel.Anchor == "" || kernel.BuildID == "" && mapping.Binary.BuildID == ""
		}
		return lacksID(mapping)
	}
	if !slices.ContainsFunc(m.Mappings, doubtful) {
		return callers
	}
	// After some frames comes the place of an interruption, which made no call.
	inKernel := make([]bool, len(m.Locations))
	maySignal := make([]bool, len(m.Locations))
	for id, l := range m.Locations {
		if l.Mapping != model.NoMapping {
			binary := &m.Mappings[l.Mapping].Binary
			inKernel[id] = binary.Kind.InKernel()
			// A handler returns to the first byte of __restore_rt, which is aligned, or into the vdso.
			maySignal[id] = (l.Address+1)%16 <= 1 || locate.IsVDSO(binary.Name)
		}
	}
	// The kernel's interrupt entries are not known yet. Each follows countless places, so a frame vouches for one caller only.
	vouched := make([]bool, len(m.Locations))
	for id := range m.Stacks.Len() {
		stack := m.Stacks.At(model.StackID(id))
		for i := 1; i < len(stack); i++ {
			callee, caller := stack[i-1], stack[i]
			lost := i > 1 && m.Locations[callee].Mapping == model.NoMapping // what a walk finds from there on is junk
			if lost || m.UserCallersAreCalls && !inKernel[caller] {
				break
			}
			if inKernel[callee] == inKernel[caller] && (i == 1 || !maySignal[callee]) && callee != caller && !vouched[callee] {
				callers[caller] = !m.Locations[caller].NoCall
				vouched[callee] = inKernel[callee]
			}
		}
	}
	// An allocation is sampled in a call to the allocator, and anything else at any instruction.
	isHeap := slices.ContainsFunc(m.Columns, func(column model.ValueType) bool { return column.Unit == "bytes" })
	for id := range m.Stacks.Len() {
		stack := m.Stacks.At(model.StackID(id))
		if len(stack) == 1 && isHeap || len(stack) > 1 && stack[0] != stack[1] {
			callers[stack[0]] = isHeap
		}
	}
	return callers
}

// findLeaves marks the locations at which samples were taken, where some binary has no build ID.
// Only perf is sure to record those exactly.
func (p *Profile) findLeaves() []bool {
	m := p.model
	leaves := make([]bool, len(m.Locations))
	if p.format != PerfData || !slices.ContainsFunc(m.Mappings, lacksID) {
		return leaves
	}
	for id := range m.Stacks.Len() {
		if stack := m.Stacks.At(model.StackID(id)); len(stack) > 0 {
			leaves[stack[0]] = true
		}
	}
	return leaves
}

func lacksID(mapping model.Mapping) bool {
	return mapping.Binary.Kind == symbol.UserFile && mapping.Binary.BuildID.Unique() == ""
}
