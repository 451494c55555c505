package debuginfod

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/debuginfod/debuginfodtest"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

var _ locate.Server = (*Client)(nil)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func program(t *testing.T) ([]byte, symbol.BuildID) {
	return testenv.Read(t, "breakpad/walk-bfd"), object.Identify(testenv.Path("breakpad/walk-bfd"), make([]byte, object.HeadSize))[0]
}

func otherID(n int) symbol.BuildID { return symbol.BuildID(fmt.Sprintf("ab%036xcd", n)) }

// serve starts a server and counts its requests.
func serve(t *testing.T, handle http.HandlerFunc) (string, *atomic.Int32) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, &count
}

func sending(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func client(t *testing.T, options Options) *Client {
	c := New(options)
	t.Cleanup(func() { _ = c.Flush() })
	return c
}

func mustFetch(t *testing.T, c *Client, id symbol.BuildID, want []byte) string {
	t.Helper()
	path, attempts := c.Fetch(t.Context(), id, "debuginfo", "walk")
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Errorf("Fetch = %q, %+v", path, attempts)
	}
	return path
}

func TestDownloadIsKeptTouchedAndReplacedWhenDamaged(t *testing.T) {
	data, id := program(t)
	lacking, misses := serve(t, http.NotFound)
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sub/buildid/"+string(id)+"/debuginfo" {
			sending(data)(w, r)
		}
	})
	var notes []string
	var progress string
	options := Options{
		URLs: []string{lacking + " " + url + "/sub/"}, CacheDir: t.TempDir(),
		Notify:   func(message string) { notes = append(notes, message) },
		Progress: func(name string, done, total int64) { progress = fmt.Sprint(name, done, total) },
	}
	path := mustFetch(t, client(t, options), id, data)
	if filepath.Dir(path) != filepath.Join(options.CacheDir, "debuginfod") || progress != fmt.Sprint("walk", len(data), len(data)) ||
		len(notes) != 2 || !strings.Contains(notes[1], url) || !strings.Contains(notes[1], "--no-debuginfod") {
		t.Errorf("%s, %q, %q", path, progress, notes)
	}
	old := time.Now().Add(-time.Hour)
	if err := os.Chtimes(path, old, old); err != nil {
		t.Fatal(err)
	}
	mustFetch(t, client(t, options), id, data)
	if info, _ := os.Stat(path); requests.Load() != 1 || time.Since(info.ModTime()) > time.Minute {
		t.Errorf("%d requests, modified %v", requests.Load(), info.ModTime())
	}
	testenv.Write(t, path, data[:5000])
	mustFetch(t, client(t, options), id, data)
	if requests.Load() != 2 || misses.Load() != 1 {
		t.Errorf("%d requests, %d misses", requests.Load(), misses.Load())
	}
}

func TestWithoutAUsableCacheNothingOutlivesFlush(t *testing.T) {
	data, id := program(t)
	for _, cache := range []string{"", testenv.Write(t, filepath.Join(t.TempDir(), "a file"), nil)} {
		url, requests := serve(t, sending(data))
		c := client(t, Options{URLs: []string{url}, CacheDir: cache})
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() { mustFetch(t, c, id, data) })
		}
		group.Wait()
		folder := filepath.Dir(filepath.Dir(mustFetch(t, c, id, data)))
		flushErr := c.Flush()
		if _, err := os.Stat(folder); flushErr != nil || err == nil || requests.Load() != 1 {
			t.Errorf("%v, %v, %d requests", flushErr, err, requests.Load())
		}
	}
}

func TestElfutilsCache(t *testing.T) {
	data, id := program(t)
	url, requests := serve(t, http.NotFound)
	home := t.TempDir()
	theirs := filepath.Join(home, ".cache", "debuginfod_client")
	testenv.Write(t, filepath.Join(theirs, string(id), "debuginfo"), data)
	testenv.Write(t, filepath.Join(theirs, "cache_miss_s"), []byte("0\n"))
	c := client(t, Options{URLs: []string{url}, Getenv: env{"HOME": home}.get})
	mustFetch(t, c, id, data)
	for range 2 {
		if _, attempts := c.Fetch(t.Context(), id, "executable", ""); attempts[0].Outcome != symbol.FileNotFound {
			t.Errorf("%+v", attempts)
		}
	}
	if requests.Load() != 2 {
		t.Errorf("%d requests, though misses are to be forgotten at once", requests.Load())
	}
}

func TestBadServerCostsABoundedNumberOfRequests(t *testing.T) {
	data, _ := program(t)
	endless := func(step int, pause time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for _, _ = w.Write(data); r.Context().Err() == nil; time.Sleep(pause) {
				_, _ = w.Write(make([]byte, step))
				w.(http.Flusher).Flush()
			}
		}
	}
	const binaries = 40
	quick := env{"DEBUGINFOD_TIMEOUT": "0.3"}
	for _, c := range []struct {
		name     string
		handle   http.HandlerFunc
		env      env
		detail   string
		requests int32
	}{
		{"silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, quick, "within the timeout", 1},
		{"trickling", endless(1, time.Millisecond), quick, "within the timeout", 1},
		{"slow to miss", func(w http.ResponseWriter, r *http.Request) { time.Sleep(110 * time.Millisecond); http.NotFound(w, r) }, quick, "", 3},
		{"endless", endless(1000, time.Millisecond), env{"DEBUGINFOD_MAXTIME": "0.05"}, "too long", 3},
		{"too large", endless(50000, 0), env{"DEBUGINFOD_MAXSIZE": "1000"}, "more than 1000 bytes", binaries},
		{"lying", sending(data), nil, "whose build ID is", 3},
		{"cut short", sending(data[:5000]), nil, "cut off", 3},
		{"login page", sending([]byte("<html>Please log in")), nil, "not an ELF", 3},
		{"forbidding", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }, nil, "403", 3},
		{"failing", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, env{"DEBUGINFOD_RETRY_LIMIT": "1"}, "500", 6},
		{"hanging up", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, nil, "", 9},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			url, requests := serve(t, c.handle)
			cache := t.TempDir()
			fetcher := client(t, Options{URLs: []string{url}, CacheDir: cache, Getenv: c.env.get})
			for i := range binaries {
				path, attempts := fetcher.Fetch(t.Context(), otherID(i), "debuginfo", "")
				if path != "" || len(attempts) != 1 || i == 0 && !strings.Contains(attempts[0].Detail, c.detail) ||
					i == binaries-1 && (attempts[0].Outcome != symbol.Unavailable || attempts[0].Remedy == "") {
					t.Fatalf("binary %d: %q, %+v", i, path, attempts)
				}
			}
			kept, _ := filepath.Glob(filepath.Join(cache, "debuginfod", "*"))
			if len(kept) > 0 || requests.Load() > c.requests {
				t.Errorf("%d requests; kept %q", requests.Load(), kept)
			}
		})
	}
}

func TestSecretsStayWithTheirServer(t *testing.T) {
	elsewhere, redirected := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if said := fmt.Sprint(r.Header, r.URL); strings.Contains(said, "secret") || strings.Contains(said, "Authorization") {
			t.Errorf("the other server got %s", said)
		}
		panic(http.ErrAbortHandler)
	})
	url, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+password+r.Header.Get("X-Token") != "secret1secret2secret3" {
			t.Errorf("the server got %v", r.Header)
		}
		http.Redirect(w, r, map[bool]string{false: "/again", true: elsewhere}[r.URL.Path == "/again"], http.StatusFound)
	})
	headers := testenv.Write(t, filepath.Join(t.TempDir(), "headers"), []byte("\ufeffX-Token: secret3\r\n \r\n"))
	var said string
	options := Options{
		URLs:   []string{strings.Replace(url, "//", "//secret1:secret2@", 1) + "?key=secret4", "http://user:secret/5@127.0.0.1:1"},
		Getenv: env{"DEBUGINFOD_HEADERS_FILE": headers}.get, Notify: func(message string) { said += message },
	}
	_, attempts := client(t, options).Fetch(t.Context(), otherID(0), "debuginfo", "")
	testenv.Write(t, headers, []byte("secret6\n"))
	_, more := client(t, options).Fetch(t.Context(), otherID(0), "debuginfo", "")
	said += fmt.Sprint(attempts, more)
	if strings.Contains(said, "secret") || len(attempts) != 2 || redirected.Load() == 0 || !strings.Contains(said, "line 1") {
		t.Error(said)
	}
}

func TestOnlyABuildIDBecomesAURL(t *testing.T) {
	url, requests := serve(t, http.NotFound)
	c := client(t, Options{URLs: []string{url}})
	c.Fetch(t.Context(), "../../metrics", "debuginfo", "")
	c.Fetch(t.Context(), otherID(0), "../source", "")
	if requests.Load() != 0 {
		t.Error("the server was asked")
	}
}

func TestRealServer(t *testing.T) {
	if !debuginfodtest.Isolate(t) {
		return
	}
	data, id := program(t)
	folder := filepath.Dir(testenv.Write(t, filepath.Join(t.TempDir(), "walk"), data))
	short, shortID := withShortID(t, 16)
	testenv.Write(t, filepath.Join(folder, "short"), short)
	options := Options{URLs: []string{debuginfodtest.Start(t, folder, id, shortID)}}
	mustFetch(t, client(t, options), id, data)
	mustFetch(t, client(t, options), shortID+"00000000", short)
	if path, attempts := client(t, options).Fetch(t.Context(), id, "executable", ""); path == "" {
		t.Errorf("%+v", attempts)
	}
	if _, attempts := client(t, options).Fetch(t.Context(), otherID(0), "debuginfo", ""); attempts[0].Outcome != symbol.FileNotFound {
		t.Errorf("%+v", attempts)
	}
	options.Getenv = env{"DEBUGINFOD_MAXSIZE": "100"}.get
	if _, attempts := client(t, options).Fetch(t.Context(), id, "debuginfo", ""); len(attempts) != 1 || !strings.Contains(attempts[0].Remedy, "MAXSIZE") {
		t.Errorf("%+v", attempts)
	}
}
