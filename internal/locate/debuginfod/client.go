// Package debuginfod fetches binaries and debug files by build ID from debuginfod servers.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/symbol"
)

// Options configures a [Client]. The functions may be nil, and are called from several goroutines.
type Options struct {
	URLs      []string            // asked in order; each is in the form of DEBUGINFOD_URLS
	CacheDir  string              // profsym's; if empty, nothing is kept after Flush
	CacheSize int64               // 0 means cache.DefaultSize
	Getenv    func(string) string // gives elfutils' variables
	// Notify is told of each server when it is first asked.
	Notify func(message string)
	// Progress follows a download. Total is 0 while it is unknown, and equals done in the last call.
	Progress func(name string, done, total int64)
}

// A Client is a locate.Server. It is safe for concurrent use.
type Client struct {
	fetcher  *fetch.Client
	settings func() (settings, error)
}

const (
	// imaPolicy matches the words in DEBUGINFOD_URLS that tell elfutils whether to check signatures.
	imaPolicy = `^ima:[a-z]+$`
	// buildIDSuffix matches a URL that ends in /buildid, which elfutils allows.
	buildIDSuffix = `^([^?#]*[^/?#])/buildid/*([?#].*)?$`
)

var kinds = map[string]cache.Kind{"debuginfo": cache.Debuginfo, "executable": cache.Executable}

// New returns a client. It touches neither disk nor network until a file is wanted.
func New(options Options) *Client {
	if options.Getenv == nil {
		options.Getenv = func(string) string { return "" }
	}
	if options.Notify == nil {
		options.Notify = func(string) {}
	}
	var urls []string
	noteSignatures := func() {}
	for word := range strings.FieldsSeq(strings.Join(options.URLs, " ")) {
		if regexp.MustCompile(imaPolicy).MatchString(word) {
			noteSignatures = sync.OnceFunc(func() {
				options.Notify("profsym checks the build ID of a download but no IMA signature, whatever the ima: words among the debuginfod URLs ask")
			})
		} else {
			urls = append(urls, regexp.MustCompile(buildIDSuffix).ReplaceAllString(word, "$1$2"))
		}
	}
	return &Client{
		settings: sync.OnceValues(func() (settings, error) { return readSettings(options.Getenv) }),
		fetcher: fetch.New(fetch.Options{
			URLs:     urls,
			Cache:    cache.Cache{Dir: options.CacheDir, MaxSize: options.CacheSize},
			Progress: options.Progress,
			Announce: func(server string) {
				options.Notify(fmt.Sprintf("asking the debuginfod server %s for missing files; --no-debuginfod turns this off", server))
				noteSignatures()
			},
		}),
	}
}

// Fetch returns the local path of an artifact, "debuginfo" or "executable", whose build ID it has checked,
// or "" if it cannot be had. A stripped or damaged file is returned only if no server has a better one.
// The attempts tell of failures only. Name is the binary's, for progress.
func (c *Client) Fetch(ctx context.Context, id symbol.BuildID, artifact, name string) (string, []symbol.Attempt) {
	request, ok := c.request(id, artifact)
	if !ok {
		return "", nil
	}
	if _, err := c.settings(); err != nil {
		return c.fetcher.Kept(request), []symbol.Attempt{{
			Path: "DEBUGINFOD_HEADERS_FILE", Role: symbol.RoleObject, Outcome: symbol.Unavailable,
			Detail: err.Error(), Remedy: "correct the file, or unset DEBUGINFOD_HEADERS_FILE",
		}}
	}
	request.Name = name
	path, failures := c.fetcher.Fetch(ctx, request)
	var attempts []symbol.Attempt
	for _, failure := range failures {
		attempts = append(attempts, AttemptOf(failure, symbol.RoleObject, "do without the server with --no-debuginfod"))
	}
	return path, attempts
}

// Kept returns the path of an artifact that was fetched before, or "". It asks no server.
func (c *Client) Kept(id symbol.BuildID, artifact string) string {
	request, ok := c.request(id, artifact)
	if !ok {
		return ""
	}
	return c.fetcher.Kept(request)
}

// Reject records that reading an artifact has shown it to be damaged. From then on, in this run and in
// later ones, Fetch looks for a sound copy. That copy may take the same path.
func (c *Client) Reject(id symbol.BuildID, artifact string) {
	if request, ok := c.request(id, artifact); ok {
		c.fetcher.Reject(request, c.fetcher.Kept(request))
	}
}

// Hold keeps the files that Fetch and Kept return from now on in place until release is called, even through a Flush.
func (c *Client) Hold() (release func()) { return c.fetcher.Hold() }

// Flush removes what was fetched but may not be kept, once it is no longer held, and closes idle connections.
func (c *Client) Flush() error { return c.fetcher.Flush() }

// Stats counts requests, downloads and bytes since the client was made.
func (c *Client) Stats() fetch.Stats { return c.fetcher.Stats() }

// request describes an artifact to the fetcher, unless no URL can be made of the arguments.
func (c *Client) request(id symbol.BuildID, artifact string) (fetch.Request, bool) {
	const maxIDLength = 128 // elfutils' limit
	id = symbol.ParseBuildID(string(id))
	kind, known := kinds[artifact]
	if id == "" || len(id) > maxIDLength || !known {
		return fetch.Request{}, false
	}
	settings, _ := c.settings() // Fetch reports the error
	forms := unpadded(id)
	request := fetch.Request{
		Key: forms[0], Kind: kind, Settings: settings.Settings, CheckHead: checkHead,
		Check: func(path string, isNew bool) (fetch.Quality, error) { return check(path, id, kind, isNew) },
	}
	for _, form := range forms {
		request.Paths = append(request.Paths, "/buildid/"+form+"/"+artifact)
		if settings.elfutilsCache != "" {
			request.Copies = append(request.Copies, filepath.Join(settings.elfutilsCache, form, artifact))
		}
	}
	return request, true
}

// unpadded returns the IDs that a server may know a build by, the likelier first.
// perf pads an ID of 8 or 16 bytes with zeros to 20, but a true ID can end in zeros too.
func unpadded(id symbol.BuildID) []string {
	text := string(id)
	for _, digits := range []int{16, 32} {
		if len(text) > digits && strings.Trim(text[digits:], "0") == "" {
			return []string{text[:digits], text}
		}
	}
	return []string{text}
}

// AttemptOf describes a failure under the [Limits]. The last remedy, doWithout, says how not to ask the server.
func AttemptOf(failure fetch.Failure, role symbol.Role, doWithout string) symbol.Attempt {
	err := failure.Err
	attempt := symbol.Attempt{Path: failure.URL, Role: role, Outcome: symbol.Unavailable, Detail: err.Error()}
	wrong, isWrong := errors.AsType[*wrongFileError](err)
	switch {
	case isWrong:
		attempt.Outcome = wrong.outcome
	case errors.Is(err, fetch.ErrNotFound):
		attempt.Outcome = symbol.FileNotFound
		attempt.Detail = ""
	case errors.Is(err, fetch.ErrTooLarge):
		attempt.Remedy = "raise DEBUGINFOD_MAXSIZE"
	case errors.Is(err, fetch.ErrTooLong):
		attempt.Remedy = "raise DEBUGINFOD_MAXTIME"
	case errors.Is(err, fetch.ErrStalled):
		attempt.Remedy = "raise DEBUGINFOD_TIMEOUT, or " + doWithout
	case errors.Is(err, fetch.ErrBusy), errors.Is(err, fetch.ErrOverloaded):
		attempt.Remedy = "try again later"
	case errors.Is(err, fetch.ErrStorage):
		attempt.Remedy = "make room in the cache's folder or in TMPDIR"
	default:
		attempt.Remedy = "check the server's URL and access to it, or " + doWithout
	}
	return attempt
}
