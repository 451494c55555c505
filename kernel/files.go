package kernel

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spool"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/kernel/internal/unpack"
	"github.com/profsym/profsym/symbol"
)

// wanted describes a vmlinux or a module. Unlike a program, either may be compressed as a whole,
// and either says which release it is of.
type wanted struct {
	label      string // a pseudo-name to show progress under
	id         symbol.BuildID
	candidates iter.Seq[candidate]

	// inspect returns the release that a file tells, if any, or why it is not this sort of file.
	inspect func(*object.File) (release string, err error)
	// fits may refuse a file that no build ID vouches for.
	fits func(*object.File) error
	// admitted, if set, sees each file that is of the right build.
	admitted func(*object.File)
}

// opened is an object file and the memory that it was decompressed into, if any.
type opened struct {
	*object.File
	unpacked *mmap.Region
	taken    bool // File has a new owner
}

func (o *opened) close() {
	if o == nil {
		return
	}
	if !o.taken {
		o.Close()
	}
	if o.taken = true; o.unpacked != nil {
		o.unpacked.Close()
	}
}

// A fileSearch is one run of findFile.
type fileSearch struct {
	*job
	wanted
	doubt string // why the identity is unverified
	best  *opened
	tried map[string]bool
}

// findFile returns the richest file of the wanted build, which the caller closes, or nil.
// Without a build ID, the first candidate that fits decides the build.
func (j *job) findFile(w wanted) *opened {
	s := &fileSearch{job: j, wanted: w, tried: map[string]bool{}}
	var packed []candidate
	for c := range w.candidates {
		// Once there is an ID to search by, decompressing is the last resort.
		if _, isPacked := unpack.TrimSuffix(c.path); isPacked && s.id != "" && !c.given {
			packed = append(packed, c)
		} else {
			s.try(c)
		}
		if s.done() || s.best != nil && s.id == "" {
			break
		}
	}
	if !s.done() {
		s.askFinder()
	}
	for _, c := range packed {
		if !s.done() {
			s.try(c)
		}
	}
	return s.best
}

func (s *fileSearch) done() bool { return s.ctx.Err() != nil || s.best != nil && s.best.HasDWARF() }

func (s *fileSearch) try(c candidate) {
	if s.tried[c.path] || !s.present(c, symbol.RoleObject) {
		return
	}
	s.tried[c.path] = true
	file, err := s.open(c.path)
	if err != nil {
		attempt := locate.Failure(c.path, symbol.RoleObject, err)
		if errors.Is(err, object.ErrNotObject) && c.given {
			attempt.Detail = "it is not an ELF file; a boot image such as vmlinuz or bzImage has no symbols"
		}
		s.record(attempt)
		return
	}
	if err := mmap.Guard(func() error { return s.admit(file.File, c) }); err != nil {
		s.refuse(c.path, symbol.RoleObject, err.Error())
		file.close()
		return
	}
	s.keep(file)
}

// admit returns why a file is not of the wanted build, or else learns its identity.
func (s *fileSearch) admit(file *object.File, c candidate) error {
	if s.id.Matches(file.BuildID) && file.Type != object.Relocatable {
		return nil // spares the search for a banner
	}
	release, err := s.inspect(file)
	switch {
	case err != nil:
		return err
	case s.id.Matches(file.BuildID):
	case release != "" && s.release != "" && release != s.release && !c.anyRelease:
		return fmt.Errorf("it is of Linux %s, but the recording is of Linux %s", release, s.release)
	case s.id != "" && file.BuildID == "":
		return fmt.Errorf("it has no build ID, and the recorded one is %s", s.id)
	case s.id != "":
		return fmt.Errorf("it is of another build: its build ID is %s, not %s", file.BuildID, s.id)
	case release == "" && s.release != "" && !c.given && !s.namesRelease(c.path) && !slices.Contains(s.finder.Config().SymbolPaths, c.path):
		return fmt.Errorf("neither it nor its path says that it is of Linux %s, and the recording has no build ID for it", s.release)
	default:
		if err := s.fits(file); err != nil {
			return err
		}
		s.id, s.doubt = file.BuildID, "matched by name: the recording has no build ID for it"
		if release != "" && release == s.release {
			s.doubt = "matched by its release: the recording has no build ID for it"
		}
	}
	if s.admitted != nil {
		s.admitted(file)
	}
	return nil
}

// keep makes a file of the right build the best, unless it adds nothing.
func (s *fileSearch) keep(file *opened) {
	if s.best != nil && !file.HasDWARF() && (s.best.HasSymtab || !file.HasSymtab) {
		file.close()
		return
	}
	s.best.close()
	s.best = file
	attempt := symbol.Attempt{Path: file.Path, Role: symbol.RoleObject, Outcome: symbol.OK, Unverified: s.doubt != "", Detail: s.doubt}
	if !file.HasDWARF() {
		attempt.Outcome = symbol.NoDebugInfo
	}
	s.record(attempt)
}

// askFinder searches by build ID and debug link, in every place that any binary is looked for.
func (s *fileSearch) askFinder() {
	query := locate.Query{Name: s.label, BuildID: s.id}
	if s.best != nil && s.best.unpacked == nil {
		query.Paths = []string{s.best.Path}
	} else if s.id == "" {
		return
	}
	files, attempts := s.finder.Find(s.ctx, query)
	for _, attempt := range attempts {
		if !attempt.Used() && !s.tried[attempt.Path] {
			s.record(attempt)
		}
	}
	for _, file := range files.List() {
		s.keep(&opened{File: file})
	}
}

func (s *fileSearch) open(path string) (*opened, error) {
	if _, packed := unpack.TrimSuffix(path); !packed {
		file, err := s.finder.Open(path, "", "")
		return &opened{File: file}, err
	}
	region, err := s.decompress(path)
	if err != nil {
		return nil, err
	}
	file, err := object.Parse(path, region.Data, object.Options{MaxDecompressed: s.finder.Config().MaxDecompressed})
	if err != nil {
		return nil, errors.Join(err, region.Close())
	}
	return &opened{File: file, unpacked: region}, nil
}

// decompress goes through a scratch file, so that a large one costs no more memory than a plain one would.
func (s *fileSearch) decompress(path string) (*mmap.Region, error) {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := unpack.Reader(s.ctx, file, s.finder.Config().MaxDecompressed)
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	defer content.Close()
	magic := make([]byte, 4)
	if _, err := io.ReadFull(content, magic); err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	} else if string(magic) != elf.ELFMAG {
		return nil, object.ErrNotObject
	}
	scratch, err := spool.Create()
	if err != nil {
		return nil, fmt.Errorf("no scratch file to decompress it into: %s", err.Error()) // not to be taken for the file's own absence
	}
	defer scratch.Close()
	size, err := io.Copy(scratch, io.MultiReader(bytes.NewReader(magic), content))
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return mmap.Map(scratch.File, size)
}
