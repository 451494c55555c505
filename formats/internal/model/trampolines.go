package model

import "github.com/profsym/profsym/symbol"

// ExpectTrampolines handles return addresses set up by the kernel or makecontext, such as __restore_rt.
// They are the first byte of a function, so moving them back has led into the padding before it.
// It adds a location for each address that may be one, and has p.PostProcess use it if it is.
func (p *Profile) ExpectTrampolines() {
	const functionAlignment = 16
	possible := make([]bool, len(p.Locations))
	found := false
	for i := range p.Locations {
		l := &p.Locations[i]
		possible[i] = (l.Address+1)%functionAlignment == 0 && l.Mapping != NoMapping && !l.Fixed &&
			p.Mappings[l.Mapping].Binary.Kind == symbol.UserFile && !symbol.HasLines(l.Frames) && mayBeTrampoline(l.Frames)
		found = found || possible[i]
	}
	if !found {
		return
	}
	asCaller := SumByLocation[int](p, p.SamplesByStack(), 1)
	exact := map[LocationID]LocationID{}
	for id, count := range asCaller {
		if possible[id] && count > 0 {
			exact[LocationID(id)] = p.addCandidate(p.Locations[id].Mapping, p.Locations[id].Address+1)
		}
	}
	p.afterSymbolizing(func() {
		for id, candidate := range exact {
			p.Locations[candidate].Wanted = false
			if mayBeTrampoline(p.Locations[id].Frames) && isTrampoline(p.Locations[candidate].Frames) {
				p.Locations[id].Frames = p.Locations[candidate].Frames
				p.Locations[id].Resolved = true
			}
			p.Locations[candidate].Resolved = false // no output has it
		}
	})
}

// mayBeTrampoline accepts the padding, which has no name, and a trampoline that an earlier run has named.
func mayBeTrampoline(frames []symbol.Frame) bool {
	return !symbol.HasName(frames) || isTrampoline(frames)
}

// isTrampoline reports whether a function is one to which signal handlers or the contexts of makecontext return.
// Any other may just follow a stripped function that ends in a call.
func isTrampoline(frames []symbol.Frame) bool {
	if len(frames) != 1 {
		return false
	}
	switch frames[0].LinkageName {
	case "__restore_rt", "__kernel_rt_sigreturn", "__start_context", "__startcontext":
		return true
	}
	return false
}
