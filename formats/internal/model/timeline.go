package model

import (
	"encoding/binary"
	"fmt"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spool"
)

// A TimedSample is one sample with its time.
type TimedSample struct {
	Time   uint64 // nanoseconds on the recording's clock
	Stack  StackID
	Task   TaskID
	CPU    int    // -1 if unknown
	Event  int    // index into Profile.Events
	Period uint64 // how much of the event it stands for

	// Skidded is set where the recorded callchain does not start at the sampled address, as with
	// a precise event. The callchain was then ChainTop followed by all of Stack but its leaf.
	Skidded  bool
	ChainTop StackID
}

// timelineBlock is how much of a timeline is held in memory.
const timelineBlock = 1 << 20

// A Timeline keeps samples in the order given, at a few bytes each, and on disk once there are many.
// The zero value is empty.
type Timeline struct {
	block    []byte
	lastTime uint64
	spool    *spool.File
	spooled  []int // the sizes of the blocks on disk
	err      error // only those who replay need to know that the disk failed

	filters []func(StackID, TaskID) bool // a sample is replayed if all select it
}

// Append adds a sample.
func (t *Timeline) Append(sample TimedSample) {
	var top uint64
	if sample.Skidded {
		top = uint64(sample.ChainTop) + 1
	}
	for _, field := range [...]uint64{
		sample.Time - t.lastTime, uint64(sample.Stack), uint64(sample.Task), uint64(sample.CPU + 1), uint64(sample.Event), sample.Period, top,
	} {
		t.block = binary.AppendUvarint(t.block, field)
	}
	t.lastTime = sample.Time
	if len(t.block) < timelineBlock {
		return
	}
	if t.spool == nil && t.err == nil {
		t.spool, t.err = spool.Create()
	}
	if t.err == nil {
		_, t.err = t.spool.Write(t.block)
		t.spooled = append(t.spooled, len(t.block))
	}
	t.block = t.block[:0]
}

// Replay calls visit for each sample until it fails.
func (t *Timeline) Replay(visit func(TimedSample) error) error {
	if t.err != nil {
		return fmt.Errorf("keeping the timeline: %w", t.err)
	}
	var now uint64
	replay := func(block []byte) error {
		for c := binread.New(block, false); c.Len() > 0; {
			now += c.ULEB()
			sample := TimedSample{
				Time: now, Stack: StackID(c.ULEB()), Task: TaskID(c.ULEB()),
				CPU: int(c.ULEB()) - 1, Event: int(c.ULEB()), Period: c.ULEB(),
			}
			if top := c.ULEB(); top != 0 {
				sample.Skidded, sample.ChainTop = true, StackID(top-1)
			}
			if !t.keeps(sample) {
				continue
			}
			if err := visit(sample); err != nil {
				return err
			}
		}
		return nil
	}
	var offset int64
	for _, size := range t.spooled {
		block := make([]byte, size)
		if _, err := t.spool.ReadAt(block, offset); err != nil {
			return fmt.Errorf("reading the timeline: %w", err)
		}
		if err := replay(block); err != nil {
			return err
		}
		offset += int64(size)
	}
	return replay(t.block)
}

func (t *Timeline) keeps(sample TimedSample) bool {
	for _, keeps := range t.filters {
		if !keeps(sample.Stack, sample.Task) {
			return false
		}
	}
	return true
}

// Close removes what is on disk.
func (t *Timeline) Close() error {
	if t.spool == nil {
		return nil
	}
	return t.spool.Close()
}
