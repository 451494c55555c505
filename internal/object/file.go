// Package object reads the containers that code and debug info come in: ELF, Mach-O and PE.
//
// A file is mapped, and every name and byte slice that it hands out points into the mapping, and is valid until Close.
// Callers read them under mmap.Guard.
package object

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"strings"
	"unsafe"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/symbol"
)

// ErrNotObject is the error for a file of any other format.
var ErrNotObject = errors.New("not an ELF, Mach-O or PE file")

// Options says how to open a file.
type Options struct {
	// Of a universal Mach-O file, the slice with BuildID is taken, else that of Arch.
	BuildID symbol.BuildID
	Arch    string
	// MaxDecompressed bounds each section; 0 means limit.Decompressed.
	MaxDecompressed int64
}

// Type is what a file was linked as.
type Type int

// The types of file.
const (
	Executable  Type = iota // runs at its link-time addresses
	Shared                  // a library or a position-independent program
	Relocatable             // a kernel module or an object file: its sections have no addresses yet
)

// A File is an open binary or debug file. It is safe for concurrent use.
type File struct {
	Path      string
	Info      fs.FileInfo // nil for a file that is not on disk
	BuildID   symbol.BuildID
	GoBuildID symbol.BuildID // the bytes of the ID that Go's linker writes, in hex
	PDBPath   string         // where the linker of a PE file wrote its PDB; may be empty
	Arch      string         // as uname -m prints it on Linux: x86_64, i386, aarch64, arm, riscv64, s390x, ...
	Type      Type
	MachO     bool
	BigEndian bool
	AddrSize  int
	Segments  []Segment  // the loadable ones, in the file's order
	Sections  []*Section // by section number

	// DebugOnly is set where the code was taken out, as in a separate debug file.
	DebugOnly bool
	// HasSymtab is set where Symbols lists local functions too, not only exported ones.
	HasSymtab bool

	data    []byte
	region  *mmap.Region
	options Options
	pe      *peImage // nil for the other formats
	symbols func(yield func(Symbol) bool)
	// PT_GNU_EH_FRAME, which leads to the unwind tables; size 0 without one.
	ehFrameHeader    Segment
	dynamic          Segment // PT_DYNAMIC
	noSectionHeaders bool    // Sections is made from the program headers
}

// A Segment is a part of the file that is loaded into memory.
type Segment struct {
	Addr, MemSize    uint64
	Offset, FileSize uint64
	Align            uint64
	Executable       bool
}

// A Symbol is a name that the linker defined.
type Symbol struct {
	Name       string
	Source     string // the file that a local symbol was compiled from, if the table says
	Addr, Size uint64 // Size is 0 if the file does not say
	SectionEnd uint64 // no symbol reaches past this
	Kind       SymbolKind
	Binding    Binding
	Exported   bool // it comes from the table of exports, whose neighbours say nothing of its end
	Descriptor bool // Addr is that of a function descriptor; see [File.EntryPoint]
}

// SymbolKind is what a symbol names, the better name for code last.
type SymbolKind uint8

// The kinds of symbol.
const (
	Data     SymbolKind = iota
	Label               // a place in code that has no type
	Resolver            // an ifunc: the code chooses the function that has this name
	Function
)

// Binding is the linkage of a symbol, the strongest last.
type Binding uint8

// The bindings.
const (
	Local Binding = iota
	Weak
	Global
)

// Open maps a file. Its errors leave out the path, except those of the file system.
func Open(path string, options Options) (*File, error) {
	if path == OwnVDSO {
		image, err := ReadOwnVDSO()
		if err != nil {
			return nil, err
		}
		return Parse(path, image, options)
	}
	region, info, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	file, err := Parse(path, region.Data, options)
	if err != nil {
		return nil, errors.Join(err, region.Close())
	}
	file.region = region
	file.Info = info
	for _, section := range file.Sections {
		section.mapped = true
	}
	return file, nil
}

// Parse reads a file that is in memory. Path is only its label.
func Parse(path string, data []byte, options Options) (*File, error) {
	options.MaxDecompressed = cmp.Or(options.MaxDecompressed, limit.Decompressed)
	file := &File{Path: path, data: data, options: options}
	err := mmap.Guard(func() error {
		switch {
		case bytes.HasPrefix(data, []byte(elfMagic)):
			return file.parseELF()
		case isMachO(data):
			return file.parseMachO()
		case bytes.HasPrefix(data, []byte(dosMagic)):
			return file.parsePE()
		}
		return ErrNotObject
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Close unmaps the file and its decompressed sections. A nil file is already closed.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	var errs []error
	for _, section := range f.Sections {
		errs = append(errs, section.close())
	}
	if f.region != nil {
		errs = append(errs, f.region.Close())
	}
	return errors.Join(errs...)
}

// Size returns the anonymous memory that the file holds now: its sections as far as they are
// decompressed or relocated, and the data given to [Parse]. A file mapping does not count. A nil file holds none.
func (f *File) Size() int64 {
	if f == nil {
		return 0
	}
	size := int64(len(f.Sections)) * int64(unsafe.Sizeof(Section{}))
	if f.region == nil {
		size += int64(len(f.data))
	}
	for _, s := range f.Sections {
		switch {
		case s.Compressed():
			size += int64(s.decompressor.ready.Load())
		case s.relocated:
			size += int64(len(s.raw))
		}
	}
	return size
}

// Bytes returns the whole file.
func (f *File) Bytes() []byte { return f.data }

// Section returns the first section of this name that has content, or nil. Debug sections go by
// their ELF names, such as .debug_info, whatever the file calls them. A nil file has none.
func (f *File) Section(name string) *Section {
	if f == nil {
		return nil
	}
	for _, section := range f.Sections {
		if section.Name == name && len(section.raw) > 0 {
			return section
		}
	}
	return nil
}

// HasDWARF reports whether the file has DWARF that can give lines.
func (f *File) HasDWARF() bool {
	return f.Section(".debug_info") != nil && f.Section(".debug_line") != nil
}

// Symbols yields the defined symbols of every table in the file, in no order and perhaps twice.
func (f *File) Symbols() iter.Seq[Symbol] { return f.symbols }

// Loaded returns the bytes that are loaded at a link-time address, up to the end of their segment,
// or nil if the file does not hold them.
func (f *File) Loaded(address uint64) []byte {
	if f.DebugOnly {
		return nil
	}
	for _, segment := range f.Segments {
		if at := address - segment.Addr; at < segment.FileSize {
			return f.slice(segment.Offset+at, segment.FileSize-at)
		}
	}
	return nil
}

// EHFrameHeader returns the address of .eh_frame_hdr as the program headers give it, if they do.
func (f *File) EHFrameHeader() (address uint64, ok bool) {
	return f.ehFrameHeader.Addr, f.ehFrameHeader.MemSize > 0
}

// slice returns a part of the file, or nil if it is not all there.
func (f *File) slice(offset, size uint64) []byte {
	if length := uint64(len(f.data)); offset > length || size > length-offset {
		return nil
	}
	return f.data[offset : offset+size : offset+size]
}

// NormalArch returns the name that File.Arch has for an architecture, however uname, Go or Apple spell it.
func NormalArch(name string) string {
	switch {
	case name == "amd64", name == "x86-64", name == "x86_64h":
		return "x86_64"
	case name == "386", name == "x86", name == "i486", name == "i586", name == "i686":
		return "i386"
	case strings.HasPrefix(name, "arm64"):
		return "aarch64"
	case strings.HasPrefix(name, "arm"):
		return "arm"
	case name == "ppc64le":
		return "ppc64"
	}
	return name
}
