package pprof

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/text"
)

// maxLegacyLines is there because the profile package takes most of a kilobyte for each sample.
const maxLegacyLines = 1 << 20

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
			count, further, java, period, padding := c.Uint(size), c.Uint(size), c.Uint(size), c.Uint(size), c.Uint(size)
			if count == 0 && further == 3 && java <= 1 && period > 0 && padding == 0 && !c.Failed() {
				return c, size, true
			}
		}
	}
	return c, 0, false
}

// convertLegacy returns a legacy profile as profile.proto, and whether its end is missing.
func convertLegacy(ctx context.Context, data []byte, f form) (proto []byte, cutOff bool, err error) {
	var samples, memoryMap []byte
	comments := newGoComments()
	if f == binaryCPU {
		samples, memoryMap = splitCPU(data)
	} else {
		samples, memoryMap, err = splitText(ctx, data, comments)
	}
	if err != nil {
		return nil, false, err
	}
	if f == legacyText && bytes.Count(samples, []byte{'\n'}) > maxLegacyLines {
		return nil, false, fmt.Errorf("legacy pprof profile: it has more than %d lines of samples", maxLegacyLines)
	}
	// gperftools and jemalloc always end with the map; Go and Java write none.
	cutOff = len(memoryMap) == 0 && (f == binaryCPU && !isJavaCPU(data) || f == jemallocText || bytes.Contains(samples, []byte("@ heapprofile")))
	memoryMap, err = cleanMap(ctx, memoryMap)
	if err != nil {
		return nil, false, err
	}
	var p *profile.Profile
	if content := slices.Concat(samples, memoryMap); f == jemallocText {
		p, err = parseJemalloc(ctx, string(content))
	} else {
		p, err = profile.ParseData(content)
	}
	if err != nil { // it may quote a whole line of the input
		return nil, false, cmp.Or(ctx.Err(), errors.New(text.Printable(fmt.Sprintf("legacy pprof profile: %.200s", err))))
	}
	comments.apply(p)
	for _, m := range p.Mapping {
		m.File = strings.ReplaceAll(strings.ReplaceAll(m.File, hiddenSpace, " "), hiddenEquals, "=")
	}
	var out bytes.Buffer
	err = p.WriteUncompressed(&out)
	return out.Bytes(), cutOff, err
}

// splitCPU returns the whole records of a CPU profile, and the memory map that follows their end mark.
func splitCPU(data []byte) (samples, memoryMap []byte) {
	if isJavaCPU(data) {
		return data, nil // names follow instead
	}
	c, size, _ := cpuHeader(data)
	for {
		start := c.Pos()
		count, depth := c.Uint(size), c.Uint(size)
		stack := c.Sub(min(depth, uint64(len(data))) * uint64(size))
		if c.Failed() {
			return data[:start], nil
		}
		if count == 0 && depth == 1 && stack.Uint(size) == 0 {
			return data[:c.Pos()], c.Rest()
		}
	}
}

func isJavaCPU(data []byte) bool {
	c, size, _ := cpuHeader(data)
	c.Seek(2 * uint64(size))
	return c.Uint(size) == 1
}

// splitText returns a text profile up to the heading of its memory map, and that map. It undoes what
// editors do to text: the profile package would silently cut an address at an upper-case digit.
func splitText(ctx context.Context, data []byte, comments *goComments) (samples, memoryMap []byte, err error) {
	part := &samples
	lines := text.Lines(bytes.NewReader(data))
	for lines.Scan() && ctx.Err() == nil {
		for line := range bytes.SplitSeq(lines.Bytes(), []byte{'\r'}) {
			line = bytes.TrimSpace(line)
			if len(line) == 0 {
				continue
			}
			if line[0] == '#' {
				comments.add(line)
				continue
			}
			isRecord := part == &samples && len(samples) > 0 && bytes.ContainsRune(line, '@')
			if isRecord {
				comments.startRecord()
			}
			if part == &samples {
				lowerAddresses(line)
			}
			*part = append(*part, line...)
			if isRecord && bytes.HasSuffix(line, []byte(" @")) && bytes.Count(line, []byte(" ")) == 1 {
				// Go has no stack for most threads. The profile package demands an address, and moves this one back to 0.
				samples = append(samples, " 0x1"...)
			}
			*part = append(*part, '\n')
			if isMapHeading(binread.View(line)) {
				part = &memoryMap
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, nil, fmt.Errorf("legacy pprof profile: %w", err)
	}
	return samples, memoryMap, ctx.Err()
}

func isMapHeading(line string) bool {
	return strings.Contains(line, "MAPPED_LIBRARIES:") || strings.Contains(line, "--- Memory map: ---")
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
