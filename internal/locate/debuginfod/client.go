// Package debuginfod fetches binaries and debug files by build ID from debuginfod servers.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/profsym/profsym/symbol"
)

// parallelDownloads is how many files are fetched at once. Others wait in the order in which they came.
const parallelDownloads = 4

// Options configures a [Client]. The functions may be nil, and are called from several goroutines.
type Options struct {
	URLs     []string            // asked in order
	CacheDir string              // profsym's; if empty, nothing is kept after Flush
	Getenv   func(string) string // gives elfutils' variables
	// Notify is called once for each server, when it is first asked.
	Notify func(message string)
	// Progress follows a download. Total is 0 while it is unknown, and equals done in the last call.
	Progress func(name string, done, total int64)
}

// A Client is a locate.Server. It is safe for concurrent use.
type Client struct {
	options  Options
	servers  []*server
	settings func() (settings, error)
	http     *http.Client
	store    store
	slots    *semaphore.Weighted

	mu       sync.Mutex
	fetching map[key]chan struct{} // closed when that fetch ends
}

// A key names a file on any server. Its parts are safe in a path and a URL.
type key struct {
	id       symbol.BuildID
	artifact string
}

// New returns a client. It touches neither disk nor network until a file is wanted.
func New(options Options) *Client {
	if options.Getenv == nil {
		options.Getenv = func(string) string { return "" }
	}
	if options.Notify == nil {
		options.Notify = func(string) {}
	}
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	c := &Client{
		options:  options,
		settings: sync.OnceValues(func() (settings, error) { return readSettings(options.Getenv) }),
		http:     newHTTPClient(),
		store:    newStore(options.CacheDir),
		slots:    semaphore.NewWeighted(parallelDownloads),
		fetching: map[key]chan struct{}{},
	}
	for i, address := range strings.Fields(strings.Join(options.URLs, " ")) {
		s := newServer(i, address)
		if !slices.ContainsFunc(c.servers, func(other *server) bool { return other.identity == s.identity }) {
			c.servers = append(c.servers, s)
		}
	}
	return c
}

// Fetch returns the local path of an artifact, "debuginfo" or "executable", whose build ID it has checked,
// or "" if it cannot be had. The attempts tell of failures only. Name is the binary's, for progress.
func (c *Client) Fetch(ctx context.Context, id symbol.BuildID, artifact, name string) (string, []symbol.Attempt) {
	const maxIDLength = 128 // elfutils' limit
	k := key{symbol.ParseBuildID(string(id)), artifact}
	if k.id == "" || len(k.id) > maxIDLength || artifact != "debuginfo" && artifact != "executable" || len(c.servers) == 0 {
		return "", nil
	}
	settings, err := c.settings()
	if err != nil {
		return "", []symbol.Attempt{attemptOf(c.servers[0], k, err)}
	}
	release, err := c.claim(ctx, k)
	if err != nil {
		return "", nil
	}
	defer release()
	if path := c.store.find(k, settings.elfutilsCache); path != "" {
		return path, nil
	}
	if c.slots.Acquire(ctx, 1) != nil {
		return "", nil
	}
	defer c.slots.Release(1)
	var attempts []symbol.Attempt
	for _, s := range c.servers {
		path, err := c.ask(ctx, &download{Client: c, settings: settings, server: s, key: k, name: name})
		if err == nil || ctx.Err() != nil {
			return path, attempts
		}
		attempts = append(attempts, attemptOf(s, k, err))
	}
	return "", attempts
}

// Kept returns the path of an artifact that was fetched before, or "". It asks no server.
func (c *Client) Kept(id symbol.BuildID, artifact string) string {
	settings, _ := c.settings() // Fetch tells of bad ones
	return c.store.find(key{symbol.ParseBuildID(string(id)), artifact}, settings.elfutilsCache)
}

// claim waits until no other goroutine is fetching the same file.
func (c *Client) claim(ctx context.Context, k key) (release func(), err error) {
	for {
		c.mu.Lock()
		ended, busy := c.fetching[k]
		if !busy {
			ended = make(chan struct{})
			c.fetching[k] = ended
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.fetching, k)
				close(ended)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ask gets a file from one server, unless that is known to lack it or has been given up.
func (c *Client) ask(ctx context.Context, d *download) (path string, err error) {
	s := d.server
	if c.store.missed(d.key, s, d.settings.missAge) {
		return "", errNotFound
	}
	if err := s.usable(); err != nil {
		return "", err
	}
	s.announce.Do(func() {
		c.options.Notify(fmt.Sprintf("asking the debuginfod server %s for missing files; --no-debuginfod turns this off", s.name))
	})
	start := time.Now()
	for try := int64(0); ; try++ {
		path, err = d.run(ctx)
		var passing *passingError
		if !errors.As(err, &passing) || try >= d.settings.retries || ctx.Err() != nil || time.Since(start) > d.settings.patience() {
			break
		}
	}
	if ctx.Err() == nil {
		s.record(err, time.Since(start), d.settings.patience())
	}
	if errors.Is(err, errNotFound) {
		c.store.noteMiss(d.key, s)
	}
	return path, err
}

func attemptOf(s *server, k key, err error) symbol.Attempt {
	attempt := symbol.Attempt{Path: s.name + k.urlPath(), Role: symbol.RoleObject, Outcome: symbol.Unavailable, Detail: err.Error()}
	var wrong *wrongFileError
	var tooLarge *sizeError
	var local *os.PathError
	switch {
	case errors.Is(err, errNotFound):
		attempt.Outcome, attempt.Detail = symbol.FileNotFound, ""
	case errors.As(err, &wrong):
		attempt.Outcome = wrong.outcome
	case errors.As(err, &tooLarge):
		attempt.Remedy = "raise DEBUGINFOD_MAXSIZE"
	case errors.Is(err, errTooLong):
		attempt.Remedy = "raise DEBUGINFOD_MAXTIME"
	case errors.Is(err, errStalled):
		attempt.Remedy = "raise DEBUGINFOD_TIMEOUT, or do without the server with --no-debuginfod"
	case !errors.As(err, &local):
		attempt.Remedy = "check the server's URL and access to it, or do without it with --no-debuginfod"
	}
	return attempt
}

func (k key) urlPath() string { return "/buildid/" + string(k.id) + "/" + k.artifact }

// Flush removes what was fetched but may not be kept, and closes idle connections.
func (c *Client) Flush() error {
	c.http.CloseIdleConnections()
	return c.store.flush()
}
