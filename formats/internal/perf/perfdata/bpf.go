package perfdata

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/btf"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

// Offsets in struct bpf_prog_info.
const (
	progID             = 4
	progBTFID          = 128
	progLineCount      = 148
	progLines          = 152
	progLineAddresses  = 160
	progAddressCount   = 168
	progLineRecordSize = 172
)

// progHasLines is the bits of line_info and jited_line_info in perf's mask of saved arrays.
const progHasLines = 1<<6 | 1<<7

// A btfBlob is a program's type information, which also holds its file names. It is parsed on first use.
type btfBlob struct {
	raw  []byte
	spec *btf.Spec
}

func (b *btfBlob) load() *btf.Spec {
	// The library would also take an ELF file, and inflate whatever that holds.
	if raw := b.raw; raw != nil && !bytes.HasPrefix(raw, []byte("\x7fELF")) {
		b.spec, _ = btf.LoadSpecFromReader(bytes.NewReader(raw)) // damaged BTF only costs the lines
	}
	b.raw = nil
	return b.spec
}

func (info *Info) readBPFPrograms(c *binread.Cursor) {
	for count := c.U32(); count > 0 && !c.Failed(); count-- {
		entry := c.Rest()
		infoSize, dataSize := uint64(c.U32()), uint64(c.U32())
		c.Skip(8) // the mask of arrays
		fields := c.Sub(infoSize)
		fields.Seek(progID)
		c.Skip(dataSize)
		if !c.Failed() {
			info.bpfPrograms[fields.U32()] = bytes.Clone(entry[:len(entry)-c.Len()])
		}
	}
}

// BPFLines returns the line table of a BPF program and its subprograms, sorted by address.
// It is empty if the capture does not hold it.
func (info *Info) BPFLines(program uint32) []symbol.CodeLine {
	c := binread.New(info.bpfPrograms[program], info.BigEndian)
	infoSize := uint64(c.U32())
	c.Skip(4)
	arrays := c.U64()
	fields := c.Bytes(infoSize)
	field := func(offset uint64, size int) uint64 {
		at := binread.At(fields, offset, info.BigEndian)
		return at.Uint(size)
	}
	count, blob := field(progLineCount, 4), info.btf[uint32(field(progBTFID, 4))]
	if arrays&progHasLines != progHasLines || count != field(progAddressCount, 4) ||
		field(progLineRecordSize, 4) != uint64(btf.LineInfoSize) || blob == nil {
		return nil
	}
	spec := blob.load()
	if spec == nil {
		return nil
	}
	// perf has turned the pointers into offsets into what follows the fields.
	records := binread.At(c.Rest(), field(progLines, 8), info.BigEndian)
	addresses := binread.At(c.Rest(), field(progLineAddresses, 8), info.BigEndian)
	var order binary.ByteOrder = binary.LittleEndian
	if info.BigEndian {
		order = binary.BigEndian
	}
	sources, err := btf.LoadLineInfos(bytes.NewReader(records.Rest()), order, uint32(count), spec)
	if err != nil || uint64(addresses.Len()) < 8*count {
		return nil
	}
	lines := make([]symbol.CodeLine, len(sources))
	for i, source := range sources {
		lines[i] = symbol.CodeLine{
			Address: addresses.U64(),
			File:    source.Line.FileName(), Line: int(source.Line.LineNumber()), Column: int(source.Line.LineColumn()),
		}
	}
	slices.SortStableFunc(lines, func(a, b symbol.CodeLine) int { return cmp.Compare(a.Address, b.Address) })
	return lines
}
