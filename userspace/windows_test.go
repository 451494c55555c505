package userspace_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// In windows/x86_64, this is the first instruction of total, inlined into audit.
const ledgerBase, inTotal = 0x180000000, 0x100f

func ledger(t *testing.T, name string) []byte { return testenv.Read(t, "windows/"+name) }

// ledgerKey returns the folder that a symbol store has for windows/x86_64/ledger.pdb.
func ledgerKey(t *testing.T) string {
	return strings.NewReplacer("{", "", "}", "1", "-", "", "\n", "").Replace(string(ledger(t, "x86_64/guid.txt")))
}

// fromChrome returns a request that names the PDB, as Chrome's traces do.
func fromChrome(t *testing.T) symbol.Request {
	return symbol.Request{
		Binary:   symbol.Binary{Name: "/ledger.pdb", BuildID: symbol.ParseBreakpadID(ledgerKey(t), false)},
		Mappings: []symbol.Mapping{{Space: symbol.ModuleOffset}}, Addresses: []symbol.Address{{Value: inTotal}},
	}
}

func wantTotal(t *testing.T, frames [][]symbol.Frame, attempts []symbol.Attempt) {
	t.Helper()
	if len(frames[0]) != 2 || frames[0][0].Line != 14 || frames[0][1].QualifiedName != "books::Clerk::audit" {
		t.Errorf("the frames are %+v, after %+v", frames, attempts)
	}
}

func TestWindowsAgreesWithLLVMOnDWARF(t *testing.T) {
	for _, name := range []string{"x86_64/ledger.dll", "i386/ledger.dll", "aarch64/ledger.dll", "x86_64/dwarf.dll"} {
		folder, _, _ := strings.Cut(name, "/")
		addresses, expected := testenv.Expected(t, "windows/"+folder+"/expected.tsv")
		linked := strings.NewReplacer("_post@8", "post", "@refund@4", "refund", "_settle", "settle", "?rounded@books@@YAHH@Z", "books::rounded").
			Replace(string(ledger(t, folder+"/symbols.txt")))
		for i, frames := range framesOf(t, open(t, testenv.Path("windows/"+name), search.Options{}), addresses...) {
			var got []string
			for _, f := range frames {
				bare := f.Function[strings.LastIndexByte(f.Function, ':')+1:]
				got = append(got, fmt.Sprintf("%s@%s:%d", bare, locate.BaseName(f.File), f.Line))
			}
			// CodeView has no line 0: the line before goes on.
			if !slices.Equal(got, expected[i]) && (!strings.HasSuffix(expected[i][0], ":0") || name == "x86_64/dwarf.dll") {
				t.Fatalf("%s: %#x is %q, want %q", name, addresses[i], got, expected[i])
			}
			outermost := frames[len(frames)-1]
			entry := fmt.Sprintf("%016x %s\n", addresses[i]-outermost.Offset, outermost.LinkageName)
			if !strings.Contains(linked+string(ledger(t, folder+"/symbols.txt")), entry) {
				t.Fatalf("%s: the linker's map lacks %s", name, entry)
			}
		}
	}
}

// Nothing names the static function, which follows the first public, or the others without the PDB.
func TestPublicsAndExportsEndWithTheirFunctions(t *testing.T) {
	addresses, expected := testenv.Expected(t, "windows/x86_64/expected.tsv")
	alone := files{"ledger.dll": ledger(t, "x86_64/ledger.dll")}.write(t)
	for path, named := range map[string][]string{
		testenv.Path("windows/publics/ledger.dll"): {"audit", "post", "refund", "settle"},
		filepath.Join(alone, "ledger.dll"):         {"settle"},
	} {
		for i, frames := range framesOf(t, open(t, path, search.Options{}), addresses...) {
			want, _, _ := strings.Cut(expected[i][len(expected[i])-1], "@")
			if isNamed := len(frames) == 1 && strings.Contains(frames[0].LinkageName, want); isNamed != slices.Contains(named, want) || !isNamed && len(frames) > 0 {
				t.Fatalf("%s: %#x in %s is %+v", path, addresses[i], want, frames)
			}
		}
	}
}

func TestStaticLeavesDoNotGetTheNameBeforeThem(t *testing.T) {
	for _, names := range [][]string{{"x86_64/leaves.dll", "x86_64/leaves.pdb"}, {"x86_64/leaves.dll"}, {"i386/leaves.dll"}, {"aarch64/leaves.dll"}} {
		given := files{}
		for _, name := range names {
			given[name] = ledger(t, name)
		}
		addresses, expected := testenv.Expected(t, "windows/"+strings.TrimSuffix(names[0], "dll")+"tsv")
		for i, frames := range framesOf(t, open(t, filepath.Join(given.write(t), names[0]), search.Options{}), addresses...) {
			want := expected[i][0]
			if isStatic := strings.HasPrefix(want, "hidden"); isStatic != (len(frames) == 0) || !isStatic && frames[0].LinkageName != want {
				t.Fatalf("%s: %#x in %s is %+v", names, addresses[i], want, frames)
			}
		}
	}
}

func TestWherePDBsAreFound(t *testing.T) {
	key := ledgerKey(t)
	for _, place := range []string{
		"bin/ledger.pdb", "bin/renamed.pdb", "first/ledger.pdb", "first/deep/LEDGER.PDB", "second/any/name",
		"second/ledger.pdb/" + key + "/ledger.pdb", "second/le/ledger.pdb/" + strings.ToLower(key) + "/ledger.pdb",
	} {
		folder, options := world(t, files{
			"bin/renamed.dll": ledger(t, "x86_64/ledger.dll"), place: ledger(t, "x86_64/ledger.pdb"),
			"first/old/ledger.pdb": ledger(t, "publics/ledger.pdb"),
		})
		b := open(t, filepath.Join(folder, "bin", "renamed.dll"), options)
		wantTotal(t, framesOf(t, b, ledgerBase+inTotal), b.Attempts())
		wantAttempt(t, b.Attempts(), place, symbol.OK)
		if !strings.HasPrefix(place, "bin/") {
			result := symbolize(t, options, fromChrome(t))
			wantTotal(t, result.Frames, result.Attempts)
			if slices.ContainsFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Outcome == symbol.ParseError }) {
				t.Errorf("%s: the attempts are %+v", place, result.Attempts)
			}
		}
	}
}

func TestCompressedPDB(t *testing.T) {
	cabinet := ledger(t, "cabinet/ledger.pd_")
	inStore := "/ledger.pdb/" + ledgerKey(t) + "/ledger.pd_"
	url, _ := symbolServer(t, files{inStore: cabinet})
	for _, place := range []string{"first/ledger.pd_", "second" + inStore, "second/le" + inStore, "only on the server"} {
		_, options := world(t, files{place: cabinet})
		if strings.HasSuffix(place, "server") {
			options.SymbolServerURLs = []string{url}
		}
		result := symbolize(t, options, fromChrome(t))
		wantTotal(t, result.Frames, result.Attempts)
	}
	_, options := world(t, files{"first" + inStore: cabinet[:len(cabinet)-1]})
	if a := wantAttempt(t, symbolize(t, options, fromChrome(t)).Attempts, inStore, symbol.ParseError); !strings.Contains(a.Detail, "cut off") {
		t.Errorf("the cause is %q", a.Detail)
	}
}

func TestPDBOfAnotherAgeIsRefused(t *testing.T) {
	image := ledger(t, "x86_64/ledger.dll")
	image[bytes.Index(image, []byte("RSDS"))+20]++
	folder := files{"ledger.dll": image, "ledger.pdb": ledger(t, "x86_64/ledger.pdb")}.write(t)
	b := open(t, filepath.Join(folder, "ledger.dll"), search.Options{})
	wantNothing(t, framesOf(t, b, ledgerBase+inTotal))
	wantAttempt(t, b.Attempts(), "ledger.pdb", symbol.BuildIDMismatch)
}

func TestImageThatWasMoved(t *testing.T) {
	const start = 0x7ff812340000
	request := symbol.Request{
		Binary:   symbol.Binary{Name: `C:\Program Files\Demo\LEDGER.DLL`},
		Mappings: []symbol.Mapping{{Start: start, Limit: start + 0x5000}}, Addresses: []symbol.Address{{Value: start + inTotal}},
	}
	_, options := world(t, files{"first/ledger.dll": ledger(t, "x86_64/ledger.dll"), "second/ledger.pdb": ledger(t, "x86_64/ledger.pdb")})
	result := symbolize(t, options, request)
	wantTotal(t, result.Frames, result.Attempts)
}

// symbolServer serves files by their paths, and returns a function that takes the paths that were asked for.
func symbolServer(t *testing.T, content files) (url string, asked func() []string) {
	var mu sync.Mutex
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
		if r.Header.Get("X-Secret") != "" {
			t.Error("a symbol server got the headers of debuginfod")
		}
		if data, ok := content[r.URL.Path]; ok {
			_, _ = w.Write(data) // the client may have seen enough
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		taken := paths
		paths = nil
		return taken
	}
}

func TestSymbolServer(t *testing.T) {
	t.Setenv("DEBUGINFOD_HEADERS_FILE", testenv.Write(t, filepath.Join(t.TempDir(), "headers"), []byte("X-Secret: 1\n")))
	path := "/ledger.pdb/" + ledgerKey(t) + "/ledger.pdb"
	url, asked := symbolServer(t, files{"/store" + path: ledger(t, "x86_64/ledger.pdb")})
	folder, options := world(t, files{"renamed.dll": ledger(t, "x86_64/ledger.dll"), "elf": testenv.Read(t, "gsym/x86_64/ledger")})
	options.SymbolServerURLs = []string{url + "/empty", url + "/store/"}
	options.CacheDir = t.TempDir()

	open(t, filepath.Join(folder, "elf"), options)
	b := open(t, filepath.Join(folder, "renamed.dll"), options)
	wantTotal(t, framesOf(t, b, ledgerBase+inTotal), b.Attempts())
	want := []string{"/empty" + path, "/empty" + strings.ToLower(path), "/empty" + path[:len(path)-1] + "_", "/store" + path}
	if got := asked(); !slices.Equal(got, want) {
		t.Errorf("the servers were asked for %q, want %q", got, want)
	}
	result := symbolize(t, options, fromChrome(t))
	wantTotal(t, result.Frames, result.Attempts)
	if got := asked(); got != nil {
		t.Errorf("with the file in the cache, the servers were asked for %q", got)
	}

	options.CacheDir = ""
	result = symbolize(t, options, fromChrome(t))
	wantTotal(t, result.Frames, result.Attempts)
}

func TestWrongDownloadsAreRefused(t *testing.T) {
	path := "/ledger.pdb/" + ledgerKey(t) + "/ledger.pdb"
	for want, content := range map[string][]byte{
		"GUID and age are": ledger(t, "publics/ledger.pdb"),
		"cut off":          ledger(t, "x86_64/ledger.pdb")[:30000],
		"not a PDB":        []byte("<html>Please log in</html>"),
		"portable PDB":     []byte("BSJB\x01\x00\x01\x00"),
	} {
		url, _ := symbolServer(t, files{path: content})
		_, options := world(t, nil)
		options.SymbolServerURLs = []string{url}
		result := symbolize(t, options, fromChrome(t))
		wantNothing(t, result.Frames)
		if last := result.Attempts[len(result.Attempts)-1]; last.Path != url+path || !strings.Contains(last.Detail, want) {
			t.Errorf("the last attempt is %+v, want %q", last, want)
		}
	}
}
