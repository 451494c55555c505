package sanitizer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	known := answers{symbolizer: s, frames: map[address][]symbol.Frame{}}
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
		idle, released := split.patience() == 0, split.released
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-quiet:
			err = split.giveUp()
		case c := <-chunks:
			if err = split.feed(c.data); err == nil && c.err != nil {
				if err = cmp.Or(split.finish(), p.out.Flush()); err == nil && !errors.Is(c.err, io.EOF) {
					return c.err
				}
				return err
			}
		}
		if err = cmp.Or(err, p.out.Flush()); err != nil {
			return err
		}
		if idle || split.released != released {
			since = time.Now()
		}
	}
}

type chunk struct {
	data []byte
	err  error
}

func readChunks(ctx context.Context, r io.Reader) <-chan chunk {
	chunks := make(chan chunk, 4)
	go func() {
		source, buffer := decoded(r), make([]byte, chunkSize)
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
	switch {
	case len(s.held) > 0:
		return stackWait
	case len(s.partial) == 0:
		return 0
	case mayBecomePlace(s.partial):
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

// mayBecomePlace reports whether a line ends inside what looks like a frame or a summary.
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

// answers remembers what a symbolizer said.
type answers struct {
	symbolizer symbol.Symbolizer
	frames     map[address][]symbol.Frame
}

// missing returns the addresses that have not been asked for, those of one binary together.
func (a *answers) missing(lines []line) [][]address {
	if len(a.frames) >= maxRemembered {
		clear(a.frames)
	}
	var groups [][]address
	index := map[module]int{}
	for i := range lines {
		at := lines[i].address
		if _, asked := a.frames[at]; asked || !lines[i].open() {
			continue
		}
		a.frames[at] = nil
		if _, known := index[at.module]; !known {
			index[at.module], groups = len(groups), append(groups, nil)
		}
		groups[index[at.module]] = append(groups[index[at.module]], at)
	}
	return groups
}

func (a *answers) ask(ctx context.Context, groups [][]address) error {
	for _, group := range groups {
		request := symbol.Request{
			Env: symbol.Environment{Arch: group[0].arch}, Binary: group[0].binary(), Mappings: []symbol.Mapping{{Space: symbol.LinkTime}},
		}
		for _, at := range group {
			request.Addresses = append(request.Addresses, symbol.Address{Value: at.offset, Weight: 1})
		}
		result, err := a.symbolizer.Symbolize(ctx, request)
		if err != nil {
			return fmt.Errorf("symbolizing %q: %w", request.Binary.Name, err)
		}
		for i := range min(len(group), len(result.Frames)) {
			a.frames[group[i]] = result.Frames[i]
		}
	}
	return nil
}
