// Package perf turns a capture of Linux's perf record into a profile. Package perfdata reads the
// records; this one replays them, following processes and their code through time.
package perf

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/base/mmap"
)

// Recognize reports whether an input that starts with head is a perf.data file.
func Recognize(head []byte) bool { return perfdata.Recognize(head) }

// Read reads a capture. Samples stream through: memory grows with the distinct stacks alone.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	capture, err := open(ctx, input, &options)
	if err != nil {
		return nil, err
	}
	defer capture.Close()
	c := newConverter(ctx, capture, options)
	defer c.finder.close()
	if err := mmap.Guard(func() error { return c.run(ctx) }); err != nil {
		return nil, errors.Join(err, c.builder.Close())
	}
	return c.builder.Profile, nil
}

// A capture is an open input.
type capture struct {
	*perfdata.Reader
	modified time.Time // zero for a stream, which may still be growing
	kallsyms string    // the copy that perf record --kcore saved, if any
}

func (c *capture) isStream() bool { return c.modified.IsZero() }

// written returns when the records that have been read were written, at the latest.
func (c *capture) written() time.Time {
	if c.isStream() {
		return time.Now()
	}
	return c.modified
}

// open opens a capture, and turns the filter's relative times into real ones.
func open(ctx context.Context, input model.Input, options *model.ReadOptions) (*capture, error) {
	if options.Filter.NeedsSpan() {
		span, err := sampledSpan(ctx, input, options.MaxDecompressed)
		if err != nil {
			return nil, err
		}
		options.Filter.SetSpan(span.first, span.last)
		return openFile(input, options.MaxDecompressed)
	}
	stream := bufio.NewReaderSize(input.Stream(), perfdata.PipeHeaderSize)
	if head, _ := stream.Peek(perfdata.PipeHeaderSize); !perfdata.IsPipe(head) { // an error comes again
		return openFile(input, options.MaxDecompressed)
	}
	reader, err := perfdata.OpenStream(stream, options.MaxDecompressed)
	return &capture{Reader: reader, modified: input.Modified()}, err
}

func openFile(input model.Input, maxDecompressed int64) (*capture, error) {
	file, size, err := input.File()
	if err != nil {
		return nil, err
	}
	reader, err := perfdata.OpenFile(file, size, input.Folder(), maxDecompressed)
	return &capture{reader, cmp.Or(input.Modified(), time.Now()), savedKallsyms(input.Folder())}, err
}

// savedKallsyms returns the path of a folder's kcore_dir/kallsyms, or "". A link could lead to
// this machine's /proc/kallsyms or to any other file, so none is followed.
func savedKallsyms(folder string) string {
	if folder == "" {
		return ""
	}
	dir := filepath.Join(folder, "kcore_dir")
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return ""
	}
	path := filepath.Join(dir, "kallsyms")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}

// sampledSpan reads a capture once, only for the times of its samples.
func sampledSpan(ctx context.Context, input model.Input, maxDecompressed int64) (span timeSpan, err error) {
	capture, err := openFile(input, maxDecompressed)
	if err != nil {
		return span, err
	}
	defer capture.Close()
	err = mmap.Guard(func() error {
		return capture.Each(ctx, func(r *perfdata.Record) error {
			if r.Type == perfdata.TypeSample {
				span.add(r.Time)
			}
			return nil
		})
	})
	return span, err
}
