package gsym

import (
	"context"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// addressesPerJob is how many addresses a worker takes at a time.
const addressesPerJob = 512

// A worker answers addresses in ascending order, and keeps what neighbours share.
type worker struct {
	*file
	fileNames map[uint32]string
	positions []position
	walk      inlineWalk
	frames    []symbol.Frame // of the job so far
	ends      []int          // of each of its addresses in frames
}

// Lookup implements [source.Table]. Each function is decoded once for all of a job's addresses in it.
func (f *file) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	found := make(source.Frames, len(addresses))
	jobs := slices.Collect(slices.Chunk(addresses, addressesPerJob))
	workers := make([]worker, parallel.Workers(len(jobs)))
	for i := range workers {
		workers[i] = worker{file: f, fileNames: map[uint32]string{}, walk: inlineWalk{tables: &f.tables}}
	}
	err := parallel.Each(ctx, len(jobs), len(workers), func(worker, job int) error {
		workers[worker].answer(jobs[job], found[job*addressesPerJob:])
		return nil
	})
	return found, err
}

func (w *worker) answer(addresses []uint64, found source.Frames) {
	w.frames = w.frames[:0]
	w.ends = w.ends[:0]
	for len(w.ends) < len(addresses) {
		rest := addresses[len(w.ends):]
		if index, info, end := w.functionAt(rest[0]); end > rest[0] {
			w.answerFunction(index, &info, rest[:spans.Search(rest, end)])
		} else {
			w.ends = append(w.ends, len(w.frames))
		}
	}
	frames := slices.Clone(w.frames)
	start := 0
	for i, end := range w.ends {
		if end > start {
			found[i] = frames[start:end:end]
		}
		start = end
	}
}

// functionAt returns the function at an address, and where it ends or the next begins. That is 0 if there is none.
func (f *file) functionAt(address uint64) (index int, info functionInfo, end uint64) {
	const maxAliases = 64 // of one start and different sizes
	next := sort.Search(f.count, func(i int) bool { return f.start(i) > address })
	if next == 0 {
		return 0, info, 0
	}
	first := next - 1
	for first > 0 && next-first < maxAliases && f.start(first-1) == f.start(first) {
		first--
	}
	for index = first; index < next; index++ {
		info, ok := f.functionInfo(index)
		if !ok {
			f.noteDamage(index)
			break
		}
		end = f.endOf(&info)
		if next < f.count {
			end = min(end, f.start(next))
		}
		if address < end {
			return index, info, end
		}
	}
	return 0, info, 0
}

// endOf lets a symbol without a size reach to the end of its section. Without the binary, what follows may be anything.
func (f *file) endOf(info *functionInfo) uint64 {
	if info.size == 0 && f.binary != nil {
		for _, section := range f.binary.Sections {
			if section.Executable && info.start-section.Addr < section.Size {
				return section.Addr + section.Size
			}
		}
	}
	return info.start + max(info.size, 1)
}

// answerFunction adds the frames of addresses that lie in one function. A damaged one gives only its name.
func (w *worker) answerFunction(index int, info *functionInfo, addresses []uint64) {
	w.positions = append(w.positions[:0], make([]position, len(addresses))...)
	walk := &w.walk
	walk.c = info.inlines
	walk.addresses = addresses
	walk.overlaps = 0
	walk.calls = walk.calls[:0]
	walk.innermost = walk.innermost[:0]
	for range addresses {
		walk.innermost = append(walk.innermost, noCall)
	}
	if walk.c.Len() > 0 {
		walk.record(info.start, noCall, 0)
	}
	isSound := findLines(info, addresses, w.positions) && !walk.c.Failed()
	if !isSound {
		w.noteDamage(index)
		clear(w.positions)
	}
	name := w.text(info.name)
	for i, address := range addresses {
		at := w.positions[i]
		// The outermost record is the function itself.
		for inner := walk.innermost[i]; isSound && inner != noCall && walk.calls[inner].caller != noCall; inner = walk.calls[inner].caller {
			w.frames = append(w.frames, w.frame(w.text(walk.calls[inner].name), at))
			at = walk.calls[inner].from
		}
		outermost := w.frame(name, at)
		outermost.Offset = address - info.start
		w.frames = append(w.frames, outermost)
		w.ends = append(w.ends, len(w.frames))
	}
}

func (w *worker) frame(name string, at position) symbol.Frame {
	path, known := w.fileNames[at.file]
	if !known {
		path = w.fileName(at.file)
		w.fileNames[at.file] = path
	}
	if at.file == 0 || path == "" {
		return symbol.Frame{LinkageName: name}
	}
	return symbol.Frame{LinkageName: name, File: path, Line: int(at.line)}
}
