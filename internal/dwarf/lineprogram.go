package dwarf

import (
	"errors"

	"github.com/profsym/profsym/internal/binread"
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
	opSetDiscriminator = 4
)

// A lineRow is the source position of the code from one address up to the next row's.
type lineRow struct {
	address                           uint64
	file, line, column, discriminator uint32
}

// A rowConsumer is shown only the rows that it has asked for, so that most rows cost no call.
type rowConsumer interface {
	// seek is told where rows go on after a jump, and returns the first address that it wants from there.
	seek(address uint64) (wanted uint64)
	// take is given a row that ends past the wanted address, and returns the next that it wants.
	take(row lineRow, end uint64) (wanted uint64, done bool)
}

const nothingWanted = ^uint64(0)

// runLines runs the unit's line program once, keeping no rows.
func (u *unit) runLines(consumer rowConsumer) {
	t := u.lineTable()
	c := t.program
	if c.Len() == 0 {
		return
	}
	var addressSteps [256]uint16
	var lineSteps [256]int16
	for op, address, line := int(t.opcodeBase), 0, 0; op < 256; op++ {
		addressSteps[op], lineSteps[op] = uint16(address*int(t.minInstructionLength)), int16(int(t.lineBase)+line)
		if line++; line == int(t.lineRange) {
			address, line = address+1, 0
		}
	}
	opcodeBase := t.opcodeBase
	state, previous := lineRow{file: 1, line: 1}, lineRow{}
	wanted, started, live := nothingWanted, false, true
	for c.Len() > 0 {
		endsSequence := false
		switch op := c.U8(); {
		case op >= opcodeBase:
			state.address += uint64(addressSteps[op])
			state.line += uint32(lineSteps[op])
		case op == opSetColumn:
			state.column = uint32(c.ULEB())
			continue
		case op == opNegateStmt:
			continue
		case op == opCopy:
		case op == opAdvanceLine:
			state.line += uint32(c.SLEB())
			continue
		case op == opExtended:
			if endsSequence = t.runExtended(&c, &state); !endsSequence {
				continue
			}
		default:
			t.runRare(&c, op, &state, uint64(addressSteps[255]))
			continue
		}

		// The state is now a row, and so ends the one before.
		if !started || state.address < previous.address {
			started, live = true, live && u.data.code.holds(state.address)
			if wanted = nothingWanted; live {
				wanted = consumer.seek(state.address)
			}
		} else if state.address > wanted {
			var done bool
			if wanted, done = consumer.take(previous, state.address); done {
				return
			}
		}
		previous, state.discriminator = state, 0
		if endsSequence {
			state, started, live = lineRow{file: 1, line: 1}, false, true
		}
	}
	if c.Failed() {
		u.fail(errors.New("the line program is cut off"))
	}
}

func (t *lineTable) runExtended(c *binread.Cursor, state *lineRow) (endsSequence bool) {
	arguments := c.Sub(c.ULEB())
	switch arguments.U8() {
	case opEndSequence:
		return true
	case opSetAddress:
		state.address = arguments.Uint(min(arguments.Len(), 8))
	case opSetDiscriminator:
		state.discriminator = uint32(arguments.ULEB())
	}
	return false
}

func (t *lineTable) runRare(c *binread.Cursor, op uint8, state *lineRow, constantStep uint64) {
	switch op {
	case opAdvancePC:
		state.address += c.ULEB() * t.minInstructionLength
	case opSetFile:
		state.file = uint32(c.ULEB())
	case opConstAddPC:
		state.address += constantStep
	case opFixedAdvancePC:
		state.address += uint64(c.U16())
	default:
		for range t.argumentCounts[op-1] {
			c.ULEB()
		}
	}
}
