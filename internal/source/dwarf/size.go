package dwarf

import (
	"unsafe"

	"github.com/profsym/profsym/internal/source"
)

// mapEntrySize is about what a map spends on an entry of two or three words, unused slots included.
const mapEntrySize = 48

// Size estimates the heap bytes that d retains. It leaves out the sections, which [object.File.Size]
// counts, and the workers of lookups that are still running.
func (d *Data) Size() int64 {
	size := int64(unsafe.Sizeof(*d)) + d.retained.Load()
	d.mu.Lock()
	defer d.mu.Unlock()
	size += d.tableBytes + int64(len(d.splits))*(mapEntrySize+int64(unsafe.Sizeof(file{})))
	for _, w := range d.idle {
		size += w.size()
	}
	return size
}

func sliceSize[T any](list []T) int64 {
	var item T
	return int64(cap(list)) * int64(unsafe.Sizeof(item))
}

func (w *worker) size() int64 {
	size := int64(unsafe.Sizeof(*w)) + w.main.bufferSize() + w.split.bufferSize() + w.resultSize()
	size += sliceSize(w.ranges) + sliceSize(w.addresses) + sliceSize(w.rows) + sliceSize(w.owners) + sliceSize(w.scopes)
	size += mapEntrySize * int64(len(w.functions)+len(w.others))
	for _, u := range w.others {
		size += int64(unsafe.Sizeof(*u)) + u.bufferSize() + u.pathSize()
	}
	return size
}

// resultSize is the size of what the rows of the worker's last job point to.
func (w *worker) resultSize() int64 {
	return int64(len(w.scopes))*int64(unsafe.Sizeof(source.Scope{})) + w.functionBytes + w.main.pathSize()
}

// pathSize is the size of the source paths that the unit has joined.
func (u *unit) pathSize() int64 {
	var size int64
	for _, file := range u.lines.files {
		if file.joined != nil {
			size += int64(unsafe.Sizeof("")) + int64(len(*file.joined))
		}
	}
	return size
}

func (u *unit) bufferSize() int64 {
	size := sliceSize(u.abbrevs.dense) + sliceSize(u.abbrevs.fields) + mapEntrySize*int64(len(u.abbrevs.sparse))
	for _, list := range u.siblings {
		size += mapEntrySize + sliceSize(list.parents)
	}
	return size + sliceSize(u.lines.folders) + sliceSize(u.lines.files)
}
