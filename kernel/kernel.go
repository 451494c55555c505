// Package kernel names addresses in a recorded Linux kernel, its modules and its BPF programs.
//
// Lines come from vmlinux and the modules' debug files, and names for what those lack from a kallsyms
// or System.map. The recording may be of another machine: a file of another build or boot is refused.
package kernel

import (
	"context"
	"sync"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// Options names files to try before any that a search finds. The zero value names none.
type Options struct {
	// Kallsyms is a saved /proc/kallsyms or a System.map, plain or compressed. If it is of another
	// boot, it serves the core kernel only.
	Kallsyms string
	// Vmlinux is the kernel's ELF file.
	Vmlinux string
	// OSRelease is the kernel's release, as uname -r prints it, for requests that do not say.
	OSRelease string
}

// A Symbolizer answers requests of the kinds [symbol.KernelImage], [symbol.KernelModule] and
// [symbol.KernelJIT], whose addresses are run-time addresses or of the space [symbol.SymbolOffset].
// It is safe for concurrent use.
type Symbolizer struct {
	store   *binaries.Store
	finder  *locate.Finder
	options Options
	machine machine

	mu    sync.Mutex
	lists map[string]*list // by path
}

// New returns a symbolizer that searches the finder's places. It reads no file until a request needs it.
func New(finder *search.Finder, options Options) *Symbolizer {
	store := (*binaries.Store)(finder)
	return &Symbolizer{store: store, finder: store.Finder, options: options, machine: thisMachine()}
}

// Symbolize implements [symbol.Symbolizer]. A request of any other kind gets an empty result.
func (s *Symbolizer) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if !request.Binary.Kind.InKernel() {
		return symbol.Result{}, nil
	}
	j, err := s.newJob(ctx, request)
	if err != nil {
		return symbol.Result{}, err
	}
	defer j.close()
	switch {
	case j.bySymbol:
		j.symbolOffsets()
	case request.Binary.Kind == symbol.KernelModule:
		j.module()
	case request.Binary.Kind == symbol.KernelJIT:
		j.generated()
	default:
		j.core()
	}
	if err := ctx.Err(); err != nil {
		return symbol.Result{}, err
	}
	return symbol.Result{Frames: j.frames, Attempts: j.attempts}, nil
}

// Flush implements [symbol.Flusher]. It forgets the kallsyms that were read, and flushes the finder.
func (s *Symbolizer) Flush() error {
	s.mu.Lock()
	s.lists = nil
	s.mu.Unlock()
	return s.store.Flush()
}
