package pdb

import (
	"cmp"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
)

// A row gives the position of the code from an address up to the next row.
type row struct {
	address      uint64
	file         uint32 // an offset into the module's checksums
	line, column uint32
}

// A lineTable is one DEBUG_S_LINES subsection, decoded.
type lineTable struct {
	module *module
	offset uint64
	rows   []row // sorted
}

// rowsAround returns the rows of the line table that covers an address, which last until the next call.
func (w *worker) rowsAround(m *module, address uint64) []row {
	offset, ok := m.lineTables.Find(address)
	if !ok {
		return nil
	}
	if w.lines.module != m || w.lines.offset != offset {
		w.lines = lineTable{module: m, offset: offset, rows: w.appendRows(w.lines.rows[:0], m, offset)}
	}
	return w.lines.rows
}

// rowAt returns the last row at or before an address. In inlined code it has the line of the outermost call.
func (w *worker) rowAt(m *module, address uint64) (row, bool) {
	rows := w.rowsAround(m, address)
	next := sort.Search(len(rows), func(i int) bool { return rows[i].address > address })
	if next == 0 {
		return row{}, false
	}
	return rows[next-1], true
}

// appendRows merges the blocks of a subsection. Each has a run of lines in one file.
func (f *file) appendRows(rows []row, m *module, offset uint64) []row {
	const hasColumns, blockHeaderSize, lineMask = 1, 12, 1<<24 - 1
	c := binread.At(m.c13, offset, false)
	c = c.Sub(uint64(c.U32()))
	startOffset := c.U32()
	start, _ := f.codeAddress(c.U16(), startOffset)
	flags := c.U16()
	c.Skip(4) // cbCon
	for c.Len() > 0 {
		file := c.U32()
		count := uint64(c.U32())
		block := c.Sub(uint64(c.U32()) - blockHeaderSize)
		for lines := block.Sub(8 * count); lines.Len() > 0; {
			r := row{address: start + uint64(lines.U32()), file: file, line: realLine(lines.U32() & lineMask)}
			if flags&hasColumns != 0 {
				r.column = uint32(block.U16())
				block.Skip(2) // the end column
			}
			rows = append(rows, r)
		}
	}
	byAddress := func(a, b row) int { return cmp.Compare(a.address, b.address) }
	if !slices.IsSortedFunc(rows, byAddress) {
		slices.SortStableFunc(rows, byAddress)
	}
	return rows
}

// realLine returns 0 for the two numbers that tell a debugger how to step through generated code.
func realLine(line uint32) uint32 {
	if line == 0xfeefee || line == 0xf00f00 {
		return 0
	}
	return line
}
