package jit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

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

// readMap answers queries from a perf map. A map has no times, so the last line for an address wins.
func readMap(ctx context.Context, r io.Reader, queries []query) error {
	type function struct {
		start uint64
		name  string
	}
	var functions []function
	var number int
	var valid, invalid bool
	owners, lines := newOwners(queries), text.Lines(r)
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
		if valid = true; owners.matters(start, size) {
			owners.claim(start, size, len(functions))
			functions = append(functions, function{start, string(name)})
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", number+1, err)
	}
	if invalid && !valid {
		return errors.New("not a perf map: no line has the form START SIZE NAME")
	}
	for _, q := range queries {
		if owner := owners.of(q.address); owner >= 0 && functions[owner].name != "" {
			*q.frames = []symbol.Frame{{LinkageName: functions[owner].name, Offset: q.address - functions[owner].start}}
		}
	}
	return nil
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
