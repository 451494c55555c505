package jit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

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
}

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
	when := func(q query) uint64 {
		if q.time == 0 || !d.timed {
			return math.MaxUint64
		}
		return q.time
	}
	// Threads write their records out of order.
	slices.SortStableFunc(placements, func(a, b placement) int { return cmp.Compare(a.time, b.time) })
	slices.SortFunc(queries, func(a, b query) int { return cmp.Compare(when(a), when(b)) })
	functions, placed := map[*body]*function{}, 0
	for _, q := range queries {
		for ; placed < len(placements) && placements[placed].time <= when(q); placed++ {
			owners.claim(placements[placed].start, placements[placed].size, placed)
		}
		owner := owners.of(q.address)
		if owner < 0 || placements[owner].body == nil || len(placements[owner].name) == 0 {
			continue
		}
		p := placements[owner]
		if functions[p.body] == nil {
			functions[p.body] = d.decode(p.body)
		}
		*q.frames = []symbol.Frame{functions[p.body].frameAt(q.address - p.start)}
	}
	return nil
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
	c.Skip(4 + 8) // PID, time
	flags := c.U64()
	if c.Seek(uint64(size)); c.Failed() || size < headerSize {
		return nil, errors.New("the jitdump's header is cut off")
	}
	if version > 2 {
		return nil, fmt.Errorf("unknown jitdump version %d", version)
	}
	return &dump{records: c, timed: flags&ticksFlag == 0, v8: padding == v8Padding, lowestLine: math.MaxUint64}, nil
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
