//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	profileLocations    = 20000
	framePointerSamples = 480000
	dwarfSamples        = 34000
)

type check = func() (string, error)

func (b *bench) tables() []table {
	cold := table{title: "lookup, no cache", first: "profsym", second: "llvm-symbolizer 22"}
	indexed := table{title: "lookup, indexed", first: "profsym", second: "llvm-symbolizer 22"}
	for _, t := range []target{python(), vmlinux(), ceph()} {
		for _, count := range []int{1000, 100000} {
			cold.rows = append(cold.rows, b.lookupRow(t, count, false))
			if t.name != python().name {
				indexed.rows = append(indexed.rows, b.lookupRow(t, count, true))
			}
		}
	}
	cold.rows = append(cold.rows, b.lookupRow(ceph(), 100000, false, "--no-demangle"), b.pdbRow(1000), b.pdbRow(100000))
	framePointers := row{"frame pointers", b.converting(b.framePointerCapture, framePointerSamples)}
	copiedStacks := row{"DWARF stacks", b.converting(b.dwarfCapture, dwarfSamples)}
	return []table{
		cold,
		indexed,
		{"lookup, indexed, against GSYM", "profsym", "llvm-gsymutil 22", []row{b.gsymRow(vmlinux(), 1000), b.gsymRow(vmlinux(), 100000)}},
		{"indexing", "profsym index", "llvm-symbolizer 22 on 100,000 addresses", []row{b.indexingRow(ceph())}},
		{"pprof, 20,000 locations", "profsym", "pprof with llvm-symbolizer 22", []row{
			b.pprofRow(python(), false), b.pprofRow(ceph(), false), b.pprofRow(python(), true),
		}},
		{"many inputs", "one call", "100 times a single run", []row{b.manyRow(ceph(), 100)}},
		b.serviceTable(),
		{"perf.data to pprof", "profsym", "perf script, names only", []row{framePointers, copiedStacks}},
		{"perf.data to pprof, against samply", "profsym", "samply import, no names", []row{b.samplyRow(copiedStacks)}},
		{"a Perfetto trace of 1 GB", "dd bs=1M", "profsym", []row{b.traceRow()}},
		{"a second core", "two cores", "one core", []row{
			onOneCore(b.lookupRow(vmlinux(), 100000, false)), onOneCore(b.lookupRow(ceph(), 100000, false)), onOneCore(framePointers), onOneCore(copiedStacks),
		}},
		{"ten times the work", "once", "ten times", []row{
			growing("vmlinux, 100,000 addresses", b.lookupRow(vmlinux(), 100000, false), b.lookupRow(vmlinux(), 1000000, false)),
			growing("frame pointers, 48,000 samples", row{make: b.converting(b.framePointerCapture, framePointerSamples/10)}, framePointers),
			growing("DWARF stacks, 3,400 samples", row{make: b.converting(b.dwarfCapture, dwarfSamples/10)}, copiedStacks),
		}},
	}
}

func (b *bench) lookupRow(t target, count int, indexed bool, flags ...string) row {
	name := strings.TrimSpace(fmt.Sprintf("%s, %d addresses %s", t.name, count, strings.Join(flags, " ")))
	return row{name, func() (ours, theirs command, compare check, err error) {
		binary, list, err := b.addressList(t, count)
		common := append([]string{"--obj=" + binary, "--debug-file-directory=" + b.debugFolder()}, flags...)
		cache := "--no-cache"
		if indexed && err == nil {
			cache = "--cache-dir=" + b.path("cache")
			_, err = output("", b.profsym, "index", cache, "-s", b.debugFolder(), binary)
		}
		ours = command{words: slices.Concat([]string{b.profsym, "lookup", cache}, common), stdin: list, stdout: b.path("ours.txt")}
		theirs = command{words: append([]string{b.llvm}, common...), stdin: list, stdout: b.path("theirs.txt")}
		return ours, theirs, func() (string, error) { return compareLookups(ours.stdout, theirs.stdout, count) }, err
	}}
}

// symbolizing is our command for some inputs. It starts without an earlier output, as the peers do.
func (b *bench) symbolizing(out string, arguments ...string) command {
	return command{
		words:  append([]string{b.profsym, "--no-cache", "-o", out}, arguments...),
		before: func() error { return os.RemoveAll(out) },
	}
}

// pprofRow compares with pprof driving llvm-symbolizer: either our whole job, or pprof driving a link to us.
func (b *bench) pprofRow(t target, throughLink bool) row {
	name := t.name
	if throughLink {
		name += ", pprof with a link to profsym"
	}
	return row{name, func() (ours, theirs command, compare check, err error) {
		binary, paths, err := b.profiles(t, 1, profileLocations)
		if err != nil {
			return ours, theirs, nil, err
		}
		pprof := func(tools, out string) command {
			return command{words: []string{b.pprof, "-symbolize=local", "-proto", paths[0]}, stdout: out, env: []string{
				"PATH=" + b.path(tools) + ":" + os.Getenv("PATH"), "PPROF_BINARY_PATH=" + filepath.Dir(binary),
				"LLVM_SYMBOLIZER_OPTS=--debug-file-directory=" + b.debugFolder(), "XDG_CACHE_HOME=" + os.DevNull,
			}}
		}
		ourOutput := b.path("ours.pb.gz")
		if ours, theirs = b.symbolizing(ourOutput, "-s", b.debugFolder(), paths[0]), pprof("llvm", b.path("theirs.pb.gz")); throughLink {
			ours = pprof("link", ourOutput)
		}
		return ours, theirs, func() (string, error) { return compareProfiles(ourOutput, theirs.stdout) }, nil
	}}
}

func (b *bench) manyRow(t target, files int) row {
	return row{fmt.Sprintf("%d profiles of %s", files, t.name), func() (together, single command, compare check, err error) {
		_, paths, err := b.profiles(t, files, profileLocations)
		if err != nil {
			return together, single, nil, err
		}
		together = b.symbolizing(b.path("many")+"/", append([]string{"-s", b.debugFolder()}, paths...)...)
		single = b.symbolizing(b.path("ours.pb.gz"), "-s", b.debugFolder(), paths[0])
		single.scale = files
		first := filepath.Join(b.path("many"), strings.TrimSuffix(filepath.Base(paths[0]), ".pb.gz")+".symbolized.pb.gz")
		return together, single, func() (string, error) { return compareProfiles(first, b.path("ours.pb.gz")) }, nil
	}}
}

func (b *bench) converting(capture func(samples int) (string, error), samples int) func() (command, command, check, error) {
	return func() (ours, theirs command, compare check, err error) {
		path, err := capture(samples)
		out := strings.TrimSuffix(path, ".data") + ".pb.gz"
		ours = b.symbolizing(out, path)
		theirs = command{words: []string{"perf", "script", "--no-inline", "-F", "tid,ip,sym", "-i", path}, stdout: b.path("theirs.txt")}
		return ours, theirs, func() (string, error) { return compareWithScript(out, theirs.stdout) }, err
	}
}

// onOneCore compares our part of a row with itself on one processor.
func onOneCore(r row) row {
	return row{r.name, func() (both, one command, compare check, err error) {
		both, _, _, err = r.make()
		one = both
		one.words = append([]string{"taskset", "-c", "0"}, both.words...)
		return both, one, func() (string, error) { return "", nil }, err
	}}
}

// growing compares our parts of two rows.
func growing(name string, small, large row) row {
	return row{name, func() (once, tenTimes command, compare check, err error) {
		once, _, _, err = small.make()
		tenTimes, _, _, largeErr := large.make()
		return once, tenTimes, func() (string, error) { return "", nil }, errors.Join(err, largeErr)
	}}
}
