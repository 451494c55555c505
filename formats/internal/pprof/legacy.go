package pprof

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/internal/binread"
	"github.com/profsym/profsym/internal/text"
)

// form is one of the formats that came before profile.proto.
type form int

const (
	notLegacy form = iota
	binaryCPU
	legacyText
	jemallocText
)

func legacyForm(head []byte) form {
	if _, _, ok := cpuHeader(head); ok {
		return binaryCPU
	}
	for lines := text.Lines(bytes.NewReader(head)); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, jemallocMagic) {
			return jemallocText
		}
		for _, start := range []string{"heap profile:", "--- threadz ", "--- Thread ", "--- contentionz ", "--- contention:", "--- mutex:", "--- heapz 1"} {
			if strings.HasPrefix(line, start) {
				return legacyText
			}
		}
		if _, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "profile: total ") {
			return legacyText // Go's goroutine and threadcreate profiles
		}
		break
	}
	return notLegacy
}

// cpuHeader reads the five words that start a gperftools CPU profile, and so finds their size and byte order.
func cpuHeader(data []byte) (c binread.Cursor, wordSize int, ok bool) {
	for _, size := range []int{8, 4} {
		for _, big := range []bool{false, true} {
			c = binread.New(data, big)
			if c.Uint(size) == 0 && c.Uint(size) == 3 && c.Uint(size) <= 1 && c.Uint(size) > 0 && c.Uint(size) == 0 && !c.Failed() {
				return c, size, true
			}
		}
	}
	return c, 0, false
}

// convertLegacy returns a legacy profile as profile.proto.
func convertLegacy(ctx context.Context, data []byte, f form) ([]byte, error) {
	var err error
	if f != binaryCPU {
		if data, err = cleanText(ctx, data); err != nil {
			return nil, err
		}
	}
	var p *profile.Profile
	if f == jemallocText {
		p, err = parseJemalloc(ctx, string(data))
	} else {
		p, err = profile.ParseData(data)
	}
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = p.WriteUncompressed(&out)
	return out.Bytes(), err
}

// cleanText undoes what editors and terminals do to a text profile. The profile package would
// silently cut an address at its first upper-case digit.
func cleanText(ctx context.Context, data []byte) ([]byte, error) {
	var out []byte
	inMap := false
	lines := text.Lines(bytes.NewReader(data))
	for lines.Scan() && ctx.Err() == nil {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		if inMap = inMap || isMapHeading(string(line)); !inMap {
			lowerAddresses(line)
		}
		out = append(append(out, line...), '\n')
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("text profile: %w", err)
	}
	return out, ctx.Err()
}

func isMapHeading(line string) bool {
	return line == "MAPPED_LIBRARIES:" || line == "--- Memory map: ---"
}

// lowerAddresses puts each word that starts with 0x in lower case.
func lowerAddresses(line []byte) {
	for word := range bytes.FieldsSeq(line) {
		if len(word) > 2 && word[0] == '0' && (word[1] == 'x' || word[1] == 'X') {
			for i, c := range word {
				if 'A' <= c && c <= 'Z' {
					word[i] += 'a' - 'A'
				}
			}
		}
	}
}
