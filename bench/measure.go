//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A command is one program's part in a row.
type command struct {
	words         []string
	env           []string
	stdin, stdout string // files, or empty
	scale         int    // how many times it would have to run to do the other's work; 0 is once
	before        func() error
}

// A row compares two commands. The ratio is the second's time over the first's.
type row struct {
	name string
	// make prepares the workload. Its compare checks that both commands gave the answers.
	make func() (first, second command, compare func() (string, error), err error)
}

type table struct {
	title, first, second string
	rows                 []row
}

type cost struct{ seconds, mebibytes float64 }

// measure runs the two commands in turns, after a run of each that fills the page cache.
func (b *bench) measure(r row) (string, error) {
	first, second, compare, err := r.make()
	if err != nil {
		return "", err
	}
	var costs [2][]cost
	for round := range b.runs + 1 {
		for i, c := range []command{first, second} {
			spent, err := b.time(c, round == 0)
			if err != nil {
				return "", err
			}
			costs[i] = append(costs[i], spent)
		}
	}
	answers, err := compare()
	ours, theirs := summarize(costs[0]), summarize(costs[1])
	return fmt.Sprintf("| %s | %.3f s, %.0f MiB | %.3f s, %.0f MiB | %.1f | %.0f%% | %s |", r.name, ours.seconds, ours.mebibytes,
		theirs.seconds, theirs.mebibytes, theirs.seconds/ours.seconds, 100*ours.mebibytes/theirs.mebibytes, answers), err
}

// summarize takes the memory of the first run and the median time of the others.
func summarize(costs []cost) cost {
	var times []float64
	for _, c := range costs[1:] {
		times = append(times, c.seconds)
	}
	slices.Sort(times)
	return cost{times[len(times)/2], costs[0].mebibytes}
}

// time runs a command. Memory is measured through GNU time, since a child of ours would inherit our own peak.
func (b *bench) time(c command, forMemory bool) (spent cost, err error) {
	if c.before != nil {
		if err := c.before(); err != nil {
			return spent, err
		}
	}
	words := c.words
	if forMemory {
		words = append([]string{"/usr/bin/time", "-f", "%M", "-o", b.path("memory")}, words...)
	}
	process := exec.Command(words[0], words[1:]...)
	var messages bytes.Buffer
	process.Stderr, process.Env = &messages, slices.Concat(os.Environ(), []string{"DEBUGINFOD_URLS=", "HOME=" + b.path("home")}, c.env)
	if c.stdin != "" {
		file, err := os.Open(c.stdin)
		if err != nil {
			return spent, err
		}
		defer file.Close()
		process.Stdin = file
	}
	if c.stdout != "" {
		_ = os.Remove(c.stdout) // writing over a file makes the file system flush it
		file, err := os.Create(c.stdout)
		if err != nil {
			return spent, err
		}
		defer file.Close()
		process.Stdout = file
	}
	start := time.Now()
	if err := process.Run(); err != nil {
		return spent, fmt.Errorf("%s: %w: %s", strings.Join(c.words, " "), err, messages.Bytes())
	}
	if spent.seconds = time.Since(start).Seconds() * float64(max(c.scale, 1)); !forMemory {
		return spent, nil
	}
	peak, err := os.ReadFile(b.path("memory"))
	if err != nil {
		return spent, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(peak)), 64)
	spent.mebibytes = kibibytes / 1024
	return spent, err
}

// output runs a helping program and returns what it prints.
func output(dir string, words ...string) (string, error) {
	process := exec.Command(words[0], words[1:]...)
	var messages bytes.Buffer
	process.Dir, process.Stderr = dir, &messages
	out, err := process.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, messages.Bytes())
	}
	return string(out), nil
}
