package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Size: int64(len(content))}, content}
}

func special(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func manifest(fields string) entry {
	return file(manifestName, `{"profsym_bundle": 1, "input": "input/cpu"`+fields+"}")
}

// tarOf returns a whole bundle, followed by further members.
func tarOf(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range append([]entry{manifest(""), file("input/cpu", "samples")}, entries...) {
		err := w.WriteHeader(&e.Header)
		if _, writeErr := w.Write([]byte(e.content)); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// scratch makes the temporary folder a new one, and returns a file beside it and a check that nothing has changed there.
func scratch(t *testing.T) (neighbour string, untouched func(*testing.T)) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	neighbour = testenv.Write(t, filepath.Join(dir, "neighbour"), []byte("mine"))
	return neighbour, func(t *testing.T) {
		t.Helper()
		entries, _ := os.ReadDir(dir)
		if content, _ := os.ReadFile(neighbour); len(entries) != 1 || string(content) != "mine" {
			t.Errorf("the temporary folder holds %v, and the neighbour %q", entries, content)
		}
	}
}

func TestRefusedArchives(t *testing.T) {
	neighbour, untouched := scratch(t)
	absolute := filepath.ToSlash(neighbour)
	const outside, irregular = "outside the archive", "not a regular file"
	for name, c := range map[string]struct {
		entries []entry
		want    string
	}{
		"dots":             {[]entry{file("../neighbour", "x")}, outside},
		"inner dots":       {[]entry{file("symbols/../../neighbour", "x")}, outside},
		"absolute path":    {[]entry{file(absolute, "x")}, outside},
		"backslashes":      {[]entry{file(`..\neighbour`, "x")}, outside},
		"the folder":       {[]entry{file("symbols/..", "x")}, outside},
		"link to write by": {[]entry{special(tar.TypeSymlink, "up", ".."), file("up/neighbour", "x")}, irregular},
		"link to read by":  {[]entry{special(tar.TypeSymlink, "symbols/app", absolute)}, irregular},
		"hard link":        {[]entry{special(tar.TypeLink, "symbols/app", "../neighbour")}, irregular},
		"FIFO":             {[]entry{special(tar.TypeFifo, "symbols/app", "")}, irregular},
		"device":           {[]entry{special(tar.TypeChar, "symbols/app", "")}, irregular},
		"depth":            {[]entry{file(strings.Repeat("a/", 50)+"b", "")}, "folders deep"},
		"file as a folder": {[]entry{file("input/cpu/x", "")}, `member "input/cpu/x"`},

		"input outside":    {[]entry{manifest(`, "input": "../neighbour"`)}, outside},
		"no input":         {[]entry{manifest(`, "input": ""`)}, outside},
		"kallsyms outside": {[]entry{manifest(`, "kallsyms": "` + absolute + `"`)}, outside},
		"vmlinux outside":  {[]entry{manifest(`, "vmlinux": "symbols/../../neighbour"`)}, outside},
		"object outside":   {[]entry{manifest(`, "binaries": [{"object": "../neighbour"}]`)}, outside},
		"absent member":    {[]entry{manifest(`, "vmlinux": "symbols/vmlinux"`)}, "not in the archive"},
		"later version":    {[]entry{manifest(`, "profsym_bundle": 2`)}, "format version 2"},
		"broken manifest":  {[]entry{manifest(`,`)}, manifestName},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Unpack(t.Context(), bytes.NewReader(tarOf(t, c.entries...)), 1<<20); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
			untouched(t)
		})
	}
}

func TestSizeAndTruncation(t *testing.T) {
	_, untouched := scratch(t)
	whole := tarOf(t, file("symbols/a", strings.Repeat("x", 600)), file("symbols/b", strings.Repeat("x", 600)))
	if _, err := Unpack(t.Context(), bytes.NewReader(whole), 1000); !errors.As(err, new(*limit.SizeError)) {
		t.Errorf("members that are too large together gave %v", err)
	}
	if _, err := Unpack(t.Context(), bytes.NewReader(whole[:len(whole)-2000]), 1<<20); err == nil {
		t.Error("a cut archive was accepted")
	}
	untouched(t)
}

func TestRepackedByTar(t *testing.T) {
	_, untouched := scratch(t)
	u, err := Unpack(t.Context(), bytes.NewReader(tarOf(t, special(tar.TypeDir, "./symbols/", ""), file("./symbols/app", "code"))), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	if content, err := os.ReadFile(u.Path("symbols/app")); string(content) != "code" {
		t.Errorf("got %q, %v", content, err)
	}
	if err := u.Close(); err != nil {
		t.Error(err)
	}
	untouched(t)
}

// used returns the attempt on a new file.
func used(t *testing.T, name string, role symbol.Role) symbol.Attempt {
	return symbol.Attempt{Path: testenv.Write(t, filepath.Join(t.TempDir(), name), []byte(name)), Role: role, Outcome: symbol.OK}
}

func TestMembersKeepNamesThatASearchFinds(t *testing.T) {
	first := used(t, "app", symbol.RoleObject)
	var c Collection
	c.AddBinary(symbol.Request{}, []symbol.Attempt{
		{Path: "/old/app", Role: symbol.RoleObject, Outcome: symbol.BuildIDMismatch},
		first, used(t, "app", symbol.RoleObject), first, used(t, "addr2line", symbol.RoleTool), used(t, "list.txt", symbol.RoleKallsyms),
	})
	var got []string
	for _, member := range c.Members {
		got = append(got, member.Name)
	}
	want := []string{"symbols/1/app", "symbols/2/app", "symbols/kernel_symbols/kallsyms"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	inContainer := symbol.Attempt{Path: "/proc/4711/root/tmp/perf-1.map", Role: symbol.RoleJIT}
	if got := memberName(inContainer, symbol.Request{Mappings: []symbol.Mapping{{PID: 4711}}}); got != "perf-4711.map" {
		t.Errorf("a container's map is called %s", got)
	}
}

// A finding says that it used one file for any binary.
type finding string

func (f finding) Symbolize(context.Context, symbol.Request) (symbol.Result, error) {
	return symbol.Result{Attempts: []symbol.Attempt{{Path: string(f), Outcome: symbol.OK}}}, nil
}

func TestDoubtsAreKeptForEachBinary(t *testing.T) {
	_, _ = scratch(t)
	const entries = `, "binaries": [
		{"name": "doubted", "object": "symbols/1/app", "unverified": {"symbols/1/app": "why"}},
		{"name": "proven", "object": "symbols/1/app", "unverified": {}},
		{"name": "old", "object": "symbols/1/app"},
		{"name": "old", "build_id": "abcd", "object": "symbols/1/app"}]`
	u, err := Unpack(t.Context(), bytes.NewReader(tarOf(t, manifest(entries), file("symbols/1/app", ""))), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer u.Close()
	chain := u.KeepDoubts(symbol.Chain{finding(u.Path("symbols/1/app"))})
	for binary, want := range map[symbol.Binary]bool{{Name: "doubted"}: true, {Name: "proven"}: false, {Name: "old"}: true, {Name: "old", BuildID: "abcd"}: false} {
		result, err := chain.Symbolize(t.Context(), symbol.Request{Binary: binary})
		if a := result.Attempts[0]; err != nil || a.Unverified != want || (a.Detail != "") != want {
			t.Errorf("%v: got %+v, %v", binary, a, err)
		}
	}
}

// doubting is a symbolizer that cannot verify the file that it uses.
type doubting string

func (d doubting) Symbolize(context.Context, symbol.Request) (symbol.Result, error) {
	return symbol.Result{Attempts: []symbol.Attempt{{Path: string(d), Outcome: symbol.OK, Unverified: true, Detail: "thin"}}}, nil
}

func TestWhatWasProvenStaysSo(t *testing.T) {
	_, _ = scratch(t)
	const entries = `, "binaries": [{"name": "proven", "object": "symbols/1/app", "unverified": {}}]`
	u, err := Unpack(t.Context(), bytes.NewReader(tarOf(t, manifest(entries), file("symbols/1/app", ""))), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer u.Close()
	for path, want := range map[string]bool{u.Path("symbols/1/app"): false, "the user's own": true} {
		result, err := u.KeepDoubts(symbol.Chain{doubting(path)}).Symbolize(t.Context(), symbol.Request{Binary: symbol.Binary{Name: "proven"}})
		if err != nil || result.Attempts[0].Unverified != want {
			t.Errorf("got %+v, %v", result.Attempts, err)
		}
	}
}

func TestOriginalNamesStayInside(t *testing.T) {
	_, untouched := scratch(t)
	outside := base64.StdEncoding.EncodeToString([]byte("../../escaped"))
	names := `, "original_names": {"input/cpu": "` + outside + `", "../neighbour": "eA=="}`
	u, err := Unpack(t.Context(), bytes.NewReader(tarOf(t, manifest(names))), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	if err := u.Close(); err != nil {
		t.Error(err)
	}
	untouched(t)
}
