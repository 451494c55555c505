package perfdata

import (
	"bytes"
	"math"
	"sort"
	"strconv"

	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// FileType is simpleperf's DsoType.
type FileType uint32

// The types that differ from an ELF file in how addresses are counted.
const (
	FileKernel    FileType = 0 // run-time addresses
	FileModule    FileType = 1
	FileDex       FileType = 3 // file offsets
	FileSymbolMap FileType = 4 // run-time addresses, from a perf-PID.map
)

// noOffset is the MinOffset of a file for which simpleperf saved none.
const noOffset = math.MaxUint64

// A SavedFile is the symbols that simpleperf saved of one file: as a rule, those that samples hit.
type SavedFile struct {
	Type FileType

	minAddress uint64 // the lowest address of code
	minOffset  uint64 // where that lies in the file or, for a module, in its memory
	symbols    []savedSymbol
	sorted     bool
}

type savedSymbol struct {
	address, size uint64
	name          string
}

// AddressOf turns a distance into a mapping of the file, which starts at a file offset, into the address that symbols use.
func (f *SavedFile) AddressOf(distance, mappedFrom uint64) uint64 {
	switch {
	case f.Type == FileDex:
		return distance + mappedFrom
	case f.minOffset == noOffset:
		return distance + f.minAddress
	}
	return distance + mappedFrom - f.minOffset + f.minAddress
}

// Find returns the symbol at an address and the distance from its start, or "". The file may be nil.
func (f *SavedFile) Find(address uint64) (name string, offset uint64) {
	if f == nil {
		return "", 0
	}
	if !f.sorted {
		spans.SortBy(f.symbols, func(s *savedSymbol) uint64 { return s.address })
		f.sorted = true
	}
	next := sort.Search(len(f.symbols), func(i int) bool { return f.symbols[i].address > address })
	if next == 0 {
		return "", 0
	}
	s := &f.symbols[next-1]
	if address-s.address >= s.size {
		return "", 0
	}
	return s.name, address - s.address
}

// readSavedFiles reads a section of entries that each follow their size.
func (info *Info) readSavedFiles(c *binread.Cursor, parse func(entry *binread.Cursor) (path string, file *SavedFile)) {
	if info.Simpleperf.Files == nil {
		info.Simpleperf.Files = map[string]*SavedFile{}
	}
	for c.Len() > 0 {
		entry := c.Sub(uint64(c.U32()))
		path, file := parse(&entry)
		if entry.Failed() || c.Failed() {
			c.Fail()
			return
		}
		info.Simpleperf.Files[path] = file
	}
}

// parseFileStruct reads an entry of FEAT_FILE.
func parseFileStruct(c *binread.Cursor) (string, *SavedFile) {
	path := string(c.CString())
	f := &SavedFile{Type: FileType(c.U32()), minAddress: c.U64(), minOffset: noOffset}
	for count := c.U32(); count > 0 && !c.Failed(); count-- {
		f.symbols = append(f.symbols, savedSymbol{address: c.U64(), size: uint64(c.U32()), name: string(c.CString())})
	}
	if f.Type != FileDex && c.Len() > 0 {
		f.minOffset = c.U64()
	}
	return path, f
}

// parseFileFeature reads an entry of FEAT_FILE2, which is a FileFeature message.
func parseFileFeature(c *binread.Cursor) (string, *SavedFile) {
	const (
		filePath, fileType, fileMinAddress, fileSymbol, fileELF, fileModule = 1, 2, 3, 4, 6, 7
		symbolAddress, symbolSize, symbolName                               = 1, 2, 3
		detailOffset                                                        = 1
	)
	m := wire.Decode(c.Rest())
	f := &SavedFile{Type: FileType(m.Uint(fileType)), minAddress: m.Uint(fileMinAddress)}
	whole := m.Whole
	for fields := wire.Walk(m.Data); fields.Next(); {
		switch fields.Number {
		case fileSymbol:
			s := wire.Decode(fields.Bytes())
			f.symbols = append(f.symbols, savedSymbol{address: s.Uint(symbolAddress), size: s.Uint(symbolSize), name: s.Text(symbolName)})
			whole = whole && s.Whole
		case fileELF, fileModule:
			detail := wire.Decode(fields.Bytes())
			f.minOffset = detail.Uint(detailOffset)
			whole = whole && detail.Whole
		}
	}
	if !whole {
		c.Fail()
	}
	return m.Text(filePath), f
}

// parseKallsyms reads a copy of /proc/kallsyms. A function ends at the next symbol of any type.
func parseKallsyms(list []byte) *SavedFile {
	f := &SavedFile{Type: FileKernel, sorted: true}
	for line := range bytes.Lines(list) {
		fields := bytes.Fields(line)
		if len(fields) < 3 {
			continue
		}
		address, err := strconv.ParseUint(string(fields[0]), 16, 64)
		if err != nil || address == 0 {
			continue
		}
		s := savedSymbol{address: address}
		if name := string(fields[2]); bytes.ContainsAny(fields[1], "tTwW") && name != "_etext" && name != "_einittext" {
			s.name = name
		}
		if !bytes.HasPrefix(fields[2], []byte("$")) { // Arm's mapping symbols lie inside functions
			f.symbols = append(f.symbols, s)
		}
	}
	spans.SortBy(f.symbols, func(s *savedSymbol) uint64 { return s.address })
	for i := 1; i < len(f.symbols); i++ {
		s, previous := &f.symbols[i], &f.symbols[i-1]
		previous.size = s.address - previous.address
		if previous.size == 0 && s.name == "" {
			s.name = previous.name
		}
	}
	return f
}
