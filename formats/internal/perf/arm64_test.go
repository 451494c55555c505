package perf

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

// The samples are every instruction of a program that signs its return addresses, as an emulator ran it.
func TestACaptureOfArm64(t *testing.T) {
	const vectorLength = 1 << 46 // a register that perf adds on machines with SVE
	path := testenv.Path("unwind/aarch64-signed")
	file, err := object.Open(path, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	base := file.Base()

	s := newScript(little, attr{Fields: copiedStackFields, UserRegs: 1<<33 - 1 | vectorLength})
	s.record(80, 0, uint64(6), uint32(8), "aarch64") // the feature that names the architecture
	s.mmap(5, base, uint64(len(file.Bytes())), "/opt/demo/walk")
	lines, err := gzip.NewReader(bytes.NewReader(testenv.Read(t, "unwind/aarch64-signed.samples.gz")))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var sample struct {
			Registers []uint64
			Stack     []byte
			Frames    []unwind.Frame
		}
		if err := decoder.Decode(&sample); err != nil {
			t.Fatal(err)
		}
		pc := sample.Frames[0].Address
		s.copiedStack(5, pc, append(sample.Registers[:32], pc, 4), sample.Stack)
		var frames []string
		for _, frame := range sample.Frames {
			if !frame.Exact {
				frame.Address--
			}
			frames = append(frames, fmt.Sprintf("walk+%x", frame.Address-base))
		}
		want = append(want, strings.Join(frames, " "))
	}
	options := modeltest.ReadOptions()
	options.Binaries = files{Role: symbol.RoleObject, Path: path}
	p := read(t, s.data, options)
	checkStacks(t, p, want...)
	check(t, "notes", p.Notes, nil)
	t.Log(len(want), "stacks")
}
