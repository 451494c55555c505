package dwarf

import (
	"context"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/source"
)

// Declaration returns where the variable that starts at an address is declared.
// No table leads from data to its unit, so the first call reads them all.
func (d *Data) Declaration(ctx context.Context, address uint64) (source.Position, error) {
	d.variablesMu.Lock()
	defer d.variablesMu.Unlock()
	if d.variables == nil {
		variables, err := d.readVariables(ctx)
		if err != nil {
			return source.Position{}, err
		}
		d.variables = variables
		d.retained.Add(mapEntrySize * int64(len(variables)))
	}
	return d.variables[address], nil
}

func (d *Data) readVariables(ctx context.Context) (map[uint64]source.Position, error) {
	var units []uint64
	err := mmap.Guard(func() error { return d.eachUnit(ctx, func(offset uint64) { units = append(units, offset) }) })
	if err != nil {
		return nil, err
	}
	type declared struct {
		address uint64
		source.Position
	}
	lists := make([][]declared, len(units))
	err = d.each(ctx, len(units), func(w *worker, job int) error {
		u, err := w.open(units[job])
		if err != nil {
			return unitError(units[job], err)
		}
		w.eachEntry(u, 1<<roleVariable, func(binread.Cursor, *abbreviation) bool {
			if address, ok := u.fixedAddress(&w.entry); ok {
				var about source.Function
				if _, err := w.declarationOf(u, &w.entry, &about); err == nil {
					lists[job] = append(lists[job], declared{address, source.Position{File: about.File, Line: about.Line}})
				}
			}
			return true
		})
		return nil
	})
	variables := map[uint64]source.Position{}
	for _, list := range lists {
		for _, v := range list {
			if variables[v.address].File == nil {
				variables[v.address] = v.Position
			}
		}
	}
	return variables, err
}

// fixedAddress returns the address of a variable whose DW_AT_location is only a constant address.
func (u *unit) fixedAddress(e *entry) (address uint64, ok bool) {
	const opAddr, opAddrx, opGNUAddrIndex = 0x03, 0xa1, 0xfb // DW_OP_*
	location := e.values[atLocation]
	if !e.has(atLocation) || location.form != formBlock {
		return 0, false
	}
	c := u.entries.From(location.number)
	c = c.Sub(uint64(location.length))
	switch c.U8() {
	case opAddr:
		address = c.Uint(u.addrSize)
	case opAddrx, opGNUAddrIndex:
		address = u.indexedAddress(c.ULEB())
	}
	return address, address != 0 && c.Len() == 0 && !c.Failed()
}
