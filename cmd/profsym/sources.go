package main

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/internal/base/text"
)

// sourceFlags are the flags that say where symbols come from. Every command takes them.
type sourceFlags struct {
	options               profsym.Options
	noDebuginfod, noCache bool
	scratchCache          bool // the cache lasts for this run only
}

// define adds the flags. For lookup they have no short forms, since llvm-symbolizer's win there.
func (f *sourceFlags) define(set *pflag.FlagSet, withShort bool) {
	short := func(letter string) string {
		if withShort {
			return letter
		}
		return ""
	}
	o := &f.options
	set.StringArrayVarP(&o.SymbolPaths, "symbol-path", short("s"), nil, "a file, or a folder or archive to search by `PATH`, base name and build ID; repeatable")
	set.StringVar(&o.Sysroot, "sysroot", "", "the recording machine's root `DIR`; also --symfs")
	set.StringVar(&o.Sysroot, "symfs", "", "")
	set.Lookup("symfs").Hidden = true
	set.StringVar(&o.Kernel.Kallsyms, "kallsyms", "", "a kallsyms or System.map `FILE`; plain or compressed")
	set.StringVarP(&o.Kernel.Vmlinux, "vmlinux", short("k"), "", "the kernel's `FILE` with debug info")
	set.StringVar(&o.Kernel.OSRelease, "os-release", "", "the kernel's `RELEASE`, where the input does not say")
	set.StringArrayVar(&o.Userspace.DSYMHints, "dsym-hint", nil, "`PATH` of a dSYM bundle or a folder of them; repeatable")
	set.StringVar(&o.Userspace.DefaultArch, "default-arch", "", "the `ARCH` to take from a universal Mach-O file")
	set.StringArrayVar(&o.DebuginfodURLs, "debuginfod-url", nil, "`URL` of a debuginfod server; repeatable (default $DEBUGINFOD_URLS)")
	set.BoolVar(&f.noDebuginfod, "no-debuginfod", false, "ask no debuginfod server")
	set.StringArrayVar(&o.SymbolServerURLs, "symbol-server", nil, "`URL` of a symbol store that has PDB files; repeatable")
	set.StringArrayVar(&o.Userspace.ExternalTools, "external-tool", nil, "`PATH` of an llvm-symbolizer, addr2line or atos to ask last; repeatable")
	set.Var((*proguardMaps)(&o.ProguardMaps), "proguard-map", "the mapping `FILE` of ProGuard or R8, or PACKAGE=FILE; repeatable (default $PERFETTO_PROGUARD_MAP)")
	set.BoolVar(&f.noCache, "no-cache", false, "neither read nor write the cache")
	set.StringVar(&o.CacheDir, "cache-dir", "", "the cache's `DIR` (default profsym in the user's cache folder)")
	set.Var((*byteSize)(&o.CacheSize), "cache-limit", "evict from the cache above this `SIZE` (default 10G)")
	set.Var((*byteSize)(&o.MaxDecompressed), "max-decompressed", "refuse data that decompresses to more than this `SIZE` (default 16G)")
}

// cacheDir returns the cache's folder, or "" if there is none.
func (f *sourceFlags) cacheDir() string {
	switch {
	case f.noCache:
		return ""
	case f.options.CacheDir != "":
		return f.options.CacheDir
	}
	caches, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	// Where sudo keeps the caller's home, root's private folders in it would lock the caller out.
	if owner.IsSudoCallers(caches) {
		root, err := user.LookupId("0")
		if err != nil {
			return ""
		}
		caches = filepath.Join(root.HomeDir, ".cache")
	}
	return filepath.Join(caches, "profsym")
}

// useScratchCache gives a run without a cache a folder for its indexes, until remove is called. Failing only costs speed.
func (f *sourceFlags) useScratchCache() (remove func()) {
	folder, err := os.MkdirTemp("", "profsym-cache-")
	if err != nil {
		return func() {}
	}
	f.noCache, f.scratchCache, f.options.CacheDir = false, true, folder
	return func() { _ = os.RemoveAll(folder) }
}

// open returns the symbolizer that the flags and the environment ask for.
// The optional paths are searched after the user's own, if they exist.
func (f *sourceFlags) open(console *console, optional ...string) (*profsym.Symbolizer, error) {
	o := f.options
	o.DeferIndexing = true // until the outputs are in place
	o.CacheDir, o.Progress, o.Notify = f.cacheDir(), console.progress, console.notify
	for _, variable := range []string{"PPROF_BINARY_PATH", "PERFETTO_BINARY_PATH", "BREAKPAD_SYMBOL_DIR"} {
		optional = append(optional, filepath.SplitList(os.Getenv(variable))...)
	}
	for _, path := range optional {
		if _, err := os.Stat(path); err == nil {
			o.SymbolPaths = append(o.SymbolPaths, path)
		}
	}
	switch {
	case f.noDebuginfod:
		o.DebuginfodURLs = nil
	case len(o.DebuginfodURLs) == 0:
		o.DebuginfodURLs = strings.Fields(os.Getenv("DEBUGINFOD_URLS"))
	}
	if len(o.ProguardMaps) == 0 {
		for _, entry := range filepath.SplitList(os.Getenv("PERFETTO_PROGUARD_MAP")) {
			m := parseProguardMap(entry)
			if _, err := os.Stat(m.Path); err == nil {
				o.ProguardMaps = append(o.ProguardMaps, m)
			}
		}
	}
	s, err := profsym.New(o)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, usageError{err}
	}
	return s, err
}

// proguardMaps is the repeatable flag --proguard-map.
type proguardMaps []profsym.ProguardMap

func (p *proguardMaps) Set(text string) error {
	m := parseProguardMap(text)
	if m.Path == "" {
		return errors.New("want FILE or PACKAGE=FILE")
	}
	*p = append(*p, m)
	return nil
}

func (p *proguardMaps) String() string { return "" }
func (p *proguardMaps) Type() string   { return "FILE" }

// parseProguardMap reads FILE or PACKAGE=FILE. The name of an existing file may hold a "=".
func parseProguardMap(text string) profsym.ProguardMap {
	packageName, path, hasPackage := strings.Cut(text, "=")
	if _, err := os.Stat(text); err == nil || !hasPackage || strings.ContainsAny(packageName, `/\`) {
		return profsym.ProguardMap{Path: text}
	}
	return profsym.ProguardMap{Path: path, Package: packageName}
}

// A byteSize is a flag such as 512M or 2GiB.
type byteSize int64

func (b *byteSize) Set(value string) error {
	size, err := text.ParseSize(value)
	*b = byteSize(size)
	return err
}

func (b *byteSize) String() string { return strconv.FormatInt(int64(*b), 10) }
func (b *byteSize) Type() string   { return "SIZE" }
