// Package unwind recovers a call stack from a thread's registers and a copy of the top of its stack.
//
// A [Table] reduces a binary's call frame information to one small rule for each range of addresses.
// An [Unwinder] applies the rules, frame after frame, and stops where it could only invent.
package unwind

import (
	"encoding/binary"

	"github.com/profsym/profsym/internal/base/limit"
)

// Registers are a thread's general registers.
type Registers struct {
	PC     uint64
	Values [registerCount]uint64 // by DWARF number: rax rdx rcx rbx rsi rdi rbp rsp r8-r15, or x0-x30 and sp
	Known  uint32                // a bit for each of Values that was recorded

	// Precise is set for a precise event, whose PC may be older than the other registers.
	Precise bool
}

const registerCount = 32

// Set records the register that has a DWARF number.
func (r *Registers) Set(number int, value uint64) {
	r.Values[uint(number)%registerCount] = value
	r.Known |= 1 << (uint(number) % registerCount)
}

func (r *Registers) get(number uint8) (uint64, bool) {
	return r.Values[number%registerCount], r.Known>>number&1 != 0
}

// A Space is the memory of a process at the time of a sample.
type Space interface {
	// Locate says what code lies at a run-time address. For InBinary it also returns the
	// binary's table and the link-time address.
	Locate(address uint64) (code Code, table *Table, link uint64)
}

// Code is what lies at an address.
type Code uint8

// The kinds of code.
const (
	NoCode          Code = iota // nothing executable is mapped there
	InBinary                    // a binary whose files were found
	InMissingBinary             // a binary whose files were not
	Generated                   // executable memory without a file, which is unwound by frame pointers
	Trampoline                  // generated code that makes one call from the smallest frame there is, as Python's does
)

// A Frame is a run-time address on the stack.
type Frame struct {
	Address uint64
	Exact   bool // execution is at Address; otherwise it is a return address, and the call lies before it
}

// End says why a stack has no further frame.
type End uint8

// The ways in which a stack ends.
const (
	Complete      End = iota // the last frame is the outermost
	CopyRanOut               // the caller lies beyond the bytes that were copied
	BinaryMissing            // the last frame's binary is needed to go on
	NoRule                   // the last frame has no rule, and no guess leads to a caller
	Misfit                   // the last frame has a rule, but the registers or the stack are not as it says
	OtherStack               // the last frame switches stacks, and only one was copied
	SignalStack              // a signal's handler ran on a stack of its own, and only that was copied
)

func (e End) String() string {
	return [...]string{"complete", "copy ran out", "binary missing", "no rule", "misfit", "other stack", "signal stack"}[e]
}

// An Unwinder unwinds one stack after another. It is not safe for concurrent use.
type Unwinder struct {
	arch   *Arch
	frames []Frame
	cache  [1 << cacheBits]cached

	// The stack being unwound.
	stack     []byte
	base      uint64    // the address of stack[0]
	registers Registers // of the last frame; without a known stack pointer, its value is a lower bound
	exact     bool      // the last frame was interrupted, and so may be in a prologue or epilogue
	guessed   bool      // the last frame was found by a frame pointer
	ranOut    bool      // something was wanted from beyond the copy
	left      bool      // a signal had interrupted code on another stack
	steps     int       // the expression operations that this stack may still use
}

const cacheBits = 13

// cached is a table's answer, kept by each unwinder so that most frames need no lock and no search.
type cached struct {
	table *Table
	key   uint64
	site
}

// New returns an unwinder for the stacks of one architecture.
func New(arch *Arch) *Unwinder { return &Unwinder{arch: arch} }

// Unwind returns the frames of a thread, innermost first, which are valid until the next call.
// Stack holds the bytes from the stack pointer upward. There is always at least one frame.
func (u *Unwinder) Unwind(space Space, registers *Registers, stack []byte) ([]Frame, End) {
	u.registers, u.stack, u.base = *registers, stack, registers.Values[u.arch.sp]
	u.exact, u.guessed, u.ranOut, u.left, u.steps = true, false, false, false, 256+len(stack)
	u.frames = append(u.frames[:0], Frame{Address: registers.PC, Exact: true})
	if _, known := registers.get(u.arch.sp); !known {
		return u.frames, NoRule
	}
	if registers.Precise {
		u.undoCall(space)
	}
	end := u.walk(space)
	isLost := end == NoRule || end == Misfit
	switch {
	case isLost && u.left:
		end = SignalStack
	case isLost && u.ranOut:
		end = CopyRanOut
	}
	u.stack = nil
	return u.frames, end
}

func (u *Unwinder) walk(space Space) End {
	// All frames but an interrupted one hold a return address, so a longer stack is a loop.
	for here, depth := u.siteAt(space), min(len(u.stack)/8+2, limit.StackDepth); ; {
		r := here.rule
		switch r.kind {
		case outermost:
			return Complete
		case switchesStack:
			return OtherStack
		case needsBinary:
			return BinaryMissing
		case unusable, notCode:
			return NoRule
		case signalFrame:
			// A handler returns to the first byte of this code, which no call precedes.
			u.frames[len(u.frames)-1].Exact = true
		case framePointer:
			if fp, known := u.registers.get(u.arch.fp); known && fp == 0 && !u.exact {
				return Complete
			}
			if u.exact && u.isFrameless(space) {
				r = &x86Frameless
			}
		}
		lost := NoRule
		if here.recorded {
			lost = Misfit
		}
		hasCaller := u.stepUsual(r) || u.step(r)
		if !hasCaller || len(u.frames) >= depth {
			return lost
		}
		if u.registers.PC == 0 && !u.exact {
			return Complete
		}
		u.left = u.left || r.kind == signalFrame && !u.inReach(u.registers.Values[u.arch.sp])
		here = u.callerSite(space)
		if here.rule.kind == notCode || u.guessed && here.noCall {
			return lost
		}
		u.frames = append(u.frames, Frame{Address: u.registers.PC, Exact: u.exact || here.planted})
	}
}

// callerSite is siteAt for an address read from the stack, whose top bits may hold a signature.
// A capture does not say how wide the machine's addresses are, so the widest that leads to code wins.
func (u *Unwinder) callerSite(space Space) site {
	signed := u.registers.PC
	for _, width := range u.arch.addressBits {
		u.registers.PC = signed & (^uint64(0) >> (64 - width))
		if found := u.siteAt(space); found.rule.kind != notCode {
			return found
		}
	}
	return site{rule: &u.arch.notCode}
}

func (u *Unwinder) siteAt(space Space) site {
	address, exact := u.registers.PC-1, uint64(0)
	if u.exact {
		address, exact = u.registers.PC, 1
	}
	code, table, link := space.Locate(address)
	switch {
	case code == NoCode:
		return site{rule: &u.arch.notCode}
	case code == Trampoline && !u.exact && u.arch.trampoline.kind == ordinary && !u.atRecord():
		return site{rule: &u.arch.trampoline}
	case code == Generated, code == Trampoline:
		return site{rule: &u.arch.framePointer}
	case table == nil || table.arch != u.arch:
		return site{rule: &u.arch.needsBinary}
	}
	key := link<<1 | exact
	entry := &u.cache[(key+address>>12)*0x9e3779b97f4a7c15>>(64-cacheBits)]
	if entry.key != key || entry.table != table {
		*entry = cached{table, key, table.siteAt(link, u.exact)}
	}
	return entry.site
}

// atRecord reports whether the last frame is nothing but a frame record.
func (u *Unwinder) atRecord() bool {
	fp, known := u.registers.get(u.arch.fp)
	return known && fp == u.registers.Values[u.arch.sp]
}

// load reads a word of the stack.
func (u *Unwinder) load(address uint64) (uint64, bool) {
	at, size := address-u.base, uint64(len(u.stack))
	if at < size && size-at >= 8 {
		return binary.LittleEndian.Uint64(u.stack[at:]), true
	}
	u.ranOut = u.ranOut || u.inReach(address)
	return 0, false
}

// inReach reports whether a longer copy might hold an address. Further off lies another stack, or nothing.
func (u *Unwinder) inReach(address uint64) bool {
	const reach = 1 << 20
	return address-u.base < uint64(len(u.stack))+reach
}
