// Package pdb names addresses from Microsoft's program databases: procedures, lines, inline sites and publics.
//
// The names of records and fields are those of Microsoft's cvinfo.h and of LLVM's "The PDB File Format".
package pdb

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/symstore"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// The streams that have fixed numbers.
const (
	infoStream = 1
	tpiStream  = 2
	dbiStream  = 3
	ipiStream  = 4
)

// Format returns the PDB's row among the formats of symbol files.
func Format() source.Format {
	return source.Format{
		Role: symbol.RolePDB, Paths: paths, Identify: identify, IDOf: idOf, Open: open,
		Recorded: func(image *object.File) string { return image.PDBPath },
		Beside:   true, OnSymbolServers: true, AskedFirst: true,
	}
}

// paths returns the places of a symbol store's tree, and then the plain names. The name is an image's or its PDB's.
func paths(name string, id symbol.BuildID) (found []string) {
	if !object.IsWindowsName(name) {
		return nil
	}
	names := []string{name}
	if extension := path.Ext(name); !strings.EqualFold(extension, ".pdb") {
		names = []string{strings.TrimSuffix(name, extension) + ".pdb", name + ".pdb"}
	}
	for _, name := range names {
		inStore := symstore.Paths(name, id)
		found = append(found, inStore...)
		for _, place := range inStore { // a store with index2.txt has one more level
			found = append(found, path.Join(place[:2], place))
		}
	}
	return append(append(found, names...), names[0][:len(names[0])-1]+"_")
}

func idOf(file *object.File) symbol.BuildID {
	if !file.IsPE() {
		return ""
	}
	return file.BuildID
}

func identify(path string, head []byte) []symbol.BuildID {
	if checkMagic(head) != nil {
		return nil
	}
	id, err := ReadID(path)
	if err != nil || id == "" {
		return nil
	}
	return []symbol.BuildID{id}
}

// ReadID returns the GUID and age of a PDB file.
func ReadID(path string) (id symbol.BuildID, err error) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return "", err
	}
	defer region.Close()
	err = mmap.Guard(func() error {
		container, err := readMSF(region.Data)
		if err == nil {
			id, err = readID(container)
		}
		return err
	})
	return id, err
}

// readID takes the age from the DBI stream. Tools that add to a PDB raise the info stream's, which then is not the image's.
func readID(container *msf) (symbol.BuildID, error) {
	info := container.stream(infoStream).cursorAt(8, 20)
	age := info.U32()
	guid := info.Bytes(16)
	if info.Failed() {
		return "", errors.New("its info stream is cut off")
	}
	dbi := container.stream(dbiStream).cursorAt(8, 4)
	if linked := dbi.U32(); linked != 0 {
		age = linked
	}
	return object.PDBID([16]byte(guid), age), nil
}

// A file is an open PDB. Its addresses are relative virtual ones, from before any reordering that OMAP describes.
type file struct {
	path   string
	region *mmap.Region
	binary *object.File // may be nil
	base   uint64       // the image's, or 0 without one
	isI386 bool

	sections      []section
	omap          []byte // from the image's addresses to the file's; empty if they are the same
	modules       []module
	modulesByName func() map[string]int
	contributions spans.Table // of code; see contributionValue
	frameTables   []frameTable
	publics       publics
	types, ids    typeStream
	fileNames     []byte // the strings of the /names stream

	size atomic.Int64

	mu     sync.Mutex
	damage error // in the first module that had any
	broken int   // that module's index
}

func open(_ context.Context, path string, binary *object.File) (source.File, error) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, region: region, binary: binary}
	if binary != nil {
		f.base = binary.Base()
	}
	if err := mmap.Guard(func() error { return f.read(region.Data) }); err != nil {
		return nil, errors.Join(err, region.Close())
	}
	return f, nil
}

func (f *file) read(data []byte) error {
	container, err := readMSF(data)
	if err != nil {
		return err
	}
	if err := f.readInfo(container); err != nil {
		return err
	}
	f.modulesByName = sync.OnceValue(f.indexModules)
	f.types.open(container, tpiStream, &f.size)
	f.ids.open(container, ipiStream, &f.size)
	return f.readDBI(container)
}

// readInfo finds the /names stream in the info stream's hash table, and checks the feature codes that follow that.
func (f *file) readInfo(container *msf) error {
	const headerSize, minimalDebugInfo = 28, 0x494e494d
	c := container.stream(infoStream).cursor()
	c.Skip(headerSize)
	keys := c.Bytes(uint64(c.U32()))
	count := c.U32()
	c.Skip(4)                   // capacity
	c.Skip(4 * uint64(c.U32())) // which buckets are present
	c.Skip(4 * uint64(c.U32())) // and which deleted
	var names stream
	for i := uint32(0); i < count && !c.Failed(); i++ {
		key := binread.At(keys, uint64(c.U32()), false)
		number := c.U32()
		const wanted = "/names\x00"
		if string(key.Bytes(uint64(len(wanted)))) == wanted {
			names = container.stream(number)
		}
	}
	if c.Failed() {
		return errors.New("its info stream is cut off")
	}
	for c.Len() >= 4 {
		if c.U32() == minimalDebugInfo {
			return errors.New("it is a fast-link PDB, which leaves the debug info in the object files; link with /DEBUG:FULL")
		}
	}
	header := names.cursorAt(8, 4) // after the signature and the hash version
	f.fileNames = names.read(12, uint64(header.U32()))
	f.size.Add(names.heapSize(f.fileNames))
	return nil
}

// LinkAddress implements [source.Layout]. Without the image, addresses count from its start.
func (f *file) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	return object.ImageOffset(m, value)
}

// HasLines implements [source.File].
func (f *file) HasLines() bool {
	for i := range f.modules {
		if f.modules[i].linesSize > 0 {
			return true
		}
	}
	return false
}

// noteDamage keeps the error of the first module that has one, in whatever order they are read.
func (f *file) noteDamage(module int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage == nil || module < f.broken {
		f.damage = fmt.Errorf("module %d: %w", module, err)
		f.broken = module
	}
}

// Attempts implements [source.Table].
func (f *file) Attempts() []symbol.Attempt {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage == nil {
		return nil
	}
	return []symbol.Attempt{locate.Failure(f.path, symbol.RolePDB, f.damage)}
}

// Size implements [source.Table].
func (f *file) Size() int64 { return f.size.Load() }

// Close implements [source.Table].
func (f *file) Close() error { return f.region.Close() }
