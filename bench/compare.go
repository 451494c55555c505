//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/google/pprof/profile"
)

// compareLookups counts the addresses on which two outputs in LLVM's style differ. Two demanglers never
// agree on every space and the tools choose differently among aliases, so names are counted apart.
func compareLookups(ours, theirs string, count int) (string, error) {
	var answers [2][]string
	for i, path := range []string{ours, theirs} {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		answers[i] = strings.Split(strings.TrimSuffix(string(text), "\n\n"), "\n\n")
		if len(answers[i]) != count || strings.Count(string(text), "??:0:0") > count/10 {
			return "", fmt.Errorf("%s does not answer the %d addresses", path, count)
		}
	}
	positions, names := 0, 0
	for i, answer := range answers[0] {
		a, b := strings.Split(answer, "\n"), strings.Split(answers[1][i], "\n")
		samePositions := len(a) == len(b)
		for line := 1; samePositions && line < len(a); line += 2 {
			samePositions = a[line] == b[line]
		}
		if !samePositions {
			positions++
		} else if answer != answers[1][i] {
			names++
		}
	}
	return fmt.Sprintf("%d differ in lines, %d in names only", positions, names), nil
}

func readProfile(path string) (*profile.Profile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return profile.ParseData(data)
}

// compareProfiles counts the addresses whose lines differ.
func compareProfiles(ours, theirs string) (string, error) {
	var lines [2]map[uint64]string
	for i, path := range []string{ours, theirs} {
		p, err := readProfile(path)
		if err != nil {
			return "", err
		}
		lines[i] = map[uint64]string{}
		for _, l := range p.Location {
			var text string
			for _, line := range l.Line {
				text += fmt.Sprintf("%s:%d ", line.Function.Filename, line.Line)
			}
			if len(l.Line) > 0 && l.Line[0].Line > 0 {
				lines[i][l.Address] = text
			}
		}
		if len(lines[i]) < len(p.Location)*8/10 {
			return "", fmt.Errorf("%s has lines for only %d of %d locations", path, len(lines[i]), len(p.Location))
		}
	}
	differ := 0
	for address, text := range lines[0] {
		if lines[1][address] != text {
			differ++
		}
	}
	return fmt.Sprintf("%d differ in lines", differ), nil
}

// namedLeaves counts a profile's samples, and those whose leaf has a name.
func namedLeaves(path string) (samples, named int64, err error) {
	p, err := readProfile(path)
	if err != nil {
		return 0, 0, err
	}
	for _, s := range p.Sample {
		if samples += s.Value[0]; len(s.Location) > 0 && len(s.Location[0].Line) > 0 {
			named += s.Value[0]
		}
	}
	if named < samples*9/10 {
		err = fmt.Errorf("%s names only %d of %d leaves", path, named, samples)
	}
	return samples, named, err
}

// compareWithScript checks our profile against the text of perf script -F tid,ip,sym.
func compareWithScript(ours, script string) (string, error) {
	samples, named, err := namedLeaves(ours)
	text, readErr := os.ReadFile(script)
	if err = errors.Join(err, readErr); err != nil {
		return "", err
	}
	var theirSamples, theirNamed int64
	leaf := regexp.MustCompile(`^\s*\d+\s*\n\s*[0-9a-f]+ [^\[]`)
	for sample := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		if theirSamples++; leaf.MatchString(sample[:min(len(sample), 80)]) {
			theirNamed++
		}
	}
	if theirSamples != samples {
		return "", fmt.Errorf("we have %d samples and perf %d", samples, theirSamples)
	}
	return fmt.Sprintf("%d samples; named leaves %d, perf's %d", samples, named, theirNamed), nil
}
