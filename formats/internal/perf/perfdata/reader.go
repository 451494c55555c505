package perfdata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
)

const (
	// maxHeld bounds the memory of records that wait for their order to be certain. Mapped ones cost nothing.
	maxHeld = 512 << 20
	// turn is how many records are read between looks at the context and at the other files of a folder.
	turn = 1024
)

// A Reader reads a capture once. Use it under mmap.Guard.
type Reader struct {
	Info
	sources         []*source
	regions         []*mmap.Region
	maxDecompressed int64

	ahead  *readAhead // nil unless records are visited on another goroutine
	queue  queue
	newest uint64    // the latest time read so far
	marks  [2]uint64 // what newest was at the last round mark, and at the one before
}

// OpenStream starts on a capture in the pipe form.
func OpenStream(stream io.Reader, maxDecompressed int64) (*Reader, error) {
	head := make([]byte, PipeHeaderSize)
	if _, err := io.ReadFull(stream, head); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	r := &Reader{Info: newInfo(), maxDecompressed: maxDecompressed}
	if _, _, err := r.readHeader(head); err != nil {
		return nil, err
	}
	r.addSource("", scanner{stream: stream, offset: PipeHeaderSize})
	return r, nil
}

// OpenFile starts on a capture of any form. If folder is not empty, file is its "data",
// and the files that perf record --threads put beside it are read too.
func OpenFile(file *os.File, size int64, folder string, maxDecompressed int64) (*Reader, error) {
	region, err := mmap.Map(file, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{Info: newInfo(), regions: []*mmap.Region{region}, maxDecompressed: maxDecompressed}
	err = mmap.Guard(func() error {
		start, end, err := r.readHeader(region.Data)
		r.addSource("", scanner{block: region.Data[start:end:end], offset: start, pages: &pages{data: region.Data}})
		return err
	})
	if err == nil && folder != "" {
		err = r.addFolder(folder)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) addSource(name string, outer scanner) {
	outer.big = r.BigEndian
	r.sources = append(r.sources, &source{name: name, outer: outer, gaps: &r.Gaps, growth: limit.Growth{Max: r.maxDecompressed, Free: limit.Streamed}})
}

func (r *Reader) addFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		number, isPart := strings.CutPrefix(entry.Name(), "data.")
		if _, err := strconv.ParseUint(number, 10, 32); !isPart || err != nil {
			continue
		}
		region, _, err := mmap.Open(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		r.regions = append(r.regions, region)
		r.addSource(entry.Name(), scanner{block: region.Data, pages: &pages{data: region.Data}})
		r.Gaps.PartOfFolder = false
	}
	return nil
}

// Close ends the life of all records.
func (r *Reader) Close() {
	for _, s := range r.sources {
		s.close()
	}
	for _, region := range r.regions {
		_ = region.Close() // read-only
	}
}

// Each calls visit for the kernel's records, in time order. The Record is reused, its bytes are not.
func (r *Reader) Each(ctx context.Context, visit func(*Record) error) error {
	// A pipe may block, and simpleperf has its own records among the samples, each of which would stall reading ahead.
	if r.regions == nil || r.Simpleperf.HasMetaInfo {
		return r.each(ctx, visit)
	}
	return r.eachAhead(ctx, visit)
}

func (r *Reader) each(ctx context.Context, visit func(*Record) error) error {
	var record Record
	for active := slices.Clone(r.sources); len(active) > 0; {
		// Reading the file that lags keeps a folder's files in step.
		s := slices.MinFunc(active, func(a, b *source) int { return cmp.Compare(a.newest, b.newest) })
		switch err := r.takeTurn(ctx, s, &record, visit); {
		case errors.Is(err, io.EOF):
			r.Gaps.Cut = r.Gaps.Cut || s.outer.cut || s.inner.cut
			active = slices.DeleteFunc(active, func(other *source) bool { return other == s })
		case err != nil && s.name != "":
			return fmt.Errorf("%s: %w", s.name, err)
		case err != nil:
			return err
		}
	}
	return r.flush(ctx, math.MaxUint64, &record, visit)
}

func (r *Reader) takeTurn(ctx context.Context, s *source, record *Record, visit func(*Record) error) error {
	for range turn {
		found, err := s.next(record)
		if errors.Is(err, errBadSize) && r.Gaps.Unfinished {
			s.outer.cut = true // a crash can leave zeros at the end of a file
			return io.EOF
		} else if err != nil {
			return err
		}
		switch {
		case record.Type == typeRound:
			err = r.endRound(ctx, s, record, visit)
		case record.Type >= firstPerfType && record.Type <= lastPerfType:
			r.ahead.wait()
			err = recordError(r.readPerfRecord(record), record)
		case record.Type >= firstSimpleperfType && record.Type <= lastSimpleperfType:
			r.ahead.wait()
			err = recordError(r.readSimpleperfRecord(record), record)
		case record.Type == 0 || record.Type > lastKernelType:
			r.Gaps.UnknownRecords++
		default:
			err = r.order(s, found, record, visit)
		}
		if err != nil {
			return err
		}
	}
	for r.queue.held > maxHeld && r.queue.pop(record, math.MaxUint64, &r.Info) {
		r.Gaps.Unordered = true
		if err := visit(record); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// recordError adds a record's place to an error, which may be nil.
func recordError(err error, record *Record) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("offset %#x: record of type %d: %w", record.Offset, record.Type, err)
}

// order queues a record, or delivers it at once if it has no place in time.
func (r *Reader) order(s *source, found span, record *Record, visit func(*Record) error) error {
	r.identify(record)
	// Where only samples have times, the order of the file is the best that is known.
	// simpleperf has sorted its records, and put the mappings that it makes up where they apply.
	if record.Time == 0 || record.Time == math.MaxUint64 || record.Event.flags&flagSampleIDAll == 0 || r.Simpleperf.HasMetaInfo {
		found.release(record.Offset)
		return visit(record)
	}
	r.queue.push(found, record.Offset, record.Time)
	s.newest = max(s.newest, record.Time)
	r.newest = max(r.newest, record.Time)
	return nil
}

// endRound delivers what no later record can precede. perf has emptied each ring buffer once since the
// last mark, so all that is no later than what had been seen then has now been read.
func (r *Reader) endRound(ctx context.Context, s *source, record *Record, visit func(*Record) error) error {
	if len(r.sources) > 1 {
		return nil // a mark says nothing of the other files
	}
	until := r.marks[0]
	if s.decoder != nil {
		until = r.marks[1] // the compressor may still hold the end of the round
	}
	r.marks = [2]uint64{r.newest, r.marks[0]}
	return r.flush(ctx, until, record, visit)
}

func (r *Reader) flush(ctx context.Context, until uint64, record *Record, visit func(*Record) error) error {
	for count := 1; r.queue.pop(record, until, &r.Info); count++ {
		if err := visit(record); err != nil {
			return err
		}
		if count%turn == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}
