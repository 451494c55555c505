package object

import (
	"bytes"
	"debug/macho"
	"errors"
	"fmt"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/symbol"
)

// What debug/macho does not name, from <mach-o/loader.h>.
const (
	machOTypeDSYM macho.Type = 0xa

	machOCommandUUID           macho.LoadCmd = 0x1b
	machOCommandFunctionStarts macho.LoadCmd = 0x26

	machOProtectExecute = 4

	machOSectionType     = 0xff
	machOZeroFill        = 0x01
	machOLargeZeroFill   = 0x0c
	machOThreadZeroFill  = 0x12
	machOHasInstructions = 0x80000000 | 0x400
	machODebugSection    = 0x02000000
)

// machOHeader mirrors mach_header.
type machOHeader struct {
	bigEndian bool
	addrSize  int
	cpu       macho.Cpu
	subtype   uint32
	kind      macho.Type
	flags     uint32
	commands  []machOCommand
}

type machOCommand struct {
	kind macho.LoadCmd
	body binread.Cursor
}

// machOMagic tells how a thin file is encoded. The size is 0 for any other file.
func machOMagic(data []byte) (addrSize int, bigEndian bool) {
	for _, big := range [...]bool{false, true} {
		c := binread.New(data, big)
		switch c.U32() {
		case macho.Magic32:
			return 4, big
		case macho.Magic64:
			return 8, big
		}
	}
	return 0, false
}

func isMachO(data []byte) bool {
	addrSize, _ := machOMagic(data)
	return addrSize != 0 || isUniversal(data)
}

func readMachOHeader(data []byte) (machOHeader, error) {
	var h machOHeader
	h.addrSize, h.bigEndian = machOMagic(data)
	if h.addrSize == 0 {
		return h, ErrNotObject
	}
	c := binread.At(data, 4, h.bigEndian)
	h.cpu = macho.Cpu(c.U32())
	h.subtype = c.U32()
	h.kind = macho.Type(c.U32())
	count := c.U32()
	size := c.U32()
	h.flags = c.U32()
	c.Skip(uint64(h.addrSize) - 4) // reserved
	table := c.Sub(uint64(size))
	for i := uint32(0); i < count && !table.Failed(); i++ {
		kind := macho.LoadCmd(table.U32())
		size := uint64(table.U32())
		h.commands = append(h.commands, machOCommand{kind, table.Sub(size - 8)})
	}
	if table.Failed() {
		return h, errors.New("the Mach-O load commands are damaged or cut off")
	}
	return h, nil
}

func (h *machOHeader) uuid() symbol.BuildID {
	for _, command := range h.commands {
		if command.kind == machOCommandUUID {
			return symbol.BuildIDOf(command.body.Bytes(16))
		}
	}
	return ""
}

// arch returns Apple's name for the architecture.
func (h *machOHeader) arch() string {
	const haswell, pointerAuthentication, arm64With32BitPointers = 8, 2, 0x0200000c
	switch subtype := h.subtype & 0xffffff; { // the top byte is capability bits
	case h.cpu == macho.CpuAmd64 && subtype == haswell:
		return "x86_64h"
	case h.cpu == macho.CpuAmd64:
		return "x86_64"
	case h.cpu == macho.Cpu386:
		return "i386"
	case h.cpu == macho.CpuArm64 && subtype == pointerAuthentication:
		return "arm64e"
	case h.cpu == arm64With32BitPointers:
		return "arm64_32"
	case h.cpu == macho.CpuArm && subtype >= 9 && subtype <= 12:
		return "armv7" + [...]string{"", "f", "s", "k"}[subtype-9]
	}
	return strings.ToLower(strings.TrimPrefix(h.cpu.String(), "Cpu"))
}

// SliceName returns Apple's name for the architecture of a Mach-O file, such as arm64e, and "" for ELF.
func (f *File) SliceName() (name string) {
	_ = mmap.Guard(func() error { // a file that has become unreadable has none
		h, err := readMachOHeader(f.data)
		if err == nil {
			name = h.arch()
		}
		return err
	})
	return name
}

// parseMachO reads a thin file, or one slice of a universal one, which then stands for the whole file.
func (f *File) parseMachO() error {
	slice, err := chooseSlice(f.data, f.options)
	if err != nil {
		return err
	}
	h := slice.header
	f.data = slice.data
	f.MachO = true
	f.AddrSize = h.addrSize
	f.BigEndian = h.bigEndian
	f.BuildID = h.uuid()
	f.Arch = NormalArch(h.arch())
	f.DebugOnly = h.kind == machOTypeDSYM
	// The sections of an object file have addresses too.
	if fixed := h.kind == macho.TypeObj || h.kind == macho.TypeExec && h.flags&macho.FlagPIE == 0; !fixed {
		f.Type = Shared
	}
	f.Sections = []*Section{{}} // they count from 1
	table := machOSymbols{file: f}
	for _, command := range h.commands {
		switch c := command.body; command.kind {
		case macho.LoadCmdSegment, macho.LoadCmdSegment64:
			if err := f.parseMachOSegment(c); err != nil {
				return err
			}
		case macho.LoadCmdSymtab:
			offset := uint64(c.U32())
			count := uint64(c.U32())
			table.entries = f.slice(offset, count*table.entrySize())
			table.names = f.slice(uint64(c.U32()), uint64(c.U32())) // stroff, strsize
			if count > 0 && (table.entries == nil || table.names == nil) {
				return errors.New("the symbol table lies outside the file; it may be cut off")
			}
		case machOCommandFunctionStarts:
			table.starts = f.slice(uint64(c.U32()), uint64(c.U32()))
		}
	}
	f.HasSymtab = table.hasLocal()
	f.symbols = table.all
	f.GoBuildID = f.goBuildIDInText()
	return nil
}

// goBuildIDInText finds the ID that Go's linker puts, in quotes, near the start of the code.
func (f *File) goBuildIDInText() symbol.BuildID {
	const searched = 32 << 10 // as far as `go tool buildid` looks
	text := f.Section(".text")
	if text == nil || f.Section(".go.buildinfo") == nil {
		return ""
	}
	_, rest, _ := bytes.Cut(text.raw[:min(len(text.raw), searched)], []byte("\xff Go build ID: \""))
	id, _, closed := bytes.Cut(rest, []byte("\"\n \xff"))
	if !closed {
		return ""
	}
	return symbol.BuildIDOf(id)
}

// parseMachOSegment reads a segment_command and its sections.
func (f *File) parseMachOSegment(c binread.Cursor) error {
	name := string(binread.Padded(c.Bytes(16)))
	s := Segment{Addr: c.Uint(f.AddrSize), MemSize: c.Uint(f.AddrSize), Offset: c.Uint(f.AddrSize), FileSize: c.Uint(f.AddrSize), Align: 4 << 10}
	c.Skip(4) // maxprot
	s.Executable = c.U32()&machOProtectExecute != 0
	count := c.U32()
	c.Skip(4) // flags
	if f.Arch == "aarch64" {
		s.Align = 16 << 10
	}
	loaded := name != "__PAGEZERO" && name != "__DWARF" && s.MemSize > 0
	if loaded {
		f.Segments = append(f.Segments, s)
	}
	for i := uint32(0); i < count && !c.Failed(); i++ {
		if err := f.parseMachOSection(&c, loaded); err != nil {
			return err
		}
	}
	if c.Failed() {
		return fmt.Errorf("the load command of segment %q is cut off", name)
	}
	return nil
}

func (f *File) parseMachOSection(c *binread.Cursor, loaded bool) error {
	name := string(binread.Padded(c.Bytes(16)))
	c.Skip(16) // segname
	s := &Section{Addr: c.Uint(f.AddrSize), Size: c.Uint(f.AddrSize)}
	offset := uint64(c.U32())
	s.Align = 1 << (c.U32() % 64)
	c.Skip(8) // reloff, nreloc
	flags := c.U32()
	c.Skip(4 + uint64(f.AddrSize)) // reserved
	s.Allocated = loaded && flags&machODebugSection == 0
	s.Executable = flags&machOHasInstructions != 0
	kind := flags & machOSectionType
	// A dSYM lists the binary's sections at offset 0.
	if offset != 0 && s.Size != 0 && kind != machOZeroFill && kind != machOLargeZeroFill && kind != machOThreadZeroFill {
		s.raw = f.slice(offset, s.Size)
		if s.raw == nil {
			return fmt.Errorf("section %q lies outside the file; it may be cut off", name)
		}
	}
	f.nameSection(s, []byte(elfSectionName(name)))
	f.Sections = append(f.Sections, s)
	return nil
}

// elfSectionName returns the ELF name of a section, whose Mach-O name is cut at 16 bytes.
func elfSectionName(name string) string {
	rest, ok := strings.CutPrefix(name, "__")
	if !ok {
		return name
	}
	if strings.HasPrefix(rest, "go_") {
		return ".go." + rest[len("go_"):]
	}
	if prefix, cut, _ := strings.Cut(rest, "_"); len(name) == 16 && (prefix == "debug" || prefix == "zdebug") {
		for _, whole := range [...]string{"str_offsets", "line_str", "rnglists", "loclists", "pubnames", "pubtypes"} {
			if strings.HasPrefix(whole, cut) {
				return "." + prefix + "_" + whole
			}
		}
	}
	return "." + rest
}
