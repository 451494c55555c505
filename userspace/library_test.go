package userspace_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

func TestVisitingAllocatesNothingForAFrame(t *testing.T) {
	for name, b := range map[string]*userspace.Binary{"DWARF": open(t, form("rust").program(), search.Options{}), "index": openIndexed(t, "rust")} {
		addresses, _ := form("rust").expected(t)
		answers, err := (*binaries.Binary)(b).Lookup(t.Context(), addresses)
		check(t, err)
		var seen int
		count := func(_ int, frames []symbol.Frame) bool {
			seen += len(frames)
			return true
		}
		one := testing.AllocsPerRun(5, func() { check(t, answers.Visit(0, 1, count)) })
		all := testing.AllocsPerRun(5, func() { check(t, answers.Visit(0, len(addresses), count)) })
		if all > one || seen < 6*2*len(addresses) {
			t.Errorf("%s: %v allocations for one address, and %v for %d with %d frames", name, one, all, len(addresses), seen/6)
		}
	}
}

func TestVisitorCanStop(t *testing.T) {
	addresses, _ := whole.expected(t)
	last := -1
	check(t, open(t, whole.program(), search.Options{}).Visit(t.Context(), addresses, func(i int, _ []symbol.Frame) bool {
		last = i
		return i < 3
	}))
	if last != 3 {
		t.Errorf("the last address visited is number %d", last)
	}
}

func TestEndedContextIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s, request := newSymbolizer(t, search.Options{SymbolPaths: []string{whole.program()}}), whole.request(t, "")
	_, symbolizing := s.Symbolize(ctx, request)
	_, opening := s.Open(ctx, userspace.Target{Path: whole.program()})
	_, asking := open(t, whole.program(), search.Options{}).Frames(ctx, []uint64{request.Addresses[50].Value})
	for i, err := range []error{symbolizing, opening, asking} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	for _, f := range []form{"zlib", "zstd", "dwz", "clang-dwo-5", "clang-dwp-5", "mini"} {
		options := search.Options{SymbolPaths: []string{f.path("")}, Sysroot: t.TempDir(), CacheDir: t.TempDir()}
		options.MemoryLimit = 1 << 20
		finder := search.New(options)
		s, err := userspace.New(finder, userspace.Options{})
		check(t, err)
		b, request := open(t, f.program(), options), f.request(t, f.buildID(t))
		addresses, _ := f.expected(t)
		ways := []func() ([][]symbol.Frame, error){
			func() ([][]symbol.Frame, error) { return b.Frames(t.Context(), addresses) },
			func() (all [][]symbol.Frame, err error) {
				for i := 0; i < len(addresses) && err == nil; i++ {
					err = b.Visit(t.Context(), addresses[i:i+1], func(_ int, frames []symbol.Frame) bool {
						all = append(all, slices.Clone(frames))
						return true
					})
				}
				return all, err
			},
			func() ([][]symbol.Frame, error) {
				_, _ = b.Index(t.Context()) // it fails without DWARF
				_, failure := b.Variable(t.Context(), 0x2060)
				result, err := s.Symbolize(t.Context(), request)
				return result.Frames, errors.Join(failure, err, s.Flush(), finder.Flush())
			},
		}
		answers, errs := make([][][]symbol.Frame, 3*len(ways)), make([]error, 3*len(ways))
		var group sync.WaitGroup
		for i := range answers {
			group.Go(func() { answers[i], errs[i] = ways[i%len(ways)]() })
		}
		group.Wait()
		check(t, errors.Join(append(errs, s.Flush())...))
		for _, frames := range answers {
			f.compare(t, frames)
		}
	}
}

// BenchmarkFrames compares visiting with copying, each with its lookup, on 100,000 random addresses of
// the program that $PROFSYM_BENCH_BINARY names, or else of a small fixture.
// It opens the program each time, since an open one remembers its copies.
func BenchmarkFrames(b *testing.B) {
	path := cmp.Or(os.Getenv("PROFSYM_BENCH_BINARY"), form("rust").program())
	data, err := os.ReadFile(path)
	check(b, err)
	text, random := testenv.ELF(b, data).Section(".text"), rand.New(rand.NewPCG(5, 6))
	addresses := make([]uint64, 100_000)
	for i := range addresses {
		addresses[i] = text.Addr + random.Uint64N(text.Size)
	}
	cached, _ := buildIndex(b, path)
	for name, options := range map[string]search.Options{"DWARF": {}, "index": cached} {
		lines := 0
		sum := func(_ int, frames []symbol.Frame) bool {
			for i := range frames {
				lines += frames[i].Line + len(frames[i].LinkageName)
			}
			return true
		}
		b.Run(name+"/visited", func(b *testing.B) {
			for b.Loop() {
				check(b, open(b, path, options).Visit(b.Context(), addresses, sum))
			}
		})
		b.Run(name+"/copied", func(b *testing.B) {
			for b.Loop() {
				for i, frames := range framesOf(b, open(b, path, options), addresses...) {
					sum(i, frames)
				}
			}
		})
	}
}
