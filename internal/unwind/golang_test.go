//go:build linux && (amd64 || arm64)

package unwind

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/profsym/profsym/internal/object"
)

// ownStack returns its caller as a sample, with the frames that the runtime knows.
//
//go:noinline
//go:nocheckptr
func ownStack() (s sample) {
	var buffer [16]uintptr
	callers := buffer[:runtime.Callers(2, buffer[:])]
	for _, address := range callers {
		s.Frames = append(s.Frames, Frame{Address: uint64(address), Exact: len(s.Frames) == 0})
	}
	sp := ArchOf(runtime.GOARCH).sp
	s.Registers, s.Stack = make([]uint64, sp+1), make([]byte, 0, 1<<16)
	// The caller's frame begins after its own address on x86-64, and with its caller's on arm64.
	mark, skip := callers[0], 8
	if runtime.GOARCH == "arm64" {
		mark, skip = callers[1], 0
	}
	// Nothing below calls anything, so the stack stays where it is.
	at := unsafe.Add(unsafe.Pointer(&buffer), unsafe.Sizeof(buffer))
	for *(*uintptr)(at) != mark {
		at = unsafe.Add(at, 8)
	}
	at = unsafe.Add(at, skip)
	s.Registers[sp] = uint64(uintptr(at))
	// The outermost address may have a stale copy just below its place, so the copy runs on to the stack's aligned top.
	const stackAlignment = 2048
	for outermost := false; ; at = unsafe.Add(at, 8) {
		s.Stack, outermost = append(s.Stack, (*[8]byte)(at)[:]...), outermost || *(*uintptr)(at) == callers[len(callers)-1]
		if outermost && (uintptr(at)+8)%stackAlignment == 0 {
			return s
		}
	}
}

//go:noinline
func nested(depth int) sample {
	if depth == 0 {
		return ownStack()
	}
	return nested(depth - 1)
}

func TestGoEndsWhereItSwitchesStacks(t *testing.T) {
	p := ownProgram(t)
	for address := reflect.ValueOf(runtime.GC).Pointer(); ; address += 16 {
		if f := runtime.FuncForPC(address); f == nil {
			t.Fatal("no runtime.systemstack")
		} else if f.Name() == "runtime.systemstack" {
			s := sample{make([]uint64, registerCount), make([]byte, 64), []Frame{{Address: uint64(address)}}}
			if got, end := p.unwind(s); len(got) != 1 || end != OtherStack {
				t.Errorf("got %x (%v)", addresses(got), end)
			}
			return
		}
	}
}

func ownProgram(t *testing.T) *program {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &program{file: open(t, path), code: InBinary, Unwinder: New(ArchOf(runtime.GOARCH))}
	if p.file.Type != object.Executable {
		t.Skip("the test does not run at its link-time addresses")
	}
	p.table = NewTable(p.file)
	return p
}

func TestGo(t *testing.T) {
	p := ownProgram(t)
	samples := make(chan sample)
	go func() { samples <- nested(3) }() // the runtime hides the wrapper that a test begins with
	s := <-samples
	if got, end := p.unwind(s); !slices.Equal(got, s.Frames) || end != Complete || len(got) < 6 {
		t.Errorf("got %x (%v), want %x", addresses(got), end, addresses(s.Frames))
	}
}
