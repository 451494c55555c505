package perfdata

import (
	"math/bits"

	"github.com/profsym/profsym/internal/base/binread"
)

// Values of a sample's register ABI.
const (
	ABINone = 0 // a kernel thread has no user registers
	ABI64   = 2
)

// A Sample is the part of a PERF_RECORD_SAMPLE that makes a profile. Its slices are views of the record.
type Sample struct {
	IP       uint64
	HasIP    bool
	PID, TID int32 // -1 if unknown
	CPU      int   // -1 if unknown
	Period   uint64
	Cgroup   uint64 // 0 if unknown

	Counters  []Counter // the running totals of a group that is read by its leader
	Callchain Words
	Branches  Branches // only if they are a call stack

	UserABI   uint64
	UserRegs  Words
	UserStack []byte // the valid bytes from the stack pointer upward
	StackSize uint64 // how many bytes there was room for

	raw []byte
}

// Branches is an array of struct perf_branch_entry, the latest first.
type Branches Words

const branchSize = 24

// Len returns the number of branches.
func (b Branches) Len() int { return len(b.data) / branchSize }

// At returns the address of a branch instruction and of its target.
func (b Branches) At(i int) (from, to uint64) {
	entry := b.data[i*branchSize:]
	return wordAt(entry, b.big), wordAt(entry[8:], b.big)
}

// A Counter is the running total of one event on one CPU or thread.
type Counter struct{ ID, Total uint64 }

// Sample decodes a sample into s, reusing s.Counters.
func (r *Record) Sample(s *Sample) error {
	e, counters := r.Event, s.Counters[:0]
	c := binread.New(r.body, r.big)
	*s = Sample{} // in place, which is faster than copying a literal there
	s.PID, s.TID, s.CPU = -1, -1, -1
	s.Period, s.Counters = max(e.FixedPeriod(), 1), counters
	c.Skip(e.sizeOf(sampleIdentifier))
	s.HasIP = e.has(sampleIP)
	if s.HasIP {
		s.IP = c.U64()
	}
	if e.has(sampleTID) {
		s.PID, s.TID = int32(c.U32()), int32(c.U32())
	}
	c.Skip(e.sizeOf(sampleTime | sampleAddr | sampleID | sampleStreamID))
	if e.has(sampleCPU) {
		s.CPU = int(max(int32(c.U32()), -1))
		c.Skip(4)
	}
	if e.has(samplePeriod) {
		s.Period = c.U64()
	}
	if e.has(sampleRead) {
		s.Counters = e.readCounters(&c, s.Counters)
	}
	if e.has(sampleCallchain) {
		s.Callchain = Words{items(&c, c.U64(), 8), r.big}
	}
	if e.has(sampleRaw) {
		s.raw = c.Bytes(uint64(c.U32()))
	}
	if e.has(sampleUserRegs|sampleUserStack|sampleCgroup) || e.HasBranchCallStacks() {
		e.readTail(&c, s, r.big)
	}
	if len(s.raw) > 0 && !c.Failed() && e.IsOffCPU() {
		return s.readOffCPU(r.big)
	}
	return c.Err()
}

// readOffCPU takes a sample's fields from its raw data, where the BPF program of perf record --off-cpu puts them.
// The outer fields describe the thread that ran the program, or are 0.
func (s *Sample) readOffCPU(big bool) error {
	c := binread.New(s.raw, big)
	s.PID, s.TID = int32(c.U32()), int32(c.U32())
	s.Period = c.U64()
	s.Callchain = Words{items(&c, c.U64(), 8), big}
	s.Cgroup = c.U64()
	s.HasIP = false
	s.UserABI, s.UserRegs, s.UserStack = ABINone, Words{}, nil
	return c.Err()
}

// readCounters reads a struct read_format. Totals without IDs are of no use and are dropped.
func (e *Event) readCounters(c *binread.Cursor, counters []Counter) []Counter {
	sizeOf := func(fields uint64) uint64 { return 8 * uint64(bits.OnesCount64(e.readFormat&fields)) }
	count, timesEach := uint64(1), sizeOf(readTimeEnabled|readTimeRunning)
	if e.readFormat&readGroup != 0 {
		count = c.U64()
		c.Skip(timesEach)
		timesEach = 0
	}
	for ; count > 0 && !c.Failed(); count-- {
		total := c.U64()
		c.Skip(timesEach)
		if e.readFormat&readID != 0 {
			counters = append(counters, Counter{ID: c.U64(), Total: total})
		}
		c.Skip(sizeOf(readLost))
	}
	return counters
}

// readTail reads the fields after the raw data.
func (e *Event) readTail(c *binread.Cursor, s *Sample, big bool) {
	if e.has(sampleBranchStack) {
		count := c.U64()
		if e.branchFormat&branchHWIndex != 0 {
			c.Skip(8)
		}
		entries := items(c, count, branchSize)
		if e.HasBranchCallStacks() {
			s.Branches = Branches{entries, big}
		}
		if e.branchFormat&branchCounters != 0 {
			items(c, count, 8)
		}
	}
	if e.has(sampleUserRegs) {
		s.UserABI = c.U64()
		if s.UserABI > ABI64 {
			return // a later kernel's layout, of a size that we do not know
		}
		if s.UserABI != ABINone {
			s.UserRegs = Words{items(c, uint64(bits.OnesCount64(e.UserRegMask)), 8), big}
		}
	}
	if e.has(sampleUserStack) {
		s.StackSize = c.U64()
		if s.StackSize != 0 {
			copied := c.Bytes(s.StackSize)
			s.UserStack = copied[:min(c.U64(), uint64(len(copied)))]
		}
	}
	if !e.has(sampleCgroup) {
		return
	}
	if e.has(sampleWeight | sampleWeightStruct) {
		c.Skip(8)
	}
	c.Skip(e.sizeOf(sampleDataSource | sampleTransaction))
	if e.has(sampleInterruptRegs) {
		if abi := c.U64(); abi > ABI64 {
			return
		} else if abi != ABINone {
			items(c, uint64(bits.OnesCount64(e.interruptRegMask)), 8)
		}
	}
	c.Skip(e.sizeOf(samplePhysicalAddr))
	s.Cgroup = c.U64()
}
