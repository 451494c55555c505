package perf

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// A snapshot is the code that was in memory when a sample was taken.
type snapshot struct {
	time      uint64
	process   *process
	user      *region
	generated *region // in the kernel
}

// A locator turns addresses into the profile's locations.
type locator struct {
	builder   *model.Builder
	kernel    *kernel
	saved     *perfdata.Simpleperf
	clock     jitClock
	links     linkRegisters
	used      []*mapping // by ID
	known     index      // by address and mapping
	addresses []uint64   // reused for each callchain

	// exact has, for the location of each kernel caller, that of its address before it was moved back.
	exact    map[model.LocationID]model.LocationID
	hasExact []bool // by location: a quicker test

	fallbacks []fallback
}

func (l *locator) appendUser(stack []model.LocationID, addresses []uint64, at *snapshot) []model.LocationID {
	var file region // of the last frame, if that was in a file
	var mapping int32
	for _, address := range addresses {
		if file.holds(address) {
			if id, found := l.known.peek(address, mapping); found {
				stack = append(stack, model.LocationID(id))
			} else {
				stack = append(stack, l.in(file.mapping, address))
			}
			continue
		}
		r := at.user.find(address)
		stack = append(stack, l.inRegion(r, address, at))
		if r != nil && r.mapping.jit == nil && r.mapping.anonymous == nil {
			file, mapping = *r, int32(r.mapping.id)
		}
	}
	return stack
}

// inMode locates an address whose mode no callchain marker gives. With precise events the processor may have
// changed its mode since, so an address that is plainly the other side's goes there.
func (l *locator) inMode(mode perfdata.Mode, address uint64, at *snapshot) model.LocationID {
	if mode == perfdata.ModeOther {
		return l.in(nil, address)
	}
	if mode == perfdata.ModeKernel && !l.kernel.excludes(address) {
		return l.inKernel(address, at)
	}
	r := at.user.find(address)
	if r == nil && address >= upperHalf {
		return l.inKernel(address, at)
	}
	return l.inRegion(r, address, at)
}

func (l *locator) inKernel(address uint64, at *snapshot) model.LocationID {
	return l.in(l.kernel.find(address, at.generated), address)
}

// kernelCaller locates a return address that was moved back. Whether it is one shows only once the frame
// inside has a name, so the address itself is kept as a candidate for model.ResolveInterrupts.
func (l *locator) kernelCaller(address uint64, at *snapshot) model.LocationID {
	id := l.inKernel(address, at)
	l.hasExact = extendTo(l.hasExact, int(id))
	if !l.hasExact[id] {
		candidate := l.inKernel(address+1, at)
		l.builder.Locations[candidate].Wanted = true
		l.exact[id], l.hasExact[id] = candidate, true
	}
	return id
}

// inRegion locates a user address. The region is nil where nothing is mapped.
func (l *locator) inRegion(r *region, address uint64, at *snapshot) model.LocationID {
	if r == nil {
		return l.inUnmapped(address, at.process)
	}
	m := r.mapping
	if m.jit != nil {
		return l.inInherited(m, address, at.process, at.time, 0)
	}
	if m.holder.exited && !at.process.exited {
		m.holder = at.process
	}
	if m.anonymous != nil {
		return l.inMovedCode(m, address, at)
	}
	return l.in(m, address)
}

func (l *locator) inGenerated(m *mapping, address, time uint64) model.LocationID {
	if m.jit.dump == "" {
		return l.in(m, address)
	}
	l.markUsed(m)
	return l.builder.Location(m.id, address, l.clock.timeOf(m, address, time))
}

func (l *locator) in(m *mapping, address uint64) model.LocationID {
	id := model.NoMapping
	if m != nil {
		l.markUsed(m)
		id = m.id
	}
	if known := l.known.get(address, int32(id)); known >= 0 {
		return model.LocationID(known)
	}
	if m == l.kernel.image {
		m.Limit = max(m.Limit, endOf(address, 1)) // perf ends it before the init text
	}
	l.builder.Locations = growIfFull(l.builder.Locations)
	location := l.builder.NewLocation(model.Location{Mapping: id, Address: address})
	l.known.put(address, int32(id), int32(location))
	return location
}

func (l *locator) markUsed(m *mapping) {
	if m.id == model.NoMapping {
		m.id = model.MappingID(len(l.used))
		l.used = append(l.used, m)
	}
}
