package perfdata

import (
	"cmp"
	"context"

	"github.com/profsym/profsym/internal/base/mmap"
)

const (
	// A batch is handed over once it has so many records or bytes.
	batchRecords, batchBytes = 2048, 256 << 10
	// batchesAhead bounds how far reading is ahead, since pages are released a releaseStep after they were read.
	batchesAhead = 6
)

// A readAhead passes records from the goroutine that unpacks and sorts them to the one that visits them.
type readAhead struct {
	filling     []Record
	bytes       int
	full, empty chan []Record
}

// eachAhead is each, with the reading on a goroutine of its own. The source must not block.
func (r *Reader) eachAhead(ctx context.Context, visit func(*Record) error) error {
	a := &readAhead{full: make(chan []Record, batchesAhead), empty: make(chan []Record, batchesAhead)}
	for range batchesAhead - 1 {
		a.empty <- nil
	}
	r.ahead = a
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var readErr, visitErr error
	go func() {
		readErr = mmap.Guard(func() error { return r.each(ctx, a.add) })
		a.full <- a.filling
		close(a.full)
	}()
	for batch := range a.full {
		if visitErr == nil {
			visitErr = visitAll(batch, visit)
		}
		if visitErr != nil {
			stop()
		}
		a.empty <- batch[:0]
	}
	return cmp.Or(visitErr, readErr)
}

func visitAll(batch []Record, visit func(*Record) error) error {
	return mmap.Guard(func() error {
		for i := range batch {
			if err := visit(&batch[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *readAhead) add(record *Record) error {
	a.filling = append(a.filling, *record)
	a.bytes += len(record.body)
	if len(a.filling) >= batchRecords || a.bytes >= batchBytes {
		a.full <- a.filling
		a.filling, a.bytes = <-a.empty, 0
	}
	return nil
}

// wait returns once all records so far have been visited, so that what visitors read may change.
func (a *readAhead) wait() {
	if a == nil {
		return
	}
	a.full <- a.filling
	var batches [batchesAhead][]Record
	for i := range batches {
		batches[i] = <-a.empty
	}
	for _, batch := range batches[1:] {
		a.empty <- batch
	}
	a.filling, a.bytes = batches[0], 0
}
