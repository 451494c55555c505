package userspace_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// buildIndex indexes a program in a new cache.
func buildIndex(t testing.TB, program string) (cached search.Options, index string) {
	t.Helper()
	cached = search.Options{CacheDir: t.TempDir()}
	index, err := open(t, program, cached).Index(t.Context())
	check(t, err)
	return cached, index
}

// withoutDWARF writes a copy of a program, alone in a folder, in which no debug section can be found.
func withoutDWARF(t testing.TB, f form) string {
	t.Helper()
	data := f.read(t, "orchard")
	names := testenv.ELF(t, data).Section(".shstrtab")
	table := data[names.Offset : names.Offset+names.Size]
	copy(table, bytes.ReplaceAll(table, []byte("debug_"), []byte("other_")))
	path := filepath.Join(t.TempDir(), "orchard")
	check(t, os.WriteFile(path, data, 0o644))
	return path
}

// openIndexed opens a form so that only its index can give lines.
func openIndexed(t testing.TB, f form) *userspace.Binary {
	t.Helper()
	cached, _ := buildIndex(t, f.program())
	b := open(t, withoutDWARF(t, f), cached)
	if !usesIndex(b.Attempts()) {
		t.Fatalf("the index is not used: %+v", b.Attempts())
	}
	return b
}

func usesIndex(attempts []symbol.Attempt) bool {
	return slices.ContainsFunc(attempts, func(a symbol.Attempt) bool { return a.Role == symbol.RoleIndex && a.Used() })
}

// inCache returns the endings of the files in a cache's folder of indexes.
func inCache(t *testing.T, options search.Options) string {
	paths, err := filepath.Glob(filepath.Join(options.CacheDir, "index", "*"))
	check(t, err)
	for i, path := range paths {
		paths[i] = filepath.Ext(path)
	}
	return strings.Join(paths, " ")
}

// costlyWorld has a program that is worth an index, and an empty cache.
func costlyWorld(t *testing.T) search.Options {
	return search.Options{Sysroot: files{"srv/orchard": testenv.Costly(t, whole.read(t, "orchard"))}.write(t), CacheDir: t.TempDir()}
}

func TestCostlyBinaryIsIndexedAtItsSecondMeeting(t *testing.T) {
	options, request := costlyWorld(t), whole.request(t, whole.buildID(t))
	for _, want := range []string{".seen", ".index .seen"} {
		if whole.compare(t, symbolize(t, options, request).Frames); inCache(t, options) != want {
			t.Fatalf("the cache has %q, want %q", inCache(t, options), want)
		}
	}
	// From here on only the index can give lines.
	program := filepath.Join(options.Sysroot, "srv/orchard")
	testenv.Write(t, program, separated.read(t, "orchard"))
	whole.compare(t, symbolize(t, options, request).Frames)
}

func TestCheapBinaryLeavesNothingInTheCache(t *testing.T) {
	options := search.Options{SymbolPaths: []string{whole.program()}, CacheDir: t.TempDir()}
	for range 3 {
		whole.compare(t, symbolize(t, options, whole.request(t, whole.buildID(t))).Frames)
	}
	if got := inCache(t, options); got != "" {
		t.Errorf("the cache has %q", got)
	}
}

func TestRicherFileBeatsTheIndex(t *testing.T) {
	// The first unit alone has no lines for main.cc.
	data := whole.read(t, "orchard")
	info, err := testenv.ELF(t, data).Section(".debug_info").Data()
	check(t, err)
	poorer := testenv.WithSection(t, data, ".debug_info", info[:4+testenv.ELF(t, data).ByteOrder.Uint32(info)])
	cached, _ := buildIndex(t, filepath.Join(files{"orchard": poorer}.write(t), "orchard"))
	for _, place := range []string{"root/srv/orchard", "first/far/away"} {
		_, options := world(t, files{place: data, "second/orchard": separated.read(t, "orchard")})
		options.CacheDir = cached.CacheDir
		whole.compare(t, symbolize(t, options, whole.request(t, whole.buildID(t))).Frames)
	}
}

func TestIndexSparesADownloadButNoAnswer(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.ServeFile(w, r, separated.path("orchard.debug"))
	}))
	defer server.Close()
	options := search.Options{DebuginfodURLs: []string{server.URL}, CacheDir: t.TempDir()}
	program := filepath.Join(files{"orchard": separated.read(t, "orchard")}.write(t), "orchard")
	_, err := open(t, program, options).Index(t.Context())
	check(t, err)
	harvested, _, _ := strings.Cut(string(whole.read(t, "variables")), " ")
	if variable, err := open(t, program, options).Variable(t.Context(), hex(t, harvested)); err != nil || variable.Line != 5 {
		t.Errorf("with an index, the variable is %+v, %v", variable, err)
	}
	check(t, os.RemoveAll(filepath.Join(options.CacheDir, "debuginfod")))
	if checkFrames(t, open(t, program, options), whole); requests.Load() != 1 {
		t.Errorf("%d downloads", requests.Load())
	}
}

func TestDamagedIndexIsNeverBelieved(t *testing.T) {
	const f form = "rust" // its index has more than one page
	cached, path := buildIndex(t, f.program())
	sound, err := os.ReadFile(path)
	check(t, err)
	_, foreign := buildIndex(t, stranger.program())
	ofAnotherBuild, err := os.ReadFile(foreign)
	check(t, err)
	damaged := [][]byte{nil, sound[:len(sound)/2], sound[1:], ofAnotherBuild, bytes.Replace(sound, []byte("profsym index "), []byte("profsym index9"), 1)}
	for at := len(sound) - 1; at >= 0; at -= 1 + (len(sound)-at)/8 {
		data := slices.Clone(sound)
		data[at] ^= 1
		damaged = append(damaged, data)
	}
	for _, data := range damaged {
		testenv.Write(t, path, data)
		b := open(t, f.program(), cached)
		checkFrames(t, b, f)
		_, err := b.Index(t.Context())
		if rebuilt, _ := os.ReadFile(path); err != nil || !bytes.Equal(rebuilt, sound) {
			t.Fatalf("the index was not rebuilt: %v", err)
		}
	}
}

func TestDamagedIndexIsRebuiltByItself(t *testing.T) {
	options, request := costlyWorld(t), whole.request(t, whole.buildID(t))
	path, err := open(t, filepath.Join(options.Sysroot, "srv/orchard"), options).Index(t.Context())
	check(t, err)
	sound, err := os.ReadFile(path)
	check(t, err)
	testenv.Write(t, path, slices.Concat([]byte("damage"), sound[6:]))
	for range 2 {
		whole.compare(t, symbolize(t, options, request).Frames)
	}
	if rebuilt, _ := os.ReadFile(path); !bytes.Equal(rebuilt, sound) {
		t.Error("the index was not rebuilt")
	}
}

func TestUnwritableCacheOnlyCostsSpeed(t *testing.T) {
	options := costlyWorld(t)
	options.CacheDir = filepath.Join(files{"file": nil}.write(t), "file", "cache") // stops root too
	for range 3 {
		result := symbolize(t, options, whole.request(t, whole.buildID(t)))
		whole.compare(t, result.Frames)
		if slices.ContainsFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Role == symbol.RoleIndex }) {
			t.Errorf("%+v", result.Attempts)
		}
	}
	if _, err := open(t, whole.program(), options).Index(t.Context()); err == nil {
		t.Error("asking for an index did not fail")
	}
}

func TestLeastRecentlyUsedIndexIsEvicted(t *testing.T) {
	options := search.Options{CacheDir: t.TempDir()}
	paths := map[form]string{}
	add := func(f form) int64 {
		path, err := open(t, f.program(), options).Index(t.Context())
		check(t, err)
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Duration(len(paths)-10)*time.Minute)))
		info, err := os.Stat(path)
		check(t, err)
		paths[f] = path
		return info.Size()
	}
	options.CacheSize = (add("gcc-3") + add("gcc-4")) * 5 / 4
	checkFrames(t, open(t, form("gcc-3").program(), options), "gcc-3")
	add("gcc-5")
	for f, path := range paths {
		if _, err := os.Stat(path); (err == nil) != (f != "gcc-4") {
			t.Errorf("the index of %s: %v", f, err)
		}
	}
}

func TestProcessesShareACache(t *testing.T) {
	const variable = "PROFSYM_TEST_SHARED_CACHE"
	if folder := os.Getenv(variable); folder != "" {
		for range 10 {
			for _, f := range []form{whole, stranger} {
				b := open(t, f.program(), search.Options{CacheDir: folder, CacheSize: 1}) // each evicts the other
				_, err := b.Index(t.Context())
				check(t, err)
				checkFrames(t, b, f)
			}
		}
		return
	}
	options := search.Options{CacheDir: t.TempDir()}
	t.Setenv(variable, options.CacheDir)
	failures := make(chan []byte)
	const processes = 4
	for range processes {
		go func() {
			output, err := exec.Command(os.Args[0], "-test.run=^TestProcessesShareACache$").CombinedOutput()
			if err == nil {
				failures <- nil
			} else {
				failures <- append(output, err.Error()...)
			}
		}()
	}
	for range processes {
		if output := <-failures; output != nil {
			t.Errorf("%s", output)
		}
	}
	if got := inCache(t, options); strings.Contains(got, ".tmp") {
		t.Errorf("the cache has %q", got)
	}
}

func TestCallersBuildOneIndexAndThenUseIt(t *testing.T) {
	options, request := costlyWorld(t), whole.request(t, whole.buildID(t))
	var builds atomic.Int32
	options.MemoryLimit = 1 << 30
	options.Progress = func(status string) {
		if strings.HasPrefix(status, "indexing") {
			builds.Add(1)
		}
	}
	finder := search.New(options)
	s, err := userspace.New(finder, userspace.Options{})
	check(t, err)
	results := make([]symbol.Result, 12)
	for range 2 {
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i], _ = s.Symbolize(t.Context(), request) })
		}
		group.Wait()
		for _, result := range results {
			whole.compare(t, result.Frames)
		}
	}
	check(t, s.Flush())
	if builds.Load() != 1 || inCache(t, options) != ".index .seen" {
		t.Errorf("%d builds left %q", builds.Load(), inCache(t, options))
	}
}

func TestStoppedIndexingLeavesNothing(t *testing.T) {
	options, request := costlyWorld(t), whole.request(t, whole.buildID(t))
	var finder *search.Finder
	var builds atomic.Int32
	options.MemoryLimit = 1 << 30
	options.Progress = func(status string) {
		if strings.HasPrefix(status, "indexing") {
			builds.Add(1)
			(*binaries.Store)(finder).StopIndexing()
		}
	}
	finder = search.New(options)
	s, err := userspace.New(finder, userspace.Options{})
	check(t, err)
	for range 3 {
		result, err := s.Symbolize(t.Context(), request)
		check(t, err)
		whole.compare(t, result.Frames)
	}
	check(t, s.Flush())
	if builds.Load() != 1 || inCache(t, options) != ".seen" {
		t.Errorf("%d builds left %q", builds.Load(), inCache(t, options))
	}
}

func TestDeferredIndexWaitsAndIsNotRetriedAfterADeath(t *testing.T) {
	options, request := costlyWorld(t), whole.request(t, whole.buildID(t))
	options.DeferIndexing = true
	run := func() (before, after string) {
		finder := search.New(options)
		s, err := userspace.New(finder, userspace.Options{})
		check(t, err)
		for range 3 {
			_, err = s.Symbolize(t.Context(), request)
			check(t, err)
		}
		before = inCache(t, options)
		finder.BuildIndexes(t.Context())
		return before, inCache(t, options)
	}
	if before, after := run(); before != "" || after != ".seen" {
		t.Fatalf("the first run: %q, then %q", before, after)
	}
	mark := cache.Cache{Dir: options.CacheDir}.Path(whole.buildID(t).Key(), cache.Failed)
	testenv.Write(t, mark, nil)
	if _, after := run(); after != ".failed .seen" {
		t.Fatalf("after a death: %q", after)
	}
	check(t, os.Remove(mark))
	if before, after := run(); before != ".seen" || after != ".index .seen" {
		t.Errorf("the last run: %q, then %q", before, after)
	}
}

func TestIndexAnswersOnlyForTheSameDebugInfo(t *testing.T) {
	data := whole.read(t, "orchard")
	cached, _ := buildIndex(t, whole.copy(t))
	addresses, _ := whole.expected(t)
	for content, wantIndex := range map[string]bool{string(data): true, strings.ReplaceAll(string(data), "heaviest", "lightest"): false} {
		b := open(t, testenv.Write(t, filepath.Join(t.TempDir(), "orchard"), []byte(content)), cached)
		got := fmt.Sprint(framesOf(t, b, addresses...))
		if strings.Contains(got, "heaviest") != wantIndex || (*binaries.Binary)(b).Indexed() != wantIndex {
			t.Errorf("the index is used: %v, want %v", (*binaries.Binary)(b).Indexed(), wantIndex)
		}
	}
}

func TestIndexAnswersOnlyForTheSameCode(t *testing.T) {
	cached, _ := buildIndex(t, whole.copy(t))
	stripped := separated.read(t, "orchard")
	other := slices.Clone(stripped)
	other[testenv.ELF(t, other).Section(".text").Offset]++
	for content, want := range map[string]bool{string(stripped): true, string(other): false} {
		b := open(t, testenv.Write(t, filepath.Join(t.TempDir(), "orchard"), []byte(content)), cached)
		if usesIndex(b.Attempts()) != want {
			t.Errorf("want the index used: %v; got %+v", want, b.Attempts())
		}
	}
}
