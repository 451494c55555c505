package perf

import "github.com/profsym/profsym/formats/internal/model"

// movedCode returns the file whose code a range of anonymous memory holds, or nil. To run from huge pages,
// a program maps such memory over its own code and copies the code there. So the range lies inside a file's
// mapping or, if the kernel or /proc has already split that, between two parts of it.
func (p *process) movedCode(start, limit uint64, anonymous *mapping) *mapping {
	low, high := p.space.find(start), p.space.find(limit-1)
	if !areOneFile(low, high) {
		low, high = p.space.find(start-1), p.space.find(limit)
	}
	if start >= limit || !areOneFile(low, high) {
		return nil
	}
	file := low.mapping
	if r := p.loaded.find(file.Start); r == nil || r.mapping.Binary != file.Binary {
		return nil // the file is left over from the program before an exec
	}
	if file.anonymous == anonymous && limit <= file.Limit {
		return file // its protection changes
	}
	moved := newMapping(file.Binary, file.Start, max(file.Limit, high.mapping.Limit), file.Offset)
	moved.holder, moved.anonymous = anonymous.holder, anonymous
	return moved
}

// areOneFile reports whether two regions map one file with one bias.
func areOneFile(low, high *region) bool {
	if low == nil || high == nil {
		return false
	}
	a, b := low.mapping, high.mapping
	return a.jit == nil && !a.isJava && a.Binary == b.Binary && a.Start-a.Offset == b.Start-b.Offset
}

// rejoinMovedCode looks again at anonymous code that ends where a file's mapping has just begun.
// For a process that was already running, perf lists the mappings in the order of their addresses.
func (p *process) rejoinMovedCode(end uint64) {
	r := p.space.find(end - 1)
	if r == nil || r.mapping.jit == nil {
		return
	}
	if moved := p.movedCode(r.start, r.end, r.mapping); moved != nil {
		p.space = p.space.with(r.start, r.end, moved)
	}
}

// inMovedCode locates an address in its file, unless a perf map or jitdump names it: no record tells of
// a library that was unloaded, whose place generated code may have taken.
func (l *locator) inMovedCode(m *mapping, address uint64, at *snapshot) model.LocationID {
	inFile := l.in(m, address)
	if !l.keepsOwnNames(at.process, m.anonymous) && !l.keepsOwnNames(m.anonymous.holder, m.anonymous) {
		return inFile
	}
	known := len(l.builder.Locations)
	id := l.inInherited(m.anonymous, address, at.process, at.time, 0)
	if int(id) >= known {
		l.addFallback(fallback{first: id, second: inFile})
	}
	return id
}
