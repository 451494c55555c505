package perf

import (
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// A chain is the stack of one sample as it is put together, leaf first.
type chain struct {
	frames    []model.LocationID
	first     uint64        // the address of frames[0]
	firstMode perfdata.Mode // and its mode
	inner     int           // how many frames precede those of user space

	skidded bool               // the callchain did not start at the sampled address,
	top     []model.LocationID // but with these frames in place of frames[0]
}

func (c *chain) reset() { *c = chain{frames: c.frames[:0], top: c.top[:0]} }

// copyFrom makes the chain equal to another, in memory of its own.
func (c *chain) copyFrom(other *chain) {
	frames, top := c.frames[:0], c.top[:0]
	*c = *other
	c.frames, c.top = frames, top
	c.frames = append(c.frames, other.frames...)
	c.top = append(c.top, other.top...)
}

// appendCallchain appends the frames of a callchain that starts in a mode. It stops at a deferred part,
// and returns its cookie.
func (l *locator) appendCallchain(c *chain, recorded perfdata.Words, mode perfdata.Mode, sample *keptSample) (cookie uint64, deferred bool) {
	l.addresses = recorded.AppendTo(l.addresses[:0])
	for rest := l.addresses; len(rest) > 0; {
		if rest[0] == perfdata.ContextDeferred && len(rest) > 1 {
			return rest[1], true
		}
		if rest[0] >= perfdata.ContextLowest {
			mode = modeAfter(rest[0])
			rest = rest[1:]
			continue
		}
		// The first address after a marker is exact, and the others are return addresses.
		length, step := 1, uint64(1)
		if l.saved.HasMetaInfo {
			step = 0 // simpleperf has moved them back
		}
		for ; length < len(rest) && rest[length] < perfdata.ContextLowest; length++ {
			rest[length] -= min(rest[length], step)
		}
		l.appendPart(c, l.correctFirstCaller(rest[:length:length], mode, sample), mode, &sample.snapshot)
		rest = rest[length:]
	}
	return 0, false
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

// appendPart appends the addresses of one mode. Those of callers are already moved back.
func (l *locator) appendPart(c *chain, addresses []uint64, mode perfdata.Mode, at *snapshot) {
	if len(c.frames) == 0 && len(addresses) > 0 {
		c.first, c.firstMode = addresses[0], mode
	}
	if mode == perfdata.ModeUser {
		c.frames = l.appendUser(c.frames, addresses, at)
		return
	}
	for i, address := range addresses {
		if mode == perfdata.ModeKernel && i > 0 {
			c.frames = append(c.frames, l.kernelCaller(address, at))
		} else {
			c.frames = append(c.frames, l.inMode(mode, address, at))
		}
	}
	c.inner = len(c.frames)
}

// startAtIP makes the sampled address the leaf, as perf report does. A callchain starts where the
// interrupt came, which with a precise event is later, and may be across the kernel's boundary.
func (l *locator) startAtIP(c *chain, sample *keptSample) {
	if !sample.hasIP || len(c.frames) > 0 && (c.first == sample.ip || sample.ip == 0) {
		return
	}
	leaf := l.inMode(sample.mode, sample.ip, &sample.snapshot)
	if len(c.frames) == 0 {
		c.frames = append(c.frames, leaf)
		return
	}
	replaced := 0 // a kernel sample with user frames alone, or a guest's with those of its host
	switch mode := l.modeOf(sample); mode {
	case perfdata.ModeUser:
		replaced = min(c.inner+1, len(c.frames))
	case c.firstMode:
		replaced = 1
	}
	c.skidded = true
	c.top = append(c.top, c.frames[:replaced]...)
	for _, id := range c.top {
		l.builder.Locations[id].Wanted = true // perf-script text names it
	}
	c.frames = slices.Replace(c.frames, 0, replaced, leaf)
}

// modeOf returns the mode in which inMode locates the sampled address.
func (l *locator) modeOf(sample *keptSample) perfdata.Mode {
	switch {
	case sample.mode == perfdata.ModeOther, sample.mode == perfdata.ModeKernel && !l.kernel.excludes(sample.ip):
		return sample.mode
	case sample.ip >= upperHalf && sample.user.find(sample.ip) == nil:
		return perfdata.ModeKernel
	}
	return perfdata.ModeUser
}
