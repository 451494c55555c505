package perf

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// maxForebears is how many generations of forks are asked for the name of inherited code.
const maxForebears = 16

// inInherited locates generated code that a process may have got by fork. Child and parent can each go on
// filling the same memory, so the parent's map or jitdump names an address only if the child's own does not.
func (l *locator) inInherited(m *mapping, address uint64, p *process, time uint64, generation int) model.LocationID {
	switch {
	case p == m.jit.process || p.parent == nil || generation == maxForebears:
		return l.inGenerated(m, address, time)
	case !l.keepsOwnNames(p, m):
		return l.inInherited(m, address, p.parent, p.forked, generation+1)
	}
	known := len(l.builder.Locations)
	id := l.inGenerated(p.generated().mapping(m.Binary.Name, m.Start, m.Limit), address, time)
	if int(id) >= known {
		l.addFallback(fallback{id, l.inInherited(m, address, p.parent, p.forked, generation+1), symbol.HasName})
	}
	return id
}

// keepsOwnNames reports whether a process that runs generated code, perhaps inherited, has a map or jitdump.
func (l *locator) keepsOwnNames(p *process, inherited *mapping) bool {
	code := p.generated()
	if !code.sought {
		own := code.mapping(inherited.Binary.Name, inherited.Start, inherited.Limit)
		_, perfMap := l.clock.finder.jitFiles(own)
		code.sought, code.hasMap = true, perfMap != ""
	}
	return code.hasMap || code.dump != ""
}
