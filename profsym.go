// Package profsym gives a profile its names back. It reads pprof, perf.data, Perfetto and OTLP files and
// the stack traces in logs, resolves their kernel and user addresses, and writes them symbolized.
//
// This package does whole profiles. Package userspace opens single binaries, and package symbol has
// the interface through which a program adds a source of its own.
package profsym

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/demangled"
	"github.com/profsym/profsym/kernel"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// Options configures a [Symbolizer]. The zero value uses this machine's own files, no network and no cache.
// The functions are called concurrently.
type Options struct {
	// Where files are looked for, as in search.Options.
	SymbolPaths      []string
	Sysroot          string
	Confined         bool
	DebuginfodURLs   []string
	SymbolServerURLs []string
	CacheDir         string
	CacheSize        int64
	MaxDecompressed  int64
	Progress         func(status string)
	Notify           func(message string)

	// MemoryLimit is how many bytes the binaries may take that stay open between calls, vmlinux too.
	// With 0, a binary is closed as soon as no call uses it.
	MemoryLimit int64
	// DeferIndexing makes indexes wait for [Symbolizer.BuildIndexes]. Otherwise they are built in the background.
	DeferIndexing bool

	Kernel    kernel.Options
	Userspace userspace.Options

	// ProguardMaps give obfuscated Java frames their names. New reads them.
	ProguardMaps []ProguardMap

	// First and Last are sources of the caller's own, asked before and after profsym's for what still lacks lines.
	First, Last []symbol.Symbolizer

	// Filter keeps only some samples of each profile.
	Filter formats.Filter
	// Resymbolize also redoes frames that already have lines.
	Resymbolize bool
	// TotalsOnly saves time by not keeping when each sample was taken. Only Perfetto traces and perf-script text show that.
	TotalsOnly bool
}

// A Symbolizer opens and symbolizes profiles. It is safe for concurrent use; a single profile is not.
type Symbolizer struct {
	options      Options
	sources      *sources
	proguardMaps []*formats.ProguardMap
	names        demangled.Memo
}

// New returns a symbolizer. It fails if a path in the options does not exist, or another option is malformed.
func New(options Options) (*Symbolizer, error) {
	for _, path := range append([]string{options.Sysroot, options.Kernel.Kallsyms, options.Kernel.Vmlinux}, options.SymbolPaths...) {
		if _, err := os.Stat(path); path != "" && err != nil {
			return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
	}
	if info, err := os.Stat(options.Sysroot); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s: a sysroot is a folder; give an archive with --symbol-path, or mount an image", options.Sysroot)
	}
	if err := options.Filter.Validate(); err != nil {
		return nil, err
	}
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	proguardMaps, err := readProguardMaps(options)
	if err != nil {
		return nil, err
	}
	sources, err := newSources(options)
	if err != nil {
		return nil, err
	}
	return &Symbolizer{options: options, sources: sources, proguardMaps: proguardMaps}, nil
}

// OpenBinary opens one program or library, for link-time addresses of code and data.
// Options.First and Options.Last are not asked about it.
func (s *Symbolizer) OpenBinary(ctx context.Context, target userspace.Target) (*userspace.Binary, error) {
	return s.sources.userspace.Open(ctx, target)
}

// BinariesIn returns the programs, libraries and debug files in an archive as ARCHIVE!/NAME, which [Symbolizer.OpenBinary] takes.
// A damaged archive may give both names and an error. Its dwz files serve only if it is one of [Options.SymbolPaths].
func (s *Symbolizer) BinariesIn(ctx context.Context, archive string) ([]string, error) {
	names, err := s.sources.store().Finder.Binaries(ctx, archive)
	if err != nil {
		err = fmt.Errorf("%s: %w", archive, err)
	}
	return names, err
}

// BuildIndexes builds the indexes that [Options.DeferIndexing] has put off. One that fails is no error, and is not tried again soon.
func (s *Symbolizer) BuildIndexes(ctx context.Context) { s.sources.finder.BuildIndexes(ctx) }

// StopIndexing gives up the indexes that are being built in the background, and any later ones, so that Close need not wait.
func (s *Symbolizer) StopIndexing() { s.sources.store().StopIndexing() }

// LinkTime marks a source in Options.First or Options.Last as one that wants link-time addresses of programs and libraries,
// those that nm prints. That takes a file of the binary, even a stripped one. Without any, an address is left out.
func LinkTime(source symbol.Symbolizer) symbol.Symbolizer { return linkTime{source} }

type linkTime struct{ symbol.Symbolizer }

// Flush drops what is held in memory, such as the lists of the symbol folders, and ends external tools.
// The symbolizer stays usable, and then sees files that have appeared since.
func (s *Symbolizer) Flush() error {
	s.names.Trim(0)
	return s.sources.flush()
}

// Close releases all that the symbolizer holds. Profiles and binaries are closed by themselves.
func (s *Symbolizer) Close() error { return s.Flush() }

// sources is the chain that one set of options gives.
type sources struct {
	finder    *search.Finder
	userspace *userspace.Symbolizer
	chain     symbol.Chain
}

func newSources(o Options) (*sources, error) {
	finder := search.New(search.Options{
		SymbolPaths: o.SymbolPaths, Sysroot: o.Sysroot, DebuginfodURLs: o.DebuginfodURLs, SymbolServerURLs: o.SymbolServerURLs,
		CacheDir: o.CacheDir, CacheSize: o.CacheSize, MaxDecompressed: o.MaxDecompressed, Progress: o.Progress, Notify: o.Notify,
		MemoryLimit: o.MemoryLimit, DeferIndexing: o.DeferIndexing, Confined: o.Confined,
	})
	user, err := userspace.New(finder, o.Userspace)
	if err != nil {
		return nil, err
	}
	// Each of the two answers only its own kinds of code.
	chain := slices.Concat(o.First, symbol.Chain{kernel.New(finder, o.Kernel), user}, o.Last)
	for i, source := range chain {
		if marked, ok := source.(linkTime); ok {
			chain[i] = user.LinkTime(marked.Symbolizer)
		}
	}
	return &sources{finder, user, chain}, nil
}

func (s *sources) flush() error { return errors.Join(s.chain.Flush(), s.finder.Flush()) }

func (s *sources) store() *binaries.Store { return (*binaries.Store)(s.finder) }
