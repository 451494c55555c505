package unwind

import (
	"math"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
)

// A function holds the rules of one FDE. Its program is run once, whatever is asked of it later.
type function struct {
	start, size uint64
	rows        []row
}

// A row is the rule from an offset into the function up to the next row.
type row struct {
	offset uint64
	rule   *rule
}

// ruleAt returns the rule for an address, or nil if the function does not hold it.
func (f *function) ruleAt(address uint64) *rule {
	offset := address - f.start
	if offset >= f.size {
		return nil
	}
	return f.rows[sort.Search(len(f.rows), func(i int) bool { return f.rows[i].offset > offset })-1].rule
}

// The call frame instructions. The first three hold an operand in their low six bits.
const (
	cfaAdvance          = 0x40
	cfaOffset           = 0x80
	cfaRestore          = 0xc0
	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvance1         = 0x02
	cfaAdvance2         = 0x03
	cfaAdvance4         = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefine           = 0x0c
	cfaDefineRegister   = 0x0d
	cfaDefineOffset     = 0x0e
	cfaDefineExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetSigned     = 0x11
	cfaDefineSigned     = 0x12
	cfaDefineOffsetSign = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSigned  = 0x15
	cfaValExpression    = 0x16
	cfaNegateSignWithPC = 0x2c
	cfaNegateSign       = 0x2d
	cfaArgsSize         = 0x2e
	cfaNegativeOffset   = 0x2f
)

// Bounds on one function's program, far above what compilers write.
const (
	maxRemembered = 64
	maxRows       = 1 << 16
	maxRareRows   = 1 << 10
	maxExpression = 256
)

// A state is a row of DWARF's table, in full.
type state struct {
	cfaRegister   uint64
	cfaOffset     int64
	cfaExpression string
	columns       [registerCount + 1]location // the last is arm64's PC
}

// A machine runs the programs of one table.
type machine struct {
	arch  *Arch
	rules map[rule]*rule

	description
	state, initial state
	remembered     []state
	offset         uint64
	rows           []row
	rareRows       int
}

// run returns the rules of a function. From a fault in its program onward they are unusable.
func (m *machine) run(d description) *function {
	m.description, m.state, m.initial = d, state{cfaRegister: math.MaxUint64}, state{}
	m.remembered, m.offset, m.rows, m.rareRows = m.remembered[:0], 0, nil, 0
	ok := m.execute(d.common.instructions)
	m.initial = m.state
	if ok && m.execute(d.instructions) {
		m.emit(m.reduce())
	} else {
		m.emit(rule{kind: unusable})
	}
	return &function{start: d.start, size: d.size, rows: m.rows}
}

func (m *machine) emit(r rule) {
	if len(m.rows) > 0 && *m.rows[len(m.rows)-1].rule == r {
		return
	}
	m.rows = append(m.rows, row{m.offset, m.intern(r)})
}

func (m *machine) intern(r rule) *rule {
	shared := m.rules[r]
	if shared == nil {
		shared = new(r)
		shared.summarize()
		m.rules[r] = shared
	}
	return shared
}

func (m *machine) execute(instructions []byte) bool {
	c := binread.New(instructions, false)
	for c.Len() > 0 {
		op, operand := c.U8(), uint64(0)
		if op >= cfaAdvance {
			op, operand = op&0xc0, uint64(op&0x3f)
		}
		switch op {
		case cfaAdvance:
			m.advance(&c, m.offset+operand*m.codeAlign)
		case cfaAdvance1, cfaAdvance2, cfaAdvance4:
			m.advance(&c, m.offset+c.Uint(1<<(op-cfaAdvance1))*m.codeAlign)
		case cfaSetLoc:
			if m.encoding&^encodedForm != 0 {
				return false // no assembler writes a relative one
			}
			m.advance(&c, readAddress(&c, m.encoding, 0)-m.start)
		case cfaOffset:
			m.set(operand, location{how: atOffset, number: int64(c.ULEB()) * m.dataAlign})
		case cfaRestore:
			m.restore(operand)
		case cfaRememberState:
			if len(m.remembered) == maxRemembered {
				return false
			}
			m.remembered = append(m.remembered, m.state)
		case cfaRestoreState:
			last := len(m.remembered) - 1
			if last < 0 {
				return false
			}
			m.state, m.remembered = m.remembered[last], m.remembered[:last]
		case cfaNop, cfaNegateSign, cfaNegateSignWithPC: // signatures are stripped from every address
		case cfaArgsSize:
			c.ULEB()
		default:
			m.define(op, &c)
		}
	}
	return !c.Failed()
}

func (m *machine) advance(c *binread.Cursor, offset uint64) {
	if c.Failed() || offset < m.offset || len(m.rows) >= maxRows || m.rareRows >= maxRareRows {
		c.Fail()
	} else if offset > m.offset {
		m.emit(m.reduce())
		m.offset = offset
	}
}

// define runs an instruction that changes the rule of the CFA or of one register.
func (m *machine) define(op uint8, c *binread.Cursor) {
	s := &m.state
	switch op {
	case cfaDefine:
		s.cfaRegister, s.cfaOffset, s.cfaExpression = c.ULEB(), int64(c.ULEB()), ""
	case cfaDefineSigned:
		s.cfaRegister, s.cfaOffset, s.cfaExpression = c.ULEB(), c.SLEB()*m.dataAlign, ""
	case cfaDefineRegister:
		s.cfaRegister, s.cfaExpression = c.ULEB(), ""
	case cfaDefineOffset:
		s.cfaOffset = int64(c.ULEB())
	case cfaDefineOffsetSign:
		s.cfaOffset = c.SLEB() * m.dataAlign
	case cfaDefineExpression:
		s.cfaExpression = readExpression(c)
	case cfaOffsetExtended:
		m.set(c.ULEB(), location{how: atOffset, number: int64(c.ULEB()) * m.dataAlign})
	case cfaOffsetSigned:
		m.set(c.ULEB(), location{how: atOffset, number: c.SLEB() * m.dataAlign})
	case cfaNegativeOffset:
		m.set(c.ULEB(), location{how: atOffset, number: -int64(c.ULEB()) * m.dataAlign})
	case cfaValOffset:
		m.set(c.ULEB(), location{how: isOffset, number: int64(c.ULEB()) * m.dataAlign})
	case cfaValOffsetSigned:
		m.set(c.ULEB(), location{how: isOffset, number: c.SLEB() * m.dataAlign})
	case cfaRegister:
		m.set(c.ULEB(), location{how: inRegister, number: int64(c.ULEB())})
	case cfaExpression:
		m.set(c.ULEB(), location{how: atExpression, expression: readExpression(c)})
	case cfaValExpression:
		m.set(c.ULEB(), location{how: isExpression, expression: readExpression(c)})
	case cfaUndefined:
		m.set(c.ULEB(), location{how: undefined})
	case cfaSameValue:
		m.set(c.ULEB(), location{how: unchanged})
	case cfaRestoreExtended:
		m.restore(c.ULEB())
	default:
		c.Fail()
	}
}

// readExpression copies an expression, so that applying a rule never touches the file.
func readExpression(c *binread.Cursor) string {
	size := c.ULEB()
	if size == 0 || size > maxExpression {
		c.Fail()
	}
	return string(c.Bytes(size))
}

// set ignores vector and other registers that no address depends on.
func (m *machine) set(column uint64, l location) {
	column = m.arch.column(column)
	if column <= uint64(m.arch.pc) {
		m.state.columns[column] = l
	}
}

func (m *machine) restore(column uint64) {
	column = m.arch.column(column)
	if column <= uint64(m.arch.pc) {
		m.state.columns[column] = m.initial.columns[column]
	}
}

// reduce turns the state into a rule.
func (m *machine) reduce() rule {
	s, pc := &m.state, uint64(m.arch.pc)
	returnColumn := m.arch.column(m.returnColumn)
	if returnColumn > pc {
		return rule{kind: unusable}
	}
	r := rule{kind: ordinary, returnIn: onStack}
	rare := rareRule{cfa: s.cfaExpression}
	switch to := s.columns[returnColumn]; {
	case to.how == undefined:
		return rule{kind: outermost}
	case to.how == unchanged:
		r.returnIn = uint8(returnColumn)
	case to.how == atOffset && to.number == int64(int32(to.number)):
		r.returnAt = int32(to.number)
	default:
		rare.returnTo = to
	}
	if rare.cfa == "" {
		if s.cfaRegister >= pc || s.cfaOffset != int64(int32(s.cfaOffset)) {
			return rule{kind: unusable}
		}
		r.cfaRegister, r.cfaOffset = uint8(s.cfaRegister), int32(s.cfaOffset)
	}
	for column := range uint8(pc) {
		switch l := &s.columns[column]; {
		case l.how == unchanged, uint64(column) == returnColumn:
		case column == m.arch.sp && (l.how == undefined || l.how == isOffset && l.number == 0):
		case column != m.arch.sp && l.how == atOffset && l.number == int64(int16(l.number)) && r.slotCount < maxSlots:
			r.slots[r.slotCount] = slot{column, int16(l.number)}
			r.slotCount++
		default:
			rare.registers = append(rare.registers, registerLocation{column, *l})
		}
	}
	if m.signal {
		r.kind = signalFrame
	}
	if m.signal || rare.cfa != "" || rare.returnTo.how != unchanged || len(rare.registers) > 0 {
		r.rare = new(rare)
		m.rareRows++
	}
	return r
}
