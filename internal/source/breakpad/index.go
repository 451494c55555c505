package breakpad

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/object"
)

// pieceSize is how much of the file one job scans.
const pieceSize = 4 << 20

// A symbolFile is an open file and the places of the records that have been looked for so far.
type symbolFile struct {
	module
	data   []byte
	region *mmap.Region // nil if data is not mapped

	binary *object.File // nil if it was not found

	functions, publics table
	names              nameTables        // those before the first function, which is usually all
	allNames           func() nameTables // read when those lack one

	unwound func() table // STACK CFI INIT, read when it is first needed
}

// An entry is the place of a record, and the address or number by which it is found.
type entry struct {
	key      uint64
	size     uint64 // of the code, where the record says
	offset   int
	isPublic bool
}

// A table is sorted by key, and has the file's first record for each.
type table []entry

type nameTables struct{ files, origins table }

func newTable(entries []entry) table {
	byKey := func(a, b entry) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.offset, b.offset)) }
	slices.SortFunc(entries, byKey)
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.key == b.key })
}

// floor returns the index of the last entry whose key is not above this one, or -1.
func (t table) floor(key uint64) int {
	return sort.Search(len(t), func(i int) bool { return t[i].key > key }) - 1
}

// find returns the offset of the record with this key.
func (t table) find(key uint64) (int, bool) {
	if i := t.floor(key); i >= 0 && t[i].key == key {
		return t[i].offset, true
	}
	return 0, false
}

// index finds the FUNC and PUBLIC records. Lines and inlined calls, the bulk of a file, are not parsed.
func (f *symbolFile) index(ctx context.Context) error {
	// Both keywords have a U in second place, and no line, INLINE or STACK record has one at all.
	found, err := f.scan(ctx, 'U', 1, func(r *record) (entry, bool) {
		if !bytes.HasPrefix(r.rest, []byte("FUNC ")) && !bytes.HasPrefix(r.rest, []byte("PUBLIC ")) {
			return entry{}, false
		}
		address, size, isFunction := r.symbol()
		return entry{key: address, size: size, isPublic: !isFunction}, size > 0 || !isFunction || r.bad
	})
	if err != nil {
		return err
	}
	first := len(f.data)
	functions, publics := found[:0], []entry(nil)
	for _, e := range found {
		first = min(first, e.offset)
		if e.isPublic {
			publics = append(publics, e)
		} else {
			functions = append(functions, e)
		}
	}
	f.functions, f.publics, f.names = newTable(functions), newTable(publics), readNames(f.data[:first])
	f.allNames = sync.OnceValue(func() nameTables { return readNames(f.data) })
	f.unwound = sync.OnceValue(f.readUnwound)
	return nil
}

// readUnwound finds the ranges that have unwind rules, which tell where code without a size ends.
// After a damaged record it returns none.
func (f *symbolFile) readUnwound() table {
	found, err := f.scan(context.Background(), 'K', len("STAC"), func(r *record) (entry, bool) {
		if !r.skip("STACK CFI INIT ") {
			return entry{}, false
		}
		return entry{key: r.hex(), size: r.hex()}, true
	})
	if err != nil {
		return nil
	}
	return newTable(found)
}

// scan reads the lines that have a letter in a column, and lists those that read accepts.
// Searching for a rare byte is many times as fast as going from line to line.
func (f *symbolFile) scan(ctx context.Context, letter byte, column int, read func(*record) (entry, bool)) ([]entry, error) {
	pieces := (len(f.data) + pieceSize - 1) / pieceSize
	found, errs := make([][]entry, pieces), make([]error, pieces)
	err := parallel.Each(ctx, pieces, parallel.Workers(pieces), func(_, piece int) error {
		from, to := piece*pieceSize, min((piece+1)*pieceSize, len(f.data))
		var r record
		for at := from; at < to; {
			distance := bytes.IndexByte(f.data[at:to], letter)
			if distance < 0 {
				break
			}
			start := at + distance - column
			at += distance + 1
			if start < 1 || f.data[start-1] != '\n' {
				continue
			}
			var next int
			r, next = recordAt(f.data, start)
			at = max(at, next)
			e, wanted := read(&r)
			if wanted && r.bad {
				errs[piece] = fmt.Errorf("line %d is damaged", 1+bytes.Count(f.data[:start], []byte{'\n'}))
				return errs[piece]
			}
			e.offset = start
			if wanted {
				found[piece] = append(found[piece], e)
			}
		}
		if f.region != nil && pieces > 1 {
			mmap.Release(f.data[from:to])
		}
		return nil
	})
	// The earliest damage is reported, whichever worker came upon its own first.
	return slices.Concat(found...), cmp.Or(cmp.Or(errs...), err)
}

// readNames lists the FILE and INLINE_ORIGIN records.
func readNames(data []byte) nameTables {
	var files, origins []entry
	for at := 0; at < len(data); {
		r, next := recordAt(data, at)
		if isFile := r.skip("FILE "); isFile || r.skip("INLINE_ORIGIN ") {
			switch e := (entry{key: r.decimal(), offset: at}); {
			case r.bad: // a name that is missing costs only itself
			case isFile:
				files = append(files, e)
			default:
				origins = append(origins, e)
			}
		}
		at = next
	}
	return nameTables{newTable(files), newTable(origins)}
}
