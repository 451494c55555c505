package dwarf

import (
	"encoding/binary"
	"errors"

	"github.com/profsym/profsym/internal/base/binread"
)

// The standard opcodes, DW_LNS_* (section 6.2.5.2).
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opSetColumn      = 5
	opNegateStmt     = 6
	opConstAddPC     = 8
	opFixedAdvancePC = 9
)

// The extended opcodes, DW_LNE_* (section 6.2.5.3).
const (
	opEndSequence      = 1
	opSetAddress       = 2
	opDefineFile       = 3
	opSetDiscriminator = 4
)

// A lineRow is the source position of the code from one address up to the next row's.
type lineRow struct {
	address             uint64
	fileColumn          uint64 // the file's number in the high 32 bits, the column in the low
	line, discriminator uint32
}

const columnBits, fileBits uint64 = 1<<32 - 1, (1<<32 - 1) << 32

func (r *lineRow) file() uint64   { return r.fileColumn >> 32 }
func (r *lineRow) column() uint32 { return uint32(r.fileColumn) }

func initialRow() lineRow { return lineRow{fileColumn: 1 << 32, line: 1} }

// A rowConsumer is given only the rows that it has asked for, so that most rows cost no call.
type rowConsumer interface {
	// seek is called with the address at which a sequence starts, and returns the first address that it wants from there.
	seek(address uint64) (wanted uint64)
	// take is given a row that ends past the wanted address, and returns the next that it wants.
	take(row *lineRow, end uint64) (wanted uint64, done bool)
}

const nothingWanted = ^uint64(0)

// runLines runs the unit's line program once, keeping only a block of rows.
func (u *unit) runLines(m *lineMachine, consumer rowConsumer) {
	t := u.lineTable()
	if t.program.Len() == 0 {
		return
	}
	dropped := u.data.droppedSequences(m, t)
	m.start(t)
	sequence := 0
	wanted := nothingWanted
	started := false
	live := !dropped[sequence]
	for m.program.Len() > 0 {
		rows, endsSequence := m.nextRows()
		for i := 1; i < len(rows); i++ {
			address := rows[i].address
			if !started || address < rows[i-1].address {
				started = true
				live = live && u.data.code.holds(address)
				wanted = nothingWanted
				if live {
					wanted = consumer.seek(address)
				}
			} else if address > wanted {
				var done bool
				wanted, done = consumer.take(&rows[i-1], address)
				if done {
					return
				}
			}
		}
		if endsSequence {
			sequence++
			started = false
			live = !dropped[sequence]
		}
	}
	if m.program.Failed() {
		u.fail(errors.New("the line program is cut off"))
	}
}

// A lineMachine is the state machine of section 6.2.2. The processor cannot predict the next opcode, so
// there is no branch on the common ones: each is a lineStep in a table, and all run through the same code.
type lineMachine struct {
	opcodes        opcodeSet
	argumentCounts []byte
	program        binread.Cursor
	state          lineRow
	definedFiles   []pathEntry // by DW_LNE_define_file, so far

	steps [256]lineStep
	rows  [256]lineRow
	last  uint8 // of the rows in use
}

// An opcodeSet is the part of a table's header that says what opcodes mean.
type opcodeSet struct {
	minInstructionLength, lineRange, opcodeBase uint8
	lineBase                                    int8
}

// A lineStep is what an opcode does if its argument is one byte. The masks select what that byte sets.
type lineStep struct {
	fileColumnMask    uint64 // the half of fileColumn that the argument replaces
	check, expected   uint32 // the step applies if the four bytes at the opcode, masked by check, equal expected
	lineMask          uint32 // all ones if the argument is added to the line
	line              int16  // added to the line
	address           uint16 // added to the address
	addressFactor     uint8  // times the argument, added to the address
	discriminatorMask uint8  // all ones if the fourth byte is the new discriminator
	keptDiscriminator uint8  // all ones unless the step resets or replaces the discriminator
	size, rows        uint8  // the bytes that it takes, and the rows that it appends
}

func (m *lineMachine) start(t *lineTable) {
	m.argumentCounts = t.argumentCounts
	m.program = t.program
	m.state = initialRow()
	m.last = 0
	m.definedFiles = m.definedFiles[:0]
	if m.opcodes != t.opcodes {
		m.opcodes = t.opcodes
		for op := range m.steps {
			m.steps[op] = t.opcodes.step(uint8(op))
		}
	}
}

// special returns how far a special opcode advances the address and the line (section 6.2.5.1).
func (set opcodeSet) special(op uint8) (address uint16, line int16) {
	op -= set.opcodeBase
	return uint16(op/set.lineRange) * uint16(set.minInstructionLength), int16(set.lineBase) + int16(op%set.lineRange)
}

func (set opcodeSet) step(op uint8) lineStep {
	// Most opcodes have one LEB128 argument, which is a single byte if its top bit is clear.
	s := lineStep{size: 2, check: 0x8000, keptDiscriminator: 0xff}
	switch {
	case op >= set.opcodeBase:
		s = lineStep{size: 1, rows: 1}
		s.address, s.line = set.special(op)
	case op == opCopy:
		s = lineStep{size: 1, rows: 1}
	case op == opExtended: // nearly always these bytes: 0, the length 2, DW_LNE_set_discriminator, a value below 0x80
		s = lineStep{size: 4, check: 0x80ffff00, expected: opSetDiscriminator<<16 | 2<<8, discriminatorMask: 0xff}
	case op == opAdvancePC:
		s.addressFactor = set.minInstructionLength
	case op == opAdvanceLine:
		s.lineMask = ^uint32(0)
	case op == opSetFile:
		s.fileColumnMask = fileBits
	case op == opSetColumn:
		s.fileColumnMask = columnBits
	case op == opNegateStmt:
		s.size = 1
		s.check = 0
	case op == opConstAddPC:
		s.size = 1
		s.check = 0
		s.address, _ = set.special(255)
	default:
		s = lineStep{check: 0, expected: 1} // never applies, so runOne takes the opcode
	}
	return s
}

// nextRows returns the last row of the previous call, and then further rows of one sequence. They are valid until the next call.
func (m *lineMachine) nextRows() (rows []lineRow, endsSequence bool) {
	m.rows[0] = m.rows[m.last]
	m.last = 0
	for m.last < lastRow && m.program.Len() > 0 && !endsSequence {
		m.runSteps()
		if m.last < lastRow && m.program.Len() > 0 {
			endsSequence = m.runOne()
		}
	}
	return m.rows[:m.last+1], endsSequence
}

// lastRow leaves room in lineMachine.rows for runSteps to write one row ahead.
const lastRow = 254

// runSteps runs opcodes until the rows are full or one is not in the table.
func (m *lineMachine) runSteps() {
	if m.state.discriminator > 0xff {
		return
	}
	code := m.program.Rest()
	next := m.last + 1
	// Local copies of the state stay in registers.
	address := m.state.address
	fileColumn := m.state.fileColumn
	line := m.state.line
	discriminator := uint8(m.state.discriminator)
	at := 0
	for at+4 <= len(code) && next <= lastRow {
		word := binary.LittleEndian.Uint32(code[at : at+4 : at+4])
		s := &m.steps[uint8(word)]
		if word&s.check != s.expected {
			break
		}
		at += int(s.size)
		argument := uint64(uint8(word >> 8))
		address += uint64(s.address) + argument*uint64(s.addressFactor)
		// The shifts sign-extend bits 8 to 14 of the word, which are a one-byte SLEB128.
		line += uint32(s.line) + uint32(int32(word<<17)>>25)&s.lineMask
		// x ^= (x ^ y) & mask copies the masked bits of y, which has the argument in both halves.
		fileColumn ^= (fileColumn ^ (argument<<32 | argument)) & s.fileColumnMask
		row := &m.rows[next] // written whether or not the opcode makes a row
		row.address = address
		row.fileColumn = fileColumn
		row.line = line
		row.discriminator = uint32(discriminator)
		discriminator = discriminator&s.keptDiscriminator | uint8(word>>24)&s.discriminatorMask
		next += s.rows
	}
	m.program.Skip(uint64(at))
	m.state = lineRow{address, fileColumn, line, uint32(discriminator)}
	m.last = next - 1
}

// runOne runs any one opcode.
func (m *lineMachine) runOne() (endsSequence bool) {
	c := &m.program
	state := &m.state
	op := c.U8()
	switch {
	case m.steps[op].check == m.steps[op].expected: // it has no argument
		state.address += uint64(m.steps[op].address)
		state.line += uint32(m.steps[op].line)
		if m.steps[op].rows > 0 {
			m.addRow()
		}
	case op == opAdvanceLine:
		state.line += uint32(c.SLEB())
	case op == opAdvancePC:
		state.address += c.ULEB() * uint64(m.opcodes.minInstructionLength)
	case op == opSetColumn:
		state.fileColumn = state.fileColumn&fileBits | c.ULEB()&columnBits
	case op == opSetFile:
		state.fileColumn = state.fileColumn&columnBits | c.ULEB()<<32
	case op == opFixedAdvancePC:
		state.address += uint64(c.U16())
	case op == opExtended:
		return m.runExtended()
	default:
		for range m.argumentCounts[op-1] {
			c.ULEB()
		}
	}
	return false
}

func (m *lineMachine) runExtended() (endsSequence bool) {
	length := m.program.ULEB()
	start := m.program.Pos()
	arguments := m.program.Sub(length)
	switch arguments.U8() {
	case opEndSequence:
		m.addRow()
		m.state = initialRow()
		return true
	case opSetAddress:
		m.state.address = arguments.Uint(min(arguments.Len(), 8))
	case opDefineFile:
		name := value{number: start + arguments.Pos(), form: formString}
		arguments.CString()
		m.definedFiles = append(m.definedFiles, pathEntry{name: name, folder: arguments.ULEB()})
	case opSetDiscriminator:
		m.state.discriminator = uint32(arguments.ULEB())
	}
	return false
}

func (m *lineMachine) addRow() {
	m.last++
	m.rows[m.last] = m.state
	m.state.discriminator = 0
}
