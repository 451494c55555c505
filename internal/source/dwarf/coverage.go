package dwarf

import (
	"context"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// coverage says which unit has the code at an address. .debug_aranges (section 6.1.2) gives
// that without reading the units. clang writes none, so for an address that it lacks, the ranges of the units
// that it leaves out are read. Code that units share, such as an inline function, belongs to the first.
type coverage struct {
	listed      spans.Table
	listedUnits map[uint64]bool // nil until listed is read
	unlisted    spans.Table     // nil until their ranges are read
}

// listedUnits returns the table that .debug_aranges gives. A damaged one is ignored.
func (d *Data) listedUnits() spans.Table {
	d.coverageMu.Lock()
	defer d.coverageMu.Unlock()
	if d.coverage.listedUnits == nil {
		list, units, err := d.readAranges()
		if err != nil {
			list, units = nil, map[uint64]bool{}
		}
		d.coverage.listed = spans.Flatten(list)
		d.coverage.listedUnits = units
		d.retained.Add(sliceSize(d.coverage.listed) + mapEntrySize*int64(len(units)))
	}
	return d.coverage.listed
}

func (d *Data) readAranges() ([]spans.Span, map[uint64]bool, error) {
	data, err := d.aranges.Data()
	if err != nil {
		return nil, nil, err
	}
	list := make([]spans.Span, 0, len(data)/32)
	units := map[uint64]bool{}
	for c := binread.New(data, d.main.bigEndian); c.Len() > 0; {
		start := c.Pos()
		length, offsetSize := initialLength(&c)
		lengthSize := c.Pos() - start
		set := c.Sub(length)
		set.Skip(2) // version
		unit := set.Uint(offsetSize)
		addrSize := int(set.U8())
		segmentSize := set.U8()
		if set.Failed() || addrSize != 4 && addrSize != 8 || segmentSize != 0 || unit >= d.main.info.Len() {
			return nil, nil, fmt.Errorf("a damaged set at %#x", start)
		}
		set.Skip(-(lengthSize + set.Pos()) % uint64(2*addrSize)) // padding up to a multiple of a pair's size
		for set.Len() >= 2*addrSize {
			low := set.Uint(addrSize)
			size := set.Uint(addrSize)
			if size > 0 && d.code.holds(low) && !d.dropped(extent{low, low + size}) {
				list = append(list, spans.Span{Low: low, High: low + size, Value: unit})
				units[unit] = true
			}
		}
	}
	return list, units, nil
}

// unlistedUnits returns the table of the units that .debug_aranges leaves out. Call listedUnits first.
func (d *Data) unlistedUnits(ctx context.Context, w *worker) (spans.Table, error) {
	d.coverageMu.Lock()
	defer d.coverageMu.Unlock()
	if d.coverage.unlisted != nil {
		return d.coverage.unlisted, nil
	}
	if len(d.coverage.listedUnits) > 0 { // of most units, only the length is then needed
		d.main.findAllUnits()
	}
	var list []spans.Span
	err := d.eachUnit(ctx, func(offset uint64) {
		if d.coverage.listedUnits[offset] {
			return
		}
		for _, r := range w.unitRanges(offset) {
			list = append(list, spans.Span{Low: r.low, High: r.high, Value: offset})
		}
	})
	if err != nil {
		return nil, err
	}
	d.coverage.unlisted = spans.Flatten(list)
	d.retained.Add(sliceSize(d.coverage.unlisted))
	return d.coverage.unlisted, nil
}

// eachUnit visits the offset of every unit, as far as their lengths can be followed.
func (d *Data) eachUnit(ctx context.Context, visit func(offset uint64)) error {
	const releaseStep = 4 << 20
	var released uint64
	for offset := uint64(0); offset < d.main.info.Len() && ctx.Err() == nil; {
		_, end, err := d.main.unitAt(offset)
		if err != nil {
			d.report(err)
			break
		}
		const emptyUnit = 4 // padding between units
		if end-offset > emptyUnit {
			visit(offset)
		}
		offset = end
		if offset-released > releaseStep {
			d.main.info.Release(released, offset)
			released = offset
		}
	}
	return ctx.Err()
}

// unitRanges returns the code of a unit, valid until the worker's next job.
func (w *worker) unitRanges(offset uint64) []extent {
	u := &w.main
	if err := u.open(w.data, w.data.main, placement{info: offset}, nil); err != nil {
		w.data.report(unitError(offset, err))
		return nil
	}
	w.ranges = u.appendRanges(w.ranges[:0], &u.root)
	switch {
	case u.root.has(atRanges), u.root.has(atHighPC):
	case u.root.has(atLowPC):
		// Before DWARF 3 there was no DW_AT_ranges for a unit in several pieces.
		w.eachEntry(u, 1<<roleFunction, func(binread.Cursor, *abbreviation) bool {
			w.ranges = u.appendRanges(w.ranges, &w.entry)
			return true
		})
	case u.kind == unitCompile && u.entries.Len() <= 1:
		// `perf inject --jit` writes a unit with nothing but DW_AT_stmt_list.
		u.runLines(&w.machine, (*rangesConsumer)(w))
	}
	if u.err != nil {
		w.data.report(unitError(offset, u.err))
		return nil
	}
	return slices.DeleteFunc(w.ranges, w.data.dropped)
}

// A rangesConsumer is a worker that wants every row of a line program, for the addresses that they cover.
type rangesConsumer worker

func (r *rangesConsumer) seek(address uint64) uint64 {
	r.ranges = append(r.ranges, extent{address, address})
	return address
}

func (r *rangesConsumer) take(_ *lineRow, end uint64) (wanted uint64, done bool) {
	r.ranges[len(r.ranges)-1].high = end
	return end, false
}
