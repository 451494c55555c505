package perfetto

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/spool"
)

// A sample is a stack at a time, before its thread has a name.
type sample struct {
	time, weight         uint64
	stack                model.StackID
	thread, cpu, measure int32
}

const (
	sampleSize = 32      // on disk
	runLength  = 1 << 18 // samples held in memory
)

// A sampleLog sorts samples by time, since a trace is in the order in which its buffers were emptied.
// Past runLength samples, it keeps sorted runs on disk and merges them.
type sampleLog struct {
	samples     []sample
	file        *spool.File
	runs        int
	err         error
	first, last uint64
	threads     map[int32]bool // that have a sample
	measures    map[int32]bool
}

func (l *sampleLog) add(s sample) {
	if l.threads == nil {
		l.first = s.time
		l.threads = map[int32]bool{}
		l.measures = map[int32]bool{}
	}
	if n := len(l.samples); n == 0 || l.samples[n-1].thread != s.thread || l.samples[n-1].measure != s.measure {
		l.threads[s.thread] = true
		l.measures[s.measure] = true
	}
	l.first = min(l.first, s.time)
	l.last = max(l.last, s.time)
	l.samples = append(l.samples, s)
	if len(l.samples) == runLength {
		l.spill()
	}
}

func (l *sampleLog) sort() {
	byTime := func(a, b sample) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Compare(a.thread, b.thread)
	}
	slices.SortFunc(l.samples, byTime)
}

func (l *sampleLog) spill() {
	if l.file == nil && l.err == nil {
		l.file, l.err = spool.Create()
	}
	if l.err == nil {
		l.sort()
		w := bufio.NewWriterSize(l.file, scanBuffer)
		for _, s := range l.samples {
			b := binary.LittleEndian.AppendUint64(w.AvailableBuffer(), s.time)
			b = binary.LittleEndian.AppendUint64(b, s.weight)
			for _, field := range [...]int32{int32(s.stack), s.thread, s.cpu, s.measure} {
				b = binary.LittleEndian.AppendUint32(b, uint32(field))
			}
			_, _ = w.Write(b) // Flush reports it
		}
		l.err = w.Flush()
		l.runs++
	}
	l.samples = l.samples[:0]
}

// replay visits the samples in time order, once.
func (l *sampleLog) replay(visit func(sample) error) error {
	l.sort()
	var runs runHeap
	if len(l.samples) > 0 {
		runs = append(runs, &run{ahead: l.samples})
	}
	for i := 0; i < l.runs && l.err == nil; i++ {
		r := &run{rest: io.NewSectionReader(l.file, int64(i)*runLength*sampleSize, runLength*sampleSize), left: runLength}
		l.err = r.fill()
		runs = append(runs, r)
	}
	if l.err == nil {
		heap.Init(&runs)
	}
	for len(runs) > 0 && l.err == nil {
		r := runs[0]
		if err := visit(r.ahead[0]); err != nil {
			return err
		}
		r.ahead = r.ahead[1:]
		if len(r.ahead) == 0 && r.left > 0 {
			l.err = r.fill()
		}
		if len(r.ahead) == 0 {
			heap.Pop(&runs)
		} else {
			heap.Fix(&runs, 0)
		}
	}
	if l.err != nil {
		return fmt.Errorf("sorting the samples on disk: %w", l.err)
	}
	return nil
}

func (l *sampleLog) close() {
	if l.file != nil {
		l.file.Close()
	}
}

// A run is sorted samples: some in memory, and the rest on disk.
type run struct {
	ahead   []sample
	rest    io.Reader
	left    int
	raw     [512 * sampleSize]byte
	decoded [512]sample
}

func (r *run) fill() error {
	if _, err := io.ReadFull(r.rest, r.raw[:]); err != nil {
		return err
	}
	c := binread.New(r.raw[:], false)
	for i := range r.decoded {
		r.decoded[i] = sample{c.U64(), c.U64(), model.StackID(c.U32()), int32(c.U32()), int32(c.U32()), int32(c.U32())}
	}
	r.ahead = r.decoded[:]
	r.left -= len(r.decoded)
	return nil
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].ahead[0].time < h[j].ahead[0].time }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
