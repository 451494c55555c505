package jit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/symbol"
)

// WriteMap ends the remedy for a missing perf map. A report, which knows the runtime, adds how.
const WriteMap = "have the runtime write a perf map"

// A search looks for the files of one process. They have no ID, and a PID is soon used again, so
// this machine's own files must show that they are of the recording.
type search struct {
	ctx      context.Context
	finder   *locate.Finder
	env      symbol.Environment
	pid      int
	optional bool // a missing file is not worth a mention
	attempts []symbol.Attempt
	tried    map[string]bool

	read func(path string) error
}

func newSearch(ctx context.Context, finder *locate.Finder, env symbol.Environment, pid int) *search {
	return &search{ctx: ctx, finder: finder, env: env, pid: pid, tried: map[string]bool{}}
}

func (s *search) forMap(read func(path string) error) bool {
	mapOf := func(pid int) string { return "/tmp/" + mapName(pid) }
	s.read = read
	found := s.run(mapOf)
	switch {
	case found:
		s.attempts[len(s.attempts)-1].Outcome = symbol.NoDebugInfo // a map has no lines
	case s.optional:
	case host.Recorded(s.env) && s.finder.Config().Root == "":
		s.advise(WriteMap)
	default:
		s.advise(howToCopy(mapOf(s.pid)) + "; if there is none, " + WriteMap)
	}
	return found
}

func (s *search) forDump(recorded string, read func(path string) error) bool {
	s.read = read
	found := s.run(func(int) string { return recorded })
	switch {
	case found || len(s.attempts) == 0:
	case s.attempts[len(s.attempts)-1].Outcome == symbol.ParseError:
		s.advise("let the process end normally, so that its runtime finishes the file, or have it write a perf map")
	default:
		s.advise(howToCopy(recorded))
	}
	return found
}

func howToCopy(recorded string) string {
	return "copy " + recorded + " from the recording machine into a --symbol-path folder"
}

// advise gives the last attempt a remedy, unless it has its own.
func (s *search) advise(remedy string) {
	if last := len(s.attempts) - 1; last >= 0 && s.attempts[last].Remedy == "" {
		s.attempts[last].Remedy = remedy
	}
}

// run reads the first good file. PathFor gives its path for the PID by which the process is known.
func (s *search) run(pathFor func(pid int) string) bool {
	recorded := pathFor(s.pid)
	if s.inSymbolPaths(recorded) {
		return true
	}
	if root := s.finder.Config().Root; root != "" {
		return s.inRoot(root, recorded, given)
	}
	if process, ok := host.FindProcess(s.env, s.pid); ok && (process.OwnMounts || process.InnerPID != s.pid) {
		if s.inRoot(locate.Root(process.Root), pathFor(process.InnerPID), writtenSince(process.Began, "the process")) {
			return true
		}
		if last := len(s.attempts) - 1; last >= 0 && s.attempts[last].Outcome == symbol.Unavailable {
			s.advise("run profsym as root to read a container's files")
		}
	}
	switch {
	case s.env.Hostname == "":
		return s.try(recorded, doubt("the input does not say which machine made it"))
	case !host.Recorded(s.env):
		return s.try(recorded, refuse("the capture is of another machine or kernel"))
	}
	return s.try(recorded, s.ofTheRecording)
}

// ofTheRecording is the check for a file at its recorded path on the recording machine.
func (s *search) ofTheRecording(modified time.Time) symbol.Attempt {
	now := s.env
	now.End = time.Now()
	if heir, runs := host.FindProcess(now, s.pid); runs && !s.env.End.IsZero() && heir.Began.After(s.env.End) && modified.After(heir.Began) {
		return refuse("it was last written after another process had got the recorded PID")(modified)
	}
	return writtenSince(s.env.Start, "the recording")(modified)
}

func (s *search) inSymbolPaths(recorded string) bool {
	base := locate.BaseName(recorded)
	for _, place := range s.finder.Config().SymbolPaths {
		if !slices.Contains(s.finder.Folders(), place) {
			if filepath.Base(place) == base && s.try(place, given) {
				return true
			}
			continue
		}
		for _, name := range []string{s.ownFolder() + "/" + base, recorded} {
			if path, err := locate.Root(place).Resolve(name); err == nil && s.try(path, given) {
				return true
			}
		}
		if s.try(filepath.Join(place, base), given) {
			return true
		}
	}
	return s.inCatalog(base)
}

// Containers number their processes alike, so their dumps have one name and need a folder each.
const folderPrefix = "pid-"

func (s *search) ownFolder() string { return folderPrefix + strconv.Itoa(s.pid) }

func (s *search) inCatalog(base string) bool {
	var unowned []string
	for _, path := range s.finder.Named(s.ctx, base) {
		folder := filepath.Base(filepath.Dir(path))
		if folder == s.ownFolder() && s.try(path, given) {
			return true
		}
		if !strings.HasPrefix(folder, folderPrefix) {
			unowned = append(unowned, path)
		}
	}
	if len(unowned) > 1 && !strings.Contains(base, "-"+strconv.Itoa(s.pid)+".") {
		s.attempts = append(s.attempts, symbol.Attempt{
			Path: unowned[0], Role: symbol.RoleJIT, Outcome: symbol.Unavailable,
			Detail: "several files have this name, and nothing shows which is this process's",
			Remedy: "put the right one in a folder named " + s.ownFolder(),
		})
		return false
	}
	return slices.ContainsFunc(unowned, func(path string) bool { return s.try(path, given) })
}

func mapName(pid int) string { return "perf-" + strconv.Itoa(pid) + ".map" }

func (s *search) inRoot(root locate.Root, name string, check check) bool {
	path, err := root.Resolve(name)
	if err != nil {
		s.fail(path, err)
		return false
	}
	return s.try(path, check)
}

// A check says what the attempt on a file is if it can be read.
type check func(modified time.Time) symbol.Attempt

// given accepts a file because the user pointed to it.
func given(time.Time) symbol.Attempt {
	return symbol.Attempt{Outcome: symbol.OK, Unverified: true, Detail: "matched by name: such a file has no ID"}
}

func refuse(why string) check {
	return func(time.Time) symbol.Attempt { return symbol.Attempt{Outcome: symbol.BuildIDMismatch, Detail: why} }
}

// doubt passes over a file that may well be the right one.
func doubt(why string) check {
	return func(time.Time) symbol.Attempt {
		return symbol.Attempt{Outcome: symbol.Unavailable, Detail: "not used, as " + why}
	}
}

func writtenSince(began time.Time, what string) check {
	const fileClockLag = 10 * time.Millisecond // files are stamped with the last timer tick
	return func(modified time.Time) symbol.Attempt {
		switch {
		case began.IsZero():
			return doubt("the capture does not say when it was made")(modified)
		case modified.Add(fileClockLag).Before(began):
			return refuse("it was last written before " + what + " began")(modified)
		}
		return symbol.Attempt{Outcome: symbol.OK}
	}
}

func (s *search) try(path string, check check) bool {
	if s.tried[path] || s.ctx.Err() != nil {
		return false
	}
	s.tried[path] = true
	holder, _, _ := archive.Split(path)
	info, err := os.Stat(holder)
	if err != nil {
		s.fail(path, err)
		return false
	}
	attempt := check(info.ModTime())
	attempt.Path, attempt.Role = path, symbol.RoleJIT
	if !attempt.Used() {
		attempt.Remedy = fmt.Sprintf("if it is the recorded process's file, pass --symbol-path %s", path)
	} else if err := s.finder.WithFile(s.ctx, path, s.read); err != nil {
		s.fail(path, err)
		return false
	}
	s.attempts = append(s.attempts, attempt)
	return attempt.Used()
}

func (s *search) fail(path string, err error) {
	if attempt := locate.Failure(path, symbol.RoleJIT, err); !s.optional || attempt.Outcome != symbol.FileNotFound {
		s.attempts = append(s.attempts, attempt)
	}
}
