package unwind

import "math"

// x86Frameless is the rule of a function that has not touched the stack.
var x86Frameless = x86Pushed(0)

// A call is the instruction before a return address.
type call struct {
	table   *Table // nil if no call is known to be there
	direct  bool   // its target is known, and no stub
	target  uint64 // a link-time address
	hasRule bool   // the target has call frame information
}

// callBefore describes the call that left the word at an address of the stack.
func (u *Unwinder) callBefore(space Space, address uint64) (found call) {
	ranOut := u.ranOut
	word, copied := u.load(address)
	u.ranOut = ranOut
	if !copied || u.arch.directCall == nil {
		return call{}
	}
	_, t, link := space.Locate(word - 1)
	if t == nil || t.arch != u.arch {
		return call{}
	}
	t.read(func() { found = t.callBefore(link + 1) })
	return found
}

func (t *Table) callBefore(address uint64) call {
	code := t.codeAround(address).before
	if !t.arch.endsInCall(code) {
		return call{}
	}
	distance, direct := t.arch.directCall(code)
	target := address + uint64(distance)
	if _, isStub := t.stubOffset(target); !direct || isStub {
		return call{table: t}
	}
	return call{table: t, direct: true, target: target, hasRule: t.recordedRule(target) != nil}
}

// distanceTo returns how far into the called function an address without a rule would be,
// or the largest number if the call does not show that it leads there.
func (c call) distanceTo(table *Table, address uint64) uint64 {
	if !c.direct || c.hasRule || c.table != table || c.target > address {
		return math.MaxUint64
	}
	return address - c.target
}

// isFrameless reports whether interrupted code without a rule has its return address on top of the stack.
// In a function that has a frame, that word may be left from an earlier call; then the frame record's
// return address follows the better call.
func (u *Unwinder) isFrameless(space Space) bool {
	code, table, link := space.Locate(u.registers.PC)
	if code != InBinary {
		return false
	}
	top := u.callBefore(space, u.registers.Values[u.arch.sp])
	if top.table == nil {
		return false
	}
	var record call
	if fp, known := u.registers.get(u.arch.fp); known {
		record = u.callBefore(space, fp+8)
	}
	fromTop, fromRecord := top.distanceTo(table, link), record.distanceTo(table, link)
	if fromTop != fromRecord {
		return fromTop < fromRecord
	}
	if fromTop != math.MaxUint64 {
		return false // the function has called itself, so it has a frame
	}
	// A call of another function counts as a tail call, unless the record's call may be the one that leads here.
	return !top.direct || record.direct || record.table == nil
}

// undoCall takes back the push of a call that a precise event sampled: PEBS gives the address of
// an instruction, and the registers from after it.
func (u *Unwinder) undoCall(space Space) {
	const longestCall = 8
	sp := u.registers.Values[u.arch.sp]
	if len(u.stack) < 8 {
		return
	}
	top, _ := u.load(sp)
	if size := top - u.registers.PC; size >= 2 && size <= longestCall && u.callBefore(space, sp).table != nil {
		u.registers.Set(int(u.arch.sp), sp+8)
	}
}
