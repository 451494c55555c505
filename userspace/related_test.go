package userspace_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// relatedFiles names, for some forms, what the program's debug info refers to.
var relatedFiles = map[form][]string{
	"dwz": {"shared.debug"}, "dwz-sup": {"shared.debug"},
	"gcc-dwo-4": {"orchard.dwo", "main.dwo"}, "gcc-dwo-absolute": {"orchard.dwo", "main.dwo"},
	"clang-dwo-5": {"orchard.dwo", "main.dwo"}, "clang-dwp-5": {"orchard.dwp"},
}

func TestRelatedFilesAreFoundAfterAMove(t *testing.T) {
	for f, names := range relatedFiles {
		symbols := files{}
		for _, name := range names {
			symbols["moved/deep/"+name] = f.read(t, name)
		}
		options := search.Options{Sysroot: files{"srv/orchard": f.read(t, "orchard")}.write(t), SymbolPaths: []string{symbols.write(t)}}
		result := symbolize(t, options, f.request(t, f.buildID(t)))
		f.compare(t, result.Frames)
		wantAttempt(t, result.Attempts, names[0], symbol.OK)
	}
}

// The attempts are read after the binary is closed, so they must not be views of it.
func TestWithoutRelatedFilesNamesAndLinesRemain(t *testing.T) {
	strangers := files{}
	for f, names := range map[form][]string{"dwz-4": {"shared.debug"}, "clang-dwo-4": {"orchard.dwo", "main.dwo"}, "clang-dwp-4": {"orchard.dwp"}} {
		for _, name := range names {
			strangers[name] = f.read(t, name)
		}
	}
	for f := range relatedFiles {
		for _, symbols := range []files{{}, strangers} {
			root := files{"srv/orchard": f.read(t, "orchard")}.write(t)
			for _, options := range []search.Options{{Sysroot: root}, {SymbolPaths: []string{root}}} {
				options.SymbolPaths, options.CacheDir = append(options.SymbolPaths, symbols.write(t)), t.TempDir()
				result := symbolize(t, options, f.request(t, f.buildID(t)))
				_, want := f.expected(t)
				for i, frames := range result.Frames {
					got := describe(frames)
					if symbolOf(got) != symbolOf(want[i]) || !strings.HasPrefix(string(f), "dwz") && positionOf(got) != positionOf(want[i]) {
						t.Fatalf("%s: got %s\nwant the symbol and the position of %s", f, got, want[i])
					}
				}
				told := false
				for _, a := range result.Attempts {
					told = told || a.Role == symbol.RoleSupplement && !a.Used() && strings.Clone(a.Path) != "" && strings.Contains(a.Remedy, "--symbol-path")
				}
				if !told {
					t.Errorf("%s: nothing tells what is missing: %+v", f, result.Attempts)
				}
				if _, err := open(t, filepath.Join(root, "srv/orchard"), options).Index(t.Context()); err == nil {
					t.Errorf("%s: incomplete answers were indexed", f)
				}
			}
		}
	}
}

// A dyingContext ends after it has been asked so many times, which reaches every moment of a lookup.
type dyingContext struct {
	context.Context
	cancel context.CancelFunc
	left   chan struct{}
}

func (c dyingContext) Err() error {
	select {
	case <-c.left:
	default:
		c.cancel()
	}
	return c.Context.Err()
}

func TestInterruptedSearchIsRepeated(t *testing.T) {
	for _, f := range []form{"dwz", "clang-dwo-5"} {
		program, symbols := f.copy(t), t.TempDir()
		for _, name := range relatedFiles[f] {
			check(t, os.Rename(filepath.Join(filepath.Dir(program), name), filepath.Join(symbols, name)))
		}
		addresses, _ := f.expected(t)
		for patience := range 24 {
			ctx := dyingContext{left: make(chan struct{}, patience)}
			ctx.Context, ctx.cancel = context.WithCancel(t.Context())
			for range patience {
				ctx.left <- struct{}{}
			}
			options := search.Options{SymbolPaths: []string{symbols}, CacheDir: t.TempDir()}
			b := open(t, program, options)
			_, _ = b.Variable(ctx, 0x2060)
			_, _ = b.Frames(ctx, addresses)
			checkFrames(t, b, f)
			_, err := b.Index(t.Context())
			check(t, err)
			checkFrames(t, open(t, program, options), f)
		}
	}
}

func TestPackageBesideADebugFile(t *testing.T) {
	const f form = "clang-dwp-5"
	for _, name := range []string{"orchard.dwp", "orchard.debug.dwp"} {
		folder := files{"orchard.debug": f.read(t, "orchard"), name: f.read(t, "orchard.dwp")}.write(t)
		checkFrames(t, open(t, filepath.Join(folder, "orchard.debug"), search.Options{}), f)
	}
}
