package debuginfod

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// withShortID returns the program with its build ID cut to a size in bytes.
func withShortID(t *testing.T, size int) ([]byte, symbol.BuildID) {
	data, id := program(t)
	note := testenv.ELF(t, data).Section(".note.gnu.build-id").Offset
	binary.LittleEndian.PutUint32(data[note+4:], uint32(size)) // n_descsz
	clear(data[note+16+uint64(size) : note+36])
	return data, id[:2*size]
}

// filled returns the program with a section filled with one byte.
func filled(t *testing.T, name string, with byte) []byte {
	data, _ := program(t)
	section := testenv.ELF(t, data).Section(name)
	copy(data[section.Offset:], bytes.Repeat([]byte{with}, int(section.FileSize)))
	return data
}

func withoutDWARF(t *testing.T) []byte {
	data, _ := program(t)
	return bytes.ReplaceAll(data, []byte(".debug_"), []byte(".other_"))
}

func TestPoorDownloadIsNotFinal(t *testing.T) {
	data, id := program(t)
	for name, poor := range map[string][]byte{
		"stripped":         withoutDWARF(t),
		"zeros for units":  filled(t, ".debug_info", 0),
		"junk for lines":   filled(t, ".debug_line", 0xa5),
		"no abbreviations": filled(t, ".debug_abbrev", 0),
	} {
		t.Run(name, func(t *testing.T) {
			bad, badRequests := serve(t, sending(poor))
			good, goodRequests := serve(t, sending(data))
			folder := t.TempDir()
			for range 2 {
				mustFetch(t, client(t, Options{URLs: []string{bad}, CacheDir: folder}), id, poor)
			}
			for range 2 {
				mustFetch(t, client(t, Options{URLs: []string{bad, good}, CacheDir: folder}), id, data)
			}
			if badRequests.Load() != 1 || goodRequests.Load() != 1 {
				t.Errorf("%d and %d requests", badRequests.Load(), goodRequests.Load())
			}
			mustFetch(t, client(t, Options{URLs: []string{bad, good}}), id, data)
		})
	}
}

func TestWorseFileDoesNotReplaceAPoorOne(t *testing.T) {
	_, id := program(t)
	damaged := filled(t, ".debug_line", 0xa5)
	first, _ := serve(t, sending(damaged))
	second, _ := serve(t, sending(withoutDWARF(t)))
	mustFetch(t, client(t, Options{URLs: []string{first, second}}), id, damaged)
}

func TestRejectedBytesAreKnownFromAnywhere(t *testing.T) {
	data, id := program(t)
	damaged := filled(t, ".debug_str", 'x') // only a reader of DWARF can tell
	bad, _ := serve(t, sending(damaged))
	good, _ := serve(t, sending(data))
	theirs := t.TempDir()
	testenv.Write(t, filepath.Join(theirs, string(id), "debuginfo"), damaged)
	for _, variables := range []env{nil, {"DEBUGINFOD_CACHE_PATH": theirs}} {
		options := Options{URLs: []string{bad, good}, CacheDir: t.TempDir(), Getenv: variables.get}
		c := client(t, options)
		mustFetch(t, c, id, damaged)
		c.Reject(id, "debuginfo")
		mustFetch(t, client(t, options), id, data)
		mustFetch(t, c, id, data)
	}
}

func TestSoundFixturesAreNotTakenForDamaged(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(testenv.Path("."), func(path string, _ os.DirEntry, err error) error {
		file, openErr := object.Open(path, object.Options{})
		if openErr != nil {
			return err
		}
		defer file.Close()
		if file.BuildID != "" && file.Section(".debug_str") != nil && file.Section(".debug_info") != nil {
			checked++
			if quality, err := check(path, file.BuildID, cache.Debuginfo, true); quality != fetch.Complete {
				t.Errorf("%s: quality %d, %v", path, quality, err)
			}
		}
		return nil
	})
	if err != nil || checked < 10 {
		t.Errorf("checked %d files: %v", checked, err)
	}
}

func TestPaddedBuildID(t *testing.T) {
	for _, size := range []int{8, 16} {
		short, id := withShortID(t, size)
		padded := id + symbol.BuildID(strings.Repeat("00", 20-size))
		long := bytes.Clone(short) // its true ID ends in zeros
		long[testenv.ELF(t, long).Section(".note.gnu.build-id").Offset+4] = 20
		for known, data := range map[symbol.BuildID][]byte{id: short, padded: long} {
			url, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != fmt.Sprintf("/buildid/%s/debuginfo", known) {
					w.WriteHeader(http.StatusNotFound)
				}
				sending(data)(w, r)
			})
			c := client(t, Options{URLs: []string{url + "/buildid/"}})
			path := mustFetch(t, c, padded, data)
			if c.Kept(known, "debuginfo") != path || known == id && requests.Load() != 1 {
				t.Errorf("%s: %d requests; kept as %q", known, requests.Load(), c.Kept(known, "debuginfo"))
			}
		}
	}
}

func TestIMAWordsAreNoURLs(t *testing.T) {
	first, _ := serve(t, http.NotFound)
	second, _ := serve(t, http.NotFound)
	var said string
	c := client(t, Options{URLs: []string{"ima:enforcing " + first, "ima:ignore", second}, Notify: func(message string) { said += message }})
	for i := range 2 {
		_, attempts := c.Fetch(t.Context(), otherID(i), "debuginfo", "")
		if len(attempts) != 2 || attempts[0].Outcome != symbol.FileNotFound || attempts[1].Outcome != symbol.FileNotFound {
			t.Errorf("%+v", attempts)
		}
	}
	if strings.Count(said, "signature") != 1 {
		t.Error(said)
	}
}
