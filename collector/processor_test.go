package collector

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/collector/internal/profilestest"
	"github.com/profsym/profsym/internal/base/testenv"
)

// The expected frames are llvm-symbolizer's; for the kernel, those of the .frames files beside the fixtures.
func TestFramesOfEachKind(t *testing.T) {
	kernel := mapping{Name: "vmlinux", BuildID: "bbff525a69fa031e2d3db5175c8c38f3e1cac58b", HTLHash: anyHash}
	module := mapping{Name: "ring_buf", BuildID: "ccc6cfb34db43e1c1cbb7ccea567c79956bc0757", HTLHash: anyHash}
	unknown := mapping{Name: "other", BuildID: "abcdef01", HTLHash: anyHash}
	running := mapping{Name: "/opt/demo/raytrace", BuildID: raytrace().BuildID, Start: 0x201000, Limit: 0x202000}
	leafAndCaller := frame{Mapping: kernel, Type: "kernel", Address: 0x5, Function: "pick_next_task"}
	r := start(t, withPaths(demoSymbols, "../testdata/kernel"))
	for range 2 { // the second time from memory
		r.expect(
			message(
				[]frame{{Mapping: raytrace(), Address: inLight}, {Mapping: raytrace(), Address: 0x20143f}},
				[]frame{{Mapping: running, Address: inLight}},
				[]frame{{Mapping: raytrace(), Type: "go", Address: inLight, Function: "main.f", File: "main.go", Line: 1}},
				[]frame{leafAndCaller, leafAndCaller},
				[]frame{{Mapping: kernel, Type: "kernel", Address: 0x1f, Function: "pick_next_task"}},
				[]frame{{Mapping: module, Type: "kernel", Address: 0x8, Function: "ring_next"}},
				[]frame{{Mapping: raytrace(), Type: "cpython", Address: inLight, Function: "draw", File: "a.py", Line: 3}},
				[]frame{{Mapping: unknown, Address: 0x10}, {Address: 0x20}, {Mapping: raytrace(), Address: 0x1}},
			),
			inLightSaid+"; render raytrace.cc:79",
			inLightSaid,
			inLightSaid,
			"rotate mix.h:3 < mix mix.h:8 < pick_next_task kernel.c:10; pick_next_task kernel.c:10",
			"schedule kernel.c:18",
			"mix mix.h:8 < ring_next ring.c:16",
			"draw a.py:3",
			"0x10; 0x20; 0x1",
		)
	}
	for outcome, want := range map[string]int64{"lines": 8, "names": 0, "unresolved": 2, "kept": 2} {
		if got := r.metric("frames", outcome); got != 2*want {
			t.Errorf("%d frames with the outcome %s, want %d", got, outcome, 2*want)
		}
	}
	if r.metric("open_bytes", "") == 0 || r.metric("answer_bytes", "") == 0 {
		t.Error("no memory is counted")
	}
}

func TestGoLineOfAnotherAddressGoesOnlyIfTheBinaryIsAtHand(t *testing.T) {
	between := frame{Mapping: raytrace(), Type: "go", Address: 0x20151f, Function: "main.next", File: "main.go", Line: 1} // nm has a function at 0x201520
	stack := []frame{{Mapping: raytrace(), Address: inLight}, between}
	start(t, withPaths(demoSymbols)).expect(message(stack), inLightSaid+"; 0x20151f")
	start(t, withPaths(t.TempDir())).expect(message(stack), inLightBare+"; main.next main.go:1")
}

func TestEachFunctionIsWrittenOnceAndWhole(t *testing.T) {
	profiles := message([]frame{{Mapping: raytrace(), Address: 0x20153c}, {Mapping: raytrace(), Address: 0x20179f}})
	profiles.Dictionary().FunctionTable().RemoveIf(func(pprofile.Function) bool { return true }) // a sender may leave out entry 0
	start(t, withPaths(demoSymbols)).stacks(profiles)
	got := profilestest.Samples(profiles)[0].Locations[0].Lines[0]
	want := profilestest.Line{
		Name: "Scene::trace", SystemName: "_ZNK5Scene5traceERK3Rayi", File: "/opt/demo/raytrace/raytrace.cc", Line: 59, Column: 25, StartLine: 57,
	}
	functions := profiles.Dictionary().FunctionTable()
	if got != want || functions.Len() != 2 || functions.At(0).NameStrindex() != 0 {
		t.Errorf("got %+v, want %+v, in a table of %d functions", got, want, functions.Len())
	}
}

func TestStringsThatWereSentAreNotRepeated(t *testing.T) {
	kernel := mapping{Name: "vmlinux", BuildID: "bbff525a69fa031e2d3db5175c8c38f3e1cac58b", HTLHash: anyHash}
	profiles := message([]frame{{Mapping: kernel, Type: "kernel", Address: 0x5, Function: "pick_next_task"}})
	start(t, withPaths("../testdata/kernel")).expect(profiles, "rotate mix.h:3 < mix mix.h:8 < pick_next_task kernel.c:10")
	table := slices.Sorted(slices.Values(profiles.Dictionary().StringTable().AsRaw()))
	if len(slices.Compact(slices.Clone(table))) != len(table) {
		t.Errorf("the strings are %q", table)
	}
}

func TestSecondPassChangesNothing(t *testing.T) {
	kernel := mapping{Name: "vmlinux", BuildID: "bbff525a69fa031e2d3db5175c8c38f3e1cac58b", HTLHash: anyHash}
	profiles := message([]frame{{Mapping: kernel, Type: "kernel", Address: 0x5, Function: "pick_next_task"}, {Mapping: raytrace(), Address: inLight}})
	r := start(t, withPaths(demoSymbols, "../testdata/kernel"))
	r.expect(profiles, r.stacks(profiles)...)
}

func TestConcurrentBatches(t *testing.T) {
	r := start(t, withPaths(demoSymbols))
	var senders sync.WaitGroup
	for sender := range uint64(8) {
		senders.Go(func() {
			for i := range uint64(50) {
				profiles := message([]frame{{Mapping: raytrace(), Address: inLight}}, []frame{{Mapping: raytrace(), Address: 0x201340 + sender + i}})
				if stacks := r.stacks(profiles); stacks[0] != inLightSaid || !strings.Contains(stacks[1], "render raytrace.cc:") {
					t.Errorf("got %q", stacks)
				}
			}
		})
	}
	senders.Wait()
}

func TestOnlyConfiguredPlacesAreRead(t *testing.T) {
	top := t.TempDir()
	outside := testenv.Write(t, filepath.Join(top, "outside", "raytrace"), readFile(t, demoSymbols+"/raytrace.debug"))
	inside := filepath.Dir(testenv.Write(t, filepath.Join(top, "inside", "README"), nil))
	for _, configure := range []func(*Config){func(*Config) {}, withPaths(inside), func(c *Config) { c.Sysroot = inside }} {
		r := start(t, configure)
		for _, name := range []string{outside, "../outside/raytrace", "/../outside/raytrace"} {
			m := raytrace()
			m.Name = name
			r.expect(lightIn(m), inLightBare)
			r.expect(lightIn(mapping{Name: name}), inLightBare)
		}
	}
	m := raytrace()
	m.Name = outside
	start(t, func(c *Config) { c.Sysroot = "/" }).expect(lightIn(m), inLightSaid)
}

func TestANameAloneProvesNoFile(t *testing.T) {
	root := t.TempDir()
	testenv.Write(t, filepath.Join(root, "bin", "raytrace"), readFile(t, demoSymbols+"/raytrace.debug"))
	start(t, withPaths(root)).expect(lightIn(mapping{Name: "/elsewhere/raytrace"}), inLightBare)
	start(t, func(c *Config) { c.Sysroot = root }).expect(lightIn(mapping{Name: "/bin/raytrace"}), inLightSaid)
}

func TestFileThatAppearsIsFound(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	debug := readFile(t, demoSymbols+"/raytrace.debug")
	r := start(t, withPaths(folder))
	r.expect(lightIn(raytrace()), inLightBare)
	path := filepath.Join(folder, ".build-id", raytrace().BuildID[:2], raytrace().BuildID[2:]+".debug")
	testenv.Write(t, path, debug[:len(debug)/2]) // as while it is being copied
	r.expect(lightIn(raytrace()), inLightBare)
	testenv.Write(t, path, debug)
	r.expectSoon(func() pprofile.Profiles { return lightIn(raytrace()) }, inLightSaid)
}

func serve(t *testing.T, handler http.HandlerFunc) []configopaque.String {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []configopaque.String{configopaque.String(server.URL)}
}

func TestSlowDownloadHoldsNoBatch(t *testing.T) {
	debug := readFile(t, demoSymbols+"/raytrace.debug")
	release := make(chan struct{})
	urls := serve(t, func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-release:
			_, _ = w.Write(debug)
		case <-request.Context().Done():
		}
	})
	r := start(t, func(c *Config) { c.DebuginfodURLs, c.Wait = urls, 20*time.Millisecond })
	sent, passed := lightIn(raytrace()), lightIn(raytrace())
	r.expect(passed, inLightBare)
	if encode(t, passed) != encode(t, sent) || r.metric("waits", "gave_up") != 1 {
		t.Errorf("after %d waits in vain, the batch is %s", r.metric("waits", "gave_up"), encode(t, passed))
	}
	close(release)
	r.expectSoon(func() pprofile.Profiles { return lightIn(raytrace()) }, inLightSaid)
	for name, want := range map[string]int64{"server_requests": 1, "downloads": 1, "downloaded_bytes": int64(len(debug))} {
		if got := r.metric(name, ""); got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
}

func TestFloodOfUnknownIDsIsPacedAndSparesLocalFiles(t *testing.T) {
	t.Parallel()
	const burst, perSecond, unknown = 1000, 20, 5000 // the first two are in docs/servers-and-tools.md
	var requests atomic.Int64
	urls := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	})
	began := time.Now()
	r := start(t, func(c *Config) {
		c.SymbolPaths, c.DebuginfodURLs, c.Wait = []string{demoSymbols}, urls, 500*time.Millisecond
	})
	for round := range 5 {
		var stack []frame
		for i := range unknown / 5 {
			stack = append(stack, frame{Mapping: mapping{Name: "unknown", BuildID: fmt.Sprintf("%020x%019x1", round, i), HTLHash: anyHash}, Address: 1})
		}
		r.stacks(message(stack))
	}
	r.expectSoon(func() pprofile.Profiles { return lightIn(raytrace()) }, inLightSaid)
	r.stop()
	const inFlight = 8
	if allowed := burst + inFlight + int64(perSecond*time.Since(began).Seconds()); requests.Load() == 0 || requests.Load() > allowed {
		t.Errorf("%d requests, where %d are allowed", requests.Load(), allowed)
	}
}

func TestMissingBinariesAreLoggedHeaviestFirst(t *testing.T) {
	folder := t.TempDir()
	testenv.Write(t, filepath.Join(folder, "raytrace"), readFile(t, "../testdata/demo/raytrace"))
	kernel := []frame{{Mapping: mapping{Name: "vmlinux", BuildID: "abcd", HTLHash: anyHash}, Type: "kernel", Address: 1, Function: "schedule"}}
	stripped := []frame{{Mapping: raytrace(), Address: inLight}}
	absent := []frame{{Mapping: mapping{Name: "evil\nname", BuildID: "0102", HTLHash: anyHash}, Address: 1}}
	r := start(t, withPaths(folder))
	r.stacks(message(absent, kernel, kernel, kernel, stripped, stripped))
	r.stop()
	want := [][]string{
		{"binary:vmlinux", "build_id:abcd", "sampled_frames:3", "kernel's debug package", "symbol_paths"},
		{"binary:raytrace", "sampled_frames:2", "raytrace has no debug info", "debuginfod_urls"},
		{"build_id:0102", "sampled_frames:1", "no file with this ID"},
	}
	logged := r.logs.All()
	if len(logged) != len(want) {
		t.Fatalf("logged %v", logged)
	}
	for i, entry := range logged {
		fields := fmt.Sprint(entry.ContextMap())
		for _, part := range want[i] {
			if !strings.Contains(fields, part) || strings.Contains(fields, "--") || strings.Contains(fields, "\n") {
				t.Errorf("want %q, no flag and one line in %s", part, fields)
			}
		}
	}
}
