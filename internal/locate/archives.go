package locate

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/symbol"
)

// This file decides which archives a search looks into. Listing one can take a minute, so plain files go first.

// A knownArchive is an archive under the symbol paths, or at a recorded path.
type knownArchive struct {
	*archive.Archive
	path  string
	given bool // it is a symbol path itself
}

// WithFile calls use with the path of a local file that has the content of a path, or of a member's label.
// A member's file may be removed once use returns, so use must open or map it.
func (f *Finder) WithFile(ctx context.Context, path string, use func(local string) error) error {
	return f.archives.WithFile(ctx, path, use)
}

func (f *Finder) archiveAt(path string) knownArchive {
	return knownArchive{f.archives.At(path), path, slices.Contains(f.config.SymbolPaths, path)}
}

// listings yields the listings of the archives that pass a test, in order. It reads a few at a time.
func listings(ctx context.Context, archives []knownArchive, worthIt func(knownArchive) bool) iter.Seq2[knownArchive, *archive.Listing] {
	return func(yield func(knownArchive, *archive.Listing) bool) {
		const atOnce = 8 // each may hold hundreds of megabytes of decompressed blocks
		for few := range slices.Chunk(archives, min(runtime.GOMAXPROCS(0), atOnce)) {
			found := make([]*archive.Listing, len(few))
			err := parallel.Each(ctx, len(few), len(few), func(_, i int) error {
				if worthIt(few[i]) {
					found[i] = few[i].List(ctx)
				}
				return nil
			})
			for i, listing := range found {
				if err != nil || listing != nil && !yield(few[i], listing) {
					return
				}
			}
		}
	}
}

// mayHold returns a test that rules out the packages that declare other build IDs.
func mayHold(ctx context.Context, id symbol.BuildID) func(knownArchive) bool {
	const longestGNU = 40 // digits; Go's own IDs are longer, and no package declares them
	key := id.Key()
	return func(a knownArchive) bool {
		declared := a.Declared(ctx)
		return len(declared) == 0 || len(id) > longestGNU || slices.ContainsFunc(declared, func(own symbol.BuildID) bool { return own.Key() == key })
	}
}

// mayHoldSupplement returns the tests for a dwz file, which a package need not declare.
// The archive that holds the debug file goes first, and the query's paths lie in that.
func mayHoldSupplement(ctx context.Context, query Query) []func(knownArchive) bool {
	holdsDebugFile := func(a knownArchive) bool {
		return slices.ContainsFunc(query.Paths, func(path string) bool {
			holder, _, isMember := archive.Split(path)
			return isMember && filepath.Clean(holder) == filepath.Clean(a.path)
		})
	}
	return []func(knownArchive) bool{holdsDebugFile, mayHold(ctx, query.BuildID), func(knownArchive) bool { return true }}
}

// membersWithID yields the labels of the members that may have an ID, from the archives that pass each test in turn.
func (f *Finder) membersWithID(ctx context.Context, id symbol.BuildID, rounds ...func(knownArchive) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		archives := f.archivesByContent(ctx)
		for _, worthIt := range rounds {
			for a, listing := range listings(ctx, archives, worthIt) {
				for _, member := range listing.WithID(id) {
					if !yield(archive.Label(a.path, member)) {
						return
					}
				}
			}
		}
	}
}

// membersNamed returns the labels of the members with any of these base names, in the order of the names.
// A package that declares build IDs holds only debug files, which are found by those.
func membersNamed(ctx context.Context, archives []knownArchive, givenOnly bool, names []string) []string {
	labels := make([][]string, len(names))
	worthIt := func(a knownArchive) bool { return a.given || !givenOnly && len(a.Declared(ctx)) == 0 }
	for a, listing := range listings(ctx, archives, worthIt) {
		for i, name := range names {
			for _, member := range listing.Named(name) {
				labels[i] = append(labels[i], archive.Label(a.path, member))
			}
		}
	}
	return slices.Concat(labels...)
}

// kernelMembers returns the labels of all members of the archives that were given, or are named like a kernel's.
func kernelMembers(ctx context.Context, archives []knownArchive) (labels []string) {
	worthIt := func(a knownArchive) bool {
		return archive.MayHoldKernel(a.path) || a.given && len(a.Declared(ctx)) == 0
	}
	for a, listing := range listings(ctx, archives, worthIt) {
		for _, member := range listing.Members {
			labels = append(labels, archive.Label(a.path, member))
		}
	}
	return labels
}

// contentsOf returns the labels of an archive's members, or else the file itself.
func (f *Finder) contentsOf(ctx context.Context, file string) (paths []string) {
	for _, member := range f.archives.At(file).List(ctx).Members {
		paths = append(paths, archive.Label(file, member))
	}
	if len(paths) == 0 {
		return []string{file}
	}
	return paths
}

// Binaries returns the labels of an archive's members that have an ID, without kernel modules, and the archive's damage.
func (f *Finder) Binaries(ctx context.Context, file string) (labels []string, err error) {
	listing := f.archives.At(file).List(ctx)
	for _, member := range listing.Members {
		if len(member.IDs) > 0 && !archive.IsModule(member.Name) {
			labels = append(labels, archive.Label(file, member))
		}
	}
	return labels, cmp.Or(ctx.Err(), listing.Err())
}

// inArchives is the costliest local search.
func (s *search) inArchives() (found bool) {
	if s.id == "" || s.hasEnough() {
		return false
	}
	rounds := []func(knownArchive) bool{mayHold(s.ctx, s.id)}
	if s.query.Supplement {
		rounds = mayHoldSupplement(s.ctx, s.query)
	}
	for label := range s.membersWithID(s.ctx, s.id, rounds...) {
		found = true
		s.tryCatalogued(label)
		if s.hasEnough() {
			break
		}
	}
	return found
}

// recordUnread tells of the archives that were not read to their ends, since they may hold what is missing.
func (s *search) recordUnread() {
	const enough = 20 // of a build tree's
	var archives []knownArchive
	if s.id != "" {
		archives = s.archivesByContent(s.ctx)
	} else {
		s.withCatalog(s.ctx, func(c *catalog) { archives = c.archives[:c.byEnding] })
	}
	abandoned := 0
	for a, listing := range listings(s.ctx, archives, mayHold(s.ctx, s.id)) {
		switch {
		case listing.Damage != "":
			s.recordDamage(a, listing)
		case listing.Nested != "":
			s.Attempts = append(s.Attempts, symbol.Attempt{
				Path: a.path, Role: s.Role, Outcome: symbol.Unavailable,
				Detail: fmt.Sprintf("it holds %.200q, and an archive within an archive is not searched", listing.Nested),
				Remedy: "give the inner file itself with --symbol-path",
			})
		case listing.Abandoned && abandoned < enough:
			abandoned++
			s.Attempts = append(s.Attempts, symbol.Attempt{
				Path: a.path, Role: s.Role, Outcome: symbol.NotInIndex,
				Detail: "this archive starts with no symbol file, and is read to its end only if --symbol-path names it",
			})
		}
	}
}

// recordDamage replaces what trying the archive as a binary has said of it.
func (s *search) recordDamage(a knownArchive, listing *archive.Listing) {
	s.Attempts = slices.DeleteFunc(s.Attempts, func(tried symbol.Attempt) bool { return tried.Path == a.path })
	attempt := symbol.Attempt{Path: a.path, Role: s.Role, Outcome: symbol.ParseError, Detail: listing.Damage}
	if !a.given && len(listing.Declared) == 0 { // nothing ties it to this binary, so a file of another build tells more
		attempt.Outcome = symbol.Unavailable
		attempt.Detail = "it may hold the file, but cannot be read: " + listing.Damage
	}
	s.Attempts = append(s.Attempts, attempt)
}

// inHintedArchive tries the members of a --dsym-hint that is an archive, as a dSYM often is. It reports whether it has any.
func (s *search) inHintedArchive(hint string) bool {
	if !archive.HasName(hint) || Missing(hint) != nil {
		return false
	}
	listing := s.archives.At(hint).List(s.ctx)
	for _, member := range listing.WithID(s.id) {
		s.try(Candidate{Path: archive.Label(hint, member)})
	}
	return len(listing.Members) > 0
}

// inRecordedAPK returns the library within an APK that lies at its recorded path in a root, if there is one.
// Producers write base.apk!libx.so or base.apk!/lib/ARCH/libx.so, or name the library only by its build ID.
func (s *search) inRecordedAPK(root Root) (Candidate, bool) {
	recorded, inside, _ := strings.Cut(s.recordedPath(), "!")
	if !archive.IsAPK(recorded) {
		return Candidate{}, false
	}
	local, err := root.Resolve(recorded)
	if err != nil || Missing(local) != nil {
		return Candidate{}, false
	}
	listing := s.archives.At(local).List(s.ctx)
	if listing.Damage != "" && len(listing.Members) == 0 {
		return Candidate{Path: local, Err: listing.Err(), Usual: true}, true
	}
	members := listing.WithID(s.id)
	if len(members) == 0 {
		members = listing.Named(path.Base(inside))
	}
	if len(members) == 0 {
		return Candidate{}, false
	}
	// An APK has a library for each architecture.
	fits := slices.IndexFunc(members, func(m archive.Member) bool {
		return "/"+m.Name == inside || m.Name == inside || path.Base(path.Dir(m.Name)) == androidABI(s.query.Arch)
	})
	return Candidate{Path: archive.Label(local, members[max(fits, 0)]), Usual: true}, true
}

func androidABI(arch string) string {
	switch arch {
	case "aarch64", "arm64":
		return "arm64-v8a"
	case "arm", "armv7l", "armv8l":
		return "armeabi-v7a"
	case "i386", "i686":
		return "x86"
	}
	return arch
}

// An APK is a file that may be the one from which a process mapped its libraries.
type APK struct {
	*archive.Listing
	Path   string
	Origin Origin
}

// APKs returns the files that a recorded APK could be, the most trusted first.
// One that is a symbol path itself may have any name, since Android installs each as base.apk.
func (f *Finder) APKs(ctx context.Context, query Query) (found []APK) {
	add := func(origin Origin, path string) {
		if Missing(path) == nil && !slices.ContainsFunc(found, func(known APK) bool { return known.Path == path }) {
			found = append(found, APK{f.archives.At(path).List(ctx), path, origin})
		}
	}
	for _, path := range query.Paths {
		if archive.IsAPK(path) {
			add(Given, path)
		}
	}
	name := f.newSearch(ctx, nil, query).recordedPath()
	for _, root := range append(slices.Clone(query.Roots), f.config.Root) {
		if local, err := root.Resolve(name); err == nil && root != "" {
			add(Mirrored, local)
		}
	}
	var namesakes []string
	f.withCatalog(ctx, func(c *catalog) { namesakes = c.byName[BaseName(name)] })
	for _, path := range slices.Concat(namesakes, f.config.SymbolPaths) {
		if archive.IsAPK(path) {
			add(InSymbolPath, path)
		}
	}
	if f.config.Root == "" {
		add(OnThisMachine, name)
	}
	return found
}
