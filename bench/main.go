//go:build linux

// Command bench compares profsym with its peers and prints the tables of docs/performance.md.
//
// Run it from the repository's root on Debian 12 with llvm-22, clang-22, lld-22, linux-perf, time and conda-forge's samply installed:
//
//	go run ./bench [-runs N] [-only REGEXP]
//
// It unpacks the Debian packages that it needs, about 3 GB, without installing them.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// A bench is the places and settings of one run.
type bench struct {
	root, work string // the unpacked packages; workloads and outputs
	runs       int
	only       *regexp.Regexp

	profsym, llvm, pprof string
}

func main() {
	log.SetFlags(0)
	caches, _ := os.UserCacheDir()
	var b bench
	flag.StringVar(&b.root, "root", filepath.Join(caches, "profsym-large"), "where the Debian packages are unpacked")
	flag.StringVar(&b.work, "work", filepath.Join(caches, "profsym-bench"), "where workloads are kept between runs")
	flag.IntVar(&b.runs, "runs", 5, "runs of each command; the median counts")
	only := flag.String("only", "", "measure only the rows that match this")
	flag.Parse()
	var err error
	if b.only, err = regexp.Compile(*only); err == nil {
		err = b.run()
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run() error {
	if err := b.prepare(); err != nil {
		return err
	}
	for _, t := range b.tables() {
		rows := slices.DeleteFunc(t.rows, func(r row) bool { return !b.only.MatchString(t.title + " " + r.name) })
		if len(rows) > 0 {
			fmt.Printf("\n| %s | %s | %s | ratio | memory | answers |\n| --- | --- | --- | --- | --- | --- |\n", t.title, t.first, t.second)
		}
		for _, r := range rows {
			line, err := b.measure(r)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			fmt.Println(line)
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.work, name) }
