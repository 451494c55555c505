package unwind

import "encoding/binary"

// A rule leads from a frame's registers to its caller's. The canonical frame address (CFA) is the
// caller's stack pointer. Rules are comparable, so that a table keeps one of each.
type rule struct {
	kind        ruleKind
	cfaRegister uint8
	returnIn    uint8 // the register that holds the return address, or onStack
	slotCount   uint8
	cfaOffset   int32
	returnAt    int32 // from the CFA
	slots       [maxSlots]slot
	rare        *rareRule

	// For the usual rule, which finds all in the last bytes of its frame: how many those are, and a bit for each slot's register.
	savedBytes, savedRegisters uint32
}

type ruleKind uint8

const (
	unusable      ruleKind = iota // the binary's rule is damaged, or says what we cannot follow
	ordinary                      // the caller made a call
	signalFrame                   // the caller was interrupted
	framePointer                  // a guess: the frame pointer leads to a record of the caller's and a return address
	outermost                     // there is no caller
	switchesStack                 // the caller may be on another stack
	needsBinary                   // the rule would be in a file that is missing
	notCode                       // no frame can be here
)

const (
	onStack = 0xff
	// maxSlots is how many registers a callee preserves on arm64, which has more than x86-64.
	maxSlots = 12
)

// A slot is a register that is saved at an offset from the CFA.
type slot struct {
	register uint8
	offset   int16
}

// A rareRule holds what does not fit a rule's own fields, and overrides them.
type rareRule struct {
	cfa       string // an expression, or empty
	returnTo  location
	registers []registerLocation
}

type registerLocation struct {
	register uint8
	location
}

// A location says where the caller's value of a register is.
type location struct {
	how        how
	number     int64 // an offset or a register
	expression string
}

type how uint8

const (
	unchanged how = iota
	undefined
	atOffset
	isOffset
	inRegister
	atExpression
	isExpression
)

// A site is what a table knows of one address.
type site struct {
	rule     *rule
	recorded bool // the rule is the binary's own
	noCall   bool // the code shows that this is no return address
	planted  bool // a function begins there instead, as at the bottom of the stack that makecontext prepares
}

// summarize sets savedBytes and savedRegisters if the rule is of the usual kind.
func (r *rule) summarize() {
	if r.kind != ordinary || r.rare != nil || r.returnIn != onStack || r.returnAt > -8 {
		return
	}
	lowest, registers := int64(r.returnAt), uint32(0)
	for _, s := range r.slots[:r.slotCount] {
		if s.offset > -8 {
			return
		}
		lowest = min(lowest, int64(s.offset))
		registers |= 1 << (s.register % registerCount)
	}
	r.savedBytes, r.savedRegisters = uint32(-lowest), registers
}

// stepUsual is a faster step for a usual rule whose frame lies within the copy. For any other it does nothing and reports false.
func (u *Unwinder) stepUsual(r *rule) bool {
	registers, spNumber := &u.registers, u.arch.sp%registerCount
	sp := registers.Values[spNumber]
	cfa, known := registers.get(r.cfaRegister)
	cfa += uint64(r.cfaOffset)
	start, end := sp-u.base, cfa-u.base
	if r.savedBytes == 0 || !known || cfa < sp || start > end || end > uint64(len(u.stack)) || end-start < uint64(r.savedBytes) {
		return false
	}
	stack := u.stack[:end]
	registers.PC = binary.LittleEndian.Uint64(stack[len(stack)+int(r.returnAt):])
	for _, s := range r.slots[:r.slotCount] {
		registers.Values[s.register%registerCount] = binary.LittleEndian.Uint64(stack[len(stack)+int(s.offset):])
	}
	registers.Values[spNumber] = cfa
	registers.Known |= r.savedRegisters | 1<<spNumber
	u.exact, u.guessed = false, false
	return true
}

// step replaces the registers by the caller's, and reports whether there is one.
func (u *Unwinder) step(r *rule) bool {
	registers, arch := &u.registers, u.arch
	sp := registers.Values[arch.sp%registerCount]
	cfa, ok := registers.get(r.cfaRegister)
	cfa += uint64(r.cfaOffset)
	u.guessed = r.kind == framePointer
	switch {
	case r.rare != nil && r.rare.cfa != "":
		cfa, ok = u.evaluate(r.rare.cfa)
	case !ok && r.cfaRegister == arch.sp:
		cfa, ok = u.cfaFromRecord(r)
		u.guessed = true
	}
	// Only code that was interrupted can be without a frame, and only a signal switches stacks.
	if !ok || r.kind != signalFrame && (cfa < sp || cfa == sp && !u.exact) || u.guessed && cfa%8 != 0 {
		return false
	}
	if r.rare != nil {
		return u.stepRare(r, sp, cfa)
	}
	if registers.PC, ok = u.returnAddress(r, sp, cfa); !ok {
		return false
	}
	if r.kind == framePointer {
		registers.Known = 0 // nothing says where the others were saved
	}
	u.restoreSlots(r, sp, cfa)
	registers.Set(int(arch.sp), cfa)
	if r.kind == framePointer && !arch.recordEndsFrame {
		registers.Known &^= 1 << arch.sp
	}
	u.exact = false
	return true
}

func (u *Unwinder) returnAddress(r *rule, sp, cfa uint64) (uint64, bool) {
	register := r.returnIn
	if register == onStack {
		at := cfa + uint64(r.returnAt)
		if at >= sp || !u.exact || r.kind == framePointer {
			return u.load(at)
		}
		register = u.arch.link // an epilogue has taken it off the stack
	}
	if register == u.arch.link && !u.exact {
		return 0, false // the frame's own call has overwritten it
	}
	return u.registers.get(register)
}

func (u *Unwinder) restoreSlots(r *rule, sp, cfa uint64) {
	for _, s := range r.slots[:r.slotCount] {
		at := cfa + uint64(s.offset)
		if at < sp && r.kind == ordinary {
			continue // an epilogue has restored it; compilers leave that unsaid
		}
		if value, ok := u.load(at); ok {
			u.registers.Set(int(s.register), value)
		} else {
			u.registers.Known &^= 1 << s.register
		}
	}
}

// cfaFromRecord serves the caller of a frame that was left by its frame pointer, where that does
// not give the stack pointer. The rule tells where in the frame the next record lies.
func (u *Unwinder) cfaFromRecord(r *rule) (uint64, bool) {
	fp, known := u.registers.get(u.arch.fp)
	for _, s := range r.slots[:r.slotCount] {
		if s.register == u.arch.fp && r.returnIn == onStack && r.returnAt == int32(s.offset)+8 {
			return fp - uint64(s.offset), known
		}
	}
	return 0, false
}

// stepRare is the rest of step for a rule whose locations may depend on each other's registers.
func (u *Unwinder) stepRare(r *rule, sp, cfa uint64) bool {
	var pc uint64
	var ok bool
	if r.rare.returnTo.how == unchanged {
		pc, ok = u.returnAddress(r, sp, cfa)
	} else {
		pc, ok = u.valueAt(r.rare.returnTo, cfa)
	}
	if !ok {
		return false
	}
	var changed Registers
	var lost uint32
	for _, l := range r.rare.registers {
		if l.how == atExpression && u.exact && r.kind == ordinary {
			// GCC's rule for the frame pointer of a realigned stack outlives the pop that restores it.
			if at, ok := u.evaluate(l.expression, cfa); ok && (at < sp || at >= cfa) {
				continue
			}
		}
		if value, ok := u.valueAt(l.location, cfa); ok {
			changed.Set(int(l.register), value)
		} else {
			lost |= 1 << l.register
		}
	}
	u.restoreSlots(r, sp, cfa)
	u.registers.Known &^= lost
	u.registers.Set(int(u.arch.sp), cfa)
	for _, l := range r.rare.registers {
		if value, ok := changed.get(l.register); ok {
			u.registers.Set(int(l.register), value)
		}
	}
	u.registers.PC, u.exact = pc, r.kind == signalFrame
	return true
}

func (u *Unwinder) valueAt(l location, cfa uint64) (uint64, bool) {
	switch l.how {
	case atOffset:
		return u.load(cfa + uint64(l.number))
	case isOffset:
		return cfa + uint64(l.number), true
	case inRegister:
		return u.register(uint64(l.number))
	case isExpression:
		return u.evaluate(l.expression, cfa)
	case atExpression:
		if at, ok := u.evaluate(l.expression, cfa); ok {
			return u.load(at)
		}
	}
	return 0, false
}

// register returns the register that has a DWARF number.
func (u *Unwinder) register(number uint64) (uint64, bool) {
	if number == uint64(u.arch.pc) {
		return u.registers.PC, true
	}
	return u.registers.get(uint8(min(number, registerCount)))
}
