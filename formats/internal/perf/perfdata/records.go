package perfdata

import (
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

// maxBuildIDSize is the room that perf has for a build ID.
const maxBuildIDSize = 20

// Mmap is a PERF_RECORD_MMAP or PERF_RECORD_MMAP2.
type Mmap struct {
	PID                       int32
	Start, Size, Offset       uint64
	Device, Inode, Generation uint64 // as in symbol.Binary
	BuildID                   symbol.BuildID
	IsData                    bool   // not executable
	IsPrivate                 bool   // known to be MAP_PRIVATE
	IsJITSymfile              bool   // made up by simpleperf for methods that ART compiled
	Name                      []byte // a view of the record
}

// Mmap decodes a mapping.
func (r *Record) Mmap() (Mmap, error) {
	c := r.cursor()
	m := Mmap{PID: int32(c.U32()), IsData: r.misc&miscMmapData != 0}
	c.Skip(4) // tid
	m.Start, m.Size, m.Offset = c.U64(), c.U64(), c.U64()
	if r.Type == TypeMmap2 {
		identity := c.Sub(24)
		if r.misc&miscMmapBuildID != 0 {
			size := min(identity.U8(), maxBuildIDSize)
			identity.Skip(3)
			m.BuildID = symbol.BuildIDOf(identity.Bytes(uint64(size)))
		} else {
			major, minor := identity.U32(), identity.U32()
			m.Device = uint64(major)<<32 | uint64(minor)
			m.Inode = identity.U64()
			m.Generation = identity.U64()
		}
		const protJITSymfile, mapPrivate = 0x4000, 2
		m.IsJITSymfile = c.U32()&protJITSymfile != 0
		m.IsPrivate = c.U32()&mapPrivate != 0
	}
	m.Name = binread.Padded(c.Rest())
	return m, c.Err()
}

// Comm is a PERF_RECORD_COMM: a thread takes a name.
type Comm struct {
	PID, TID int32
	Name     string
	IsExec   bool
}

// Comm decodes a change of name.
func (r *Record) Comm() (Comm, error) {
	c := r.cursor()
	comm := Comm{PID: int32(c.U32()), TID: int32(c.U32()), IsExec: r.misc&miscCommExec != 0}
	comm.Name = text(c.Rest())
	return comm, c.Err()
}

// Task is a PERF_RECORD_FORK or PERF_RECORD_EXIT.
type Task struct {
	PID, ParentPID, TID, ParentTID int32
	// Preexisting marks the fork that perf makes up for a thread that ran before the recording.
	Preexisting bool
}

// Task decodes the start or end of a thread.
func (r *Record) Task() (Task, error) {
	c := r.cursor()
	task := Task{int32(c.U32()), int32(c.U32()), int32(c.U32()), int32(c.U32()), r.misc&miscForkExec != 0}
	return task, c.Err()
}

// IsSwitchOut reports whether the thread of a PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE leaves the CPU.
func (r *Record) IsSwitchOut() bool { return r.misc&miscSwitchOut != 0 }

// Lost decodes a PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES into its count.
// What a BPF filter dropped on purpose is not lost.
func (r *Record) Lost() (uint64, error) {
	c := r.cursor()
	if r.Type == TypeLost {
		c.Skip(8) // id
	} else if r.misc&miscLostToBPF != 0 {
		return 0, nil
	}
	count := c.U64()
	return count, c.Err()
}

// Ksymbol is a PERF_RECORD_KSYMBOL: the kernel makes or frees a piece of code.
type Ksymbol struct {
	Start, Size uint64
	Removed     bool
	Name        string
}

// Ksymbol decodes a piece of generated kernel code.
func (r *Record) Ksymbol() (Ksymbol, error) {
	c := r.cursor()
	k := Ksymbol{Start: c.U64(), Size: uint64(c.U32())}
	c.Skip(2) // type
	k.Removed = c.U16()&1 != 0
	k.Name = text(c.Rest())
	return k, c.Err()
}

// BPFEvent is a PERF_RECORD_BPF_EVENT.
type BPFEvent struct {
	IsLoad  bool
	Program uint32
}

// BPFEvent decodes the loading or unloading of a BPF program.
func (r *Record) BPFEvent() (BPFEvent, error) {
	c := r.cursor()
	event := BPFEvent{IsLoad: c.U16() == 1}
	c.Skip(2) // flags
	event.Program = c.U32()
	return event, c.Err()
}

// Cgroup decodes a PERF_RECORD_CGROUP.
func (r *Record) Cgroup() (id uint64, path string, err error) {
	c := r.cursor()
	id = c.U64()
	return id, text(c.Rest()), c.Err()
}

// Deferred decodes a PERF_RECORD_CALLCHAIN_DEFERRED: the user frames of the samples that hold its cookie.
func (r *Record) Deferred() (cookie uint64, frames Words, err error) {
	c := r.cursor()
	cookie = c.U64()
	frames = Words{items(&c, c.U64(), 8), r.big}
	return cookie, frames, c.Err()
}

// Thread returns the thread in whose context a record other than a sample was written, or -1 twice.
func (r *Record) Thread() (pid, tid int32) {
	if e := r.Event; e != nil && e.has(sampleTID) && e.flags&flagSampleIDAll != 0 {
		c := binread.At(r.body, uint64(len(r.body))-e.tidAt, r.big)
		pid, tid = int32(c.U32()), int32(c.U32())
		if !c.Failed() {
			return pid, tid
		}
	}
	return -1, -1
}
