package perf

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/unwind"
)

type emulatedSample struct {
	Registers []uint64
	Stack     []byte
	Frames    []unwind.Frame
}

// emulated returns every instruction of a program that signs its return addresses, as an emulator ran it.
func emulated(t *testing.T) (samples []emulatedSample) {
	lines, err := gzip.NewReader(bytes.NewReader(testenv.Read(t, "unwind/aarch64-signed.samples.gz")))
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var sample emulatedSample
		if err := decoder.Decode(&sample); err != nil {
			t.Fatal(err)
		}
		samples = append(samples, sample)
	}
	return samples
}

func TestACaptureOfArm64(t *testing.T) {
	const vectorLength = 1 << 46 // a register that perf adds on machines with SVE
	s := newScript(little, attr{Fields: copiedStackFields, UserRegs: 1<<33 - 1 | vectorLength})
	file, options := s.mapProgram(t, "aarch64", "aarch64-signed")
	var want []string
	for _, sample := range emulated(t) {
		pc := sample.Frames[0].Address
		s.copiedStack(5, pc, append(sample.Registers[:32], pc, 4), sample.Stack)
		var frames []string
		for _, frame := range sample.Frames {
			if !frame.Exact {
				frame.Address--
			}
			frames = append(frames, fmt.Sprintf("walk+%x", frame.Address-file.Base()))
		}
		want = append(want, strings.Join(frames, " "))
	}
	p := read(t, s.data, options)
	checkStacks(t, p, want...)
	check(t, "notes", p.Notes, nil)
}
