// Package input opens what a user names as an input: a file, a pipe or a folder, perhaps compressed.
package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/base/spool"
)

// HeadSize is how much of an input its format is told by.
const HeadSize = 4096

// An Input is content without its outer compression.
type Input struct {
	stream   *bufio.Reader
	file     *os.File // set while the content is the whole of a regular file
	size     int64
	folder   string
	modified time.Time
	growth   limit.Growth
	closers  []func() error
}

// Open opens a path. Of a folder, as perf record --threads writes it, the content is the file "data".
// A read from a silent FIFO ends with the context.
func Open(ctx context.Context, path string, maxDecompressed int64) (*Input, error) {
	file, folder, err := openPath(ctx, path)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) }) // a regular file has no deadline, and needs none
	closeFile := func() error {
		stop()
		return file.Close()
	}
	in, err := From(file, maxDecompressed)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), closeFile())
	}
	in.folder = folder
	in.closers = append(in.closers, closeFile)
	return in, nil
}

func openPath(ctx context.Context, path string) (file *os.File, folder string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		file, err = parallel.Blocking(ctx, func() (*os.File, error) { return os.Open(path) }) // a FIFO waits for its writer
		return file, "", err
	}
	file, _, err = mmap.OpenRegular(filepath.Join(path, "data"))
	if err != nil {
		return nil, "", fmt.Errorf("%s: a folder, but not one that perf record --threads wrote", path)
	}
	return file, path, nil
}

// From reads an input from r, which it does not close. If r is an Input already, that is returned.
func From(r io.Reader, maxDecompressed int64) (*Input, error) {
	if in, ok := r.(*Input); ok {
		return in, nil
	}
	in := &Input{growth: limit.Growth{Max: cmp.Or(maxDecompressed, limit.Decompressed), Free: limit.Streamed}}
	in.stream = bufio.NewReaderSize(in.growth.Source(r), 64<<10)
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		// Files of /proc claim to be empty.
		if at, _ := file.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() && at == 0 && info.Size() > 0 {
			in.file, in.size, in.modified = file, info.Size(), info.ModTime()
		}
	}
	for range limit.Nesting + 1 {
		magic, _ := in.stream.Peek(compression.MagicSize) // a failure comes again at the first read
		method := compression.Detect(magic)
		if method == compression.None {
			return in, nil
		}
		plain, err := method.NewReader(in.stream)
		if err != nil {
			return nil, errors.Join(err, in.Close())
		}
		in.closers = append(in.closers, plain.Close)
		in.file = nil
		in.stream = bufio.NewReaderSize(in.growth.Content(plain), 64<<10)
	}
	return nil, errors.Join(fmt.Errorf("compressed more than %d times over", limit.Nesting), in.Close())
}

// Head returns the first bytes without consuming them. From a pipe it waits for them all.
func (in *Input) Head() ([]byte, error) {
	head, err := in.stream.Peek(HeadSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// EarlyHead is Head for a pipe whose writer may pause: it is content with the first line or few bytes.
func (in *Input) EarlyHead() []byte {
	const enough = 16
	for {
		head, _ := in.stream.Peek(min(in.stream.Buffered(), HeadSize))
		if len(head) >= enough || bytes.IndexByte(head, '\n') > 0 {
			return head
		}
		if _, err := in.stream.Peek(len(head) + 1); err != nil {
			head, _ = in.stream.Peek(len(head))
			return head
		}
	}
}

// HoldInMemory says that the content will be held whole, so that a bomb is refused sooner.
func (in *Input) HoldInMemory() { in.growth.Free = limit.InMemory }

// Read reads the content.
func (in *Input) Read(p []byte) (int, error) { return in.stream.Read(p) }

// Stream returns the content, to be read once.
func (in *Input) Stream() io.Reader { return in.stream }

// Folder returns the folder that was named as the input, if one was.
func (in *Input) Folder() string { return in.folder }

// Modified returns when the input was last written, or zero if it is a pipe.
func (in *Input) Modified() time.Time { return in.modified }

// File returns the content as a regular file, to be read by offset. Content that is not one is copied
// to a scratch file; nothing may have been consumed before, and the stream then starts over.
func (in *Input) File() (*os.File, int64, error) {
	if in.file != nil {
		return in.file, in.size, nil
	}
	scratch, err := spool.Create()
	if err != nil {
		return nil, 0, err
	}
	in.closers = append(in.closers, scratch.Close)
	in.size, err = io.Copy(scratch, in.stream)
	if err != nil {
		return nil, 0, err
	}
	in.file = scratch.File
	in.stream = bufio.NewReaderSize(io.NewSectionReader(scratch, 0, in.size), 64<<10)
	return in.file, in.size, nil
}

// Close closes what the input opened.
func (in *Input) Close() error {
	var errs []error
	for _, closer := range in.closers {
		errs = append(errs, closer())
	}
	in.closers = nil
	return errors.Join(errs...)
}
