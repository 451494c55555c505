package userspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Binary is an open program or library with all the symbols that could be found for it.
// Its addresses are link-time ones. It is safe for concurrent use until it is closed.
type Binary binaries.Binary

// A Target says which binary to open.
type Target struct {
	Path    string         // a local file; may be empty if BuildID is set
	BuildID symbol.BuildID // if set, the binary must have it, and is searched for by it
	Arch    string         // the slice of a universal file; empty means Options.DefaultArch
}

// Open opens a binary and finds its debug files. For a missing one the error is an fs.ErrNotExist.
func (s *Symbolizer) Open(ctx context.Context, target Target) (*Binary, error) {
	id := symbol.ParseBuildID(string(target.BuildID))
	if target.BuildID != "" && id == "" {
		return nil, fmt.Errorf("%q is not a build ID", string(target.BuildID))
	}
	name := cmp.Or(target.Path, "build ID "+string(target.BuildID))
	b, err := s.files.OpenTarget(ctx, target.Path, id, target.Arch)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if b.Object() != nil || target.Path != "" && slices.ContainsFunc(b.Searched(), symbol.Attempt.Used) { // the path may be a symbol file's
		return (*Binary)(b), nil
	}
	defer b.Close()
	cause := fs.ErrNotExist
	if tried := b.Searched(); target.Path != "" && len(tried) > 0 && tried[0].Outcome != symbol.FileNotFound {
		cause = errors.New(tried[0].Detail)
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: cause}
}

func (b *Binary) inner() *binaries.Binary { return (*binaries.Binary)(b) }

// object returns the binary's file, which is empty if a symbol file was opened in its place.
func (b *Binary) object() *object.File { return cmp.Or(b.inner().Object(), &object.File{}) }

// BuildID returns the binary's ID, if it has one.
func (b *Binary) BuildID() symbol.BuildID { return b.object().BuildID }

// Base returns the lowest address that the binary loads.
func (b *Binary) Base() uint64 { return b.object().Base() }

// Attempts returns the files that were tried for the binary, and the damage met in them so far.
func (b *Binary) Attempts() []symbol.Attempt { return b.inner().Attempts() }

// Close gives up the binary's files, and ends the life of the strings that Visit has shown.
func (b *Binary) Close() error {
	b.inner().Close()
	return nil
}

// Frames returns the frames of each address, innermost first. They are the caller's to keep.
// Many addresses in one call are much faster than as many calls.
func (b *Binary) Frames(ctx context.Context, addresses []uint64) ([][]symbol.Frame, error) {
	return b.inner().Frames(ctx, addresses)
}

// Visit calls visit with the index and the frames of each address, in order, until it returns false.
//
// Nothing is copied or allocated for a frame. The slice is reused for the next address, and its strings
// are views of the mapped files: they are valid until Close, and reading one after that crashes the
// program. Use strings.Clone to keep one.
func (b *Binary) Visit(ctx context.Context, addresses []uint64, visit func(index int, frames []symbol.Frame) bool) error {
	answers, err := b.inner().Lookup(ctx, addresses)
	if err != nil {
		return err
	}
	return answers.Visit(0, len(addresses), visit)
}

// Variable returns the global variable at an address. Its Name is empty if there is none.
func (b *Binary) Variable(ctx context.Context, address uint64) (symbol.Variable, error) {
	variable, err := b.inner().Variable(ctx, address)
	if err != nil {
		return variable, fmt.Errorf("%s: %w", b.inner().Object().Path, err)
	}
	return variable, nil
}

// Index puts the binary's index in the cache, so that later runs need not read its debug info,
// and returns the index's path.
func (b *Binary) Index(ctx context.Context) (string, error) { return b.inner().Index(ctx) }
