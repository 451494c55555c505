// Package userspace names the addresses of programs, libraries and the code that they generate.
//
// A [Symbolizer] answers the requests of a profile. A [Binary] stays open for a caller that has
// link-time addresses of its own, and can show their frames without copying.
package userspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/source/external"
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
	// KeepOpen is how many binaries stay open after their request, for callers that come back to them.
	KeepOpen int
}

// maxLarge is how many large binaries are worked on at once. Each keeps every processor busy,
// so more would only add their memory.
const maxLarge = 2

// A Symbolizer answers requests of the kinds symbol.UserFile and symbol.UserJIT.
// It is safe for concurrent use.
type Symbolizer struct {
	finder  *locate.Finder
	options Options
	jit     *jit.Source
	tools   symbol.Chain
	large   chan struct{}

	mu   sync.Mutex
	kept []keptBinary // the one used last at the end
}

type keptBinary struct {
	symbol.Binary
	open *Binary
}

// New returns a symbolizer. It fails only for an external tool that is missing or of an unknown kind.
func New(finder *search.Finder, options Options) (*Symbolizer, error) {
	s := &Symbolizer{finder: (*locate.Finder)(finder), options: options, large: make(chan struct{}, maxLarge)}
	s.jit = jit.New(s.finder)
	for _, path := range options.ExternalTools {
		tool, err := external.New(path, external.Options{DefaultArch: options.DefaultArch, DSYMHints: options.DSYMHints})
		if err != nil {
			return nil, err
		}
		s.tools = append(s.tools, tool)
	}
	return s, nil
}

// Symbolize implements symbol.Symbolizer.
func (s *Symbolizer) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind == symbol.UserJIT {
		return s.jit.Symbolize(ctx, request)
	}
	var result symbol.Result
	err := s.with(ctx, request, func(b *Binary) (err error) {
		if result, err = b.symbolize(ctx, request); err == nil && b.image != nil && b.image.Damaged() {
			result, err = s.tryAnotherCopy(ctx, request, b, result)
		}
		return err
	})
	return result, err
}

// tryAnotherCopy searches on past a debug file, whose damage only its use could show.
func (s *Symbolizer) tryAnotherCopy(ctx context.Context, request symbol.Request, damaged *Binary, first symbol.Result) (symbol.Result, error) {
	query := s.query(request)
	if query.BuildID, query.Avoid = locate.Telling(damaged.BuildID()), damaged.image.RichestPath(); query.BuildID == "" {
		return first, nil
	}
	b := s.find(ctx, request.Binary, query)
	if b.image == nil || !b.image.HasDWARF() {
		return first, b.Close()
	}
	result, err := b.symbolize(ctx, request)
	if err != nil || b.image.Damaged() {
		return first, errors.Join(err, b.Close())
	}
	result.Attempts = slices.Concat(first.Attempts, slices.DeleteFunc(result.Attempts, func(a symbol.Attempt) bool { return slices.Contains(first.Attempts, a) }))
	return result, b.Close()
}

// SymbolizeData implements symbol.DataSymbolizer.
func (s *Symbolizer) SymbolizeData(ctx context.Context, request symbol.Request) ([]symbol.Variable, error) {
	var variables []symbol.Variable
	err := s.with(ctx, request, func(b *Binary) error {
		if b.image == nil {
			return nil
		}
		variables = make([]symbol.Variable, len(request.Addresses))
		addresses, places := b.linkAddresses(request)
		for i, address := range addresses {
			var err error
			if variables[places[i]], err = b.Variable(ctx, address); err != nil {
				return err
			}
		}
		return nil
	})
	return variables, err
}

// with calls use with the binary of a request, and releases that afterwards.
func (s *Symbolizer) with(ctx context.Context, request symbol.Request, use func(*Binary) error) error {
	if request.Binary.Kind != symbol.UserFile {
		return nil
	}
	for _, address := range request.Addresses {
		if address.Mapping < 0 || address.Mapping >= len(request.Mappings) {
			return fmt.Errorf("%s: an address refers to mapping %d of %d", request.Binary.Name, address.Mapping, len(request.Mappings))
		}
	}
	b := s.take(request.Binary)
	if b == nil {
		b = s.find(ctx, request.Binary, s.query(request))
	}
	if len(request.Addresses) == 0 {
		return errors.Join(use(b), b.Close())
	}
	if b.image != nil && b.image.Large() {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-ctx.Done():
		}
	}
	err := ctx.Err()
	if err == nil {
		err = cmp.Or(use(b), ctx.Err()) // a search that was cut short must not pass for a miss
	}
	if err != nil {
		return errors.Join(err, b.Close())
	}
	return s.keep(request.Binary, b)
}

func (s *Symbolizer) take(binary symbol.Binary) *Binary {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.kept, func(k keptBinary) bool { return k.Binary == binary })
	if i < 0 {
		return nil
	}
	b := s.kept[i].open
	s.kept = slices.Delete(s.kept, i, i+1)
	return b
}

func (s *Symbolizer) keep(binary symbol.Binary, b *Binary) error {
	s.mu.Lock()
	s.kept = append(s.kept, keptBinary{binary, b})
	s.mu.Unlock()
	return s.closeAllBut(max(s.options.KeepOpen, 0))
}

func (s *Symbolizer) closeAllBut(count int) error {
	s.mu.Lock()
	surplus := max(len(s.kept)-count, 0)
	oldest := s.kept[:surplus]
	s.kept = slices.Clone(s.kept[surplus:])
	s.mu.Unlock()
	var errs []error
	for _, k := range oldest {
		errs = append(errs, k.open.Close())
	}
	return errors.Join(errs...)
}

// Flush closes the binaries that were kept open and ends the external tools. It implements symbol.Flusher.
func (s *Symbolizer) Flush() error { return errors.Join(s.closeAllBut(0), s.tools.Flush()) }
