// Package fetch gets files from HTTP servers and keeps them in the cache. It owns retries, limits,
// redirects and remembered misses; a protocol's package says which URLs to ask and how to judge a file.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/profsym/profsym/internal/locate/cache"
)

const (
	// parallelDownloads is how many files are fetched at once. Others wait in the order in which they came.
	parallelDownloads = 4
	// maxWaiting is how many files may be wanted at once. Only a flood reaches it.
	maxWaiting = 1024
)

// Options configures a [Client]. The functions may be nil, and are called from several goroutines.
type Options struct {
	URLs  []string    // asked in order
	Cache cache.Cache // without a folder, nothing is kept after Flush
	// Announce is called once for each server, when it is first asked, with its URL less any secrets.
	Announce func(server string)
	// Progress follows a download. Total is 0 while it is unknown, and equals done in the last call.
	Progress func(name string, done, total int64)
}

// Settings say how servers are asked. A time of 0 is no limit.
type Settings struct {
	Timeout    time.Duration // for each 100 KB, and for all the waiting between the tries for one file
	MaxTime    time.Duration // for a whole file
	MaxSize    int64
	Retries    int64         // after a broken connection or a 5xx answer; if 0, a busy server gets none either
	MissAge    time.Duration // how long a server's lack of a file is remembered
	Headers    http.Header
	SizeHeader string // a response header that gives the file's size, if the protocol has one
}

// Quality is the worth of a file of the right build. Anything less than Complete is used until a server has better.
type Quality int

// The qualities, the best last.
const (
	Stripped  Quality = iota + 1 // it has little or nothing of what was asked for
	NamesOnly                    // it has a symbol table, but no lines
	Damaged                      // it has what was asked for, but not all of that can be read
	Complete
)

// A Request names one file.
type Request struct {
	Name     string // for progress
	Key      string // with Kind, its place in the cache
	Kind     cache.Kind
	Paths    []string // tried in order under each server's URL; not empty
	Copies   []string // where other programs' caches may have it; these are only read
	Settings Settings

	// CheckHead may refuse a download by its first 8 bytes, so that a login page is not read to its end.
	CheckHead func(head []byte) error
	// Unpack returns the file in a download that begins with head. It may be nil.
	Unpack func(head []byte, body io.Reader) (io.Reader, error)
	// Check judges a file, or says why it is not the one. It may take longer over a new download.
	Check func(path string, isNew bool) (Quality, error)
}

// A Failure tells why a server gave no file. Neither field holds a URL's user info or query.
type Failure struct {
	URL string
	Err error
}

// Stats count what a client has done since it was made.
type Stats struct {
	Requests  int64 // retries included
	Downloads int64 // files that arrived whole and were of the right build
	Bytes     int64 // of all files received, whole or not
}

// A Client is safe for concurrent use.
type Client struct {
	options Options
	servers []*server
	http    *http.Client
	store   *store
	slots   *semaphore.Weighted

	requests, downloads, bytes atomic.Int64

	mu       sync.Mutex
	fetching map[entry]chan struct{} // closed when that fetch ends
}

// New returns a client. It touches neither disk nor network until a file is wanted.
func New(options Options) *Client {
	if options.Announce == nil {
		options.Announce = func(string) {}
	}
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	c := &Client{
		options:  options,
		http:     newHTTPClient(),
		store:    newStore(options.Cache),
		slots:    semaphore.NewWeighted(parallelDownloads),
		fetching: map[entry]chan struct{}{},
	}
	for i, address := range options.URLs {
		if !slices.Contains(options.URLs[:i], address) {
			c.servers = append(c.servers, newServer(i, address))
		}
	}
	return c
}

// A candidate is a local copy of a file. The zero value is none.
type candidate struct {
	path    string
	quality Quality
}

// Fetch returns the local path of the best copy that can be had, or "". See [Client.Hold] for how long it stays.
func (c *Client) Fetch(ctx context.Context, r Request) (string, []Failure) {
	defer c.Hold()()
	best := c.kept(r)
	if best.quality == Complete || len(c.servers) == 0 {
		return best.path, nil
	}
	release, err := c.claim(ctx, r.entry())
	if errors.Is(err, ErrOverloaded) {
		return best.path, []Failure{{c.servers[0].name + r.Paths[0], err}}
	}
	if err != nil {
		return best.path, nil
	}
	defer release()
	best = c.kept(r) // another call may have fetched it meanwhile
	var failures []Failure
	for _, s := range c.servers {
		if best.quality == Complete {
			break
		}
		for _, path := range r.Paths {
			best, err = c.ask(ctx, &download{client: c, server: s, Request: r, urlPath: path, best: best})
			if !errors.Is(err, ErrNotFound) {
				break
			}
		}
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			failures = append(failures, Failure{s.name + r.Paths[0], err})
		}
	}
	return best.path, failures
}

// Kept returns the path of the best copy that needs no download, or "".
func (c *Client) Kept(r Request) string { return c.kept(r).path }

func (c *Client) kept(r Request) candidate {
	var best candidate
	ours := c.store.paths(r.entry())
	for _, path := range slices.Concat(ours, r.Copies) {
		quality, err := c.judge(r, path, false)
		if err == nil && quality > best.quality {
			best = candidate{path, quality}
		}
		if best.quality == Complete {
			break
		}
	}
	if slices.Contains(ours, best.path) {
		c.store.use(best.path)
	}
	return best
}

// claim waits until no other goroutine is fetching the same file.
func (c *Client) claim(ctx context.Context, e entry) (release func(), err error) {
	for {
		c.mu.Lock()
		ended, busy := c.fetching[e]
		full := len(c.fetching) >= maxWaiting
		if !busy && !full {
			ended = make(chan struct{})
			c.fetching[e] = ended
		}
		c.mu.Unlock()
		switch {
		case !busy && full:
			return nil, ErrOverloaded
		case !busy:
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.fetching, e)
				close(ended)
			}, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ask returns the better of the copy at hand and the one at a URL, unless the answer is known already.
func (c *Client) ask(ctx context.Context, d *download) (candidate, error) {
	missing := entry{cache.HashKey(d.server.identity, d.urlPath), cache.Miss}
	nothingBetter := entry{cache.HashKey(d.server.identity, d.urlPath, "nothing better"), cache.Miss}
	switch {
	case c.store.marked(missing, d.Settings.MissAge):
		return d.best, ErrNotFound
	case d.best.path != "" && c.store.marked(nothingBetter, d.Settings.MissAge):
		return d.best, nil
	}
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return d.best, err
	}
	defer c.slots.Release(1)
	err := d.run(ctx)
	switch {
	case errors.Is(err, ErrNotFound):
		c.store.mark(missing)
	case err == nil && d.best.quality < Complete:
		c.store.mark(nothingBetter)
	}
	return d.best, err
}

// Hold keeps the files that Fetch and Kept return from now on in place until release is called,
// even through a Flush. A caller holds for as long as it may open them; an open file needs no hold.
func (c *Client) Hold() (release func()) { return c.store.hold() }

// Flush removes the downloads that the cache does not keep, trims the cache if anything was added, and
// closes idle connections. It does not wait: what is held is removed when it is released.
func (c *Client) Flush() error {
	c.http.CloseIdleConnections()
	return c.store.flush()
}

// Stats returns the counts so far.
func (c *Client) Stats() Stats {
	return Stats{Requests: c.requests.Load(), Downloads: c.downloads.Load(), Bytes: c.bytes.Load()}
}

func (r Request) entry() entry { return entry{r.Key, r.Kind} }

// patience returns how much waiting for nothing a server may cause.
func (s Settings) patience() time.Duration { return cmp.Or(s.Timeout, 30*time.Minute) }

// maxPause returns how long the tries for one file may go on.
func (s Settings) maxPause() time.Duration { return min(s.patience(), cmp.Or(s.MaxTime, s.patience())) }
