package breakpad

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/symbol"
)

// A query is an address as the file counts them.
type query struct {
	address uint64
	index   int // in the lookup
	// The start of the address's section, where the binary is at hand to tell.
	sectionStart uint64
	inSection    bool
}

// lookUp returns count entries, of which it fills those of the sorted queries.
func (f *symbolFile) lookUp(ctx context.Context, queries []query, count int) ([][]symbol.Frame, error) {
	const batchSize = 1024
	frames := make([][]symbol.Frame, count)
	// A job is whole functions, so that none is parsed twice.
	var jobs [][]query
	for rest := queries; len(rest) > 0; {
		n := min(batchSize, len(rest))
		for last := f.functionAt(rest[n-1].address); last != nil && n < len(rest) && f.functionAt(rest[n].address) == last; {
			n++
		}
		jobs, rest = append(jobs, rest[:n]), rest[n:]
	}
	readers := make([]reader, parallel.Workers(len(jobs)))
	err := parallel.Each(ctx, len(jobs), len(readers), func(worker, job int) error {
		r := &readers[worker]
		r.symbolFile = f
		for rest := jobs[job]; len(rest) > 0; {
			n := 1
			if function := f.functionAt(rest[0].address); function != nil {
				for n < len(rest) && f.functionAt(rest[n].address) == function {
					n++
				}
				r.answer(function, rest[:n], frames)
			}
			rest = rest[n:]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.namePublics(queries, frames)
	return frames, nil
}

func (f *symbolFile) functionAt(address uint64) *entry {
	if i := f.functions.floor(address); i >= 0 && address-f.functions[i].key < f.functions[i].size {
		return &f.functions[i]
	}
	return nil
}

func (f *symbolFile) namePublics(queries []query, frames [][]symbol.Frame) {
	named, name := -1, ""
	for _, q := range queries {
		i := f.publics.floor(q.address)
		if i < 0 || frames[q.index] != nil {
			continue
		}
		if !f.publicReaches(i, q) {
			continue
		}
		if i != named {
			r, _ := recordAt(f.data, f.publics[i].offset)
			r.symbol()
			named, name = i, r.name()
		}
		if name != "" {
			frames[q.index] = []symbol.Frame{{LinkageName: name, Offset: q.address - f.publics[i].key}}
		}
	}
}

// publicReaches reports whether nothing ends a PUBLIC between its start and the query, and something does after.
func (f *symbolFile) publicReaches(i int, q query) bool {
	start := f.publics[i].key
	rules := f.unwound()
	function, unwound := f.functions.floor(q.address), rules.floor(q.address)
	switch {
	case function >= 0 && f.functions[function].key+f.functions[function].size > start:
		return false
	case q.inSection && q.sectionStart > start:
		return false
	case unwound >= 0 && rules[unwound].key+rules[unwound].size > start:
		return rules[unwound].key <= start && q.address-rules[unwound].key < rules[unwound].size
	}
	return q.address == start || q.inSection || i+1 < len(f.publics) || function+1 < len(f.functions) || unwound+1 < len(rules)
}

// A span is a range of a line record, or of an INLINE record.
type span struct {
	level         uint64 // 0 for a line, else 1 + the depth of inlining
	address, size uint64
	file, line    uint64 // for an inlined call, where it is made
	origin        uint64
}

// A reader is one worker's scratch memory.
type reader struct {
	*symbolFile
	spans  []span // of one function, by level and address
	frames []symbol.Frame
	copies map[int]string // the names of files and origins, by their records' offsets
}

// answer names queries that lie in one function.
func (r *reader) answer(function *entry, queries []query, frames [][]symbol.Frame) {
	head, body := recordAt(r.data, function.offset)
	head.symbol()
	name := head.name()
	r.readSpans(body, queries[0].address, queries[len(queries)-1].address)
	for _, q := range queries {
		r.frames = append(r.frames[:0], symbol.Frame{LinkageName: name, Offset: q.address - function.key})
		for level := uint64(1); level <= limit.EntryDepth; level++ {
			call := r.spanAt(level, q.address)
			if call == nil {
				break
			}
			r.setPosition(call)
			r.frames = append(r.frames, symbol.Frame{LinkageName: r.nameOf(call.origin, originNames)})
		}
		if line := r.spanAt(0, q.address); line != nil {
			r.setPosition(line)
		}
		// An inlined call without a name is left out; its caller's line is still right.
		named := slices.DeleteFunc(r.frames[1:], func(f symbol.Frame) bool { return f.LinkageName == "" })
		r.frames = r.frames[:1+len(named)]
		slices.Reverse(r.frames)
		if symbol.HasName(r.frames) || symbol.HasLines(r.frames) {
			frames[q.index] = slices.Clone(r.frames)
		}
	}
}

func (r *reader) setPosition(s *span) {
	frame := &r.frames[len(r.frames)-1]
	frame.File, frame.Line = r.nameOf(s.file, fileNames), int(min(s.line, 1<<31-1))
}

// readSpans keeps the ranges of a function's records that touch the addresses from low to high.
// After a damaged INLINE record it keeps none, since a line might go to the wrong function.
func (r *reader) readSpans(offset int, low, high uint64) {
	r.spans = r.spans[:0]
	keep := func(s span) {
		if s.size > 0 && s.address <= high && (s.address >= low || low-s.address < s.size) {
			r.spans = append(r.spans, s)
		}
	}
	for offset < len(r.data) {
		var line record
		line, offset = recordAt(r.data, offset)
		if line.skip("INLINE ") {
			call := span{level: line.decimal() + 1, line: line.decimal(), file: line.decimal(), origin: line.decimal()}
			for len(line.rest) > 0 {
				call.address, call.size = line.hex(), line.hex()
				keep(call)
			}
			if line.bad {
				r.spans = r.spans[:0]
				return
			}
		} else if line.skip("FUNC ") || line.skip("PUBLIC ") || line.skip("STACK ") {
			break
		} else if s := (span{address: line.hex(), size: line.hex(), line: line.decimal(), file: line.decimal()}); !line.bad {
			keep(s)
		}
	}
	slices.SortFunc(r.spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.level, b.level), cmp.Compare(a.address, b.address)) })
}

func (r *reader) spanAt(level, address uint64) *span {
	i := sort.Search(len(r.spans), func(i int) bool {
		return r.spans[i].level > level || r.spans[i].level == level && r.spans[i].address > address
	}) - 1
	if i < 0 || r.spans[i].level != level || address-r.spans[i].address >= r.spans[i].size {
		return nil
	}
	return &r.spans[i]
}

func fileNames(t nameTables) table   { return t.files }
func originNames(t nameTables) table { return t.origins }

// nameOf returns the name in the FILE or INLINE_ORIGIN record with this number, or "".
func (r *reader) nameOf(number uint64, kind func(nameTables) table) string {
	offset, ok := kind(r.names).find(number)
	if !ok {
		offset, ok = kind(r.allNames()).find(number)
	}
	if !ok {
		return ""
	}
	name, ok := r.copies[offset]
	if !ok {
		line, _ := recordAt(r.data, offset)
		_ = line.skip("FILE ") || line.skip("INLINE_ORIGIN ")
		line.decimal()
		name = line.name()
		if r.copies == nil {
			r.copies = map[int]string{}
		}
		r.copies[offset] = name
	}
	return name
}
