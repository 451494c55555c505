// Package perfdata reads the container and the records of perf.data files, and puts the records in time order.
//
// Layouts follow Linux's include/uapi/linux/perf_event.h and tools/perf/Documentation/perf.data-file-format.txt.
package perfdata

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/profsym/profsym/internal/base/binread"
)

// Type is the type of a record.
type Type uint32

// The records that the kernel writes.
const (
	TypeMmap          Type = 1
	TypeLost          Type = 2
	TypeComm          Type = 3
	TypeExit          Type = 4
	TypeFork          Type = 7
	TypeSample        Type = 9
	TypeMmap2         Type = 10
	TypeLostSamples   Type = 13
	TypeSwitch        Type = 14
	TypeSwitchCPUWide Type = 15
	TypeKsymbol       Type = 17
	TypeBPFEvent      Type = 18
	TypeCgroup        Type = 19
	TypeDeferred      Type = 22
	lastKernelType         = TypeDeferred
)

// The records that perf adds.
const (
	typeAttr        Type = 64
	typeEventName   Type = 65
	typeTracingData Type = 66
	typeBuildID     Type = 67
	typeRound       Type = 68
	typeAuxTrace    Type = 71
	typeThreadMap   Type = 73
	typeEventUpdate Type = 78
	typeFeature     Type = 80
	typeCompressed  Type = 81
	typeCompressed2 Type = 83
	firstPerfType        = typeAttr
	lastPerfType    Type = 86
)

// Mode is what the processor was running.
type Mode uint8

// The modes that matter here; the others are those of hypervisors and guests.
const (
	ModeUnknown Mode = 0
	ModeKernel  Mode = 1
	ModeUser    Mode = 2
	ModeOther   Mode = 3
)

// Bits of a record's misc field. Their meaning depends on the record's type.
const (
	miscModeMask    = 7
	miscMmapData    = 1 << 13
	miscCommExec    = 1 << 13
	miscForkExec    = 1 << 13
	miscSwitchOut   = 1 << 13
	miscMmapBuildID = 1 << 14
	miscBuildIDSize = 1 << 15
	miscLostToBPF   = 1 << 15
)

// Markers in a callchain.
const (
	ContextKernel   = 1<<64 - 128
	ContextUser     = 1<<64 - 512
	ContextDeferred = 1<<64 - 640 // the next entry is a cookie
	ContextLowest   = 1<<64 - 4095
)

// recordHeaderSize is the size of struct perf_event_header.
const recordHeaderSize = 8

// A Record is one record. Its bytes stay valid until the [Reader] is closed.
type Record struct {
	Type Type
	Time uint64 // 0 if the record has none
	// Offset is its place in its file or, if it was compressed, in the unpacked data.
	Offset uint64
	// Event owns the record. It is nil for a record of an event that the file does not describe.
	Event *Event

	misc uint16
	big  bool
	body []byte // what follows the header
}

// Mode returns the mode that the record belongs to.
func (r *Record) Mode() Mode { return min(Mode(r.misc&miscModeMask), ModeOther) }

func (r *Record) cursor() binread.Cursor { return binread.New(r.body, r.big) }

// cutRecord reads the record at the start of data. It returns the size that the header states,
// and fills r only if that is possible and all there.
func cutRecord(data []byte, big bool, r *Record) (size int, whole bool) {
	if len(data) < recordHeaderSize {
		return recordHeaderSize, false
	}
	header := wordAt(data, big)
	kind, misc, size := Type(header), uint16(header>>32), int(header>>48)
	if big {
		kind, misc, size = Type(header>>32), uint16(header>>16), int(uint16(header))
	}
	if size < recordHeaderSize || size > len(data) {
		return size, false
	}
	r.Type, r.misc, r.big, r.body = kind, misc, big, data[recordHeaderSize:size]
	r.Time, r.Offset, r.Event = 0, 0, nil
	return size, true
}

// wordAt reads the first eight bytes. It serves what is read of every record, where a cursor costs too much.
func wordAt(data []byte, big bool) uint64 {
	if big {
		return binary.BigEndian.Uint64(data)
	}
	return binary.LittleEndian.Uint64(data)
}

// Words is an array of 64-bit numbers in a record.
type Words struct {
	data []byte
	big  bool
}

// Len returns the number of words.
func (w Words) Len() int { return len(w.data) / 8 }

// Cursor returns a cursor at the first word.
func (w Words) Cursor() binread.Cursor { return binread.New(w.data, w.big) }

// AppendTo appends the words to a slice.
func (w Words) AppendTo(words []uint64) []uint64 {
	words = slices.Grow(words, w.Len())
	added := words[len(words):][:w.Len()]
	copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(added))), 8*len(added)), w.data)
	if w.big != cpu.IsBigEndian {
		for i, word := range added {
			added[i] = bits.ReverseBytes64(word)
		}
	}
	return words[:len(words)+len(added)]
}

// Before returns the words up to the first that has a value.
func (w Words) Before(value uint64) Words {
	for c := w.Cursor(); c.Len() > 0; {
		if at := c.Pos(); c.U64() == value {
			return Words{w.data[:at], w.big}
		}
	}
	return w
}

// items consumes count items of a size, failing where the product would overflow.
func items(c *binread.Cursor, count, size uint64) []byte {
	if count > uint64(c.Len()) {
		c.Fail()
		return nil
	}
	return c.Bytes(count * size)
}

// text returns a copy of a NUL-padded field.
func text(field []byte) string { return string(binread.Padded(field)) }
