package dwarf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// A lineTable is the header of a unit's line program (section 6.2.4).
type lineTable struct {
	loaded          bool
	hasDefinedFiles bool // see readDefinedFiles
	encoding
	program binread.Cursor // empty if the unit has none

	opcodes        opcodeSet
	argumentCounts []byte

	folders, files []pathEntry // both by their numbers
}

// A pathEntry is an entry of the table's directories or file names.
type pathEntry struct {
	name   value
	folder uint64
	joined *string // the whole path, once it has been asked for
}

// lineTable returns the unit's table, reading it on first use.
func (u *unit) lineTable() *lineTable {
	t := &u.lines
	if t.loaded {
		return t
	}
	*t = lineTable{loaded: true, folders: t.folders[:0], files: t.files[:0]}
	if u.root.has(atStmtList) {
		offset := u.root.number(atStmtList)
		if err := t.read(u, offset); err != nil {
			t.program = binread.Cursor{}
			t.files = t.files[:0]
			u.fail(fmt.Errorf("line table at %#x: %w", offset, err))
		}
	}
	return t
}

func (t *lineTable) read(u *unit, offset uint64) error {
	c, offsetSize, err := u.file.record(u.file.line, offset)
	if err != nil {
		return err
	}
	t.encoding = encoding{version: c.U16(), offsetSize: offsetSize, addrSize: u.addrSize}
	if t.version < 2 || t.version > 5 {
		return fmt.Errorf("version %d is not one of 2 to 5", t.version)
	}
	if t.version == 5 {
		c.Skip(2) // address_size, segment_selector_size
	}
	headerLength := c.Uint(offsetSize)
	t.program = c
	t.program.Skip(headerLength)
	t.opcodes.minInstructionLength = c.U8()
	if t.version >= 4 {
		c.Skip(1) // maximum_operations_per_instruction
	}
	c.Skip(1) // default_is_stmt
	t.opcodes.lineBase = int8(c.U8())
	t.opcodes.lineRange = c.U8()
	t.opcodes.opcodeBase = c.U8()
	t.argumentCounts = c.Bytes(uint64(t.opcodes.opcodeBase) - 1)
	if t.version == 5 {
		t.folders = t.readPaths(&c, t.folders)
		t.files = t.readPaths(&c, t.files)
	} else {
		t.readOldPaths(&c)
	}
	if c.Failed() || t.program.Failed() || t.opcodes.lineRange == 0 {
		return errors.New("its header is damaged")
	}
	return nil
}

// readOldPaths reads the lists of versions 2 to 4, which count from 1.
func (t *lineTable) readOldPaths(c *binread.Cursor) {
	t.folders = append(t.folders, pathEntry{})
	t.files = append(t.files, pathEntry{})
	for start := c.Pos(); len(c.CString()) > 0; start = c.Pos() {
		t.folders = append(t.folders, pathEntry{name: value{number: start, form: formString}})
	}
	for start := c.Pos(); len(c.CString()) > 0; start = c.Pos() {
		t.files = append(t.files, pathEntry{name: value{number: start, form: formString}, folder: c.ULEB()})
		c.ULEB() // time
		c.ULEB() // size
	}
}

// readDefinedFiles adds, once, the files that the program itself defines. DWARF 5 removed
// DW_LNE_define_file, and compilers never used it, but `perf inject --jit` does.
func (t *lineTable) readDefinedFiles() {
	if t.hasDefinedFiles || t.version == 5 || t.program.Len() == 0 {
		return
	}
	t.hasDefinedFiles = true
	m := new(lineMachine) // the worker's may be running this program
	m.start(t)
	for m.program.Len() > 0 {
		m.nextRows()
	}
	t.files = append(t.files, m.definedFiles...)
}

// readPaths reads a list of version 5, which begins with the format of its entries.
func (t *lineTable) readPaths(c *binread.Cursor, list []pathEntry) []pathEntry {
	const contentPath, contentFolder = 1, 2 // DW_LNCT_path, DW_LNCT_directory_index
	type column struct {
		content uint64
		form    form
		size    int
	}
	columns := make([]column, 0, 8)
	for range c.U8() {
		content := c.ULEB()
		f := form(c.ULEB())
		if t.sizeOf(f) == 0 {
			c.Fail()
		}
		columns = append(columns, column{content, f, t.sizeOf(f)})
	}
	count := c.ULEB()
	if count > uint64(c.Len()) || count > 0 && len(columns) == 0 {
		c.Fail()
		return list
	}
	list = slices.Grow(list, int(min(count, 1<<12)))
	for ; count > 0 && !c.Failed(); count-- {
		var path pathEntry
		for _, column := range columns {
			v := value{form: column.form}
			if column.size == 4 {
				v.number = uint64(c.U32())
			} else {
				v = t.encoding.read(c, column.form)
			}
			switch column.content {
			case contentPath:
				path.name = v
			case contentFolder:
				path.folder = v.number
			}
		}
		list = append(list, path)
	}
	return list
}

// sourceFile returns the whole path of a file of the unit's line table, or nil if there is none.
func (u *unit) sourceFile(number uint64) *string {
	u = u.outer()
	t := u.lineTable()
	if number >= uint64(len(t.files)) {
		t.readDefinedFiles()
	}
	if number >= uint64(len(t.files)) || t.files[number].name.form == 0 {
		return nil
	}
	source := &t.files[number]
	if source.joined != nil {
		return source.joined
	}
	path := u.text(&t.program, source.name)
	if source.folder < uint64(len(t.folders)) {
		path = joinPath(u.text(&t.program, t.folders[source.folder].name), path)
	}
	if t.version < 5 || source.folder != 0 { // from version 5 on, directory 0 is DW_AT_comp_dir itself
		path = joinPath(u.textOf(&u.root, atCompDir), path)
	}
	source.joined = &path
	return source.joined
}

// joinPath puts a folder before a relative path. It keeps "..", which may follow a symbolic link.
func joinPath(folder, path string) string {
	onDrive := len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/')
	if folder == "" || strings.HasPrefix(path, "/") || onDrive {
		return path
	}
	return strings.TrimSuffix(folder, "/") + "/" + path
}
