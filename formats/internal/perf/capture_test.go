package perf

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

// Values from Linux's perf_event.h.
const (
	inKernel, inUser = 1, 2

	kernelMark, userMark, deferredMark uint64 = 1<<64 - 128, 1<<64 - 512, 1<<64 - 640

	basicFields       = 1<<16 | 1<<0 | 1<<1 | 1<<2 | 1<<8 | 1<<5 // IDENTIFIER, IP, TID, TIME, PERIOD, CALLCHAIN
	copiedStackFields = basicFields&^(1<<5) | 1<<12 | 1<<13      // REGS_USER and STACK_USER for CALLCHAIN
	kernelText        = uint64(0xffffffff81000000)
)

// A script writes a capture in the pipe form. Each record is one nanosecond later than the last.
type script struct {
	order binary.ByteOrder
	data  []byte
	time  uint64
}

// attr is struct perf_event_attr, up to its fourth version.
type attr struct {
	Type, Size                                uint32
	Config, Period, Fields, ReadFormat, Flags uint64
	_                                         [3]uint64
	BranchFormat, UserRegs                    uint64
	_, Clock                                  uint32
	InterruptRegs                             uint64
}

func newScript(order binary.ByteOrder, events ...attr) *script {
	s := &script{order: order}
	s.data = s.pack(uint64(0x32454c4946524550), uint64(16))
	if len(events) == 0 {
		events = []attr{{Fields: basicFields}}
	}
	for i, event := range events {
		sampleIDAll := uint64(1 << 18)
		if order == binary.BigEndian {
			sampleIDAll = 1 << (63 - 18)
		}
		if event.Size == 0 { // one that has a size has its own type
			event.Type, event.Size = 1, 104
		}
		event.Flags |= sampleIDAll
		s.record(64, 0, event, uint64(i+1))
	}
	return s
}

func (s *script) pack(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, isText := field.(string); isText {
			field = append([]byte(text), make([]byte, 8-len(text)%8)...)
		}
		var err error
		if data, err = binary.Append(data, s.order, field); err != nil {
			panic(err)
		}
	}
	return data
}

func (s *script) record(kind uint32, misc uint16, fields ...any) {
	body := s.pack(fields...)
	s.data = append(s.data, s.pack(kind, misc, uint16(8+len(body)), body)...)
}

// sideband writes a record that ends with its thread, time and event.
func (s *script) sideband(kind uint32, misc uint16, pid int32, fields ...any) {
	s.time++
	s.record(kind, misc, append(fields, pid, pid, s.time, uint64(1))...)
}

func (s *script) mmap(pid int32, start, size uint64, name string) {
	misc, offset := uint16(inUser), uint64(0)
	if pid < 0 {
		misc, offset = inKernel, start
	}
	s.sideband(1, misc, pid, pid, pid, start, size, offset, name)
}

func (s *script) comm(pid int32, name string) { s.sideband(3, 0, pid, pid, pid, name) }

func (s *script) fork(parent, child int32) {
	s.sideband(7, 0, parent, child, parent, child, parent, s.time)
}

func (s *script) sample(pid int32, chain ...uint64) {
	mode := uint16(inUser)
	if chain[0] == kernelMark {
		mode = inKernel
	}
	s.time++
	s.record(9, mode, uint64(1), chain[1], pid, pid, s.time, uint64(10), uint64(len(chain)), chain)
}

// sampleAt writes a sample with basicFields whose IP need not be where its callchain starts.
func (s *script) sampleAt(event int, pid int32, ip, period uint64, chain ...uint64) {
	mode := uint16(inUser)
	if ip >= kernelText {
		mode = inKernel
	}
	s.time++
	s.record(9, mode, uint64(event+1), ip, pid, pid, s.time, period, uint64(len(chain)), chain)
}

// name writes the PERF_RECORD_EVENT_UPDATE that names an event.
func (s *script) name(event int, name string) { s.record(78, 0, uint64(2), uint64(event+1), name) }

// copiedStack writes a sample of a 64-bit program with copiedStackFields.
func (s *script) copiedStack(pid int32, pc uint64, registers []uint64, stack []byte) {
	s.time++
	size := uint64(len(stack))
	s.record(9, inUser, uint64(1), pc, pid, pid, s.time, uint64(10), uint64(2), registers, size, stack, size)
}

func read(t testing.TB, data []byte, options model.ReadOptions) *model.Profile {
	t.Helper()
	p, err := Read(t.Context(), modeltest.Input(t, data), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func (s *script) read(t testing.TB) *model.Profile {
	t.Helper()
	return read(t, s.data, modeltest.ReadOptions())
}

func timelineOf(t testing.TB, p *model.Profile) (samples []model.TimedSample) {
	t.Helper()
	if err := p.Timeline.Replay(func(timed model.TimedSample) error { samples = append(samples, timed); return nil }); err != nil {
		t.Fatal(err)
	}
	return samples
}

// checkStacks compares the timeline with lines of frames, each a binary and the distance into its mapping.
func checkStacks(t *testing.T, p *model.Profile, want ...string) {
	t.Helper()
	var got []string
	for _, timed := range timelineOf(t, p) {
		var frames []string
		for _, id := range p.Stacks.At(timed.Stack) {
			l, m := p.Locations[id], model.Mapping{}
			if m.Binary.Name = "?"; l.Mapping != model.NoMapping {
				m = p.Mappings[l.Mapping]
			}
			frames = append(frames, fmt.Sprintf("%s+%x", path.Base(m.Binary.Name), l.Address-m.Start))
		}
		got = append(got, strings.Join(frames, " "))
	}
	check(t, "stacks", got, want)
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func noteOf(t *testing.T, p *model.Profile, code string) model.Note {
	t.Helper()
	i := slices.IndexFunc(p.Notes, func(n model.Note) bool { return n.Code == code })
	if i < 0 {
		t.Fatalf("no note %q among %v", code, p.Notes)
	}
	return p.Notes[i]
}
