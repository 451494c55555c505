package pdb

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/internal/source"
)

// queriesPerJob is about how many addresses a worker takes at a time.
const queriesPerJob = 512

// A query is an address as the file counts it.
type query struct {
	address uint64
	index   int    // of its answer
	site    uint64 // the innermost inline site that it has been found in, or 0
}

// A worker answers queries in ascending order, and keeps what neighbours share.
type worker struct {
	*file
	answers answers

	publics   publicFinder
	leaf      leaf
	inlinees  map[uint32]*function
	frames    slab[frame]
	functions slab[function]
	lines     lineTable
	ranges    []inlineRange
	openSites []uint64
	overlaps  int // how often a site of the procedure has held a query that lies in another
	files     [16]cachedFile
}

type cachedFile struct {
	module *module
	offset uint32
	name   string
}

// Lookup implements [source.Table]. Addresses are grouped by module and then by procedure, and each is decoded once.
func (f *file) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	queries := make([]query, 0, len(addresses))
	err := mmap.Guard(func() error {
		for i, address := range addresses {
			if own, ok := f.fromImage(address); ok {
				queries = append(queries, query{address: own, index: i})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(f.omap) > 0 {
		spans.SortBy(queries, func(q *query) uint64 { return q.address })
	}
	found := make(answers, len(addresses))
	jobs := slices.Collect(slices.Chunk(queries, queriesPerJob))
	workers := make([]worker, parallel.Workers(len(jobs)))
	for i := range workers {
		workers[i] = worker{file: f, answers: found, publics: publicFinder{file: f}, inlinees: map[uint32]*function{}}
	}
	err = parallel.Each(ctx, len(jobs), len(workers), func(worker, job int) error {
		workers[worker].answer(jobs[job])
		return nil
	})
	return found, err
}

// answer answers sorted queries.
func (w *worker) answer(queries []query) {
	for len(queries) > 0 {
		queries = queries[w.answerNext(queries):]
	}
}

// answerNext answers the first query and those that lie in the same function, and returns how many that were.
func (w *worker) answerNext(queries []query) int {
	address := queries[0].address
	if len(w.contributions) == 0 { // stripping may leave nothing but publics
		if section, ok := w.codeSection(address); ok {
			w.answerFromPublics(&module{}, section, queries[0])
		}
		return 1
	}
	contribution, ok := w.contributionAt(address)
	if !ok {
		return 1
	}
	m := w.module(contribution.module)
	code, ok := first(m.code, address)
	if !ok {
		w.answerFromPublics(m, contribution, queries[0])
		return 1
	}
	end := min(code.High, contribution.end)
	queries = queries[:sort.Search(len(queries), func(i int) bool { return queries[i].address >= end })]
	record := w.codeRecordAt(m, code.Value)
	outermost := w.functions.add(w.functionOf(m, record))
	for _, q := range queries {
		w.setOutermost(m, q, outermost, record.start)
	}
	if record.kind == symSepCode {
		return len(queries)
	}
	if err := w.addInlineSites(m, &record, queries); err != nil {
		w.noteDamage(contribution.module, err)
	}
	return len(queries)
}

// codeSection returns the section of an address in place of a contribution, if it is code.
func (f *file) codeSection(address uint64) (contribution, bool) {
	for _, s := range f.sections {
		if start := uint64(s.address); s.executable && address-start < uint64(s.size) {
			return contribution{start: start, end: start + uint64(s.size)}, true
		}
	}
	return contribution{}, false
}

// functionOf names the function of a record.
func (w *worker) functionOf(m *module, record codeRecord) function {
	switch record.kind {
	case symTrampoline:
		return w.trampolineTo(record.other)
	case symSepCode:
		offset, ok := m.code.Find(record.other)
		if !ok {
			return function{}
		}
		record = w.codeRecordAt(m, offset)
	case symThunk32: // its name may be decorated
		return function{linkageName: demangle.Undecorate(record.name, false)}
	}
	name := demangle.Undecorate(record.name, false) // the assembler's are decorated
	if !record.isGlobal() {
		return function{linkageName: name, name: name}
	}
	switch public := w.publics.atOrBelow(record.start); {
	case public.address != record.start || !public.isAlone: // nothing says which of those that the linker folded is this procedure's
	case demangle.MayBeMangled(public.name):
		return function{linkageName: public.name, name: name}
	case w.isI386 && public.name == demangle.Undecorate(record.name, true):
		name = public.name
	}
	return function{linkageName: name, name: name}
}

// trampolineTo names a jump that the linker made, as in an incremental link, after its target.
func (w *worker) trampolineTo(target uint64) function {
	var name string
	if contribution, ok := w.contributionAt(target); ok {
		m := w.module(contribution.module)
		if offset, ok := m.code.Find(target); ok {
			name = demangle.Undecorate(w.codeRecordAt(m, offset).name, false)
		}
	}
	if public := w.publics.atOrBelow(target); public.address == target {
		name = cmp.Or(name, public.name)
	}
	if name == "" {
		return function{}
	}
	return function{linkageName: demangle.Name(name, demangle.Templates) + "@thunk"}
}

// answerFromPublics answers a query outside every procedure.
func (w *worker) answerFromPublics(m *module, within contribution, q query) {
	public := w.publics.atOrBelow(q.address)
	procedures := m.code.From(public.address)
	isPastProcedure := len(procedures) > 0 && procedures[0].Low <= q.address
	if public.address < within.start || isPastProcedure || !w.reaches(public.address, q.address, within) {
		public.name = ""
	}
	w.setOutermost(m, q, w.functions.add(function{linkageName: public.name}), public.address)
}

// setOutermost gives a query its first frame, if it has a name or a line.
func (w *worker) setOutermost(m *module, q query, named *function, start uint64) {
	outermost := frame{function: named}
	if r, ok := w.rowAt(m, q.address); ok {
		outermost.file = w.cachedFileName(m, r.file)
		outermost.line = r.line
		outermost.column = r.column
	}
	answer := &w.answers[q.index]
	if named.linkageName != "" {
		answer.offset = q.address - start
	}
	if named.linkageName != "" || outermost.file != "" {
		answer.innermost = w.frames.add(outermost)
	}
}

func (w *worker) cachedFileName(m *module, offset uint32) string {
	cached := &w.files[offset/8%uint32(len(w.files))] // the entries of checksums take 8, 24 or 40 bytes
	if cached.module != m || cached.offset != offset {
		*cached = cachedFile{m, offset, w.fileName(m, offset)}
	}
	return cached.name
}
