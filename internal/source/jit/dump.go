package jit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/symbol"
)

// The records of a jitdump that say where code is. Linux's tools/perf/util/jitdump.h has their layouts.
const (
	recordLoad  = 0
	recordMove  = 1
	recordLines = 2
)

// A dump is an open jitdump.
type dump struct {
	records binread.Cursor
	timed   bool // its times are nanoseconds, not processor ticks
	v8      bool
	created uint64 // the header's time
	// lowestLine is the least offset into its function at which any line table begins.
	lowestLine uint64
}

// A placement is code that came to lie at an address, or without a body the gap that moved code left.
type placement struct {
	time, start, size uint64
	*body
}

// A body is a piece of code, wherever it lies. Its fields are views of the file.
type body struct {
	name     []byte
	loadedAt uint64
	lines    binread.Cursor // the count and the entries; empty without lines
	decoded  *function      // nil until an address needs it
}

// BeforeAllCode is a time at which a jitdump has no code yet. The time 0 means that it is unknown.
const BeforeAllCode uint64 = 1

// LoadTimes returns, in order, the times at which a jitdump's code came or moved. All times from one
// up to the next give an address the same name. There are none if the dump counts processor ticks.
func LoadTimes(path string) ([]uint64, error) {
	var times []uint64
	err := withFile(path, func(data []byte) error {
		d, err := openDump(data)
		if err != nil || !d.timed {
			return err
		}
		return d.each(context.Background(), func(p placement) { times = append(times, p.time) })
	})
	slices.Sort(times)
	return slices.Compact(times), err
}

func resolveByDump(ctx context.Context, path string, queries []query) error {
	return withFile(path, func(data []byte) error { return readDump(ctx, data, queries) })
}

func withFile(path string, read func(data []byte) error) error {
	region, _, err := mmap.Open(path)
	if err != nil {
		return err
	}
	defer region.Close()
	return mmap.Guard(func() error { return read(region.Data) })
}

// readDump answers each query with the last code that was put at its address by its time.
// A query without a time is answered only if all the code that was ever there agrees.
func readDump(ctx context.Context, data []byte, queries []query) error {
	d, err := openDump(data)
	if err != nil || len(queries) == 0 {
		return err
	}
	owners := newOwners(queries)
	var placements []placement
	err = d.each(ctx, func(p placement) {
		if owners.matters(p.start, p.size) {
			placements = append(placements, p)
		}
	})
	if err != nil {
		return err
	}
	// Threads write their records out of order.
	slices.SortStableFunc(placements, func(a, b placement) int { return cmp.Compare(a.time, b.time) })
	slices.SortFunc(queries, func(a, b query) int { return cmp.Compare(a.time, b.time) })
	allTimes := sync.OnceValue(func() *extents { return newExtents(placements) })
	placed := 0
	for i := range queries {
		q := &queries[i]
		if q.time == 0 || !d.timed {
			d.answerWithoutTime(q, allTimes())
			continue
		}
		for ; placed < len(placements) && placements[placed].time <= q.time; placed++ {
			owners.claim(placements[placed].start, placements[placed].size, placed)
		}
		if owner := owners.of(q.address); owner >= 0 && placements[owner].isNamed() {
			*q.frames = []symbol.Frame{d.frameAt(placements[owner], q.address)}
		}
	}
	return nil
}

func (d *dump) answerWithoutTime(q *query, e *extents) {
	placements, ok := e.at(q.address)
	q.ambiguous = !ok
	var frames []symbol.Frame
	for _, p := range placements {
		if !p.isNamed() {
			continue
		}
		switch frame := d.frameAt(p, q.address); {
		case frames == nil:
			frames = []symbol.Frame{frame}
		case frame.LinkageName != frames[0].LinkageName:
			q.ambiguous = true
			return
		case frame != frames[0]: // one function, compiled twice
			frames[0] = symbol.Frame{LinkageName: frame.LinkageName}
		}
	}
	*q.frames = frames
}

func (p placement) isNamed() bool { return p.body != nil && len(p.name) > 0 }

func (d *dump) frameAt(p placement, address uint64) symbol.Frame {
	if p.decoded == nil {
		p.decoded = d.decode(p.body)
	}
	return p.decoded.frameAt(address - p.start)
}

func openDump(data []byte) (*dump, error) {
	const (
		headerSize = 40
		ticksFlag  = 1
		v8Padding  = 0xdeadbeef
	)
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	bigEndian := bytes.HasPrefix(data, []byte("JiTD"))
	if !bigEndian && !bytes.HasPrefix(data, []byte("DTiJ")) {
		return nil, errors.New("not a jitdump")
	}
	c := binread.At(data, 4, bigEndian)
	version, size := c.U32(), c.U32()
	c.Skip(4) // machine
	padding := c.U32()
	c.Skip(4) // PID
	created, flags := c.U64(), c.U64()
	c.Seek(uint64(size))
	if c.Failed() || size < headerSize {
		return nil, errors.New("the jitdump's header is cut off")
	}
	if version > 2 {
		return nil, fmt.Errorf("unknown jitdump version %d", version)
	}
	return &dump{records: c, timed: flags&ticksFlag == 0, v8: padding == v8Padding, created: created, lowestLine: math.MaxUint64}, nil
}

// each visits the placements in the file's order. A last record that is still being written is left out.
func (d *dump) each(ctx context.Context, visit func(placement)) error {
	const prefixSize = 16
	bodies := map[uint64]*body{}         // by the runtime's index
	lines := map[uint64]binread.Cursor{} // by address; they come before their code
	for c, count := d.records, 1; ; count++ {
		if count%recordsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		offset := c.Pos()
		kind, size, time := c.U32(), uint64(c.U32()), c.U64()
		record := c.Sub(max(size, prefixSize) - prefixSize)
		if c.Failed() || size == 0 { // some runtimes extend the file with zeros ahead of writing
			return nil
		}
		switch kind {
		case recordLines:
			start := record.U64()
			lines[start] = record
			if entries, first := record.U64(), record.U64(); entries > 0 && !record.Failed() {
				d.lowestLine = min(d.lowestLine, first-start)
			}
			continue
		case recordLoad:
			record.Skip(4 + 4 + 8) // PID, thread, and a second address that perf ignores too
			start, length, index := record.U64(), record.U64(), record.U64()
			bodies[index] = &body{name: record.CString(), loadedAt: start, lines: lines[start]}
			delete(lines, start)
			visit(placement{time, start, length, bodies[index]})
		case recordMove:
			record.Skip(4 + 4 + 8)
			from, to, length, index := record.U64(), record.U64(), record.U64(), record.U64()
			visit(placement{time, from, length, nil})
			visit(placement{time, to, length, bodies[index]})
		}
		if record.Failed() || size < prefixSize {
			return fmt.Errorf("the record at offset %d is too short for its type %d", offset, kind)
		}
	}
}
