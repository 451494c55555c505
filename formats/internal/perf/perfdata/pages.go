package perfdata

import "github.com/profsym/profsym/internal/base/mmap"

// releaseStep is how much of a mapped file is read between two releases of its pages.
const releaseStep = 8 << 20

// pages keeps the resident part of a mapped file small, by giving back what was read a while ago.
type pages struct {
	data           []byte
	recent, former extent
	amount         int // read since the last release
}

type extent struct{ start, end uint64 }

// release notes that the records of a span, which starts at an offset of its file, have been handed out.
func (s span) release(offset uint64) {
	p := s.pages
	if p == nil {
		return
	}
	if p.amount == 0 {
		p.recent = extent{offset, offset}
	}
	p.recent = extent{min(p.recent.start, offset), max(p.recent.end, offset+uint64(len(s.data)))}
	p.amount += len(s.data)
	if p.amount >= releaseStep {
		// The recent records may still be in use, as when their stacks wait to be unwound.
		mmap.Release(p.data[p.former.start:p.former.end])
		p.former, p.amount = p.recent, 0
	}
}
