//go:build linux

package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// gsymRow compares our index with LLVM's own format for fast lookups.
func (b *bench) gsymRow(t target, count int) row {
	indexed := b.lookupRow(t, count, true)
	return row{indexed.name, func() (ours, theirs command, compare check, err error) {
		ours, _, _, err = indexed.make()
		if err != nil {
			return ours, theirs, nil, err
		}
		binary, _ := b.binary(t)
		gsym := b.path(t.name + ".gsym")
		if !exists(gsym) {
			if _, err := output("", "llvm-gsymutil-22", "--quiet", "--convert", binary, "-o", gsym); err != nil {
				return ours, theirs, nil, err
			}
		}
		addresses, err := os.ReadFile(ours.stdin)
		theirs = command{words: []string{"llvm-gsymutil-22", "--addresses-from-stdin"}, stdin: ours.stdin + ".gsym", stdout: b.path("theirs.txt")}
		err = errors.Join(err, os.WriteFile(theirs.stdin, bytes.ReplaceAll(addresses, []byte("\n"), []byte(" "+gsym+"\n")), 0o644))
		return ours, theirs, func() (string, error) { return compareWithGSYM(ours.stdout, theirs.stdout, count) }, err
	}}
}

// compareWithGSYM counts the addresses whose lines differ, in any frame.
func compareWithGSYM(ours, theirs string, count int) (string, error) {
	ourText, ourErr := os.ReadFile(ours)
	theirText, theirErr := os.ReadFile(theirs)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return "", err
	}
	ourAnswers := strings.Split(strings.TrimSpace(string(ourText)), "\n\n")
	theirAnswers := regexp.MustCompile(`(?m)^0x[0-9a-f]{16}: `).Split(string(theirText), -1)[1:]
	if len(ourAnswers) != count || len(theirAnswers) != count {
		return "", fmt.Errorf("%d and %d answers to %d addresses", len(ourAnswers), len(theirAnswers), count)
	}
	ourLine, theirLine := regexp.MustCompile(`(?m):([1-9]\d*):\d+$`), regexp.MustCompile(`(?m):([1-9]\d*)(?: \[inlined\])?$`)
	lines := func(pattern *regexp.Regexp, answer string) (numbers string) {
		for _, match := range pattern.FindAllStringSubmatch(answer, -1) {
			numbers += match[1] + " "
		}
		return numbers
	}
	differ := 0
	for i := range ourAnswers {
		if lines(ourLine, ourAnswers[i]) != lines(theirLine, theirAnswers[i]) {
			differ++
		}
	}
	return fmt.Sprintf("%d differ in lines", differ), nil
}

// samplyRow compares with samply, which unwinds the stacks and leaves naming them to its viewer.
func (b *bench) samplyRow(converting row) row {
	return row{converting.name, func() (ours, theirs command, compare check, err error) {
		ours, script, _, err := converting.make()
		capture, out := script.words[len(script.words)-1], b.path("samply.json.gz")
		theirs = command{words: []string{"samply", "import", "--save-only", "-o", out, capture}, before: func() error { return os.RemoveAll(out) }}
		return ours, theirs, func() (string, error) { return compareWithSamply(strings.TrimSuffix(capture, ".data")+".pb.gz", out) }, err
	}}
}

// compareWithSamply compares the numbers of samples, and of the addresses in their stacks.
func compareWithSamply(ours, theirs string) (string, error) {
	p, err := readProfile(ours)
	if err != nil {
		return "", err
	}
	var samples, frames [2]int64
	for _, s := range p.Sample {
		samples[0] += s.Value[0]
		frames[0] += s.Value[0] * int64(len(s.Location))
	}
	packed, err := os.ReadFile(theirs)
	if err != nil {
		return "", err
	}
	content, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	var saved struct {
		Threads []struct {
			Samples    struct{ Stack []*int }
			StackTable struct{ Prefix []*int }
		}
	}
	if err := json.NewDecoder(content).Decode(&saved); err != nil {
		return "", err
	}
	for _, thread := range saved.Threads {
		for _, stack := range thread.Samples.Stack {
			samples[1]++
			for ; stack != nil; stack = thread.StackTable.Prefix[*stack] {
				frames[1]++
			}
		}
	}
	if samples[1] < samples[0]*99/100 {
		return "", fmt.Errorf("we have %d samples and samply %d", samples[0], samples[1])
	}
	return fmt.Sprintf("%d samples with %d addresses; samply %d with %d", samples[0], frames[0], samples[1], frames[1]), nil
}

// indexingRow compares building an index with one large lookup of llvm-symbolizer, and checks the index by the same addresses.
func (b *bench) indexingRow(t target) row {
	return row{t.name, func() (ours, theirs command, compare check, err error) {
		lookup, theirs, compareLookups, err := b.lookupRow(t, 100000, true).make()
		binary, _ := b.binary(t)
		ours = command{
			words:  []string{b.profsym, "index", "--cache-dir=" + b.path("cache"), "-s", b.debugFolder(), binary},
			before: func() error { return os.RemoveAll(b.path("cache")) },
		}
		return ours, theirs, func() (string, error) {
			if _, err := b.time(lookup, false); err != nil {
				return "", err
			}
			return compareLookups()
		}, err
	}}
}

// traceRow adds symbols to 1 GB: the demo's capture as a trace, and then track events of 35 bytes, each of which must be parsed.
func (b *bench) traceRow() row {
	return row{"track events of 35 bytes", func() (copying, ours command, compare check, err error) {
		trace, out := b.path("track-events.pftrace"), b.path("ours.pftrace")
		if !exists(trace) {
			err = b.writeTrace(trace)
		}
		ours = b.symbolizing(out, "-s", filepath.Join("testdata", "demo", "symbols"), "--min-line-coverage", "95", trace)
		copying = command{words: []string{"dd", "bs=1M", "if=" + trace, "of=" + out}, before: ours.before}
		return copying, ours, func() (string, error) {
			before, beforeErr := os.Stat(trace)
			after, afterErr := os.Stat(out)
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return "", err
			}
			return fmt.Sprintf("%d bytes added", after.Size()-before.Size()), os.Remove(out)
		}, err
	}}
}

func (b *bench) writeTrace(path string) error {
	start, err := output("", b.profsym, "--no-cache", "-q", "-f", "perfetto", "-o", "-", filepath.Join("testdata", "demo", "perf.data"))
	if err != nil {
		return err
	}
	numbers := func(message []byte, pairs ...uint64) []byte {
		for i := 0; i < len(pairs); i += 2 {
			message = protowire.AppendVarint(protowire.AppendTag(message, protowire.Number(pairs[i]), protowire.VarintType), pairs[i+1])
		}
		return message
	}
	nested := func(message []byte, field protowire.Number, inner []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), inner)
	}
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	size, _ := w.WriteString(start) // Flush reports an error
	for i := uint64(0); size < 1e9; i++ {
		// A slice's begin, with its name and category, or its end; on one of four tracks.
		event := numbers(nil, 9, 1+i%2, 11, 1<<60+i/2%4)
		if i%2 == 0 {
			event = numbers(event, 10, 1+i%100, 3, 1)
		}
		packet := numbers(nested(numbers(nil, 8, 1<<40+1000*i, 13, 2), 11, event), 3, 0, 10, 99, 79, 6)
		written, _ := w.Write(nested(nil, 1, packet))
		size += written
	}
	return errors.Join(w.Flush(), file.Close(), os.Rename(file.Name(), path))
}
