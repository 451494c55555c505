package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/profsym/profsym/internal/locate/cache"
)

const content = "the file's content"

func request(n int) Request {
	return Request{
		Key: cache.HashKey(strconv.Itoa(n)), Kind: cache.Debuginfo, Paths: []string{"/" + strconv.Itoa(n)},
		Settings:  Settings{Timeout: 90 * time.Second, MaxSize: 1 << 20, Retries: 2, MissAge: 10 * time.Minute},
		CheckHead: func([]byte) error { return nil },
		Check: func(path string, _ bool) (Quality, error) {
			_, err := os.Stat(path)
			return Complete, err
		},
	}
}

// A transport calls a handler without a network, so that a test's clock can be simulated.
type transport http.HandlerFunc

func (handle transport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, r)
	return recorder.Result(), r.Context().Err()
}

func newClient(t *testing.T, c cache.Cache, handle transport) *Client {
	client := New(Options{URLs: []string{"http://127.0.0.1:1"}, Cache: c})
	client.http.Transport = handle
	t.Cleanup(func() { _ = client.Flush() })
	return client
}

func send(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }

func mustFetch(t *testing.T, c *Client, n int) string {
	t.Helper()
	path, failures := c.Fetch(t.Context(), request(n))
	if data, _ := os.ReadFile(path); string(data) != content {
		t.Errorf("file %d: %q, %v", n, data, failures)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestBusyServer(t *testing.T) {
	const s = time.Second
	for _, test := range []struct {
		name       string
		status     int
		retryAfter string
		busy       time.Duration
		asked      []time.Duration
		succeeds   bool
	}{
		{"backing off", 503, "", s, []time.Duration{0, s / 4, 3 * s / 4, 7 * s / 4}, true},
		{"seconds", 429, "40", 60 * s, []time.Duration{0, 40 * s, 80 * s}, true},
		{"behind a proxy", 502, "", s, []time.Duration{0, s / 4, 3 * s / 4, 7 * s / 4}, true},
		{"date", 503, "Sat, 01 Jan 2000 00:00:20 GMT", 20 * s, []time.Duration{0, 20 * s}, true},
		{"nonsense", 429, "-1", s / 8, []time.Duration{0, s / 4}, true},
		{"past the timeout", 429, "91", time.Hour, []time.Duration{0}, false},
		{"huge", 429, "99999999999999999999999", time.Hour, []time.Duration{0}, false},
		{"adding up past the timeout", 429, "50", time.Hour, []time.Duration{0, 50 * s}, false},
		{"for ever", 503, "0", time.Hour, []time.Duration{0, s / 4, 3 * s / 4, 7 * s / 4, 15 * s / 4, 31 * s / 4, 63 * s / 4}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				var asked []time.Duration
				c := newClient(t, cache.Cache{}, func(w http.ResponseWriter, r *http.Request) {
					asked = append(asked, time.Since(start))
					if time.Since(start) < test.busy {
						w.Header().Set("Retry-After", test.retryAfter)
						w.WriteHeader(test.status)
					}
					send(w, r)
				})
				path, failures := c.Fetch(t.Context(), request(0))
				if !slices.Equal(asked, test.asked) || (path != "") != test.succeeds || path == "" && !errors.Is(failures[0].Err, ErrBusy) {
					t.Errorf("asked at %v; got %q, %v", asked, path, failures)
				}
			})
		})
	}
}

func TestRetryAfterHoldsForEveryFile(t *testing.T) {
	for _, seconds := range []int{5, 500} {
		synctest.Test(t, func(t *testing.T) {
			free := time.Now().Add(time.Duration(seconds) * time.Second)
			var early atomic.Int32
			c := newClient(t, cache.Cache{}, func(w http.ResponseWriter, r *http.Request) {
				if time.Now().Before(free) {
					early.Add(1)
					w.Header().Set("Retry-After", strconv.Itoa(seconds))
					w.WriteHeader(http.StatusTooManyRequests)
				}
				send(w, r)
			})
			var group sync.WaitGroup
			for i := range 4 {
				group.Go(func() { c.Fetch(t.Context(), request(i)) })
				time.Sleep(time.Second)
			}
			group.Wait()
			time.Sleep(time.Until(free))
			mustFetch(t, c, 9)
			if early.Load() != 1 {
				t.Errorf("%d requests within %d seconds", early.Load(), seconds)
			}
		})
	}
}

func TestServerThatWasDownIsAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := true
		c := newClient(t, cache.Cache{}, func(w http.ResponseWriter, r *http.Request) {
			if down {
				w.WriteHeader(http.StatusInternalServerError)
			}
			send(w, r)
		})
		for i := range 100 {
			c.Fetch(t.Context(), request(i))
		}
		down = false
		time.Sleep(30 * time.Second)
		mustFetch(t, c, 0)
		if got, want := c.Stats(), (Stats{Requests: 3*3 + 1, Downloads: 1, Bytes: int64(len(content))}); got != want {
			t.Errorf("%+v, want %+v", got, want)
		}
	})
}

func TestFloodIsPacedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, cache.Cache{}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/0" {
				w.WriteHeader(http.StatusNotFound)
			}
			send(w, r)
		})
		start := time.Now()
		for i := range 1000 {
			c.Fetch(t.Context(), request(i))
		}
		if time.Since(start) > 0 {
			t.Errorf("an ordinary run waited %v", time.Since(start))
		}
		for i := range 10_000 {
			c.Fetch(t.Context(), request(1000+i))
		}
		if time.Since(start).Round(time.Second) != 500*time.Second || len(c.store.marks) > maxMarks {
			t.Errorf("the flood took %v and left %d marks", time.Since(start), len(c.store.marks))
		}

		var group sync.WaitGroup
		var refused atomic.Int32
		for i := range maxWaiting + 100 {
			group.Go(func() {
				if _, failures := c.Fetch(t.Context(), request(20_000+i)); errors.Is(failures[0].Err, ErrOverloaded) {
					refused.Add(1)
				}
			})
		}
		synctest.Wait()
		mustFetch(t, c, 0) // what is kept does not queue
		group.Wait()
		if refused.Load() != 100 || len(c.fetching)+len(c.store.holds)+len(c.store.inUse) > 0 {
			t.Errorf("%d refused; left %v, %v, %v", refused.Load(), c.fetching, c.store.holds, c.store.inUse)
		}
	})
}

func TestAFewAtATimeAndCancelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := newClient(t, cache.Cache{}, func(w http.ResponseWriter, r *http.Request) {
			<-ctx.Done()
			send(w, r)
		})
		for i := range 20 {
			go c.Fetch(ctx, request(i))
		}
		synctest.Wait()
		if c.Stats().Requests != parallelDownloads {
			t.Errorf("%d requests at once", c.Stats().Requests)
		}
		cancel()
		synctest.Wait()
		mustFetch(t, c, 0) // cancelling is not held against the server
	})
}

func TestFlushSparesWhatIsHeld(t *testing.T) {
	for _, store := range []cache.Cache{{}, {Dir: t.TempDir(), MaxSize: 1}} {
		var c *Client
		c = newClient(t, store, func(w http.ResponseWriter, r *http.Request) {
			_ = c.Flush()
			send(w, r)
		})
		release := c.Hold()
		first := mustFetch(t, c, 1)
		second := mustFetch(t, c, 2)
		if err := c.Flush(); err != nil || !exists(first) || !exists(second) {
			t.Errorf("a held file is gone; %v", err)
		}
		release()
		if exists(first) && exists(second) {
			t.Errorf("%s and %s outlast their hold", first, second)
		}
	}
}

func TestLaterHoldDoesNotKeepEarlierFiles(t *testing.T) {
	c := newClient(t, cache.Cache{}, send)
	release := c.Hold()
	path := mustFetch(t, c, 1)
	_ = c.Flush()
	defer c.Hold()()
	release()
	if exists(path) {
		t.Errorf("%s is still there", path)
	}
}

func TestDownloadTrimsTheCacheButNotWhatIsHeld(t *testing.T) {
	store := cache.Cache{Dir: t.TempDir(), MaxSize: int64(len(content))}
	old := mustFetch(t, newClient(t, store, send), 1)
	held := mustFetch(t, newClient(t, store, send), 2)
	c := newClient(t, store, send)
	defer c.Hold()()
	mustFetch(t, c, 2)
	for _, path := range []string{old, held} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	mustFetch(t, c, 3)
	if exists(old) || !exists(held) {
		t.Errorf("the cache has %v", store.Entries())
	}
}

func TestCacheCleanedDuringADownload(t *testing.T) {
	store := cache.Cache{Dir: t.TempDir()}
	r := request(0)
	check := r.Check
	r.Check = func(path string, isNew bool) (Quality, error) {
		defer func() { _ = store.Clean() }()
		return check(path, isNew)
	}
	if path, failures := newClient(t, store, send).Fetch(t.Context(), r); !exists(path) {
		t.Error(failures)
	}
}

func TestServersWordsAreNeverQuoted(t *testing.T) {
	for _, answer := range []string{
		"HTTP/1.1 302 Found\r\nLocation: /%zz?secret\r\n\r\n",
		"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:secret/\r\n\r\n",
		"HTTP/1.1 302 Found\r\nLocation: secret://127.0.0.1/\r\n\r\n",
		"HTTP/1.1 302 Found\r\nLocation: /again?secret\r\n\r\n",
		"HTTP/1.1 403 secret\r\n\r\n",
		"GET /?secret HTTP/1.1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nsecret\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n123456789\r\n0\r\nsecret\r\n\r\n",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(connection, answer)
			connection.Close()
		}))
		var said string
		c := New(Options{URLs: []string{strings.Replace(server.URL, "//", "//secret:secret@", 1) + "?secret#secret"}, Announce: func(name string) { said += name }})
		r := request(0)
		r.Settings.Retries = 0
		for range maxFailures + 1 {
			_, failures := c.Fetch(t.Context(), r)
			said += fmt.Sprint(failures)
			if len(failures) != 1 || strings.Contains(said, "secret") {
				t.Errorf("%q: %s", answer, said)
			}
		}
		_ = c.Flush()
		server.Close()
	}
}
