package pdb

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spans"
)

// The kinds of symbol record.
const (
	symThunk32      = 0x1102
	symPub32        = 0x110e
	symLProc32      = 0x110f
	symGProc32      = 0x1110
	symTrampoline   = 0x112c
	symSepCode      = 0x1132
	symLProc32ID    = 0x1146
	symGProc32ID    = 0x1147
	symInlineSite   = 0x114d
	symLProc32DPC   = 0x1155
	symLProc32DPCID = 0x1156
	symInlineSite2  = 0x115d
)

// The kinds of C13 subsection.
const (
	debugLines             = 0xf2
	debugFileChecksums     = 0xf4
	debugInlineeLines      = 0xf6
	debugCrossScopeImports = 0xf7
	debugCrossScopeExports = 0xf8
)

// A module is the debug info of one object file. It is indexed when an address first falls into it.
type module struct {
	name                            string
	stream                          stream
	symbolsSize, linesAt, linesSize uint64

	once       sync.Once
	symbols    []byte
	code       spans.Table // each value is the offset in symbols of a procedure, thunk, trampoline or separated code
	c13        []byte
	lineTables spans.Table // each value is the offset in c13 of a DEBUG_S_LINES subsection's length
	checksums  []byte
	inlinees   map[uint32]declaration // by ID, as its inline sites have it
	imports    []importList
	exports    []byte
}

// A declaration is where an inlined function begins.
type declaration struct {
	file uint32 // an offset into the module's checksums
	line uint32
}

// A code record is a symbol that covers code.
type codeRecord struct {
	kind        uint16
	start, size uint64
	name        string
	children    uint64 // the offset of the first record in its scope
	end         uint64 // the offset of the record that closes its scope; 0 if it has none
	// other is the function that separated code belongs to, or the one that a trampoline jumps to.
	other uint64
}

func (r *codeRecord) isGlobal() bool { return r.kind == symGProc32 || r.kind == symGProc32ID }

// module returns the module with an index, ready for lookups.
func (f *file) module(index int) *module {
	m := &f.modules[index]
	m.once.Do(func() {
		m.symbols = m.stream.read(0, m.symbolsSize)
		m.c13 = m.stream.read(m.linesAt, m.linesSize)
		err := errors.Join(f.indexSymbols(m), f.indexSubsections(m))
		if m.stream.size > 0 && m.linesAt+m.linesSize > m.stream.size {
			err = errors.New("its stream is cut off")
		}
		if err != nil {
			f.noteDamage(index, err)
		}
		entries := len(m.code) + len(m.lineTables) + len(m.inlinees)
		f.size.Add(m.stream.heapSize(m.symbols) + m.stream.heapSize(m.c13) + int64(entries)*int64(unsafe.Sizeof(spans.Span{})))
	})
	return m
}

// indexSymbols finds the outermost records that cover code, and skips what they enclose.
func (f *file) indexSymbols(m *module) error {
	if len(m.symbols) == 0 {
		return nil
	}
	const signatureC13 = 4
	c := binread.New(m.symbols, false)
	if c.U32() != signatureC13 {
		return errors.New("its symbols are older than CodeView 13")
	}
	var list []spans.Span
	for c.Len() > 0 {
		at := c.Pos()
		record, ok := f.nextCodeRecord(&c)
		if ok {
			list = append(list, spans.Span{Low: record.start, High: record.start + record.size, Value: at})
		}
		if record.end > c.Pos() {
			c.Seek(record.end)
		}
	}
	m.code = spans.Flatten(list)
	if c.Failed() {
		return errors.New("a symbol record is cut off")
	}
	return nil
}

// nextCodeRecord consumes a symbol record, and reports whether it covers code.
func (f *file) nextCodeRecord(c *binread.Cursor) (r codeRecord, isCode bool) {
	var body binread.Cursor
	r.kind, body = nextRecord(c)
	r.children = c.Pos()
	var offset, otherOffset uint32
	var section, otherSection uint16
	switch r.kind {
	case symGProc32, symLProc32, symGProc32ID, symLProc32ID, symLProc32DPC, symLProc32DPCID:
		body.Skip(4) // pParent
		r.end = uint64(body.U32())
		body.Skip(4) // pNext
		r.size = uint64(body.U32())
		body.Skip(12) // DbgStart, DbgEnd, typind
		offset = body.U32()
		section = body.U16()
		body.Skip(1) // flags
		r.name = binread.View(body.CString())
	case symThunk32:
		body.Skip(4) // pParent
		r.end = uint64(body.U32())
		body.Skip(4) // pNext
		offset = body.U32()
		section = body.U16()
		r.size = uint64(body.U16())
		body.Skip(1) // ord
		r.name = binread.View(body.CString())
	case symSepCode:
		body.Skip(4) // pParent
		r.end = uint64(body.U32())
		r.size = uint64(body.U32())
		body.Skip(4) // scf
		offset = body.U32()
		otherOffset = body.U32()
		section = body.U16()
		otherSection = body.U16()
	case symTrampoline:
		body.Skip(2) // trampType
		r.size = uint64(body.U16())
		offset = body.U32()
		otherOffset = body.U32()
		section = body.U16()
		otherSection = body.U16()
	default:
		return r, false
	}
	r.other, _ = f.codeAddress(otherSection, otherOffset)
	r.start, isCode = f.codeAddress(section, offset)
	return r, isCode && !body.Failed()
}

// codeRecordAt decodes a record that indexSymbols found.
func (f *file) codeRecordAt(m *module, offset uint64) codeRecord {
	c := binread.At(m.symbols, offset, false)
	record, _ := f.nextCodeRecord(&c)
	return record
}

// indexSubsections finds the line tables, the file checksums and the declarations of inlined functions.
func (f *file) indexSubsections(m *module) error {
	var list []spans.Span
	c := binread.New(m.c13, false)
	for c.Len() > 0 {
		kind := c.U32()
		at := c.Pos()
		body := c.Sub(uint64(c.U32()))
		align(&c)
		switch kind {
		case debugLines:
			offset := body.U32()
			start, isCode := f.codeAddress(body.U16(), offset)
			body.Skip(2) // flags
			if isCode {
				list = append(list, spans.Span{Low: start, High: start + uint64(body.U32()), Value: at})
			}
		case debugFileChecksums:
			m.checksums = body.Rest()
		case debugInlineeLines:
			m.readInlinees(body)
		case debugCrossScopeImports:
			m.readImports(body)
		case debugCrossScopeExports:
			m.exports = body.Rest()
		}
	}
	m.lineTables = spans.Flatten(list)
	if c.Failed() {
		return errors.New("a line table is cut off")
	}
	return nil
}

func (m *module) readInlinees(c binread.Cursor) {
	const signatureExtraFiles, entrySize = 1, 12
	hasExtraFiles := c.U32() == signatureExtraFiles
	if m.inlinees == nil {
		m.inlinees = make(map[uint32]declaration, c.Len()/entrySize)
	}
	for c.Len() >= entrySize {
		inlinee := c.U32()
		m.inlinees[inlinee] = declaration{file: c.U32(), line: c.U32()}
		if hasExtraFiles {
			c.Skip(4 * uint64(c.U32()))
		}
	}
}

// fileName returns the file with an offset into a module's checksums, or "".
func (f *file) fileName(m *module, offset uint32) string {
	c := binread.At(m.checksums, uint64(offset), false)
	nameAt := c.U32()
	if c.Failed() {
		return ""
	}
	return f.name(nameAt)
}

// name returns the string at an offset in the /names stream, or "".
func (f *file) name(offset uint32) string {
	name := f.fileNames[min(uint64(offset), uint64(len(f.fileNames))):]
	return binread.View(binread.StringAt(name[:min(len(name), maxName)], 0))
}
