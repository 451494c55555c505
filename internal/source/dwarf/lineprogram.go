package dwarf

import (
	"encoding/binary"
	"errors"

	"github.com/profsym/profsym/internal/base/binread"
)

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

	opEndSequence      = 1
	opSetAddress       = 2
	opDefineFile       = 3
	opSetDiscriminator = 4
)

// A lineRow is the source position of the code from one address up to the next row's.
type lineRow struct {
	address             uint64
	place               uint64 // the file's number above the column
	line, discriminator uint32
}

const columnBits, fileBits uint64 = 1<<32 - 1, (1<<32 - 1) << 32

func (r *lineRow) file() uint64   { return r.place >> 32 }
func (r *lineRow) column() uint32 { return uint32(r.place) }

func initialRow() lineRow { return lineRow{place: 1 << 32, line: 1} }

// A rowConsumer is shown only the rows that it has asked for, so that most rows cost no call.
type rowConsumer interface {
	// seek is told where rows go on after a jump, and returns the first address that it wants from there.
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
	dropped, sequence := u.data.droppedSequences(m, t), 0
	m.start(t)
	wanted, started, live := nothingWanted, false, !dropped[sequence]
	for m.program.Len() > 0 {
		rows, endsSequence := m.nextRows()
		for i := 1; i < len(rows); i++ {
			if address := rows[i].address; !started || address < rows[i-1].address {
				started, live = true, live && u.data.code.holds(address)
				if wanted = nothingWanted; live {
					wanted = consumer.seek(address)
				}
			} else if address > wanted {
				var done bool
				if wanted, done = consumer.take(&rows[i-1], address); done {
					return
				}
			}
		}
		if endsSequence {
			sequence++
			started, live = false, !dropped[sequence]
		}
	}
	if m.program.Failed() {
		u.fail(errors.New("the line program is cut off"))
	}
}

// A lineMachine turns line programs into rows. The next opcode cannot be predicted, so the common
// ones are not branched on: each is a step in a table, and all steps run through the same code.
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
	placeMask         uint64
	check, expected   uint32 // the step holds if the four bytes at the opcode, under check, are as expected
	lineMask          uint32
	line              int16
	address           uint16
	addressFactor     uint8
	discriminatorMask uint8
	keptDiscriminator uint8 // a mask as well
	size, rows        uint8
}

func (m *lineMachine) start(t *lineTable) {
	m.argumentCounts, m.program, m.state, m.last = t.argumentCounts, t.program, initialRow(), 0
	m.definedFiles = m.definedFiles[:0]
	if m.opcodes != t.opcodes {
		m.opcodes = t.opcodes
		for op := range m.steps {
			m.steps[op] = t.opcodes.step(uint8(op))
		}
	}
}

func (set opcodeSet) special(op uint8) (address uint16, line int16) {
	op -= set.opcodeBase
	return uint16(op/set.lineRange) * uint16(set.minInstructionLength), int16(set.lineBase) + int16(op%set.lineRange)
}

func (set opcodeSet) step(op uint8) lineStep {
	s := lineStep{size: 2, check: 0x8000, keptDiscriminator: 0xff}
	switch {
	case op >= set.opcodeBase:
		s = lineStep{size: 1, rows: 1}
		s.address, s.line = set.special(op)
	case op == opCopy:
		s = lineStep{size: 1, rows: 1}
	case op == opExtended: // nearly always: a length of 2, and a discriminator
		s.size, s.check, s.expected, s.discriminatorMask, s.keptDiscriminator = 4, 0x80ffff00, opSetDiscriminator<<16|2<<8, 0xff, 0
	case op == opAdvancePC:
		s.addressFactor = set.minInstructionLength
	case op == opAdvanceLine:
		s.lineMask = ^uint32(0)
	case op == opSetFile:
		s.placeMask = fileBits
	case op == opSetColumn:
		s.placeMask = columnBits
	case op == opNegateStmt:
		s.size, s.check = 1, 0
	case op == opConstAddPC:
		s.size, s.check = 1, 0
		s.address, _ = set.special(255)
	default:
		s.check, s.expected = 0, 1 // never
	}
	return s
}

// nextRows returns the row before, and then some more of one sequence. They last until the next call.
func (m *lineMachine) nextRows() (rows []lineRow, endsSequence bool) {
	m.rows[0], m.last = m.rows[m.last], 0
	for m.last < lastRow && m.program.Len() > 0 && !endsSequence {
		if m.runSteps(); m.last < lastRow && m.program.Len() > 0 {
			endsSequence = m.runOne()
		}
	}
	return m.rows[:m.last+1], endsSequence
}

const lastRow = 254

// runSteps runs opcodes until the rows are full or one is not in the table.
func (m *lineMachine) runSteps() {
	if m.state.discriminator > 0xff {
		return
	}
	code, next := m.program.Rest(), m.last+1
	address, place, line, discriminator := m.state.address, m.state.place, m.state.line, uint8(m.state.discriminator)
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
		line += uint32(s.line) + uint32(int32(word<<17)>>25)&s.lineMask
		place ^= (place ^ (argument<<32 | argument)) & s.placeMask
		row := &m.rows[next] // written whether or not the opcode makes a row
		row.address, row.place, row.line, row.discriminator = address, place, line, uint32(discriminator)
		discriminator = discriminator&s.keptDiscriminator | uint8(word>>24)&s.discriminatorMask
		next += s.rows
	}
	m.program.Skip(uint64(at))
	m.state, m.last = lineRow{address, place, line, uint32(discriminator)}, next-1
}

// runOne runs any one opcode.
func (m *lineMachine) runOne() (endsSequence bool) {
	c, state := &m.program, &m.state
	switch op := c.U8(); {
	case m.steps[op].check == m.steps[op].expected: // it has no argument
		state.address += uint64(m.steps[op].address)
		if state.line += uint32(m.steps[op].line); m.steps[op].rows > 0 {
			m.addRow()
		}
	case op == opAdvanceLine:
		state.line += uint32(c.SLEB())
	case op == opAdvancePC:
		state.address += c.ULEB() * uint64(m.opcodes.minInstructionLength)
	case op == opSetColumn:
		state.place = state.place&fileBits | c.ULEB()&columnBits
	case op == opSetFile:
		state.place = state.place&columnBits | c.ULEB()<<32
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
	m.rows[m.last], m.state.discriminator = m.state, 0
}
