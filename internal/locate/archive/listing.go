package archive

import (
	"errors"
	"path"
	"slices"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Listing is what is known of an archive. It does not change.
type Listing struct {
	Members []Member // those that may be symbol files, in the archive's order
	Damage  string   // why the archive could not be read to its end
	// Abandoned is set for a tar archive in a folder that was not read on, since it starts with no symbol file.
	Abandoned bool
	Nested    string           // the name of an archive within it, which is not opened
	Declared  []symbol.BuildID // what the header of a debug package says that it holds
	Complete  bool             // if not, only Declared has been read
	Payload   extent           // the stream that the members lie in, unless each is compressed by itself
	InBlocks  bool             // the payload's blocks have checksums, so its members need none and were not read to their ends

	byName map[string]int
	byBase map[string][]int // by base name, and by "*" and the extension
	byID   map[string][]int
}

// A Member is a file in an archive.
type Member struct {
	Name   string // cleaned, with slashes, and without one in front
	IDs    []symbol.BuildID
	Size   int64  // unknownSize for the content of a single compressed file
	CRC    uint32 // of the content, if its size is known and it does not lie in blocks
	Offset int64  // in the payload
	Own    extent // where it lies in a file without a payload
}

const unknownSize = -1

func (l *Listing) index() {
	l.byName = map[string]int{}
	l.byBase = map[string][]int{}
	l.byID = map[string][]int{}
	for i, m := range l.Members {
		l.byName[m.Name] = i
		for _, name := range []string{object.FoldName(path.Base(m.Name)), "*" + path.Ext(m.Name)} {
			l.byBase[name] = append(l.byBase[name], i)
		}
		for _, id := range m.IDs {
			l.byID[id.Key()] = append(l.byID[id.Key()], i)
		}
	}
}

// WithID returns the members that may have an ID.
func (l *Listing) WithID(id symbol.BuildID) []Member { return l.at(l.byID[id.Key()]) }

// Named returns the members with a base name. "*.dwp" stands for any name with that extension.
func (l *Listing) Named(name string) []Member { return l.at(l.byBase[object.FoldName(name)]) }

func (l *Listing) at(indexes []int) (members []Member) {
	for _, i := range indexes {
		members = append(members, l.Members[i])
	}
	return members
}

// Err returns the damage, or nil.
func (l *Listing) Err() error {
	if l.Damage == "" {
		return nil
	}
	return errors.New(l.Damage)
}

// MappedAt returns the member whose bytes lie at an offset of a zip archive as they are, and the offset of its start.
func (l *Listing) MappedAt(offset uint64) (member Member, start uint64, ok bool) {
	for _, m := range l.Members {
		start := uint64(m.Own.Offset)
		if m.Own.Method == "" && offset-start < uint64(m.Own.Size) {
			return m, start, true
		}
	}
	return Member{}, 0, false
}

// isSound reports whether the places in a listing from the cache can be used.
func (l *Listing) isSound() bool {
	const far = 1 << 61 // so that no sum overflows
	inRange := func(numbers ...int64) bool { return slices.Min(numbers) >= 0 && slices.Max(numbers) < far }
	for _, m := range l.Members {
		isWholeFile := m.Size == unknownSize && l.Payload.Size == 0
		if !inRange(m.Offset, m.Own.Offset, m.Own.Size) || !inRange(m.Size) && !isWholeFile {
			return false
		}
	}
	return inRange(l.Payload.Offset, l.Payload.Size)
}
