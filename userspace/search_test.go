package userspace_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// One build, from its richest file to its poorest, and another.
const (
	whole     form = "gcc-5"
	separated form = "link" // stripped, with a link to orchard.debug
	namesOnly form = "symtab"
	stranger  form = "clang-5"
)

// world writes files under first/ and second/, which are symbol paths, root/ and home/.
func world(t *testing.T, content files) (folder string, options search.Options) {
	folder = content.write(t)
	t.Setenv("HOME", filepath.Join(folder, "home"))
	t.Setenv("USERPROFILE", filepath.Join(folder, "home"))
	return folder, search.Options{
		SymbolPaths: []string{filepath.Join(folder, "first"), filepath.Join(folder, "second")}, Sysroot: filepath.Join(folder, "root"),
	}
}

func byID(id symbol.BuildID) string { return ".build-id/" + string(id[:2]) + "/" + string(id[2:]) }

// checkOrder puts a file in every place, and takes it away from where it was found until none is left.
func checkOrder(t *testing.T, base files, content []byte, f form, id symbol.BuildID, places ...string) {
	t.Helper()
	all := maps.Clone(base)
	for _, place := range places {
		all[place] = content
	}
	folder, options := world(t, all)
	for _, place := range places {
		_, ran := all["root/srv/orchard"]
		delete(all, place)
		result := symbolize(t, options, f.request(t, id))
		f.compare(t, result.Frames)
		if a := wantAttempt(t, result.Attempts, "/"+place, symbol.OK); a.Unverified != (id == "" && !ran) {
			t.Errorf("with the build ID %q: %+v", id, a)
		}
		check(t, os.Remove(filepath.Join(folder, place)))
	}
	if slices.ContainsFunc(symbolize(t, options, f.request(t, id)).Frames, symbol.HasLines) {
		t.Error("there are lines, but no file with any")
	}
}

// docs/finding-symbols.md gives these orders.
func TestSearchOrder(t *testing.T) {
	id := whole.buildID(t)
	t.Run("with a build ID", func(t *testing.T) {
		checkOrder(t, files{}, whole.read(t, "orchard"), whole, id,
			"first/srv/orchard", "first/orchard", "first/orchard.debug", "second/srv/orchard", "second/orchard",
			"first/"+byID(id)+".debug", "first/usr/lib/debug/"+byID(id)+".debug", "second/"+byID(id)+".debug",
			"root/usr/lib/debug/"+byID(id)+".debug", "root/srv/orchard",
			"home/.debug/"+byID(id)+"/debug", "home/.debug/"+byID(id)+"/elf",
			"first/any/name", "first/any/deeper/name", "second/name")
	})
	t.Run("without one", func(t *testing.T) {
		checkOrder(t, files{}, whole.read(t, "orchard"), whole, "",
			"root/srv/orchard", "first/srv/orchard", "first/orchard", "second/orchard", "first/any/orchard", "second/any/orchard")
	})
	t.Run("by debug link", func(t *testing.T) {
		const f form = "link-no-id"
		checkOrder(t, files{"root/srv/orchard": bytes.Replace(f.read(t, "orchard"), []byte("orchard.debug"), []byte("orchard.other"), 1)},
			f.read(t, "orchard.debug"), f, "",
			"root/srv/orchard.other", "root/srv/.debug/orchard.other", "first/orchard.other", "first/srv/orchard.other",
			"first/usr/lib/debug/srv/orchard.other", "second/orchard.other", "root/usr/lib/debug/srv/orchard.other", "first/any/orchard.other")
	})
}

func TestSymbolPathMayBeAFile(t *testing.T) {
	path := filepath.Join(files{"renamed": whole.read(t, "orchard")}.write(t), "renamed")
	options := search.Options{Sysroot: t.TempDir(), SymbolPaths: []string{stranger.program(), path}}
	whole.compare(t, symbolize(t, options, whole.request(t, whole.buildID(t))).Frames)
}

func TestRecordedNames(t *testing.T) {
	_, options := world(t, files{"first/orchard": whole.read(t, "orchard")})
	for _, name := range []string{"/srv/orchard (deleted)", "/data/app/base.apk!orchard", `C:\build\orchard`, "orchard"} {
		request := whole.request(t, "")
		request.Binary.Name = name
		whole.compare(t, symbolize(t, options, request).Frames)
	}
}

func TestWrongBuildIsNeverUsed(t *testing.T) {
	id, wrong := whole.buildID(t), stranger.read(t, "orchard")
	content := files{"first/orchard.debug": form("link-no-id").read(t, "orchard.debug")}
	for _, place := range []string{"first/orchard", "first/" + byID(id) + ".debug", "root/srv/orchard", "home/.debug/" + byID(id) + "/elf"} {
		content[place] = wrong
	}
	_, options := world(t, content)
	result := symbolize(t, options, whole.request(t, id))
	wantNothing(t, result.Frames)
	for place := range content {
		wantAttempt(t, result.Attempts, place, symbol.BuildIDMismatch)
	}
	wantAttempt(t, result.Attempts, "first", symbol.NotInIndex)

	_, err := newSymbolizer(t, options).Open(t.Context(), userspace.Target{Path: stranger.program(), BuildID: id})
	if err == nil || !strings.Contains(err.Error(), string(stranger.buildID(t))) {
		t.Errorf("opening another build: %v", err)
	}
	if _, err := newSymbolizer(t, options).Open(t.Context(), userspace.Target{Path: whole.program(), BuildID: "abc"}); err == nil {
		t.Error("a file was opened as that of a malformed build ID")
	}
	if _, err := newSymbolizer(t, options).Open(t.Context(), userspace.Target{Path: whole.path("absent")}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file: %v", err)
	}
}

func TestDebugLinkIsChecked(t *testing.T) {
	for f, debug := range map[form][]byte{
		separated:    form("link-lld").read(t, "orchard.debug"),
		"link-no-id": append(form("link-no-id").read(t, "orchard.debug"), 0),
	} {
		_, options := world(t, files{"root/srv/orchard": f.read(t, "orchard"), "root/srv/orchard.debug": debug})
		result := symbolize(t, options, f.request(t, ""))
		wantAttempt(t, result.Attempts, "orchard.debug", symbol.BuildIDMismatch)
		if slices.ContainsFunc(result.Frames, symbol.HasLines) {
			t.Errorf("%s has lines from another build", f)
		}
	}
}

func TestRichestFileWins(t *testing.T) {
	content := files{
		"first/srv/orchard": separated.read(t, "orchard"), "first/orchard": []byte("\x7fELF, but no more"),
		"second/orchard": namesOnly.read(t, "orchard"), "second/far/away": separated.read(t, "orchard.debug"),
	}
	for _, id := range []symbol.BuildID{whole.buildID(t), ""} {
		folder, options := world(t, content)
		result := symbolize(t, options, whole.request(t, id))
		whole.compare(t, result.Frames)
		wantAttempt(t, result.Attempts, "first/orchard", symbol.ParseError)
		check(t, os.Remove(filepath.Join(folder, "second/far/away")))
		result = symbolize(t, options, whole.request(t, id))
		namesOnly.compare(t, result.Frames)
		wantAttempt(t, result.Attempts, "second/orchard", symbol.NoDebugInfo)
	}
}

func TestAMatchByNameAloneIsUnverified(t *testing.T) {
	_, options := world(t, files{"first/orchard": namesOnly.read(t, "orchard")})
	result := symbolize(t, options, whole.request(t, ""))
	namesOnly.compare(t, result.Frames)
	if a := wantAttempt(t, result.Attempts, "first/orchard", symbol.NoDebugInfo); !a.Unverified || a.Detail == "" {
		t.Errorf("the match is not said to be unverified: %+v", a)
	}
}

func TestWithoutBuildIDAFileMustFit(t *testing.T) {
	_, options := world(t, files{"first/orchard": form("aarch64").read(t, "orchard")})
	foreign, outside := form("aarch64").request(t, ""), whole.request(t, "")
	foreign.Env.Arch, outside.Mappings[0] = "x86_64", symbol.Mapping{Limit: 1 << 20, Offset: 1 << 20}
	for _, request := range []symbol.Request{foreign, outside} {
		result := symbolize(t, options, request)
		wantNothing(t, result.Frames)
		wantAttempt(t, result.Attempts, "first/orchard", symbol.BuildIDMismatch)
	}
}

func TestRecordersCutAndPadBuildIDs(t *testing.T) {
	id := whole.buildID(t)
	_, options := world(t, files{"first/renamed": whole.read(t, "orchard")})
	for _, recorded := range []symbol.BuildID{id[:32], id[:32] + "00000000", id + "0000"} {
		whole.compare(t, symbolize(t, options, whole.request(t, recorded)).Frames)
	}
	wantNothing(t, symbolize(t, options, whole.request(t, id[:16])).Frames)
}

func TestProgramsThatShareBazelsBuildIDStayApart(t *testing.T) {
	const redacted = "498919aff001d8366249403a2544fba2d833084f"
	withID := func(f form) []byte {
		note := []byte("\x04\x00\x00\x00\x14\x00\x00\x00\x03\x00\x00\x00GNU\x00")
		for digits := range slices.Chunk([]byte(redacted), 2) {
			note = append(note, byte(hex(t, string(digits))))
		}
		data := f.read(t, "orchard")
		copy(data[testenv.ELF(t, data).Section(".note.gnu.build-id").Offset:], note)
		return data
	}
	other := withID("gcc-lto")
	folder, options := world(t, files{"first/other": other, "first/" + byID(redacted) + ".debug": other, "home/.debug/" + byID(redacted) + "/elf": other})
	options.CacheDir = t.TempDir()
	_, err := open(t, filepath.Join(folder, "first/other"), options).Index(t.Context())
	check(t, err)
	wantNothing(t, symbolize(t, options, whole.request(t, redacted)).Frames)

	testenv.Write(t, filepath.Join(folder, "second/orchard"), withID(namesOnly))
	result := symbolize(t, options, whole.request(t, redacted))
	namesOnly.compare(t, result.Frames)
	if !wantAttempt(t, result.Attempts, "second/orchard", symbol.NoDebugInfo).Unverified {
		t.Error("the shared ID was taken for proof")
	}
}

func TestFlushShowsNewFiles(t *testing.T) {
	folder := t.TempDir()
	finder := search.New(search.Options{Sysroot: t.TempDir(), SymbolPaths: []string{folder}, MemoryLimit: 1 << 20})
	s, err := userspace.New(finder, userspace.Options{})
	check(t, err)
	request := whole.request(t, whole.buildID(t))
	for _, f := range []form{namesOnly, whole} {
		testenv.Write(t, filepath.Join(folder, string(f)), f.read(t, "orchard"))
		result, err := s.Symbolize(t.Context(), request)
		check(t, errors.Join(err, s.Flush(), finder.Flush()))
		f.compare(t, result.Frames)
	}
}

func TestPathFor(t *testing.T) {
	for path, found := range map[string]bool{whole.program(): true, stranger.program(): false} {
		s, err := userspace.New(search.New(search.Options{Sysroot: t.TempDir()}), userspace.Options{PathFor: func(symbol.Binary) string { return path }})
		check(t, err)
		result, err := s.Symbolize(t.Context(), whole.request(t, whole.buildID(t)))
		if check(t, err); found {
			whole.compare(t, result.Frames)
		} else {
			wantNothing(t, result.Frames)
		}
	}
}

// TSan and Chrome record a library without its folder.
func TestLibraryByBaseName(t *testing.T) {
	id := whole.buildID(t)
	_, options := world(t, files{"root/usr/lib64/liborchard.so.1": stranger.read(t, "orchard"), "root/usr/lib/liborchard.so.1": whole.read(t, "orchard")})
	for _, name := range []string{"liborchard.so.1", "/liborchard.so.1"} {
		request := whole.request(t, id)
		request.Binary.Name = name
		whole.compare(t, symbolize(t, options, request).Frames)
		if request.Binary.BuildID = ""; slices.ContainsFunc(symbolize(t, options, request).Frames, symbol.HasName) {
			t.Errorf("%s was taken from a library folder on its name alone", name)
		}
	}
}
