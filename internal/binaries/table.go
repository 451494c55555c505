package binaries

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// maxAnswerBytes bounds the answers that one table remembers. Past it, they are all forgotten.
const maxAnswerBytes = 64 << 20

// A table is a source's table as callers share it. It remembers its answers.
type table struct {
	source.Table
	placed  *object.File     // its own copy of a file that is not linked, or nil
	failure []symbol.Attempt // from relocating that
	gates   []chan struct{}  // a lookup takes a place in each, which bounds the memory of concurrent ones
	lookups atomic.Int64
	uses    atomic.Int64 // see Binary.NoteUse

	mu          sync.RWMutex
	answers     map[uint64][]symbol.Frame
	answerBytes atomic.Int64
}

func (t *table) Size() int64 { return t.Table.Size() + t.placed.Size() + t.answerBytes.Load() }

func (t *table) Close() error { return errors.Join(t.Table.Close(), t.placed.Close()) }

func (t *table) Attempts() []symbol.Attempt { return slices.Concat(t.failure, t.Table.Attempts()) }

// enter waits for the table's gates. The caller must call leave, also after an error.
func (t *table) enter(ctx context.Context) (leave func(), err error) {
	passed := 0
	leave = func() {
		for _, gate := range t.gates[:passed] {
			<-gate
		}
	}
	for _, gate := range t.gates {
		select {
		case gate <- struct{}{}:
			passed++
		case <-ctx.Done():
			return leave, ctx.Err()
		}
	}
	return leave, nil
}

// views answers sorted addresses without copying a string.
func (t *table) views(ctx context.Context, addresses []uint64) (source.Rows, error) {
	t.lookups.Add(1)
	leave, err := t.enter(ctx)
	defer leave()
	if err != nil {
		return nil, err
	}
	return t.Lookup(ctx, addresses)
}

// copies answers sorted addresses with frames that are the caller's own.
// The table remembers them if remember is set, or once it has been asked before.
func (t *table) copies(ctx context.Context, addresses []uint64, remember bool) (source.Frames, error) {
	remember = t.lookups.Add(1) > 1 || remember
	if !remember { // this is the first lookup, so there is nothing to recall either
		return t.firstCopies(ctx, addresses)
	}
	frames := make(source.Frames, len(addresses))
	missing := t.recall(addresses, frames, nil)
	if len(missing) == 0 {
		return frames, nil
	}
	leave, err := t.enter(ctx)
	defer leave()
	if err != nil {
		return nil, err
	}
	if len(t.gates) > 0 { // the caller before may have asked the same
		missing = t.recall(addresses, frames, missing)
	}
	// In steps, so that callers whose deadlines are too short for the whole still get there in the end.
	step := len(missing)
	if _, hurried := ctx.Deadline(); hurried {
		step = max(len(missing)/16, 32)
	}
	for part := range slices.Chunk(missing, max(step, 1)) {
		wanted := pick(addresses, part)
		rows, err := t.Lookup(ctx, wanted)
		if err != nil {
			return nil, err
		}
		found, size, err := copyRows(ctx, rows, len(wanted))
		if err != nil {
			return nil, err
		}
		if size < maxAnswerBytes/2 {
			t.remember(wanted, cloneFrames(found), size)
		}
		for i, at := range part {
			frames[at] = found[i]
		}
	}
	return frames, nil
}

func (t *table) firstCopies(ctx context.Context, addresses []uint64) (source.Frames, error) {
	leave, err := t.enter(ctx)
	defer leave()
	if err != nil {
		return nil, err
	}
	rows, err := t.Lookup(ctx, addresses)
	if err != nil {
		return nil, err
	}
	frames, _, err := copyRows(ctx, rows, len(addresses))
	return frames, err
}

// recall fills in the frames that are remembered, of the addresses with these indexes or, if that is nil, of all.
// It returns the indexes of the others.
func (t *table) recall(addresses []uint64, frames source.Frames, indexes []int) (missing []int) {
	if indexes == nil {
		indexes = make([]int, len(addresses))
		for i := range indexes {
			indexes[i] = i
		}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.answers) == 0 {
		return indexes
	}
	missing = indexes[:0]
	for _, i := range indexes {
		var known bool
		frames[i], known = t.answers[addresses[i]]
		if !known {
			missing = append(missing, i)
		}
	}
	copy(frames, cloneFrames(frames))
	return missing
}

func (t *table) remember(addresses []uint64, frames source.Frames, size int64) {
	const entrySize = 64
	size += entrySize * int64(len(addresses))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answers == nil || t.answerBytes.Load()+size > maxAnswerBytes {
		t.answers = make(map[uint64][]symbol.Frame, len(addresses))
		t.answerBytes.Store(0)
	}
	for i, address := range addresses {
		t.answers[address] = frames[i]
	}
	t.answerBytes.Add(size)
}

func pick(addresses []uint64, indexes []int) []uint64 {
	picked := make([]uint64, len(indexes))
	for i, at := range indexes {
		picked[i] = addresses[at]
	}
	return picked
}

// cloneFrames copies lists of frames into one allocation. They share their strings.
func cloneFrames(lists source.Frames) source.Frames {
	all := slices.Concat(lists...)
	clones := make(source.Frames, len(lists))
	for i, list := range lists {
		if len(list) > 0 {
			clones[i], all = all[:len(list):len(list)], all[len(list):]
		}
	}
	return clones
}

// copyRows returns frames that outlive their table, and their size in bytes.
// They are copied in address order, in which neighbours share most of their strings.
func copyRows(ctx context.Context, rows source.Rows, count int) (source.Frames, int64, error) {
	const chunk = 256
	frames := make(source.Frames, count)
	chunks := (count + chunk - 1) / chunk
	copiers := make([]copier, parallel.Workers(chunks))
	err := parallel.Each(ctx, chunks, len(copiers), func(worker, job int) error {
		copiers[worker].copyFrames(frames[job*chunk:min((job+1)*chunk, count)], rows, job*chunk)
		return nil
	})
	var size int64
	for _, c := range copiers {
		size += c.size
	}
	return frames, size, err
}

// A copier copies views, each once.
type copier struct {
	copies map[*byte]string
	text   []byte // the block that copies go into: few large objects are less work for the garbage collector
	views  []symbol.Frame
	ends   []int
	size   int64
}

// copyFrames fills lists with the frames of the rows from first on, in one allocation.
func (c *copier) copyFrames(lists source.Frames, rows source.Rows, first int) {
	c.views, c.ends = c.views[:0], c.ends[:0]
	for i := range lists {
		c.views = rows.AppendFrames(c.views, first+i)
		c.ends = append(c.ends, len(c.views))
	}
	for i := range c.views {
		f := &c.views[i]
		f.LinkageName, f.Function, f.QualifiedName = c.copy(f.LinkageName), c.copy(f.Function), c.copy(f.QualifiedName)
		f.File, f.StartFile = c.copy(f.File), c.copy(f.StartFile)
	}
	frames, start := slices.Clone(c.views), 0
	for i, end := range c.ends {
		if end > start {
			lists[i], start = frames[start:end:end], end
		}
	}
	c.size += int64(len(frames)) * int64(unsafe.Sizeof(symbol.Frame{}))
}

func (c *copier) copy(view string) string {
	if view == "" {
		return ""
	}
	own := c.copies[unsafe.StringData(view)]
	if len(own) != len(view) {
		if c.copies == nil {
			c.copies = map[*byte]string{}
		}
		if cap(c.text)-len(c.text) < len(view) {
			c.text = make([]byte, 0, len(view)+min(int(c.size), 32<<10))
		}
		c.text = append(c.text, view...)
		own = binread.View(c.text[len(c.text)-len(view):])
		c.copies[unsafe.StringData(view)] = own
		c.size += int64(len(own))
	}
	return own
}
