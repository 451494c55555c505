package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// How long a pipe must be quiet before what is held goes out unfinished.
const (
	promptWait = 20 * time.Millisecond  // a line without an end
	stackWait  = 200 * time.Millisecond // a block
	frameWait  = 2 * time.Second        // a line that may become a frame: a buffer upstream cuts anywhere
)

// Filter copies a live log from r to w, and symbolizes each stack as it ends.
// If it fails or ctx ends, one Read of r may still be waiting.
func Filter(ctx context.Context, w io.Writer, r io.Reader, s symbol.Symbolizer, options model.WriteOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newPrinter(w, options)
	known := newAnswers(s)
	split := &splitter{plain: p.plain, block: func(lines []line) error {
		if missing := known.missing(lines); len(missing) > 0 {
			// A large binary takes a while, and what came before need not wait for it.
			if err := p.out.Flush(); err != nil {
				return err
			}
			if err := known.ask(ctx, missing); err != nil {
				return err
			}
		}
		return p.block(lines, func(l *line) []symbol.Frame { return known.frames[l.address] })
	}}
	chunks := readChunks(ctx, r)
	var since time.Time // when the oldest byte that is held came
	for {
		var quiet <-chan time.Time
		if wait := split.patience(); wait > 0 && len(chunks) == 0 {
			quiet = time.After(wait - time.Since(since))
		}
		idle := split.patience() == 0
		released := split.released
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-quiet:
			err = split.giveUp()
		case c := <-chunks:
			err = split.feed(c.data)
			if err == nil && c.err != nil {
				return cmp.Or(split.finish(), p.out.Flush(), unlessEOF(c.err))
			}
		}
		if err := cmp.Or(err, p.out.Flush()); err != nil {
			return err
		}
		if idle || split.released != released {
			since = time.Now()
		}
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type chunk struct {
	data []byte
	err  error
}

func readChunks(ctx context.Context, r io.Reader) <-chan chunk {
	chunks := make(chan chunk, 4)
	go func() {
		source := decoded(r)
		buffer := make([]byte, chunkSize)
		for {
			n, err := source.Read(buffer)
			select {
			case chunks <- chunk{bytes.Clone(buffer[:n]), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}

// patience returns how long to wait for the rest of what is held, or 0 if nothing is.
func (s *splitter) patience() time.Duration {
	waiting := s.partial[s.passed:]
	switch {
	case len(s.held) > 0:
		return stackWait
	case len(waiting) == 0:
		return 0
	case mayBecomePlace(waiting):
		return frameWait
	}
	return promptWait
}

// giveUp releases the oldest thing that is held.
func (s *splitter) giveUp() error {
	if len(s.held) > 0 {
		return s.releaseBlock()
	}
	return s.releasePartial()
}

// mayBecomePlace reports whether a line ends inside what looks like a sanitizer's frame or summary.
// Only those are rewritten, and so cannot be passed on in parts.
func mayBecomePlace(partial []byte) bool {
	if bytes.Contains(partial, []byte(summaryMark)) {
		return true
	}
	at := bytes.LastIndexByte(partial, '#')
	if at < 0 || at > 0 && partial[at-1] != ' ' {
		return false
	}
	rest := bytes.TrimLeft(partial[at+1:], digits)
	numbered := len(rest) < len(partial)-at-1
	return len(rest) == 0 || numbered && slices.ContainsFunc([]string{" 0x", " " + null}, func(start string) bool {
		n := min(len(rest), len(start))
		return string(rest[:n]) == start[:n]
	})
}
