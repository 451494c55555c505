package dwarf

import (
	"cmp"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
)

// A worker answers the addresses of one unit after another, in memory that it reuses.
type worker struct {
	data                *Data
	main, split         unit
	others              map[infoOffset]*unit // the units that references have led to
	functions           map[infoOffset]*source.Function
	entry               entry // the one being visited
	referenced          entry // the one that a reference leads to
	ranges              []extent
	machine             lineMachine
	readInfo, readLines readRange

	// The job: sorted addresses, their rows, and for each the number of its innermost scope or 0.
	addresses     []uint64
	rows          []source.Row
	owners        []int32
	scopes        []*source.Scope
	unresolved    int   // addresses in no function yet
	withoutLine   int   // addresses in no row yet
	nextLine      int   // the index of the address that the line program reaches next
	functionBytes int64 // the size of the functions that the job has made

	// Results outlive the job, and are allocated in blocks, which is cheaper.
	scopeBlock    []source.Scope
	functionBlock []source.Function
}

// An infoOffset is an offset into the .debug_info of a file.
type infoOffset struct {
	file   *file
	offset uint64
}

func newWorker(d *Data) *worker {
	return &worker{data: d, others: map[infoOffset]*unit{}, functions: map[infoOffset]*source.Function{}}
}

// open opens a unit of the main file and returns the unit that has its entries: the split one, if any.
func (w *worker) open(offset uint64) (*unit, error) {
	clear(w.functions)
	w.functionBytes = 0
	if err := w.main.open(w.data, w.data.main, placement{info: offset}, nil); err != nil {
		return nil, err
	}
	if !w.main.root.has(atDwoName) {
		return &w.main, nil
	}
	split := w.data.splitOf(&w.main)
	if split.file == nil {
		return &w.main, nil
	}
	return &w.split, w.split.open(w.data, split.file, split.at, &w.main)
}

// answer fills w.rows for w.addresses from the unit at an offset. A damaged unit gives no rows,
// since half of its frames would pair a function with another's line.
func (w *worker) answer(offset uint64) error {
	count := len(w.addresses)
	w.rows = append(w.rows[:0], make([]source.Row, count)...)
	w.owners = append(w.owners[:0], make([]int32, count)...)
	w.scopes = append(w.scopes[:0], nil) // number 0 is no scope
	w.unresolved = count
	w.withoutLine = count
	u, err := w.open(offset)
	if err == nil {
		w.findFunctions(u)
		w.main.runLines(&w.machine, w)
		err = cmp.Or(u.err, w.main.err)
		w.release()
	}
	if err != nil {
		clear(w.rows)
		return unitError(offset, err)
	}
	for i, owner := range w.owners {
		w.rows[i].Scope = w.scopes[owner]
	}
	return nil
}

// release frees the mapped pages of a large file's unit, so that memory does not grow with the file.
func (w *worker) release() {
	program := &w.main.lines.program
	w.readInfo.add(w.data.main.info, w.main.offset, w.main.end())
	w.readLines.add(w.data.main.line, program.Pos(), program.Pos()+uint64(program.Len()))
}

// A readRange is the part of a section that a worker has passed since it last released any.
// Each release interrupts the other processors, so there are few.
type readRange struct{ from, to uint64 }

func (s *readRange) add(section *object.Section, from, to uint64) {
	const step = 4 << 20
	if from < s.to || s.to == 0 {
		s.from = from
	}
	s.to = to
	if s.to-s.from > step {
		section.Release(s.from, s.to)
		s.from = s.to
	}
}

// seek and take make the worker the rowConsumer for its addresses.
func (w *worker) seek(address uint64) uint64 {
	w.nextLine = spans.Search(w.addresses, address)
	return w.wantedLine()
}

func (w *worker) wantedLine() uint64 {
	if w.nextLine == len(w.addresses) {
		return nothingWanted
	}
	return w.addresses[w.nextLine]
}

// take gives a row to the addresses in it. Where the linker folded functions, the first row wins.
func (w *worker) take(row *lineRow, end uint64) (wanted uint64, done bool) {
	position := source.Position{File: w.main.sourceFile(row.file()), Line: row.line, Column: row.column(), Discriminator: row.discriminator}
	for ; w.nextLine < len(w.addresses) && w.addresses[w.nextLine] < end; w.nextLine++ {
		if at := &w.rows[w.nextLine].Position; at.File == nil && position.File != nil {
			*at = position
			w.withoutLine--
		}
	}
	return w.wantedLine(), w.withoutLine == 0
}

// allocate returns a new zero item from a block.
func allocate[T any](block *[]T) *T {
	if len(*block) == 0 {
		*block = make([]T, 128)
	}
	item := &(*block)[0]
	*block = (*block)[1:]
	return item
}
