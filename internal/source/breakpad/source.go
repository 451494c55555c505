// Package breakpad names addresses from Breakpad's text symbol files.
package breakpad

import (
	"context"
	"slices"
	"sync"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Source answers requests for one binary. It keeps the file that it found, or the knowledge
// that there is none, until it is closed or asked about another binary.
type Source struct {
	finder *locate.Finder
	layout *object.File

	mu       sync.Mutex
	searched bool
	binary   symbol.Binary
	file     *symbolFile // nil if there is none; else the last attempt is its own
	attempts []symbol.Attempt
}

// New returns a source. Layout is the binary or its debug file, which must stay open, or nil if neither was found.
func New(finder *locate.Finder, layout *object.File) *Source {
	return &Source{finder: finder, layout: layout}
}

// Close releases the file. The frames that were returned stay valid.
func (s *Source) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forget()
}

func (s *Source) forget() error {
	file := s.file
	s.searched, s.file, s.attempts = false, nil, nil
	return file.close()
}

// Symbolize implements [symbol.Symbolizer].
func (s *Source) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind != symbol.UserFile || len(s.finder.Config().SymbolPaths) == 0 {
		return symbol.Result{}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.searched || s.binary != request.Binary {
		if err := s.forget(); err != nil {
			return symbol.Result{}, err
		}
		s.file, s.attempts = find(ctx, s.finder, request.Binary, s.layout)
		s.binary, s.searched = request.Binary, ctx.Err() == nil
	}
	result := symbol.Result{Attempts: slices.Clone(s.attempts)}
	if s.file == nil {
		return result, ctx.Err()
	}
	attempt := &result.Attempts[len(result.Attempts)-1]
	var queries []query
	err := mmap.Guard(func() (err error) {
		if err := s.file.index(ctx); err != nil {
			return err
		}
		if queries, err = s.place(ctx, &request); err != nil {
			return err
		}
		result.Frames, err = s.file.lookUp(ctx, queries, len(request.Addresses))
		return err
	})
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil:
		*attempt, result.Frames = locate.Failure(attempt.Path, symbol.RoleBreakpad, err), nil
	case len(queries) == 0 && len(request.Addresses) > 0 && s.layout == nil:
		attempt.Outcome, attempt.Detail = symbol.Unavailable, "neither it nor the profile says where the binary's addresses count from"
		attempt.Remedy = "give the binary too, even stripped, with --symbol-path"
	case len(s.file.functions) == 0:
		attempt.Outcome = symbol.NoDebugInfo
	}
	return result, nil
}
