// Package userspace names the addresses of programs, libraries and the code that they generate.
//
// A [Symbolizer] answers the requests of a profile. A [Binary] stays open for a caller that has
// link-time addresses of its own, and can show their frames without copying.
package userspace

import (
	"context"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/source/jit"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// Options adds to the places of a search.Finder. The functions are called concurrently.
type Options struct {
	// PathFor, if set, returns a local file to try first for a binary, or "". A build ID is still checked.
	PathFor func(symbol.Binary) string
	// DSYMHints are dSYM bundles, or folders of them, to try for every Mach-O binary.
	DSYMHints []string
	// DSYMHintsFor, if set, returns further hints for one binary.
	DSYMHintsFor func(symbol.Binary) []string
	// DefaultArch picks the slice of a universal Mach-O file where the input does not.
	DefaultArch string
	// ExternalTools are llvm-symbolizer, addr2line or atos programs to ask last, in order.
	ExternalTools []string
}

// A Symbolizer answers requests of the kinds symbol.UserFile and symbol.UserJIT.
// It is safe for concurrent use.
type Symbolizer struct {
	handle
	files *binaries.Programs
	jit   *jit.Source
}

// handle lets the unwinder borrow the symbolizer's binaries.
type handle = binaries.Handle

// New returns a symbolizer. It fails only for an external tool that is missing or of an unknown kind.
func New(finder *search.Finder, options Options) (*Symbolizer, error) {
	store := (*binaries.Store)(finder)
	programs, err := binaries.NewPrograms(store, binaries.ProgramOptions(options))
	if err != nil {
		return nil, err
	}
	return &Symbolizer{binaries.NewHandle(programs), programs, jit.New(store.Finder)}, nil
}

// Symbolize implements symbol.Symbolizer.
func (s *Symbolizer) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind == symbol.UserFile {
		return s.files.Symbolize(ctx, request)
	}
	return s.jit.Symbolize(ctx, request)
}

// SymbolizeData implements symbol.DataSymbolizer.
func (s *Symbolizer) SymbolizeData(ctx context.Context, request symbol.Request) ([]symbol.Variable, error) {
	if request.Binary.Kind != symbol.UserFile {
		return nil, nil
	}
	return s.files.SymbolizeData(ctx, request)
}

// LinkTime returns a source that asks another about programs and libraries at link-time addresses, those that
// nm prints. That takes a file of the binary, even a stripped one. Without any, an address is left out.
func (s *Symbolizer) LinkTime(source symbol.Symbolizer) symbol.Symbolizer {
	return linkTime{s.files, source}
}

type linkTime struct {
	files  *binaries.Programs
	source symbol.Symbolizer
}

func (l linkTime) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind != symbol.UserFile {
		return symbol.Result{}, nil
	}
	return l.files.AtLinkTime(ctx, l.source, request)
}

func (l linkTime) Flush() error { return symbol.Chain{l.source}.Flush() }

// Flush ends the external tools and flushes the finder. It implements symbol.Flusher.
func (s *Symbolizer) Flush() error { return s.files.Flush() }
