package unwind

import (
	"unsafe"

	"github.com/profsym/profsym/internal/base/binread"
)

// The DWARF operations that make sense in call frame information.
const (
	opDeref      = 0x06
	opConst1u    = 0x08 // then signed and unsigned in turn, of 1, 2, 4 and 8 bytes
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// operands is the stack of an expression. Like a cursor, it remembers a failure.
type operands struct {
	values [32]uint64
	count  int
	failed bool
}

func (s *operands) push(value uint64) { s.pushIf(value, true) }

func (s *operands) pushIf(value uint64, ok bool) {
	if !ok || s.count == len(s.values) {
		s.failed = true
		return
	}
	s.values[s.count] = value
	s.count++
}

func (s *operands) peek(depth int) uint64 {
	if depth >= s.count {
		s.failed = true
		return 0
	}
	return s.values[s.count-1-depth]
}

func (s *operands) pop() uint64 {
	value := s.peek(0)
	s.count = max(0, s.count-1)
	return value
}

// evaluate runs an expression on the last frame's registers.
func (u *Unwinder) evaluate(expression string, initial ...uint64) (uint64, bool) {
	var s operands
	s.count = copy(s.values[:], initial)
	c := binread.New(unsafe.Slice(unsafe.StringData(expression), len(expression)), false)
	for c.Len() > 0 && !s.failed {
		if u.steps--; u.steps < 0 {
			return 0, false
		}
		switch op := c.U8(); {
		case op >= opLit0 && op <= opLit31:
			s.push(uint64(op - opLit0))
		case op >= opBreg0 && op <= opBreg31, op == opBregx:
			number := uint64(op - opBreg0)
			if op == opBregx {
				number = c.ULEB()
			}
			value, ok := u.register(number)
			s.pushIf(value+uint64(c.SLEB()), ok)
		case op >= opConst1u && op <= opConst8s:
			size := 1 << ((op - opConst1u) / 2)
			value := c.Uint(size)
			if op&1 != 0 {
				value = signExtend(value, size)
			}
			s.push(value)
		case op == opDeref:
			s.pushIf(u.load(s.pop()))
		case op == opDerefSize:
			size := uint(c.U8())
			value, ok := u.load(s.pop())
			s.pushIf(value&(1<<(8*size)-1), ok && size <= 8)
		default:
			s.apply(op, &c)
		}
	}
	result := s.pop()
	return result, !s.failed && !c.Failed()
}

func signExtend(value uint64, size int) uint64 {
	return uint64(int64(value<<(64-8*size)) >> (64 - 8*size))
}

// apply runs an operation that needs neither registers nor memory.
func (s *operands) apply(op uint8, c *binread.Cursor) {
	switch op {
	case opNop:
	case opConstu:
		s.push(c.ULEB())
	case opConsts:
		s.push(uint64(c.SLEB()))
	case opDup:
		s.push(s.peek(0))
	case opOver:
		s.push(s.peek(1))
	case opPick:
		s.push(s.peek(int(c.U8())))
	case opDrop:
		s.pop()
	case opSwap:
		first, second := s.pop(), s.pop()
		s.push(first)
		s.push(second)
	case opRot:
		first, second, third := s.pop(), s.pop(), s.pop()
		s.push(first)
		s.push(third)
		s.push(second)
	case opAbs:
		value := int64(s.pop())
		s.push(uint64(max(value, -value)))
	case opNeg:
		s.push(-s.pop())
	case opNot:
		s.push(^s.pop())
	case opPlusUconst:
		s.push(s.pop() + c.ULEB())
	case opSkip, opBra:
		if distance := int16(c.U16()); op == opSkip || s.pop() != 0 {
			c.Seek(c.Pos() + uint64(distance))
		}
	default:
		right, left := s.pop(), s.pop()
		s.pushIf(combine(op, left, right))
	}
}

func combine(op uint8, left, right uint64) (uint64, bool) {
	var holds bool
	switch op {
	case opAnd:
		return left & right, true
	case opOr:
		return left | right, true
	case opXor:
		return left ^ right, true
	case opPlus:
		return left + right, true
	case opMinus:
		return left - right, true
	case opMul:
		return left * right, true
	case opDiv:
		return uint64(int64(left) / int64(max(right, 1))), right != 0
	case opMod:
		return left % max(right, 1), right != 0
	case opShl:
		return left << right, true
	case opShr:
		return left >> right, true
	case opShra:
		return uint64(int64(left) >> right), true
	case opEq:
		holds = left == right
	case opNe:
		holds = left != right
	case opGe:
		holds = int64(left) >= int64(right)
	case opGt:
		holds = int64(left) > int64(right)
	case opLe:
		holds = int64(left) <= int64(right)
	case opLt:
		holds = int64(left) < int64(right)
	default:
		return 0, false
	}
	if holds {
		return 1, true
	}
	return 0, true
}
