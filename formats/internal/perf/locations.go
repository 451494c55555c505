package perf

import (
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// A moment is the code that was in memory when a sample was taken.
type moment struct {
	time      uint64
	process   *process
	user      *region
	generated *region // in the kernel
}

// locationCacheBits sizes a cache that spares nearly all frames the builder's map, and fits the processor's own.
const locationCacheBits = 15

type cachedLocation struct {
	address uint64
	mapping model.MappingID // plus 2, so that an unused entry matches nothing
	id      model.LocationID
}

// A locator turns addresses into the profile's locations.
type locator struct {
	builder *model.Builder
	kernel  *kernel
	clock   jitClock
	touched []*mapping // by ID
	cache   [1 << locationCacheBits]cachedLocation

	// exact has, for the location of each kernel caller, that of its address before it was moved back.
	exact    map[model.LocationID]model.LocationID
	hasExact []bool // by location: a quicker test
}

// appendCallchain appends the frames of a callchain that starts in a mode. It stops at a deferred part,
// and returns its cookie.
func (l *locator) appendCallchain(
	stack []model.LocationID, chain perfdata.Words, mode perfdata.Mode, at *moment,
) (_ []model.LocationID, cookie uint64, deferred bool) {
	var near *region
	var back uint64 // 1 for a return address
	for c := chain.Cursor(); c.Len() > 0; {
		address := c.U64()
		switch {
		case address == perfdata.ContextDeferred:
			return stack, c.U64(), true
		case address >= perfdata.ContextLowest:
			mode, back = modeAfter(address), 0
			continue
		case mode == perfdata.ModeUser:
			address -= min(back, address)
			near = at.user.findNear(near, address)
			stack = append(stack, l.inRegion(near, address, at))
		case mode == perfdata.ModeKernel && back != 0 && address != 0:
			stack = append(stack, l.kernelCaller(address, at))
		default:
			stack = append(stack, l.inMode(mode, address-min(back, address), at))
		}
		back = 1
	}
	return stack, 0, false
}

// appendUser appends user addresses that are already moved back.
func (l *locator) appendUser(stack []model.LocationID, addresses []uint64, at *moment) []model.LocationID {
	var near *region
	for _, address := range addresses {
		near = at.user.findNear(near, address)
		stack = append(stack, l.inRegion(near, address, at))
	}
	return stack
}

func modeAfter(marker uint64) perfdata.Mode {
	switch marker {
	case perfdata.ContextKernel:
		return perfdata.ModeKernel
	case perfdata.ContextUser:
		return perfdata.ModeUser
	}
	return perfdata.ModeOther
}

// inMode locates an address that no callchain vouches for. With precise events the processor may have
// changed its mode since, so an address that is plainly the other side's goes there.
func (l *locator) inMode(mode perfdata.Mode, address uint64, at *moment) model.LocationID {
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

func (l *locator) inKernel(address uint64, at *moment) model.LocationID {
	return l.in(l.kernel.find(address, at.generated), address)
}

// kernelCaller locates a return address. Whether it is one shows only once the frame inside has a name,
// so the address itself is kept as a candidate for settleInterrupts.
func (l *locator) kernelCaller(address uint64, at *moment) model.LocationID {
	id := l.inKernel(address-1, at)
	if l.hasExact = reach(l.hasExact, int(id)); !l.hasExact[id] {
		candidate := l.inKernel(address, at)
		l.builder.Locations[candidate].Wanted = true
		l.exact[id], l.hasExact[id] = candidate, true
	}
	return id
}

// inRegion locates a user address. The region is nil where nothing is mapped.
func (l *locator) inRegion(r *region, address uint64, at *moment) model.LocationID {
	if r == nil {
		return l.in(nil, address)
	}
	m := r.mapping
	if m.jit == nil {
		if m.holder.exited && !at.process.exited {
			m.holder = at.process
		}
	} else if m.jit.dump != "" {
		l.touch(m)
		return l.builder.Location(m.id, address, l.clock.timeOf(m, address, at.time))
	}
	return l.in(m, address)
}

func (l *locator) in(m *mapping, address uint64) model.LocationID {
	id := model.NoMapping
	if m != nil {
		l.touch(m)
		id = m.id
	}
	const golden = 0x9e3779b97f4a7c15
	entry := &l.cache[(address+uint64(id)<<40)*golden>>(64-locationCacheBits)]
	if entry.address != address || entry.mapping != id+2 {
		*entry = cachedLocation{address, id + 2, l.builder.Location(id, address, 0)}
		if m != nil && m.Binary.Kind == symbol.KernelImage {
			m.Limit = max(m.Limit, endOf(address, 1)) // perf ends it before the init text
		}
	}
	return entry.id
}

func (l *locator) touch(m *mapping) {
	if m.id == model.NoMapping {
		m.id = model.MappingID(len(l.touched))
		l.touched = append(l.touched, m)
	}
}
