package archive

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/profsym/profsym/internal/base/spool"
)

// A cursor goes forward through a payload that cannot seek, and waits where the last member ended.
//
// The first one drops what it passes, so members that are wanted in the archive's order cost no disk.
// If a member behind it is wanted, a second one sets aside the symbol files that it passes, lightly
// compressed, in a scratch file. So any number of members takes at most two passes.
type cursor struct {
	file    *os.File
	stream  io.ReadCloser
	content *counter

	aside   *spool.File     // nil for a cursor that drops what it passes
	asideAt map[int64]int64 // by a member's offset in the payload, its offset in aside
}

// maxCursors bounds the cursors that wait, since each holds an open file and a decompressor's window.
const maxCursors = 8

// keepCursor notes that an archive's cursor was used, and closes the one that has waited longest.
func (s *Set) keepCursor(a *Archive) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other *Archive) bool { return other == a })
	s.waiting = append(s.waiting, a)
	if len(s.waiting) > maxCursors {
		s.waiting[0].close()
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}

func (a *Archive) newCursor(payload extent, setsAside bool) (*cursor, error) {
	file, err := a.open()
	if err != nil {
		return nil, err
	}
	stream, err := payload.open(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	c := &cursor{file: file, stream: stream, content: &counter{Reader: a.growth(payload.Size).Content(stream)}, asideAt: map[int64]int64{}}
	if setsAside {
		c.aside, _ = spool.Create() // without one, it takes more passes
	}
	return c, nil
}

func (c *cursor) close() {
	if c == nil {
		return
	}
	c.stream.Close()
	c.file.Close()
	if c.aside != nil {
		c.aside.Close()
	}
}

func (a *Archive) copyFromCursor(ctx context.Context, w io.Writer, listing *Listing, m Member) (err error) {
	a.set.keepCursor(a)
	c := a.cursor
	if c != nil {
		if at, found := c.asideAt[m.Offset]; found {
			stored := s2.NewReader(io.NewSectionReader(c.aside, at, 1<<62))
			_, err = io.CopyN(w, interruptible{ctx, stored}, m.Size)
			return err
		}
	}
	if c == nil || c.content.offset > m.Offset {
		c.close()
		a.cursor, err = a.newCursor(listing.Payload, c != nil)
		if err != nil {
			return err
		}
		c = a.cursor
	}
	for _, passed := range listing.Members {
		if err == nil && c.aside != nil && passed.Offset >= c.content.offset && passed.Offset < m.Offset && a.unpacked(passed) == "" {
			err = c.setAside(ctx, passed)
		}
	}
	if err == nil {
		err = c.copy(ctx, w, m)
	}
	if err != nil {
		c.close()
		a.cursor = nil
	}
	return err
}

// copy skips to a member, and writes its content.
func (c *cursor) copy(ctx context.Context, w io.Writer, m Member) error {
	content := interruptible{ctx, c.content}
	if _, err := io.CopyN(io.Discard, content, m.Offset-c.content.offset); err != nil {
		return err
	}
	_, err := io.CopyN(w, content, m.Size)
	return err
}

func (c *cursor) setAside(ctx context.Context, m Member) error {
	at, err := c.aside.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	w := s2.NewWriter(c.aside, s2.WriterConcurrency(1), s2.WriterBlockSize(64<<10))
	if err := c.copy(ctx, w, m); err != nil {
		return err
	}
	c.asideAt[m.Offset] = at
	return w.Close()
}
