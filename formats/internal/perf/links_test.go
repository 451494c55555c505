package perf

import (
	"fmt"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// mapProgram maps a program of testdata/unwind at its own addresses, in a capture of an architecture.
func (s *script) mapProgram(t *testing.T, arch, name string) (*object.File, model.ReadOptions) {
	path := testenv.Path("unwind/" + name)
	file, err := object.Open(path, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	s.record(80, 0, uint64(6), uint32(8), arch) // the feature that names the architecture
	for _, segment := range file.Segments {
		if segment.Executable {
			start := segment.Addr - segment.Offset
			s.mmap(5, start, uint64(len(file.Bytes())), "/opt/demo/walk")
		}
	}
	options := modeltest.ReadOptions()
	options.Binaries = programAt(path)
	return file, options
}

// The kernel's walk is done here on the stacks that an emulator saw. Where the program has not
// saved x30, the result must be the true stack; elsewhere it must gain no false frame.
func TestARM64GetsALeafsCallerFromX30(t *testing.T) {
	s := newScript(little, attr{Fields: basicFields | 1<<12, UserRegs: 1 << 30})
	file, options := s.mapProgram(t, "aarch64", "aarch64-signed")
	const signature = 0x7f << 48
	var want []string
	gained := 0
	for _, sample := range emulated(t) {
		if len(sample.Frames) < 2 || sample.Frames[1].Exact {
			continue
		}
		pc, caller, x30 := sample.Frames[0].Address, sample.Frames[1].Address, sample.Registers[30]
		isSaved := false
		for at := 0; at+8 <= len(sample.Stack); at += 8 {
			isSaved = isSaved || little.Uint64(sample.Stack[at:])&^signature == caller
		}
		stack := fmt.Sprintf("walk+%x", pc-file.Base())
		switch {
		case x30&^signature == caller && !isSaved:
			stack += fmt.Sprintf(" walk+%x", caller-1-file.Base())
			gained++
		case x30&^signature == caller:
			continue // saved and still right: either answer is true
		}
		s.time++
		s.record(9, inUser, uint64(1), pc, []int32{5, 5}, []uint64{s.time, 1, 2, userMark, pc, 2, x30})
		want = append(want, stack)
	}
	checkStacks(t, read(t, s.data, options), want...)
	if gained == 0 || gained == len(want) {
		t.Errorf("%d of %d samples are of leaves", gained, len(want))
	}
}

func TestPPC64DropsWhatIsNoCaller(t *testing.T) {
	s := newScript(little)
	file, options := s.mapProgram(t, "ppc64le", "links-ppc64le")
	labels := map[string]uint64{}
	for label := range file.Symbols() {
		labels[label.Name] = label.Addr
	}
	for _, label := range []string{"frameless", "unsaved", "saved"} {
		s.sample(5, userMark, labels[label], 0x11, 0x21, 0x31)
	}
	s.sample(5, userMark, labels["undescribed"], 0x11, 0x11, 0x31)
	s.sample(5, userMark, labels["undescribed"], labels["undescribed"]+4, 0x21, 0x31)
	s.sample(5, userMark, labels["undescribed"], 0x11, 0x21, 0x31)
	p := read(t, s.data, options)
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Address >= labels["undescribed"] {
			l.Frames = []symbol.Frame{{LinkageName: "undescribed"}}
		}
	}
	p.PostProcess()
	var callers [][]uint64
	for _, timed := range timelineOf(t, p) {
		var addresses []uint64
		for _, id := range p.Stacks.At(timed.Stack)[1:] {
			addresses = append(addresses, p.Locations[id].Address)
		}
		callers = append(callers, addresses)
	}
	check(t, "callers", callers, [][]uint64{{0x10, 0x20, 0x30}, {0x10, 0x30}, {0x20, 0x30}, {0x10, 0x30}, {0x20, 0x30}, {0x10, 0x20, 0x30}})
}
