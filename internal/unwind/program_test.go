package unwind

import (
	"encoding/binary"
	"strings"
	"testing"
)

// The expected values follow from DWARF 5, section 2.5.
func TestExpressions(t *testing.T) {
	const bad = 0xbad
	u := New(&amd64)
	u.base, u.stack = 0x1000, binary.LittleEndian.AppendUint64(nil, 0x1122334455667788)
	u.registers.Set(x86SP, 0x1000)
	u.registers.PC = 0x40100b
	for expression, want := range map[string]int64{
		"\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22": 0x1010, // GNU ld's PLT, after the push
		"\x77\x00\x06":                 0x1122334455667788,
		"\x92\x07\x00\x94\x02":         0x7788,
		"\x09\xfe\x19":                 2,
		"\x0b\xfe\xff\x0a\xfe\xff\x22": 0xfffc,
		"\x11\x79\x32\x1b":             -3,
		"\x37\x11\x7f\x1b":             -7,
		"\x10\x07\x34\x1d":             3,
		"\x31\x32\x33\x17\x1c\x1e":     -3,
		"\x35\x32\x16\x1c":             -3,
		"\x35\x32\x14\x15\x01\x27\x21": 7,
		"\x38\x1f\x31\x26":             -4,
		"\x30\x20\x08\x3f\x25\x23\x02": 3,
		"\x31\x12\x29\x30\x2b":         1,
		"\x31\x32\x2d\x31\x2e":         0,
		"\x32\x31\x2c\x35\x13\x96":     0,
		"\x35\x31\x28\x01\x00\x1f":     5,
		"\x35\x30\x28\x01\x00\x1f":     -5,
		"\x2f\xfd\xff":                 bad, // a loop
		"\x2f\x10\x00":                 bad,
		"\x31\x30\x1b":                 bad,
		"\x22":                         bad,
		"\x73\x00":                     bad, // a register that was not recorded
		"\x77\x08\x06":                 bad, // beyond the copy
		"\x0c\x01":                     bad,
		strings.Repeat("\x31", 100):    bad,
	} {
		u.steps = 256
		if got, ok := u.evaluate(expression); ok != (want != bad) || ok && int64(got) != want {
			t.Errorf("%x: got %#x, %v; want %#x", expression, got, ok, want)
		}
	}
}

// oneFunction is a process whose every address lies in one x86-64 function.
type oneFunction struct {
	*function
	table *Table
}

func (f oneFunction) Locate(address uint64) (Code, *Table, uint64) { return InBinary, f.table, address }

func (f oneFunction) ruleAt(_ *machine, address uint64) *rule { return f.function.ruleAt(address) }

// unwindProgram unwinds from address 1 through a stack whose words count from 1.
func unwindProgram(instructions string, signal bool) ([]Frame, End) {
	const words = 64
	table := &Table{arch: &amd64, machine: machine{arch: &amd64, rules: map[rule]*rule{}}}
	shared := &common{codeAlign: 1, dataAlign: -8, returnColumn: x86PC, signal: signal, instructions: []byte("\x0c\x07\x08\x90\x01")}
	space := oneFunction{table.machine.run(description{common: shared, size: 1 << 62, instructions: []byte(instructions)}), table}
	table.sources = []lazySource{{source: space}}
	var stack []byte
	for i := range uint64(words) {
		stack = binary.LittleEndian.AppendUint64(stack, i+1)
	}
	registers := Registers{PC: 1}
	registers.Set(x86SP, 0x1000)
	registers.Set(3, 0x77)
	return New(&amd64).Unwind(space, &registers, stack)
}

// The expected values follow from DWARF 5, section 6.4.2.
func TestInstructions(t *testing.T) {
	for instructions, want := range map[string]uint64{ // the caller's address, or 0 for none
		"":                                 1,
		"\x12\x07\x7d":                     3,
		"\x13\x7c\x2e\x10":                 4,
		"\x0e\x20\x05\x10\x02":             3,
		"\x11\x10\x7f":                     3,
		"\x2f\x10\x02":                     4,
		"\x90\x00\x06\x10":                 1,
		"\x14\x10\x01":                     0x1000,
		"\x15\x10\x7f":                     0x1010,
		"\x09\x10\x03":                     0x77,
		"\x16\x10\x02\x23\x01":             0x1009,
		"\x0a\x0e\x20\x0b":                 1,
		"\x02\x01\x0e\x10\x03\x01\x00\xff": 2, // the fault comes after the address
		"\x01\x01\x00\x00\x00\x00\x00\x00\x00\x0e\x10": 2,
		"\x04\x02\x00\x00\x00\x0e\x10":                 1,
		"\x05\x50\x01\x0e\x10":                         2, // a vector register
		"\x08\x10":                                     0,
		"\x0b":                                         0,
		"\x3f":                                         0,
		"\x0c\x50\x00":                                 0,
		"\x0e\x80\x80\x80\x80\x80\x01":                 0,
		strings.Repeat("\x0a", 1000):                   0,
	} {
		frames, _ := unwindProgram(instructions, false)
		if got := append(addresses(frames), 0)[1]; got != want {
			t.Errorf("%x: the caller is %#x, want %#x", instructions, got, want)
		}
	}
}

func TestEndlessStack(t *testing.T) {
	// Each frame is its own caller.
	if frames, end := unwindProgram("\x0e\x00\x90\x00", true); end != Misfit || len(frames) > 100 {
		t.Errorf("got %d frames (%v)", len(frames), end)
	}
}

func FuzzProgram(f *testing.F) {
	f.Add("\x41\x0e\x10\x86\x02\x43\x0d\x06\x0a\x0c\x07\x08\x41\x0b", false)
	f.Add("\x0f\x03\x77\x08\x06\x10\x10\x02\x77\x10\x16\x07\x03\x2f\xfd\xff", true)
	f.Fuzz(func(t *testing.T, instructions string, signal bool) {
		if frames, _ := unwindProgram(instructions, signal); len(frames) == 0 || len(frames) > 100 {
			t.Fatalf("%d frames", len(frames))
		}
	})
}
