// Package symstore knows the tree of Microsoft's symbol stores, and fetches PDB files from one over HTTP.
package symstore

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/debuginfod"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/symbol"
)

// Paths returns where a store may have a PDB: NAME/GUIDAGE/NAME as Windows' tools spell it, then with the age in
// upper case as Breakpad's do, all in lower case as .NET's do, and compressed. There are none for another kind of ID.
func Paths(name string, id symbol.BuildID) (paths []string) {
	const guidDigits, ageDigits = 32, 8
	if len(id) != guidDigits+ageDigits {
		return nil
	}
	age := strings.TrimLeft(string(id[guidDigits:len(id)-1]), "0") + string(id[len(id)-1:])
	key := strings.ToUpper(string(id[:guidDigits])) + age
	usual := path.Join(name, key, name)
	return slices.Compact([]string{usual, path.Join(name, strings.ToUpper(key), name), strings.ToLower(usual), usual[:len(usual)-1] + "_"})
}

// Options configures a [Client].
type Options struct {
	fetch.Options
	Getenv func(string) string // gives the limits, which are those of debuginfod
	// ReadID returns the GUID and age of a whole PDB file.
	ReadID func(path string) (symbol.BuildID, error)
}

// A Client is a locate.SymbolServer. It is safe for concurrent use.
type Client struct {
	options Options
	fetcher *fetch.Client
}

// New returns a client. It touches neither disk nor network until a file is wanted.
func New(options Options) *Client { return &Client{options, fetch.New(options.Options)} }

// Fetch implements locate.SymbolServer. The first server that has the file settles it, even if that has only publics:
// Microsoft's have no more, and would else be downloaded again and again.
func (c *Client) Fetch(ctx context.Context, id symbol.BuildID, names []string) (string, []symbol.Attempt) {
	request := fetch.Request{
		Key: string(id), Kind: cache.PDB, Settings: debuginfod.Limits(c.options.Getenv), CheckHead: checkHead, Unpack: unpack,
		Check: func(path string, _ bool) (fetch.Quality, error) { return fetch.Complete, c.check(path, id) },
	}
	for _, name := range names {
		for _, path := range Paths(name, id) {
			if !slices.Contains(request.Paths, "/"+path) {
				request.Paths = append(request.Paths, "/"+path)
			}
		}
	}
	if len(request.Paths) == 0 {
		return "", nil
	}
	request.Name = names[0]
	local, failures := c.fetcher.Fetch(ctx, request)
	var attempts []symbol.Attempt
	for _, failure := range failures {
		attempts = append(attempts, debuginfod.AttemptOf(failure, symbol.RolePDB, "leave out --symbol-server"))
	}
	return local, attempts
}

func checkHead(head []byte) error {
	if bytes.HasPrefix(head, []byte("Microsof")) || bytes.HasPrefix(head, []byte("BSJB")) || compression.IsCabinet(head) { // ReadID says more
		return nil
	}
	return debuginfod.WrongFile(symbol.ParseError, "something that is not a PDB file")
}

func unpack(head []byte, body io.Reader) (io.Reader, error) {
	if !compression.IsCabinet(head) {
		return body, nil
	}
	content, err := compression.Cabinet.NewReader(body) // it holds nothing to close
	if err != nil {
		return nil, debuginfod.WrongFile(symbol.ParseError, "a file that cannot be read: "+err.Error())
	}
	return content, nil
}

func (c *Client) check(path string, id symbol.BuildID) error {
	own, err := c.options.ReadID(path)
	switch {
	case err != nil:
		return debuginfod.WrongFile(symbol.ParseError, "a file that cannot be read: "+err.Error())
	case own != id:
		return debuginfod.WrongFile(symbol.BuildIDMismatch, "a file whose GUID and age are "+string(own))
	}
	return nil
}

// Hold implements locate.SymbolServer.
func (c *Client) Hold() (release func()) { return c.fetcher.Hold() }

// Flush implements locate.SymbolServer.
func (c *Client) Flush() error { return c.fetcher.Flush() }
