package userspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func link(t *testing.T, folder, name, target string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
	check(t, os.Symlink(target, filepath.Join(folder, name)))
}

// wantUnopened fails the test if one of these files is opened before it ends.
func wantUnopened(t *testing.T, paths ...string) {
	watcher, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	if err != nil {
		testenv.Missing(t, "inotify: "+err.Error())
	}
	for _, path := range paths {
		_, err := syscall.InotifyAddWatch(watcher, path, syscall.IN_OPEN)
		check(t, err)
	}
	t.Cleanup(func() {
		if n, _ := syscall.Read(watcher, make([]byte, 4096)); n > 0 {
			t.Errorf("one of %q was opened", paths)
		}
		syscall.Close(watcher)
	})
}

func TestRecordedPathsStayInTheSysroot(t *testing.T) {
	id := whole.buildID(t)
	folder, options := world(t, files{"outside/orchard": whole.read(t, "orchard"), "root/srv/readme": nil, "first/readme": nil})
	outside := filepath.Join(folder, "outside/orchard")
	link(t, folder, "root/absolute", outside)
	link(t, folder, "root/relative", "../outside/orchard")
	link(t, folder, "root/up", "..")
	link(t, folder, "root/loop", "/loop")
	link(t, folder, "root/usr/lib/debug/"+byID(id)+".debug", outside)
	wantUnopened(t, outside)
	for _, name := range []string{outside, "../outside/orchard", "/srv/../../outside/orchard", `..\outside\orchard`, "/absolute", "/relative", "/up/outside/orchard", "/loop"} {
		for _, id := range []symbol.BuildID{id, "", "../../../outside/orchard"} {
			request := whole.request(t, id)
			request.Binary.Name = name
			wantNothing(t, symbolize(t, options, request).Frames)
		}
	}
}

func TestPathsInFilesStayInTheSysroot(t *testing.T) {
	for f, name := range map[form]string{separated: "orchard.debug", "dwz": "shared.debug", "clang-dwo-5": "orchard.dwo", "clang-dwp-5": "orchard.dwp"} {
		folder, options := world(t, files{"root/srv/orchard": f.read(t, "orchard"), "outside": f.read(t, name)})
		link(t, folder, "root/srv/"+name, filepath.Join(folder, "outside"))
		wantUnopened(t, filepath.Join(folder, "outside"))
		wantAttempt(t, symbolize(t, options, f.request(t, "")).Attempts, "", symbol.FileNotFound)
	}
}

func TestAbsoluteLinksResolveInTheSysroot(t *testing.T) {
	for f, name := range map[form]string{separated: "orchard.debug", "dwz": "shared.debug", "clang-dwp-5": "orchard.dwp"} {
		folder, options := world(t, files{"root/store/v2/orchard": f.read(t, "orchard"), "root/store/kept": f.read(t, name)})
		link(t, folder, "root/srv", "/store/current")
		link(t, folder, "root/store/current", "../../../store/v2")
		link(t, folder, "root/store/v2/"+name, "/store/kept")
		f.compare(t, symbolize(t, options, f.request(t, f.buildID(t))).Frames)
	}
}

func TestSpecialFilesAreNeverOpened(t *testing.T) {
	for f, name := range map[form]string{separated: "orchard.debug", "dwz": "shared.debug", "clang-dwo-5": "orchard.dwo", "clang-dwp-5": "orchard.dwp"} {
		id := f.buildID(t)
		folder, options := world(t, files{"root/srv/orchard": f.read(t, "orchard")})
		for _, place := range []string{"root/srv/" + name, "first/" + name, "first/orchard", "first/any/pipe", "first/" + byID(id) + ".debug", "home/.debug/" + byID(id) + "/elf"} {
			path := filepath.Join(folder, place)
			check(t, os.MkdirAll(filepath.Dir(path), 0o755))
			check(t, syscall.Mkfifo(path, 0o644))
			wantUnopened(t, path)
		}
		link(t, folder, "second/orchard", os.DevNull)
		result := symbolize(t, options, f.request(t, id))
		for _, place := range []string{"first/orchard", "second/orchard"} {
			if a := wantAttempt(t, result.Attempts, place, symbol.Unavailable); a.Detail != "not a regular file" {
				t.Errorf("%+v", a)
			}
		}
	}
}

func TestSymbolFoldersWithLinkCycles(t *testing.T) {
	folder, options := world(t, files{"elsewhere/deep/renamed": whole.read(t, "orchard")})
	for name, target := range map[string]string{
		"first/a/up": "..", "first/a/self": "self", "first/a/b": "../b", "first/b/a": "../a", "first/dangling": "nowhere", "first/b/out": "../../elsewhere",
	} {
		link(t, folder, name, target)
	}
	whole.compare(t, symbolize(t, options, whole.request(t, whole.buildID(t))).Frames)
}

func TestFileThatShrinksWhileMapped(t *testing.T) {
	for f, name := range map[form]string{
		whole: "orchard", "zlib": "orchard", "zstd": "orchard", "mini": "orchard", separated: "orchard.debug", "dwz": "shared.debug", "clang-dwp-5": "orchard.dwp",
	} {
		addresses, _ := f.expected(t)
		for _, before := range [][]uint64{nil, addresses} {
			program := f.copy(t)
			b := open(t, program, search.Options{CacheDir: t.TempDir()})
			framesOf(t, b, before...)
			check(t, os.Truncate(filepath.Join(filepath.Dir(program), name), 0))
			answers := framesOf(t, b, addresses...)
			if !slices.ContainsFunc(b.Attempts(), func(a symbol.Attempt) bool { return a.Outcome == symbol.ParseError }) {
				f.compare(t, answers) // all that was needed had been read
			}
			framesOf(t, b, addresses[50])
			_, _ = b.Variable(t.Context(), 0x2060)
			_ = b.Visit(t.Context(), addresses, func(_ int, frames []symbol.Frame) bool { return describe(frames) != "?" })
			if _, err := b.Index(t.Context()); err == nil {
				t.Errorf("%s: a file that is gone was indexed", f)
			}
		}
	}
}

func TestIndexThatShrinksWhileMapped(t *testing.T) {
	cached, index := buildIndex(t, whole.program())
	b := open(t, whole.program(), cached)
	check(t, os.Truncate(index, 0))
	checkFrames(t, b, whole)
}
