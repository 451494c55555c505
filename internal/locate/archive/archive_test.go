package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/symbol"
)

func TestEachFormat(t *testing.T) {
	id, debug := idOf(t, debugFile), testenv.Read(t, debugFile)
	link := "usr/lib/debug/.build-id/" + string(id[:2]+"/"+id[2:]) + ".debug"
	inRPM := []string{"usr/lib/debug/usr/bin/raytrace.debug", "usr/lib/debug/usr/bin/render.debug"}
	entries := []entry{{name: "README", content: []byte("text")}, {name: "./a/link", target: "../b/app"}, {name: "b/app", content: debug}}
	for _, c := range []struct {
		file     string
		content  []byte // nil for a fixture
		names    []string
		declares bool
	}{
		{"raytrace-dbgsym.deb", nil, []string{link}, true},
		{"raytrace-dbgsym.ddeb", nil, []string{link}, true},
		{"raytrace-debuginfo.rpm", nil, inRPM, true},
		{"stripped.rpm", strippedRPM(t), inRPM, true},
		{"perf.data.tar.bz2", nil, []string{"opt/demo/archives/bin/raytrace/" + string(id) + "/elf"}, false},
		{"raytrace.debug.xz", nil, []string{"raytrace.debug"}, false},
		{"a.tar", tarOf(t, entries...), []string{"a/link", "b/app"}, false},
		{"a.tgz", gzipped(t, tarOf(t, entries...)), []string{"a/link", "b/app"}, false},
		{"stored.zip", zipOf(t, zip.Store, entries...), []string{"a/link", "b/app"}, false},
		{"download", zipOf(t, zip.Deflate, entries...), []string{"a/link", "b/app"}, false},
	} {
		t.Run(c.file, func(t *testing.T) {
			path := testenv.Path("archives/" + c.file)
			if c.content != nil {
				path = saved(t, c.file, c.content)
			}
			s := newSet(t, Options{})
			if declared := s.At(path).Declared(t.Context()); slices.Equal(declared, []symbol.BuildID{id}) != c.declares {
				t.Errorf("it declares %q", declared)
			}
			listing := s.At(path).List(t.Context())
			if !slices.Equal(namesIn(listing), c.names) || listing.Err() != nil || len(listing.WithID(id)) != 1 {
				t.Fatalf("got %+v, want %q", listing, c.names)
			}
			for _, m := range listing.Members {
				wantContent(t, s, Label(path, m), debug)
			}
			if _, err := read(t, s, path+"!/absent"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("an absent member gave %v", err)
			}
		})
	}
}

func TestBuildIDsField(t *testing.T) {
	got := parseBuildIDs("Package: a\r\nbuild-ids: ABCD ef01\r\n 2345\r\nDescription: Build-Ids: 99\r\n 6789\r\n")
	if want := []symbol.BuildID{"abcd", "ef01", "2345"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestListedOnceAndUnpackedOnDemand(t *testing.T) {
	const module = "!/usr/lib/debug/lib/modules/6.1.0-demo/kernel/ring_buf.ko"
	path := saved(t, "linux.deb", testenv.Read(t, "archives/linux-image-dbg.deb"))
	store := cache.Cache{Dir: t.TempDir()}
	run := func() (steps []string) {
		s := newSet(t, Options{Cache: store, Progress: func(step string) { steps = append(steps, step) }})
		wantContent(t, s, path+module, testenv.Read(t, "kernel/x86_64.ko"))
		return steps
	}
	if steps := run(); !slices.Equal(steps, []string{"listing linux.deb", "unpacking ring_buf.ko from linux.deb"}) {
		t.Errorf("the first run took the steps %q", steps)
	}
	if steps := run(); steps != nil || len(entriesOf(store, cache.Member)) != 1 {
		t.Errorf("the second run took the steps %q, and the cache has %+v", steps, store.Entries())
	}

	listing := entriesOf(store, cache.Listing)[0].Path
	sound, err := os.ReadFile(listing)
	check(t, err)
	for _, damaged := range [][]byte{sound[:len(sound)/2], bytes.ReplaceAll(sound, []byte(`"Size":`), []byte(`"Size":-`))} {
		testenv.Write(t, listing, damaged)
		if steps := run(); !slices.Equal(steps, []string{"listing linux.deb"}) {
			t.Errorf("with a damaged listing, the steps are %q", steps)
		}
	}
	check(t, os.Truncate(entriesOf(store, cache.Member)[0].Path, 100))
	if steps := run(); len(steps) != 1 {
		t.Errorf("with a member that was cut, the steps are %q", steps)
	}
}

func TestReplacedArchiveIsReadAgain(t *testing.T) {
	old, longer := testenv.Read(t, "demo/raytrace"), testenv.Read(t, debugFile)
	path := filepath.Join(t.TempDir(), "a.tar")
	s := newSet(t, Options{Cache: cache.Cache{Dir: t.TempDir()}})
	for _, content := range [][]byte{old, longer} {
		testenv.Write(t, path, tarOf(t, entry{name: "app", content: content}))
		wantContent(t, s, path+"!/app", content)
	}
}

// emptyTemp gives the test a temporary folder of its own, and returns a count of what is in it.
func emptyTemp(t *testing.T) func() int {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Setenv("TMP", folder)
	return func() int {
		entries, err := os.ReadDir(folder)
		check(t, err)
		return len(entries)
	}
}

func TestWithoutAUsableCache(t *testing.T) {
	for name, store := range map[string]cache.Cache{
		"none": {}, "too small": {Dir: t.TempDir(), MaxSize: 100}, "unwritable": {Dir: filepath.Join(saved(t, "file", nil), "cache")},
	} {
		t.Run(name, func(t *testing.T) {
			inTemp := emptyTemp(t)
			s := newSet(t, Options{Cache: store})
			wantContent(t, s, testenv.Path("archives/raytrace-debuginfo.rpm")+"!/usr/lib/debug/usr/bin/render.debug", testenv.Read(t, debugFile))
			check(t, s.Flush())
			if inTemp() != 0 || len(entriesOf(store, cache.Member)) != 0 {
				t.Errorf("%d temporary files are left, and the cache has %+v", inTemp(), store.Entries())
			}
		})
	}
}

func TestVmlinuxIsListedWithoutACopy(t *testing.T) {
	content := testenv.Read(t, debugFile)
	const lateAt, firstHeader, headerSize = 1 << 20, 64, 56
	late := slices.Concat(content, make([]byte, lateAt-len(content)), content)
	for i, segment := range testenv.ELF(t, content).Progs {
		if segment.Type == elf.PT_NOTE {
			binary.LittleEndian.PutUint64(late[firstHeader+i*headerSize+8:], lateAt+segment.Off)
		}
	}
	path := saved(t, "linux.tgz", gzipped(t, tarOf(t, entry{name: "boot/vmlinux-6.1", content: late})))
	t.Setenv("TMPDIR", path)
	if listing := newSet(t, Options{}).At(path).List(t.Context()); len(listing.WithID(idOf(t, debugFile))) != 1 {
		t.Errorf("got %+v", listing)
	}
}

func TestMemberThatIsEvictedBeforeItsUse(t *testing.T) {
	store := cache.Cache{Dir: t.TempDir()}
	evict := sync.OnceValue(store.Clean)
	err := newSet(t, Options{Cache: store}).WithFile(t.Context(), testenv.Path("archives/raytrace.debug.xz")+"!/raytrace.debug", func(local string) error {
		check(t, evict())
		_, err := os.Stat(local)
		return err
	})
	check(t, err)
}

func TestNoNameBecomesAPath(t *testing.T) {
	debug, top := testenv.Read(t, debugFile), t.TempDir()
	outside := testenv.Write(t, filepath.Join(top, "outside"), debug)
	entries := []entry{
		{name: "../../up", content: debug}, {name: "/absolute", content: debug}, {name: `..\..\windows`, content: debug},
		{name: "link", target: outside}, {name: "loop", target: "loop"}, {name: "a!/b", content: debug}, {name: "\xff", content: debug},
	}
	for name, content := range map[string][]byte{"a.tar": tarOf(t, entries...), "a.zip": zipOf(t, zip.Deflate, entries...)} {
		store := cache.Cache{Dir: filepath.Join(top, "home", "cache")}
		path := saved(t, name, content)
		s := newSet(t, Options{Cache: store})
		listing := s.At(path).List(t.Context())
		if want := []string{"a!/b", "absolute", "up", "windows", "\ufffd"}; !slices.Equal(namesIn(listing), want) {
			t.Errorf("%s has %q, want %q", name, namesIn(listing), want)
		}
		for _, m := range listing.Members {
			wantContent(t, s, Label(path, m), debug)
		}
		check(t, store.Clean())
	}
	check(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != outside {
			t.Errorf("%s was written", path)
		}
		return err
	}))
}

func TestFolderNamedLikeALabel(t *testing.T) {
	path := saved(t, "a.tar", tarOf(t, entry{name: "app", content: testenv.Read(t, debugFile)}))
	testenv.Write(t, path+"!/app", []byte("plain"))
	wantContent(t, newSet(t, Options{}), path+"!/app", []byte("plain"))
}

func TestLastOfANameCounts(t *testing.T) {
	two := builds(t, 2)
	two[1].name = two[0].name
	path := saved(t, "a.tar", tarOf(t, two...))
	wantContent(t, newSet(t, Options{}), path+"!/build0", two[1].content)
}

func TestDamage(t *testing.T) {
	three := builds(t, 3)
	plain, packed := tarOf(t, three...), gzipped(t, tarOf(t, three...))
	changed := func(data []byte, at int, value byte) []byte {
		data = slices.Clone(data)
		data[at] = value
		return data
	}
	stored := zipOf(t, zip.Store, three...)
	directory := bytes.Index(stored, []byte("PK\x01\x02"))
	deb := testenv.Read(t, "archives/raytrace-dbgsym.deb")
	headers, cpio := rpmParts(t)
	for _, c := range []struct {
		file    string
		content []byte
		want    string
		members int
	}{
		{"cut.tar", plain[:len(plain)-5000], "cut off", 2},
		{"cut-text.tar", tarOf(t, three[0], entry{name: "text", content: make([]byte, 1<<20)})[:1<<20], "cut off", 1},
		{"cut.deb", deb[:len(deb)-2000], "cut off", 0},
		{"cut.rpm", headers[:len(headers)-10], "cut off", 0},
		{"cut.zip", stored[:len(stored)-10], "cut off or damaged", 0},
		{"checksum.tgz", changed(packed, len(packed)-8, ^packed[len(packed)-8]), "checksum", 0},
		{"header.deb", changed(deb, 8+48, 'x'), "the ar header at offset 8", 0},
		{"cpio.rpm", slices.Concat(headers, changed(cpio, 10, 'x')), "the cpio header", 0},
		{"lzma.rpm", slices.Concat(headers, []byte("\x5d\x00\x00\x80\x00\xff\xff")), "compressed in a way", 0},
		{"encrypted.zip", changed(stored, directory+8, 1), `"build0" cannot be read: it is encrypted`, 2},
		{"method.zip", changed(stored, directory+10, 14), "method 14", 2},
		{"page.deb", []byte("<html>Not Found</html>"), "does not begin like one", 0},
		{"a.tar.lz4", []byte("\x04\x22\x4d\x18...."), "lz4", 0},
		{"name.tar", tarOf(t, entry{name: strings.Repeat("a", maxName+1), content: three[0].content}), "longer than 4096", 0},
	} {
		path := saved(t, c.file, c.content)
		listing := newSet(t, Options{}).At(path).List(t.Context())
		if !strings.Contains(listing.Damage, c.want) || len(listing.Members) != c.members {
			t.Errorf("%s has %q and the damage %q; want %d members and %q", c.file, namesIn(listing), listing.Damage, c.members, c.want)
		}
	}

	path := saved(t, "content.zip", changed(stored, 5000, ^stored[5000]))
	if _, err := read(t, newSet(t, Options{}), path+"!/build0"); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a damaged member gave %v", err)
	}
}

func TestSizeLimit(t *testing.T) {
	large := entry{name: "app", content: slices.Concat(testenv.Read(t, debugFile), make([]byte, 1<<20))}
	for name, content := range map[string][]byte{
		"a.tgz": gzipped(t, tarOf(t, large)), "a.zip": zipOf(t, zip.Deflate, large), "app.gz": gzipped(t, large.content),
	} {
		path := saved(t, name, content)
		store := cache.Cache{Dir: t.TempDir()}
		s := newSet(t, Options{Cache: store, MaxDecompressed: 1 << 19})
		_, err := read(t, s, path+"!/app")
		if err := errors.Join(err, s.At(path).List(t.Context()).Err()); err == nil || !strings.Contains(err.Error(), "--max-decompressed") {
			t.Errorf("%s gave %v", name, err)
		}
		wantContent(t, newSet(t, Options{Cache: store}), path+"!/app", large.content) // the refusal is not remembered for a higher limit
	}
}

func TestTarThatStartsWithNoSymbolFile(t *testing.T) {
	content := tarOf(t, entry{name: "video", content: make([]byte, patience)}, builds(t, 1)[0])
	for _, c := range []struct {
		file        string
		given, read bool
	}{{"backup.tar", false, false}, {"backup.tar", true, true}, {"Symbols.tar", false, true}} {
		path := saved(t, c.file, content)
		var options Options
		if c.given {
			options.Given = []string{path}
		}
		listing := newSet(t, options).At(path).List(t.Context())
		if listing.Abandoned == c.read || (len(listing.Members) == 1) != c.read {
			t.Errorf("%+v: got %+v", c, listing)
		}
	}
}

func TestEndedContextLeavesNoListing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	store := cache.Cache{Dir: t.TempDir()}
	a := newSet(t, Options{Cache: store, Progress: func(string) { cancel() }}).At(testenv.Path("archives/raytrace-dbgsym.deb"))
	if len(a.List(ctx).Members) != 0 || len(store.Entries()) != 0 || len(a.List(t.Context()).Members) != 1 {
		t.Errorf("the cache has %+v", store.Entries())
	}
}

func TestStreamIsPassedAtMostTwice(t *testing.T) {
	entries := builds(t, 30)
	path := saved(t, "a.tgz", gzipped(t, tarOf(t, entries...)))
	s := newSet(t, Options{})
	cursors := map[*cursor]bool{}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(entries)) {
		wantContent(t, s, path+"!/"+entries[i].name, entries[i].content)
		cursors[s.At(path).cursor] = true
	}
	if len(cursors) != 2 {
		t.Errorf("it took %d passes", len(cursors))
	}
}

func TestFewCursorsWait(t *testing.T) {
	s := newSet(t, Options{})
	open := 0
	for _, e := range builds(t, 3*maxCursors) {
		wantContent(t, s, saved(t, "a.tgz", gzipped(t, tarOf(t, e)))+"!/"+e.name, e.content)
	}
	for _, a := range s.archives {
		if a.cursor != nil {
			open++
		}
	}
	if open != maxCursors {
		t.Errorf("%d cursors are open", open)
	}
}

func TestConcurrentUse(t *testing.T) {
	entries := builds(t, 12)
	path := saved(t, "a.tgz", gzipped(t, tarOf(t, entries...)))
	shared := cache.Cache{Dir: t.TempDir()}
	var group sync.WaitGroup
	for _, store := range []cache.Cache{{}, shared, shared} {
		s := newSet(t, Options{Cache: store})
		for _, e := range entries {
			group.Go(func() { wantContent(t, s, path+"!/"+e.name, e.content) })
		}
		group.Go(func() {
			runtime.Gosched()
			_ = s.Flush() // the one at the test's end is checked
		})
	}
	group.Wait()
}
