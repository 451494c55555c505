package profsym_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func TestMain(m *testing.M) {
	os.Setenv("HOME", "") // keeps the user's ~/.debug out
	os.Exit(m.Run())
}

// source is a symbolizer of the caller's own.
type source func(context.Context, symbol.Request) (symbol.Result, error)

func (s source) Symbolize(ctx context.Context, r symbol.Request) (symbol.Result, error) {
	return s(ctx, r)
}

// byOffset names each address after its binary and file offset, and counts the requests for each binary.
func byOffset(line int) (source, map[string]int) {
	var mu sync.Mutex
	asked := map[string]int{}
	return func(_ context.Context, request symbol.Request) (result symbol.Result, _ error) {
		mu.Lock()
		defer mu.Unlock()
		asked[request.Binary.Name]++
		for _, a := range request.Addresses {
			name := fmt.Sprintf("%s+%x", filepath.Base(request.Binary.Name), a.Value-request.Mappings[a.Mapping].Start)
			result.Frames = append(result.Frames, []symbol.Frame{{LinkageName: name, Line: line}})
		}
		return result, nil
	}, asked
}

func newSymbolizer(t *testing.T, options profsym.Options) *profsym.Symbolizer {
	t.Helper()
	s, err := profsym.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func read(t *testing.T, s *profsym.Symbolizer, content []byte) *profsym.Profile {
	t.Helper()
	p, err := s.Read(t.Context(), "test", bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func symbolize(t *testing.T, s *profsym.Symbolizer, profiles ...*profsym.Profile) {
	t.Helper()
	if _, err := s.Symbolize(t.Context(), profiles...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, p *profsym.Profile, options formats.WriteOptions) string {
	t.Helper()
	var out strings.Builder
	if err := p.Write(t.Context(), &out, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func folded(t *testing.T, p *profsym.Profile) string {
	t.Helper()
	return write(t, p, formats.WriteOptions{Format: formats.Folded, Demangle: symbol.DemangleNone, SampleType: "samples"})
}

// oneSample returns a pprof profile with one sample at an offset in a binary that was mapped at start.
func oneSample(t *testing.T, name, buildID string, start, offset uint64) []byte {
	t.Helper()
	m := &profile.Mapping{ID: 1, File: name, BuildID: buildID, Start: start, Limit: start + 0x1000}
	l := []*profile.Location{{ID: 1, Mapping: m, Address: start + offset}}
	p := profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}},
		Mapping:    []*profile.Mapping{m}, Location: l, Sample: []*profile.Sample{{Location: l, Value: []int64{1}}},
	}
	var out bytes.Buffer
	if err := p.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestEachBinaryIsAskedForOnce(t *testing.T) {
	own, asked := byOffset(1)
	s := newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{own}})
	profiles := []*profsym.Profile{
		read(t, s, oneSample(t, "/opt/app", "aa11aa11aa11aa11", 0x10000, 0x10)),
		read(t, s, oneSample(t, "/opt/lib", "bb22bb22bb22bb22", 0x10000, 0x20)),
		read(t, s, oneSample(t, "/opt/app", "aa11aa11aa11aa11", 0x50000, 0x30)),
		read(t, s, oneSample(t, "/opt/lib", "cc33cc33cc33cc33", 0x10000, 0x40)),
	}
	symbolize(t, s, profiles...)
	if diff := cmp.Diff(map[string]int{"/opt/app": 1, "/opt/lib": 2}, asked); diff != "" {
		t.Errorf("requests for each name, where lib has two builds (-want +got):\n%s", diff)
	}
	for i, want := range []string{"app+10 1\n", "lib+20 1\n", "app+30 1\n", "lib+40 1\n"} {
		if got := folded(t, profiles[i]); got != want {
			t.Errorf("profile %d is %q, want %q", i, got, want)
		}
	}
}

func TestKernelsThatMayBeOfTwoBootsAreAskedForApart(t *testing.T) {
	for name, want := range map[string]int{"[kernel.kallsyms]_text": 1, "[kernel.kallsyms]": 2} {
		own, asked := byOffset(1)
		s := newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{own}})
		var profiles []*profsym.Profile
		for _, nanoseconds := range []int64{1e18, 2e18} {
			p, err := profile.ParseData(oneSample(t, name, "", 0xffffffff81000000, 0x10))
			if err != nil {
				t.Fatal(err)
			}
			var content bytes.Buffer
			p.TimeNanos, p.Mapping[0].Offset = nanoseconds, p.Mapping[0].Start
			if err := p.Write(&content); err != nil {
				t.Fatal(err)
			}
			profiles = append(profiles, read(t, s, content.Bytes()))
		}
		symbolize(t, s, profiles...)
		if got := slices.Collect(maps.Values(asked)); !slices.Equal(got, []int{want}) {
			t.Errorf("%s: the requests are %v, want %d", name, asked, want)
		}
	}
}

func TestOwnSourcesAreAskedInTurn(t *testing.T) {
	const demoID, start = "517257e442baf89db6a69b022fb60680fc5eea64", 0x513 // nm has _start there
	withLines, _ := byOffset(1)
	namesOnly, _ := byOffset(0)
	for name, c := range map[string]struct {
		first, last symbol.Chain
		buildID     string
		want        string
	}{
		"lines from the first stand":      {symbol.Chain{withLines}, nil, demoID, "app+513 1\n"},
		"a bare name yields to our lines": {symbol.Chain{namesOnly}, nil, demoID, "_start 1\n"},
		"the last is not needed":          {nil, symbol.Chain{withLines}, demoID, "_start 1\n"},
		"the last gets what is left":      {nil, symbol.Chain{namesOnly}, "aa11aa11aa11aa11", "app+513 1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSymbolizer(t, profsym.Options{SymbolPaths: []string{testenv.Path("demo/symbols")}, First: c.first, Last: c.last})
			p := read(t, s, oneSample(t, "/opt/app", c.buildID, 0x201000, start))
			if symbolize(t, s, p); folded(t, p) != c.want {
				t.Errorf("got %q, want %q", folded(t, p), c.want)
			}
		})
	}
}

func TestFaultyOwnSource(t *testing.T) {
	for want, own := range map[string]source{
		"the server is down": func(context.Context, symbol.Request) (symbol.Result, error) {
			return symbol.Result{}, errors.New("the server is down")
		},
		"answered 1 addresses with 2": func(context.Context, symbol.Request) (symbol.Result, error) {
			return symbol.Result{Frames: make([][]symbol.Frame, 2)}, nil
		},
	} {
		s := newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{own}})
		_, err := s.Symbolize(t.Context(), read(t, s, oneSample(t, "/opt/app", "", 0x10000, 1)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestContextEndsEachStep(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newSymbolizer(t, profsym.Options{First: []symbol.Symbolizer{source(func(ctx context.Context, _ symbol.Request) (symbol.Result, error) {
		cancel()
		<-ctx.Done()
		return symbol.Result{}, nil
	})}})
	path := testenv.Path("demo/perf.data")
	p := read(t, s, testenv.Read(t, "demo/perf.data"))
	errs := map[string]error{}
	_, errs["Symbolize"] = s.Symbolize(ctx, p)
	_, errs["Open"] = s.Open(ctx, path)
	_, errs["Open of a bundle"] = s.Open(ctx, testenv.Path("bundle/v1-perf.tar.gz"))
	_, errs["Inspect"] = s.Inspect(ctx, p)
	_, errs["Bundle"] = s.Bundle(ctx, io.Discard, path)
	errs["Write"] = p.Write(ctx, io.Discard, formats.WriteOptions{})
	for step, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v", step, err)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	s := newSymbolizer(t, profsym.Options{SymbolPaths: []string{testenv.Path("demo/symbols")}})
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			p := read(t, s, testenv.Read(t, "demo/pipe.data"))
			symbolize(t, s, p)
			if err := s.Flush(); err != nil {
				t.Error(err)
			}
			if diff := cmp.Diff(parseFolded(t, string(testenv.Read(t, "demo/pipe.folded"))), parseFolded(t, folded(t, p))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFlushSeesNewFiles(t *testing.T) {
	folder := t.TempDir()
	s := newSymbolizer(t, profsym.Options{SymbolPaths: []string{folder}})
	p := read(t, s, testenv.Read(t, "demo/pipe.data"))
	if reports, err := s.Symbolize(t.Context(), p); err != nil || reports[0].NameCoverage != 0 {
		t.Fatal(reports, err)
	}
	testenv.Write(t, filepath.Join(folder, "deep", "any-name"), testenv.Read(t, "demo/symbols/raytrace.debug"))
	if err := s.Flush(); err != nil {
		t.Fatal(err)
	}
	if reports, err := s.Symbolize(t.Context(), p); err != nil || reports[0].LineCoverage != 100 {
		t.Fatal(reports, err)
	}
}
