package kernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/kernel/internal/unpack"
)

// This file finds and reads kallsyms and System.map files; choose.go judges them.

// origin is how a list came to be tried, which decides how far it is trusted.
type origin int

const (
	saved     origin = iota // found by a search; it may be of any boot of any kernel
	bundled                 // kernel_symbols/kallsyms or kcore_dir/kallsyms, which is meant for the recording beside it
	systemMap               // named after the recorded release; it has the addresses of no boot
	running                 // this machine's
	given                   // named by the user
)

type listCandidate struct {
	candidate
	origin origin
}

const savedFolder = "kernel_symbols"

// listCandidates returns where a list may be. Those that could name modules come first.
func (j *job) listCandidates() []listCandidate {
	var lists []listCandidate
	add := func(o origin, candidates ...candidate) {
		for _, c := range candidates {
			if o == saved && j.isBundled(c.Path) {
				lists = append(lists, listCandidate{c, bundled})
			} else {
				lists = append(lists, listCandidate{c, o})
			}
		}
	}
	if path := j.Env.Kernel.Kallsyms; path != "" {
		add(bundled, at(path))
	}
	var maps []candidate
	for _, path := range j.inSymbolPaths().lists {
		name, _ := compression.TrimEnding(filepath.Base(path))
		switch {
		case j.release != "" && (name == "System.map-"+j.release || name == "System.map" && j.namesRelease(path)):
			maps = append(maps, at(path))
		case !strings.HasPrefix(name, "System.map-") || filepath.Base(filepath.Dir(path)) == savedFolder:
			add(saved, at(path))
		}
	}
	config, firstCached := j.finder.Config(), len(lists)
	if entry := j.finder.PerfCache(j.Env.Kernel.BuildID); entry != "" {
		cache, id := locate.Root(filepath.Join(config.Home, ".debug")), string(j.Env.Kernel.BuildID)
		add(saved, at(filepath.Join(entry, "kallsyms")), inRoot(cache, "[kernel.kallsyms]/"+id+"/kallsyms"))
		add(saved, inRoot(cache, "[kernel.kallsyms]/"+id)) // as old versions of perf kept it
		copies, _ := os.ReadDir(inRoot(cache, "[kernel.kcore]/"+id).Path)
		for _, dated := range slices.Backward(copies) {
			add(saved, inRoot(cache, "[kernel.kcore]/"+id+"/"+dated.Name()+"/kallsyms"))
		}
	}
	if config.Root != "" {
		add(saved, inRoot(config.Root, "/proc/kallsyms").usual())
	}
	if c, ok := j.runningCandidate(); ok && j.probing() {
		lists = slices.Insert(lists, firstCached, c) // it is the fullest, and the slowest to read
	} else if ok {
		lists = append(lists, c)
	}
	add(systemMap, maps...)
	if r := j.release; r != "" {
		add(systemMap, inRoot(config.Root, "/boot/System.map-"+r).usual())
		for _, name := range []string{"/usr/lib/debug/boot/System.map-" + r, "/lib/modules/" + r + "/System.map",
			"/usr/lib/modules/" + r + "/System.map", "/lib/modules/" + r + "/build/System.map"} {
			add(systemMap, inRoot(config.Root, name))
		}
	}
	return lists
}

// isBundled reports whether a list is meant for the recording. An archive that merely lies in a folder may be another's bundle.
func (j *job) isBundled(path string) bool {
	holder, _, isMember := archive.Split(path)
	return strings.HasSuffix(filepath.ToSlash(path), savedFolder+"/kallsyms") && (!isMember || slices.Contains(j.finder.Config().SymbolPaths, holder))
}

// runningCandidate returns this machine's list, if the recording may be of its kernel.
func (j *job) runningCandidate() (listCandidate, bool) {
	c := listCandidate{at(j.machine.kallsyms).usual(), running}
	return c, j.finder.Config().Root == "" && (j.machine.hasBuild(j.Env) || j.machine.recorded(j.Env))
}

// A list is one file, read once for all requests.
type list struct {
	mu      sync.Mutex
	stamp   string // of the file that was read; empty before that
	err     error
	outline kallsyms.Outline
	table   *kallsyms.Table // dropped while no request has a use for it: a folder may hold hundreds
	keep    bool
}

// load returns the table of a list if fits, which sees only the outline, accepts it.
func (j *job) load(c listCandidate, fits func(kallsyms.Outline) bool) (*kallsyms.Table, error) {
	l, stamp := j.listAt(c), stampOf(c.Path)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stamp != stamp || l.err == nil && l.table == nil && fits(l.outline) {
		var table *kallsyms.Table
		err := j.finder.WithFile(j.ctx, c.Path, func(local string) (err error) {
			table, err = readList(j.ctx, local, c.origin, j.finder.Config().MaxDecompressed)
			return err
		})
		if j.ctx.Err() != nil {
			return nil, j.ctx.Err()
		}
		l.stamp, l.table, l.err = stamp, table, err
		if err == nil {
			l.outline = table.Outline
		}
	}
	if l.err == nil && fits(l.outline) {
		l.keep = true
		return l.table, nil
	}
	if !l.keep {
		l.table = nil
	}
	return nil, l.err
}

func (s *Symbolizer) listAt(c listCandidate) *list {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lists == nil {
		s.lists = map[string]*list{}
	}
	if s.lists[c.Path] == nil {
		s.lists[c.Path] = &list{keep: c.origin >= running}
	}
	return s.lists[c.Path]
}

// stampOf changes when a saved list does. A pipe cannot be read again, and /proc/kallsyms has no size.
func stampOf(path string) string {
	path, _, _ = archive.Split(path)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return "stream"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func readList(ctx context.Context, path string, o origin, maxSize int64) (table *kallsyms.Table, err error) {
	var file *os.File
	if o == given {
		file, err = os.Open(path)
	} else {
		file, _, err = mmap.OpenRegular(path)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := unpack.Reader(ctx, file, maxSize)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return kallsyms.Parse(content)
}
