package jit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// recordsPerCheck is how much of a file is read between two looks at the context.
const recordsPerCheck = 1 << 14

func resolveByMap(ctx context.Context, path string, queries []query) error {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return readMap(ctx, file, queries)
}

// A mapLine is a line of a perf map.
type mapLine struct {
	start, size uint64
	name        string
}

// readMap answers queries from a perf map.
func readMap(ctx context.Context, r io.Reader, queries []query) error {
	var functions []mapLine
	var number int
	var valid, invalid bool
	asked, lines := newOwners(queries), text.Lines(r)
	for lines.Scan() && (len(queries) > 0 || !valid) {
		if number++; number%recordsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		line := bytes.TrimSpace(lines.Bytes())
		start, rest, hasStart := cutHex(line)
		size, name, hasSize := cutHex(rest)
		if !hasStart || !hasSize {
			invalid = invalid || len(line) > 0 // node writes the line breaks in a name as they are
			continue
		}
		valid = true
		if asked.matters(start, size) {
			functions = append(functions, mapLine{start, size, string(name)})
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", number+1, err)
	}
	if invalid && !valid {
		return errors.New("not a perf map: no line has the form START SIZE NAME")
	}
	nameByMap(functions, queries)
	return nil
}

// nameByMap names each address whose lines all have one name. Runtimes reuse the memory of freed code,
// and a map does not say which of its tenants was sampled.
func nameByMap(functions []mapLine, queries []query) {
	// In this order the lines of an address agree if the first and the last do.
	slices.SortStableFunc(functions, func(a, b mapLine) int { return strings.Compare(a.name, b.name) })
	forwards, backwards := newOwners(queries), newOwners(queries)
	end := len(functions) - 1
	for i := range functions {
		forwards.claim(functions[i].start, functions[i].size, i)
		backwards.claim(functions[end-i].start, functions[end-i].size, i)
	}
	for i := range queries {
		q := &queries[i]
		owner := forwards.of(q.address)
		if owner < 0 {
			continue
		}
		first, last := functions[end-backwards.of(q.address)], functions[owner]
		q.ambiguous = first.name != last.name
		if !q.ambiguous && last.name != "" {
			*q.frames = []symbol.Frame{{LinkageName: last.name, Offset: q.address - last.start}}
		}
	}
}

// cutHex takes a number, with or without 0x, and the blanks after it from the front of a line.
func cutHex(line []byte) (value uint64, rest []byte, ok bool) {
	end := 0
	for end < len(line) && line[end] != ' ' && line[end] != '\t' {
		end++
	}
	digits := line[:end]
	if len(digits) > 2 && digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X') {
		digits = digits[2:]
	}
	value, err := strconv.ParseUint(binread.View(digits), 16, 64)
	return value, bytes.TrimLeft(line[end:], " \t"), err == nil
}
