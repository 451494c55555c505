package userspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/breakpad"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// A Binary is an open program or library with all the symbols that could be found for it.
// Its addresses are link-time ones. It is safe for concurrent use until it is closed.
type Binary struct {
	identity symbol.Binary
	image    *native.Image    // nil if no file was found
	breakpad *breakpad.Source // nil where DWARF leaves it nothing to add
	tools    symbol.Chain
	searched []symbol.Attempt
}

// A Target says which binary to open.
type Target struct {
	Path    string         // a local file; may be empty if BuildID is set
	BuildID symbol.BuildID // if set, the binary must have it, and is searched for by it
	Arch    string         // the slice of a universal file; empty means Options.DefaultArch
}

// Open opens a binary and finds its debug files. For a missing one the error is an fs.ErrNotExist.
func (s *Symbolizer) Open(ctx context.Context, target Target) (*Binary, error) {
	identity := symbol.Binary{Name: target.Path, BuildID: symbol.ParseBuildID(string(target.BuildID))}
	if target.BuildID != "" && identity.BuildID == "" {
		return nil, fmt.Errorf("%q is not a build ID", string(target.BuildID))
	}
	query := locate.Query{BuildID: identity.BuildID, Arch: cmp.Or(target.Arch, s.options.DefaultArch), DSYMHints: s.hints(identity)}
	if target.Path != "" {
		query.Paths = []string{target.Path}
	}
	b := s.find(ctx, identity, query)
	if b.image != nil {
		return b, nil
	}
	cause, name := fs.ErrNotExist, cmp.Or(target.Path, "build ID "+string(target.BuildID))
	if target.Path != "" && len(b.searched) > 0 && b.searched[0].Outcome != symbol.FileNotFound {
		cause = errors.New(b.searched[0].Detail)
	}
	return nil, errors.Join(&fs.PathError{Op: "open", Path: name, Err: cmp.Or(ctx.Err(), cause)}, b.Close())
}

func (s *Symbolizer) find(ctx context.Context, identity symbol.Binary, query locate.Query) *Binary {
	b := &Binary{identity: identity, tools: s.tools}
	var layout *object.File
	if b.image, b.searched = native.Find(ctx, s.finder, query); b.image != nil {
		layout = b.image.Layout()
		b.identity.BuildID = layout.BuildID
	}
	if b.image == nil || !b.image.HasDWARF() {
		b.breakpad = breakpad.New(s.finder, layout)
	}
	return b
}

// BuildID returns the binary's ID, if it has one.
func (b *Binary) BuildID() symbol.BuildID { return b.identity.BuildID }

// Base returns the lowest address that the binary loads.
func (b *Binary) Base() uint64 { return b.image.Layout().Base() }

// Attempts returns the files that were tried for the binary, and the faults met in them so far.
func (b *Binary) Attempts() []symbol.Attempt {
	if b.image == nil {
		return slices.Clone(b.searched)
	}
	return slices.Concat(b.searched, b.image.Attempts())
}

// Close releases the binary's files, and ends the life of the strings that Visit has shown.
func (b *Binary) Close() error {
	var errs []error
	if b.breakpad != nil {
		errs = append(errs, b.breakpad.Close())
	}
	if b.image != nil {
		errs = append(errs, b.image.Close())
	}
	return errors.Join(errs...)
}

// Frames returns the frames of each address, innermost first. They are the caller's to keep.
// Many addresses in one call are much faster than as many calls.
func (b *Binary) Frames(ctx context.Context, addresses []uint64) ([][]symbol.Frame, error) {
	result, err := append(symbol.Chain{imageSource{b.image}}, b.fallbacks()...).Symbolize(ctx, b.request(addresses))
	return result.Frames, err
}

// Variable returns the global variable at an address. Its Name is empty if there is none.
func (b *Binary) Variable(ctx context.Context, address uint64) (symbol.Variable, error) {
	variable, err := b.image.Variable(ctx, address)
	if err != nil {
		return variable, fmt.Errorf("%s: %w", b.image.Layout().Path, err)
	}
	if variable.Name != "" || len(b.tools) == 0 {
		return variable, nil
	}
	variables, err := b.tools.SymbolizeData(ctx, b.toolRequest(b.request([]uint64{address})))
	return variables[0], err
}

// Demangle is [symbol.Demangle] for the binary's own names. An index holds them in the style
// [symbol.DemangleLLVM], which is then many times as fast.
func (b *Binary) Demangle(name string, style symbol.DemangleStyle) string {
	return b.image.Demangle(name, style)
}

// request asks the binary's sources for link-time addresses.
func (b *Binary) request(addresses []uint64) symbol.Request {
	request := symbol.Request{
		Binary:    b.identity,
		Mappings:  []symbol.Mapping{{Space: symbol.LinkTime, Start: b.Base()}},
		Addresses: make([]symbol.Address, len(addresses)),
	}
	for i, address := range addresses {
		request.Addresses[i].Value = address
	}
	return request
}

// toolRequest gives a request the path of the file that we have checked, so that no tool searches.
func (b *Binary) toolRequest(request symbol.Request) symbol.Request {
	request.Binary.Name, request.Env.Arch = b.image.RichestPath(), b.image.Layout().Arch
	return request
}

// fallbacks are the sources that are asked for what the image has no lines for.
func (b *Binary) fallbacks() symbol.Chain {
	var chain symbol.Chain
	if b.breakpad != nil {
		chain = append(chain, b.breakpad)
	}
	if len(b.tools) > 0 && b.image.RichestPath() != "" {
		chain = append(chain, toolSource{b})
	}
	return chain
}

// symbolize answers a profile's request.
func (b *Binary) symbolize(ctx context.Context, request symbol.Request) (result symbol.Result, err error) {
	if b.image == nil { // a Breakpad file needs no binary
		result, err = b.breakpad.Symbolize(ctx, request)
		return symbol.Result{Frames: result.Frames, Attempts: append(b.Attempts(), result.Attempts...)}, err
	}
	addresses, places := b.linkAddresses(request)
	linked, err := append(symbol.Chain{imageSource{b.image}}, b.fallbacks()...).Symbolize(ctx, b.request(addresses))
	result.Frames = make([][]symbol.Frame, len(request.Addresses))
	for i, frames := range linked.Frames {
		result.Frames[places[i]] = frames
	}
	if err == nil && len(addresses) > 0 {
		b.image.Remember(ctx)
	}
	result.Attempts = append(b.Attempts(), linked.Attempts...)
	return result, err
}

// linkAddresses converts the addresses of a request that lie in the binary, and tells which those are.
func (b *Binary) linkAddresses(request symbol.Request) (addresses []uint64, places []int) {
	addresses, places = make([]uint64, 0, len(request.Addresses)), make([]int, 0, len(request.Addresses))
	for i, a := range request.Addresses {
		if address, ok := b.image.Layout().LinkAddress(&request.Mappings[a.Mapping], a.Value); ok {
			addresses, places = append(addresses, address), append(places, i)
		}
	}
	return addresses, places
}

// imageSource is an image as the first link of a chain.
type imageSource struct{ image *native.Image }

func (s imageSource) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if len(request.Addresses) == 0 {
		return symbol.Result{}, nil
	}
	addresses := make([]uint64, len(request.Addresses))
	for i, a := range request.Addresses {
		addresses[i] = a.Value
	}
	frames, err := s.image.Frames(ctx, addresses)
	return symbol.Result{Frames: frames}, err
}

// toolSource is the external tools as the last link.
type toolSource struct{ binary *Binary }

func (s toolSource) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	return s.binary.tools.Symbolize(ctx, s.binary.toolRequest(request))
}

// Index puts the binary's index in the cache, so that later runs need not read its debug info,
// and returns the index's path.
func (b *Binary) Index(ctx context.Context) (string, error) { return b.image.Index(ctx) }

// Remember tells the cache that the binary was used, as a [Symbolizer] does after each request.
// A costly binary that was used before is indexed then, which may take seconds.
func (b *Binary) Remember(ctx context.Context) { b.image.Remember(ctx) }
