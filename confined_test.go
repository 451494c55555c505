package profsym_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// raytraceRequest asks for the demo's entry point.
func raytraceRequest(t *testing.T, name string) symbol.Request {
	t.Helper()
	file := testenv.ELF(t, testenv.Read(t, "demo/raytrace"))
	note, err := file.Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return symbol.Request{
		Binary:   symbol.Binary{Name: name, BuildID: symbol.BuildIDOf(note[16:])},
		Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}, Addresses: []symbol.Address{{Value: file.Entry}},
	}
}

func resolves(t *testing.T, s *profsym.Symbolizer, request symbol.Request) bool {
	t.Helper()
	results, err := s.Resolve(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return symbol.HasLines(results[0].Frames[0])
}

func TestConfinedSearchUsesOnlyTheGivenPlaces(t *testing.T) {
	debug := testenv.Read(t, "demo/symbols/raytrace.debug")
	id := string(raytraceRequest(t, "").Binary.BuildID)
	for place, path := range map[string]string{
		"the recorded path": "bin/raytrace",
		"perf's cache":      ".debug/.build-id/" + id[:2] + "/" + id[2:] + "/debug",
		"elfutils' cache":   ".cache/debuginfod_client/" + id + "/debuginfo",
	} {
		t.Run(place, func(t *testing.T) {
			home := t.TempDir()
			for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "XDG_CACHE_HOME": "", "DEBUGINFOD_CACHE_PATH": ""} {
				t.Setenv(name, value)
			}
			testenv.Write(t, filepath.Join(home, path), debug)
			request := raytraceRequest(t, filepath.Join(home, "bin/raytrace"))
			for _, confined := range []bool{false, true} {
				// With any URL, even one that is refused unasked, elfutils' cache is searched.
				s := newSymbolizer(t, profsym.Options{Confined: confined, DebuginfodURLs: []string{"none://"}})
				if found := resolves(t, s, request); found == confined {
					t.Errorf("confined: %v, found: %v", confined, found)
				}
			}
		})
	}
}

func TestEveryNameOfABinaryCountsTowardsTheMemoryLimit(t *testing.T) {
	const limit, nameLength = 1 << 20, 2000
	s := newSymbolizer(t, profsym.Options{SymbolPaths: []string{testenv.Path("demo/symbols")}, Confined: true, MemoryLimit: limit})
	for i := range limit / nameLength {
		if !resolves(t, s, raytraceRequest(t, strings.Repeat("x", nameLength)+strconv.Itoa(i))) {
			t.Fatal("the binary was not found by its build ID")
		}
	}
	if open := s.Stats().OpenBytes; open < limit/2 || open > limit {
		t.Errorf("%d bytes are open, with a limit of %d", open, limit)
	}
}
