// Package symbol is profsym's vocabulary: what is asked of a source of symbols and what it answers.
//
// The structs here may gain fields; write their literals with field names. The lists of constants may
// grow too, so a source gives an empty result for a [Kind] or [Space] that it does not know.
// No interface gains a method.
package symbol

import (
	"context"
	"time"
)

// A Symbolizer names the addresses of one binary. It is safe for concurrent use.
//
// A missing or damaged file is not an error but an [Attempt] in the result. An error means that the
// work could not be done at all, as when the context has ended.
//
// A request without addresses asks only which files would be used: the result has attempts alone.
type Symbolizer interface {
	Symbolize(ctx context.Context, request Request) (Result, error)
}

// A Request is one binary, every place where it was mapped, and the addresses seen there.
type Request struct {
	Env       Environment
	Binary    Binary
	Mappings  []Mapping
	Addresses []Address
}

// Environment describes the machine that recorded a profile. What the input does not say is zero.
type Environment struct {
	OSRelease string // as uname -r prints it
	Arch      string // as uname -m prints it
	Hostname  string
	Start     time.Time // when the recording began, or a time shortly before
	End       time.Time // when it ended, or a time shortly after
	Kernel    Kernel

	// FromLog says that the addresses are a log's stack traces. Logs travel, and tell nothing of their machine,
	// so a system library of this machine serves a binary without a build ID only where the addresses speak for it.
	FromLog bool
}

// Kernel describes the kernel that ran during a recording.
type Kernel struct {
	BuildID       BuildID
	Anchor        string // a symbol, such as _text, whose run-time address is known; empty if there is none
	AnchorAddress uint64
	End           uint64   // where the recorder ended the kernel's mapping, which a reader may have stretched; 0 if unknown
	Modules       []Module // those loaded when the recording began
	Kallsyms      string   // a local copy of /proc/kallsyms that the recorder saved with the input, if any
}

// A Module is a loaded kernel module.
type Module struct {
	Name        string // its recorded path, or [name]
	BuildID     BuildID
	Start, Size uint64
}

// Binary identifies a body of code.
type Binary struct {
	Kind    Kind
	Name    string // the path or pseudo-name that the profile records
	BuildID BuildID

	// These tell apart files of one name that have no build ID. Each is 0 if unknown.
	Inode      uint64
	Device     uint64 // the major number in the upper 32 bits, and the minor in the lower
	Generation uint64 // of the inode, whose number a file system may reuse
}

// Kind says what sort of code a [Binary] is.
type Kind int

// The kinds of code.
const (
	UserFile     Kind = iota // a program, a library or the vdso
	UserJIT                  // code that a process generated
	KernelImage              // the core kernel, and kernel addresses that nothing else claims
	KernelModule             // a loadable module
	KernelJIT                // code that the kernel generated: BPF programs and trampolines
)

// InKernel reports whether code of this kind runs in the kernel.
func (k Kind) InKernel() bool { return k == KernelImage || k == KernelModule || k == KernelJIT }

// A Mapping is one place where a binary lay in memory.
type Mapping struct {
	Space        Space
	Start, Limit uint64 // its extent in memory
	Offset       uint64 // the exact file offset of Start
	StartOffset  uint64 // where the binary begins in the mapped file; not 0 inside an archive
	LoadBias     uint64 // p_vaddr - p_offset, as the producer saw it; for RelativePC only
	PID          int    // a process that held the mapping, or 0
	JITDump      string // for UserJIT: the recorded path of the process's jitdump file, if any
	Code         *Code  // for KernelJIT: what the recording says of the code
	Symbol       string // for SymbolOffset: the linker's name of the function
	SymbolSize   uint64 // for SymbolOffset in the kernel: the distance to the next symbol, as an oops prints it
}

// Space says how the addresses of a [Mapping] are counted.
type Space int

// The address spaces.
const (
	RunTime      Space = iota // as the processor saw them: the file offset is Value - Start + Offset
	LinkTime                  // as in the binary's symbol table
	ModuleOffset              // from the lowest address that the binary loads
	RelativePC                // Perfetto's rel_pc

	// SymbolOffset counts from Mapping.Symbol, as logs do, and wraps around for the byte before it.
	// In a program the symbol is an exported one, and a Start other than 0 has the low 12 bits of its address.
	// A request about the kernel has no other mappings beside these.
	SymbolOffset
)

// Code describes one life of a piece of generated kernel code.
type Code struct {
	Name  string
	Lines []CodeLine // sorted by address; may be empty
}

// A CodeLine gives the source line of generated code from a run-time address up to the next CodeLine.
type CodeLine struct {
	Address uint64
	File    string
	Line    int
	Column  int
}

// An Address is a place in code. A return address has already been moved back into its call.
type Address struct {
	Mapping int // index into Request.Mappings
	Value   uint64
	Time    uint64  // for UserJIT: when it ran, in the recording's nanoseconds; 0 if unknown
	Caller  bool    // it was a return address, so in the right file a call lies there
	Leaf    bool    // a sample was taken exactly there, so in the right file an instruction begins there
	Weight  float64 // how much of the profile depends on it; heavier binaries are served first
}

// A Result answers a [Request].
type Result struct {
	// Frames has one entry for each address of the request, innermost frame first, and empty where
	// nothing is known. It may be nil if nothing at all is known. Entries may share memory with each other.
	Frames   [][]Frame
	Attempts []Attempt
}

// A Frame is one function at an address: the one whose code it is, or one inlined there.
type Frame struct {
	LinkageName   string // the linker's name, mangled; Function stands in where there is none
	Function      string // the bare source name, where debug info has one
	QualifiedName string // Function with its namespaces and classes, where debug info has no linkage name to tell them
	File          string
	Line          int // 0 if unknown
	Column        int
	Discriminator int
	StartFile     string // where the function is declared; without debug info, what the symbol table says of a local one
	StartLine     int
	Offset        uint64 // outermost frame only: the address's distance from the start of its symbol

	// Disambiguator tells apart functions of one name for which debug info has no linkage name. Its value means nothing else.
	// With a StartLine, it differs between declarations on that line. Without one, it differs between functions,
	// but also between the compilation units that have the same function. It is 0 if unknown or not needed.
	Disambiguator uint32
}

// HasName reports whether frames name a function.
func HasName(frames []Frame) bool {
	for i := range frames {
		if frames[i].LinkageName != "" {
			return true
		}
	}
	return false
}

// HasLines reports whether frames have a source position, so that no other source could add to them.
// Compilers give some instructions line 0 of a file on purpose, and that counts.
func HasLines(frames []Frame) bool {
	for i := range frames {
		if frames[i].Line != 0 || frames[i].File != "" {
			return true
		}
	}
	return false
}
