package dwarf

import (
	"cmp"
	"context"
	"slices"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/source"
)

// maxTableBytes bounds the tables that one Data keeps.
const maxTableBytes = 128 << 20

// A unitTable answers any address of a unit. It is the batch lookup of every address at which the
// answer can change, so the two ways of asking cannot disagree.
type unitTable struct {
	bounds []uint64
	rows   []source.Row
}

// LookupAgain is Lookup for a caller that will come back with more addresses:
// it builds the whole table of a unit on its first hit, and keeps it.
func (d *Data) LookupAgain(ctx context.Context, addresses []uint64) ([]source.Row, error) {
	rows := make([]source.Row, len(addresses))
	err := d.eachUnitOf(ctx, addresses, func(w *worker, runs []run) error {
		table, err := d.tableOf(w, runs[0].unit)
		for _, r := range runs {
			for i := r.from; i < r.to; i++ {
				if at := spans.Search(table.bounds, addresses[i]+1); at > 0 {
					rows[i] = table.rows[at-1]
				}
			}
		}
		return err
	})
	return rows, err
}

func (d *Data) tableOf(w *worker, offset uint64) (*unitTable, error) {
	d.mu.Lock()
	table := d.tables[offset]
	d.mu.Unlock()
	if table != nil {
		return table, nil
	}
	table = new(unitTable)
	err := w.findBounds(offset)
	if err == nil {
		err = w.answer(offset)
		table.bounds = slices.Clone(w.addresses)
		table.rows = slices.Clone(w.rows)
	}
	size := mapEntrySize + sliceSize(table.bounds) + sliceSize(table.rows) + w.resultSize()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tables[offset] != nil { // another caller built it meanwhile
		return table, err
	}
	if d.tableBytes+size > maxTableBytes {
		clear(d.tables)
		d.tableBytes = 0
	}
	d.tableBytes += size
	d.tables[offset] = table
	return table, err
}

// findBounds sets w.addresses to where a unit's functions, inlined calls and line rows begin and end.
func (w *worker) findBounds(offset uint64) error {
	w.addresses = w.addresses[:0]
	u, err := w.open(offset)
	if err != nil {
		return unitError(offset, err)
	}
	w.eachEntry(u, 1<<roleFunction|1<<roleInlined, func(binread.Cursor, *abbreviation) bool {
		w.ranges = u.appendRanges(w.ranges[:0], &w.entry)
		for _, r := range w.ranges {
			w.addresses = append(w.addresses, r.low, r.high)
		}
		return u.err == nil
	})
	w.main.runLines(&w.machine, (*boundsConsumer)(w))
	w.addresses = spans.Sort(w.addresses)
	if err := cmp.Or(u.err, w.main.err); err != nil {
		return unitError(offset, err)
	}
	return nil
}

// A boundsConsumer is a worker that wants every row, for its addresses alone.
type boundsConsumer worker

func (b *boundsConsumer) seek(address uint64) uint64 {
	b.addresses = append(b.addresses, address)
	return address
}

func (b *boundsConsumer) take(_ *lineRow, end uint64) (wanted uint64, done bool) {
	return b.seek(end), false
}
