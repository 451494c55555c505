package dwarf

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/profsym/profsym/internal/source"
)

const (
	// maxHops bounds a chain of references, which is rarely longer than three.
	maxHops = 32
	// maxOpenUnits bounds the other units that a worker keeps open.
	maxOpenUnits = 256
)

// functionOf returns the names and the declaration of the function that an entry is an instance of.
func (w *worker) functionOf(u *unit, e *entry) *source.Function {
	// Instances that add nothing to their origin share one description.
	const describing = 1<<atName | 1<<atLinkageName | 1<<atDeclFile | 1<<atDeclLine
	origin, hasOrigin := u.reference(e)
	shared := hasOrigin && e.present&describing == 0
	if shared {
		if known := w.functions[origin]; known != nil {
			return known
		}
	}
	function := allocate(&w.functionBlock)
	declared, err := w.declarationOf(u, e, function)
	if err != nil {
		u.fail(err)
	}
	// An external function without a linkage name is extern "C" or #[no_mangle]: its name is complete.
	incomplete := function.LinkageName == "" && function.Name != "" && !declared.external
	if err == nil && incomplete && w.data.links.Qualify && declared.unit.hasScopes(u) {
		function.Qualified = w.qualify(declared)
		function.Disambiguator = declared.disambiguator(function)
	}
	w.functionBytes += int64(unsafe.Sizeof(*function)) + int64(len(function.Qualified))
	if shared {
		w.functions[origin] = function
	}
	return function
}

// A declaration is the last entry in a chain of DW_AT_abstract_origin and DW_AT_specification.
// It is the one that lies in the scope of what it declares.
type declaration struct {
	unit     *unit
	offset   uint64 // of its last byte
	name     string // the first DW_AT_name along the chain
	column   uint32 // the first DW_AT_decl_column
	external bool
}

// disambiguator returns the column of a function's declaration or, with line tables only, the place of its entry.
func (d *declaration) disambiguator(function *source.Function) uint32 {
	switch {
	case function.Line != 0:
		return d.column
	case function.Qualified != "":
		return 0
	case d.unit.skeleton != nil: // each split file counts its offsets from 0
		const scatter = 0x9e3779b1
		return uint32(d.offset + d.unit.skeleton.offset*scatter)
	}
	return uint32(d.offset)
}

// declarationOf follows an entry's chain. If function is not nil,
// each of its parts is filled in from the first entry that has it.
func (w *worker) declarationOf(u *unit, e *entry, function *source.Function) (declaration, error) {
	var d declaration
	next := &w.referenced
	for range maxHops {
		d.unit = u
		d.offset = e.end - 1
		d.external = d.external || e.flag(atExternal)
		if d.name == "" {
			d.name = u.textOf(e, atName)
		}
		if d.column == 0 && e.has(atDeclColumn) {
			d.column = uint32(e.number(atDeclColumn))
		}
		if function != nil {
			function.Name = d.name
			u.describe(function, e)
		}
		target, ok := u.reference(e)
		if u.err != nil || !ok {
			return d, u.err
		}
		var err error
		u, err = w.unitHolding(u, target)
		if err != nil {
			return d, err
		}
		c := u.entries.From(target.offset)
		a := u.next(&c)
		if a == nil {
			return d, fmt.Errorf("a reference leads to %#x, where there is no entry", target.offset)
		}
		u.read(&c, a, next)
		if err := u.check(&c); err != nil {
			return d, err
		}
		e = next
	}
	return d, errors.New("references run in a circle")
}

// describe fills in the linkage name and the position of a function, where they are still missing.
func (u *unit) describe(function *source.Function, e *entry) {
	if function.LinkageName == "" {
		function.LinkageName = u.textOf(e, atLinkageName)
	}
	if function.File == nil && e.has(atDeclFile) {
		function.File = u.sourceFile(e.number(atDeclFile))
	}
	if function.Line == 0 {
		function.Line = uint32(e.number(atDeclLine))
	}
}

// reference returns where an entry's DW_AT_abstract_origin or DW_AT_specification leads.
// It reports false if there is neither, or if the target's file is missing.
func (u *unit) reference(e *entry) (infoOffset, bool) {
	var v value
	switch {
	case e.has(atAbstractOrigin):
		v = e.values[atAbstractOrigin]
	case e.has(atSpecification):
		v = e.values[atSpecification]
	}
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return infoOffset{u.file, u.offset + v.number}, true
	case formRefAddr: // gcc writes 0 for every reference if -flto meets -gsplit-dwarf
		return infoOffset{u.file, u.placement.section + v.number}, v.number != 0
	case formGNURefAlt, formRefSup4, formRefSup8:
		supplement := u.data.supplement()
		return infoOffset{supplement, v.number}, supplement != nil
	}
	return infoOffset{}, false
}

// unitHolding returns the open unit in which an entry lies. With link-time optimization and dwz that
// is another unit, whose own abbreviations, bases and files decode it.
func (w *worker) unitHolding(from *unit, target infoOffset) (*unit, error) {
	if target.file == from.file && target.offset >= from.offset && target.offset < from.end() {
		return from, nil
	}
	start, _, err := target.file.unitAt(target.offset)
	if err != nil {
		return nil, err
	}
	key := infoOffset{target.file, start}
	if u := w.others[key]; u != nil {
		return u, nil
	}
	u := new(unit)
	at := from.placement
	at.info = start
	if from.skeleton != nil {
		// The skeleton of this split unit is unknown. An empty one loses only DW_AT_decl_file.
		return u, u.open(w.data, target.file, at, &unit{lines: lineTable{loaded: true}, unitHeader: unitHeader{file: w.data.main}})
	}
	if err := u.open(w.data, target.file, at, nil); err != nil {
		return nil, unitError(start, err)
	}
	if len(w.others) == maxOpenUnits {
		clear(w.others)
	}
	w.others[key] = u
	return u, nil
}
