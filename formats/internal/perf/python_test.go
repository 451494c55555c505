package perf

import (
	"context"
	"slices"
	"testing"

	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

// oneName gives all generated code the same name, and counts the questions.
type oneName struct {
	name  string
	asked int
}

func (n *oneName) Symbolize(_ context.Context, r symbol.Request) (symbol.Result, error) {
	n.asked++
	return symbol.Result{Frames: slices.Repeat([][]symbol.Frame{{{LinkageName: n.name}}}, len(r.Addresses))}, nil
}

func TestOnlyPythonsCodeIsUnwoundAsTrampolines(t *testing.T) {
	const (
		arenaCount = 10
		sp         = 0x70000
	)
	s := newScript(little, attr{Fields: copiedStackFields, UserRegs: 0xff0fff})
	for arena := range uint64(arenaCount) {
		start := 0x1000 + 0x2000*arena
		s.mmap(5, start, 0x1000, "//anon")
		registers := make([]uint64, 20)
		registers[6], registers[7], registers[8] = sp, sp, 0x1001 // BP, SP, IP
		// A frame record without a next one, then a trampoline's padding and return address, twice.
		s.copiedStack(5, 0x1001, registers, s.pack([]uint64{0, start + 0x11, 0x55, start + 0x21, 0x55, 0}))
	}
	for name, want := range map[string][2]int{"py::f:a.py": {3, arenaCount}, "JS:*f a.js": {2, 1}, "": {2, maxUnnamedArenas}} {
		names, options := &oneName{name: name}, modeltest.ReadOptions()
		options.Binaries = names
		p := read(t, s.data, options)
		for _, timed := range timelineOf(t, p) {
			check(t, "frames and questions for "+name, [2]int{len(p.Stacks.At(timed.Stack)), names.asked}, want)
		}
		check(t, "stacks", p.Stacks.Len(), arenaCount)
	}
}
