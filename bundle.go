package profsym

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// Bundle writes one archive with the input at path and every file that symbolizing it takes, for [Symbolizer.Open]
// on any machine. The report tells what the bundle will resolve, and so what could not be collected.
//
// A bundle holds kernel addresses and, for captures with copied stacks, the memory of those stacks.
func (s *Symbolizer) Bundle(ctx context.Context, w io.Writer, path string) (*report.Report, error) {
	if info, err := os.Stat(s.options.Kernel.Kallsyms); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: a bundle reads the kallsyms twice, so save it to a file first", s.options.Kernel.Kallsyms)
	}
	for _, m := range s.options.ProguardMaps {
		if info, err := os.Stat(m.Path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s: a bundle reads a ProGuard map twice, so save it to a file first", m.Path)
		}
	}
	in, err := input.Open(ctx, path, s.options.MaxDecompressed)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var collection bundle.Collection
	if head, _ := in.Head(); bundle.Recognize(head) {
		return nil, fmt.Errorf("%s: it is an archive already", path)
	}
	if err := collection.AddInput(path, in); err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s: %w", path, err))
	}
	from, err := s.unindexedSources()
	if err != nil {
		return nil, err
	}
	collection.WithFile = func(label string, use func(string) error) error { return from.store().Finder.WithFile(ctx, label, use) }
	p, err := s.read(ctx, path, in, from)
	if err != nil {
		return nil, errors.Join(err, from.flush())
	}
	defer p.Close()
	result, err := s.collect(ctx, p, &collection)
	if err == nil {
		s.options.Progress("writing the bundle")
		err = bundle.Write(ctx, w, collection.Manifest, collection.Members)
	}
	return result, errors.Join(err, from.flush())
}

// unindexedSources returns sources in which no index stands in for the files themselves. Downloads are cached as ever.
func (s *Symbolizer) unindexedSources() (*sources, error) {
	from, err := newSources(s.options)
	if err != nil {
		return nil, err
	}
	from.store().IgnoreIndexes()
	return from, nil
}

// collect symbolizes the input to learn which files that takes. Split DWARF shows only in doing it.
func (s *Symbolizer) collect(ctx context.Context, p *Profile, into *bundle.Collection) (*report.Report, error) {
	requests := p.content.Requests()
	found, err := s.probe(ctx, p.sources, requests)
	if err != nil {
		return nil, err
	}
	reports, err := s.Symbolize(ctx, p)
	if err != nil {
		return nil, err
	}
	used := map[symbol.Binary][]symbol.Attempt{}
	for _, usage := range p.content.Summary().Binaries {
		used[usage.Binary] = usage.Attempts
	}
	for i, request := range requests {
		into.AddBinary(request, slices.Concat(found[i].Attempts, used[request.Binary]))
	}
	for _, m := range s.options.ProguardMaps {
		into.AddProguardMap(m.Path, m.Package)
	}
	kernel := s.options.Kernel
	into.Manifest.Kallsyms = into.MemberOf(cmp.Or(kernel.Kallsyms, "/proc/kallsyms"))
	into.Manifest.Vmlinux = into.MemberOf(kernel.Vmlinux)
	into.Manifest.OSRelease = kernel.OSRelease
	into.Manifest.DefaultArch = s.options.Userspace.DefaultArch
	reports[0].Notes = append(reports[0].Notes, into.Notes...)
	return reports[0], nil
}

// readBundle unpacks a bundle and reads its input, with the bundle's files behind the user's own symbol paths.
func (s *Symbolizer) readBundle(ctx context.Context, name string, archive *input.Input) (*Profile, error) {
	defer archive.Close()
	unpacked, err := bundle.Unpack(ctx, archive, cmp.Or(s.options.MaxDecompressed, limit.Decompressed))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	proguardMaps, err := s.bundledProguardMaps(ctx, name, unpacked)
	if err != nil {
		return nil, errors.Join(err, unpacked.Close())
	}
	from, err := s.bundleSources(unpacked)
	if err != nil {
		return nil, errors.Join(err, unpacked.Close())
	}
	release := func() error { return errors.Join(from.flush(), unpacked.Close()) }
	in, err := input.Open(ctx, unpacked.Path(unpacked.Input), s.options.MaxDecompressed)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), release())
	}
	p, err := s.read(ctx, name, in, from)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	p.bundle = unpacked
	p.content.SetProguardMaps(proguardMaps...)
	return p, nil
}

func (s *Symbolizer) bundleSources(b *bundle.Unpacked) (*sources, error) {
	options := s.options
	options.SymbolPaths = append(slices.Clone(options.SymbolPaths), b.Path(bundle.SymbolsFolder))
	options.Sysroot = cmp.Or(options.Sysroot, b.Path(bundle.RootFolder)) // an empty root keeps this machine's own files out
	kernel := &options.Kernel
	kernel.Kallsyms = cmp.Or(kernel.Kallsyms, b.Path(b.Kallsyms))
	kernel.Vmlinux = cmp.Or(kernel.Vmlinux, b.Path(b.Vmlinux))
	kernel.OSRelease = cmp.Or(kernel.OSRelease, b.OSRelease)
	options.Userspace.DefaultArch = cmp.Or(options.Userspace.DefaultArch, b.DefaultArch)
	options.Userspace.PathFor = func(binary symbol.Binary) string {
		if own := s.options.Userspace.PathFor; own != nil {
			return cmp.Or(own(binary), b.ObjectFor(binary))
		}
		return b.ObjectFor(binary)
	}
	options.MemoryLimit = 0      // no other profile comes back to these files
	options.DeferIndexing = true // for good: what a bundle holds must not answer for other profiles
	from, err := newSources(options)
	if err != nil {
		return nil, err
	}
	from.chain = b.KeepDoubts(from.chain)
	return from, nil
}
