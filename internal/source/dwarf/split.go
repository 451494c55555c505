package dwarf

import (
	"sync"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/object"
)

// A splitUnit is where a skeleton's entries are. Its file is nil if they were not found.
type splitUnit struct {
	file *file
	at   placement
}

// splitOf finds, once, the split unit of a skeleton unit (section 3.1.3).
func (d *Data) splitOf(skeleton *unit) splitUnit {
	if d.links.Split == nil {
		return splitUnit{}
	}
	name := skeleton.textOf(&skeleton.root, atDwoName)
	folder := skeleton.textOf(&skeleton.root, atCompDir)
	id := skeleton.dwoID
	d.mu.Lock()
	find := d.splits[id]
	if find == nil {
		find = sync.OnceValue(func() (found splitUnit) {
			d.links.Split(name, folder, func(candidate *object.File) bool {
				found = d.findIn(candidate, id)
				return found.file != nil
			})
			return found
		})
		d.splits[id] = find
	}
	d.mu.Unlock()
	return find()
}

// findIn looks for the unit with an ID in a package or a .dwo file.
func (d *Data) findIn(o *object.File, id uint64) splitUnit {
	if index, _ := o.Section(".debug_cu_index").Data(); index != nil {
		if at, ok := findInIndex(binread.New(index, o.BigEndian), id); ok {
			return splitUnit{newFile(o, ".dwo"), at}
		}
		return splitUnit{}
	}
	// gcc gives each type unit a section of its own, all of one name.
	var u, noSkeleton unit
	for _, section := range o.Sections {
		if section.Name != ".debug_info.dwo" {
			continue
		}
		f := newFile(o, ".dwo")
		f.info = section
		for at := (placement{}); at.info < section.Len(); at.info = u.end() {
			if err := u.open(d, f, at, &noSkeleton); err != nil {
				break
			}
			if u.dwoID == id && (u.kind == unitCompile || u.kind == unitSplitCompile) {
				return splitUnit{f, at}
			}
		}
	}
	return splitUnit{}
}

// findInIndex searches .debug_cu_index, the hash table of a package file (section 7.3.5.3).
func findInIndex(c binread.Cursor, id uint64) (at placement, ok bool) {
	const columnInfo, columnAbbrev, columnStrOffsets, columnRnglists = 1, 3, 6, 8 // DW_SECT_*
	gnu := c.U32() == 2                                                           // the standard's version 5 is two bytes and padding
	columns := uint64(c.U32())
	c.Skip(4) // the number of units
	slots := uint64(c.U32())
	ids := c.Sub(8 * slots)
	rows := c.Sub(4 * slots)
	if c.Failed() || slots == 0 {
		return at, false
	}
	var row uint64
	// Double hashing: slots is a power of two, so an odd step visits them all.
	slot := id & (slots - 1)
	step := id>>32&(slots-1) | 1
	for range slots {
		ids.Seek(8 * slot)
		rows.Seek(4 * slot)
		row = uint64(rows.U32())
		if row == 0 {
			return at, false
		}
		ok = ids.U64() == id
		if ok {
			break
		}
		slot = (slot + step) & (slots - 1)
	}
	offsets := c
	offsets.Skip(4 * columns * row)
	for kinds := c.Sub(4 * columns); kinds.Len() > 0; {
		kind := kinds.U32()
		offset := uint64(offsets.U32())
		switch {
		case kind == columnInfo:
			at.info = offset
			at.section = offset
		case kind == columnAbbrev:
			at.abbrev = offset
		case kind == columnStrOffsets:
			at.strOffsets = offset
		case kind == columnRnglists && !gnu:
			at.rnglists = offset
		}
	}
	return at, ok && !offsets.Failed() && !c.Failed()
}
