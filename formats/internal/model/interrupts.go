package model

import (
	"github.com/profsym/profsym/internal/base/interrupts"
	"github.com/profsym/profsym/symbol"
)

// Readers move each caller's address back into its call instruction. That is wrong for a kernel frame that was
// interrupted: its address is the next instruction to run, and may be a function's first. Only the name of the
// frame inside it shows that, so both addresses are symbolized and the choice is made afterwards.

// HasKernelNames reports whether any location in the core kernel has a name.
// If none does, nothing can have told interrupted frames from callers yet.
func (p *Profile) HasKernelNames() bool {
	for i := range p.Locations {
		if l := &p.Locations[i]; p.inKernelImage(l) && symbol.HasName(l.Frames) {
			return true
		}
	}
	return false
}

// ExpectInterrupts serves a reader whose kernel callers all come moved back by one byte. It adds a location for
// the exact address of each that may have been interrupted, and has p.PostProcess call [ResolveInterrupts].
// It returns the new locations by the old. The leaves must be exact already.
func (p *Profile) ExpectInterrupts() map[LocationID]LocationID {
	type place struct {
		env     int
		address uint64
	}
	starts := map[place]MappingID{}
	for id, m := range p.Mappings {
		if m.Binary.Kind.InKernel() {
			starts[place{m.Env, m.Start}] = MappingID(id)
		}
	}
	if len(starts) == 0 {
		return nil
	}
	inImage := make([]bool, len(p.Locations))
	pending := make([]bool, len(p.Locations)) // kernel addresses that have no exact location yet
	for i := range p.Locations {
		l := &p.Locations[i]
		inImage[i] = p.inKernelImage(l)
		pending[i] = l.Mapping != NoMapping && !l.Fixed && p.Mappings[l.Mapping].Binary.Kind.InKernel()
	}
	exact := map[LocationID]LocationID{}
	for i := range p.Samples {
		stack := p.Stacks.At(p.Samples[i].Stack)
		for depth := 1; depth < len(stack); depth++ {
			caller := stack[depth]
			if !pending[caller] || !inImage[stack[depth-1]] {
				continue
			}
			pending[caller] = false
			l := p.Locations[caller]
			// The first byte of a module or a BPF program was moved back out of its mapping.
			mapping, beginsThere := starts[place{p.Mappings[l.Mapping].Env, l.Address + 1}]
			if !beginsThere {
				mapping = l.Mapping
			}
			exact[caller] = p.addCandidate(mapping, l.Address+1)
		}
	}
	if len(exact) > 0 {
		p.afterSymbolizing(func() { ResolveInterrupts(p, exact) })
	}
	return exact
}

// ResolveInterrupts replaces each kernel caller that was interrupted, and so had made no call, by its exact address.
func ResolveInterrupts(p *Profile, exact map[LocationID]LocationID) {
	entries := make([]bool, len(p.Locations))
	found := false
	for i := range p.Locations {
		entries[i] = interrupts.IsEntry(p.kernelFunction(LocationID(i)))
		found = found || entries[i]
	}
	for _, candidate := range exact {
		p.Locations[candidate].Wanted = false
	}
	for id := 0; found && id < p.Stacks.Len(); id++ {
		stack := p.Stacks.At(StackID(id))
		for i := 1; i < len(stack); i++ {
			if !entries[stack[i-1]] || interrupts.CallsHandler(p.kernelFunction(stack[i]), p.kernelFunction(stack[i-1])) {
				continue
			}
			if candidate, isKernelCaller := exact[stack[i]]; isKernelCaller {
				p.Stacks.Replace(StackID(id), i, candidate)
			}
		}
	}
}

func (p *Profile) inKernelImage(l *Location) bool {
	return l.Mapping != NoMapping && p.Mappings[l.Mapping].Binary.Kind == symbol.KernelImage
}

// kernelFunction returns the symbol of a location in the core kernel, or "".
func (p *Profile) kernelFunction(id LocationID) string {
	l := &p.Locations[id]
	if !p.inKernelImage(l) || len(l.Frames) == 0 {
		return ""
	}
	return l.Frames[len(l.Frames)-1].LinkageName
}
