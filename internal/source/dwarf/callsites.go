package dwarf

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// A CallSite is what the call site entries (DWARF 5, section 3.4) say of a return address.
type CallSite uint8

// The verdicts.
const (
	// CallUnknown means that no entry returns there, and that the entries may be incomplete.
	CallUnknown CallSite = iota
	// CallFound means that a call returns exactly there.
	CallFound
	// CallAbsent means that the function there lists all its calls, and none returns there.
	// gcc's lists lack only the calls in inline assembly and those that -pg and thread-local variables add.
	CallAbsent
	// CallUnlisted is CallAbsent from any other compiler. clang makes the same promise, but leaves out
	// calls to memcpy and other functions that it has no declaration for, so this is a weak sign.
	CallUnlisted
)

// CallSites returns a verdict for each of the sorted link-time return addresses.
func (d *Data) CallSites(ctx context.Context, returnAddresses []uint64) ([]CallSite, error) {
	// A call that never returns may be the last instruction, so the function is the one a byte earlier.
	calls := make([]uint64, len(returnAddresses))
	for i, address := range returnAddresses {
		calls[i] = max(address, 1) - 1
	}
	verdicts := make([]CallSite, len(calls))
	err := d.eachUnitOf(ctx, calls, func(w *worker, runs []run) error {
		found, err := w.judgeCalls(runs[0].unit, calls)
		if err != nil {
			return unitError(runs[0].unit, err)
		}
		for _, r := range runs {
			copy(verdicts[r.from:r.to], found[r.from:r.to])
		}
		return nil
	})
	return verdicts, err
}

// judgeCalls returns what one unit says of calls, each given by the address of its last byte.
func (w *worker) judgeCalls(offset uint64, calls []uint64) ([]CallSite, error) {
	u, err := w.open(offset)
	if err != nil {
		return nil, err
	}
	verdicts := make([]CallSite, len(calls))
	absent := CallUnlisted
	if strings.HasPrefix(u.textOf(&u.root, atProducer), "GNU ") {
		absent = CallAbsent
	}
	mark := func(r extent, verdict CallSite) {
		for i := spans.Search(calls, r.low); i < len(calls) && calls[i] < r.high; i++ {
			if verdicts[i] != CallFound {
				verdicts[i] = verdict
			}
		}
	}
	w.eachEntry(u, 1<<roleFunction|1<<roleCallSite, func(_ binread.Cursor, a *abbreviation) bool {
		e := &w.entry
		switch {
		case a.role == roleFunction && e.flag(atCallAllCalls):
			w.ranges = u.appendRanges(w.ranges[:0], e)
			if !slices.ContainsFunc(w.ranges, w.data.dropped) {
				for _, r := range w.ranges {
					mark(r, absent)
				}
			}
		case a.role == roleFunction:
		case e.has(atCallReturnPC):
			address := u.address(e.values[atCallReturnPC])
			mark(extent{address - 1, address}, CallFound)
		case e.has(atLowPC): // DW_TAG_GNU_call_site
			address := u.address(e.values[atLowPC])
			mark(extent{address - 1, address}, CallFound)
		}
		return u.err == nil
	})
	return verdicts, cmp.Or(u.err, w.main.err)
}
