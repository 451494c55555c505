package dwarf

import (
	"errors"
	"fmt"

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
	const describing = 1<<atName | 1<<atLinkageName | 1<<atDeclFile | 1<<atDeclLine
	origin, shared := u.reference(e)
	if shared = shared && e.present&describing == 0; shared {
		if known := w.functions[origin]; known != nil {
			return known
		}
	}
	function := cut(&w.functionBlock)
	w.functionCount++
	if err := w.describe(function, u, e); err != nil {
		u.fail(err)
	}
	if shared {
		w.functions[origin] = function
	}
	return function
}

// describe fills in each part of a function from the first entry that has it, along the chain of
// origins and specifications. It overwrites no entry of the worker.
func (w *worker) describe(function *source.Function, u *unit, e *entry) error {
	var next entry
	for range maxHops {
		if function.LinkageName == "" {
			function.LinkageName = u.textOf(e, atLinkageName)
		}
		if function.Name == "" {
			function.Name = u.textOf(e, atName)
		}
		if function.File == nil && e.has(atDeclFile) {
			function.File = u.sourceFile(e.number(atDeclFile))
		}
		if function.Line == 0 {
			function.Line = uint32(e.number(atDeclLine))
		}
		target, ok := u.reference(e)
		if u.err != nil || !ok {
			return u.err
		}
		var err error
		if u, err = w.unitHolding(u, target); err != nil {
			return err
		}
		c := u.entries.From(target.offset)
		a := u.next(&c)
		if a == nil {
			return fmt.Errorf("a reference leads to %#x, where there is no entry", target.offset)
		}
		if u.read(&c, a, &next); u.check(&c) != nil {
			return u.err
		}
		e = &next
	}
	return errors.New("references run in a circle")
}

// reference returns the place of the entry that e completes, unless there is none or it is missing.
func (u *unit) reference(e *entry) (unitKey, bool) {
	v := e.values[atAbstractOrigin]
	if !e.has(atAbstractOrigin) {
		if v = e.values[atSpecification]; !e.has(atSpecification) {
			return unitKey{}, false
		}
	}
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return unitKey{u.file, u.offset + v.number}, true
	case formRefAddr: // gcc writes 0 for every reference if -flto meets -gsplit-dwarf
		return unitKey{u.file, u.placement.section + v.number}, v.number != 0
	case formGNURefAlt, formRefSup4, formRefSup8:
		supplement := u.data.supplement()
		return unitKey{supplement, v.number}, supplement != nil
	}
	return unitKey{}, false
}

// unitHolding returns the open unit in which an entry lies. With link-time optimization and dwz that
// is another unit, whose own abbreviations, bases and files decode it.
func (w *worker) unitHolding(from *unit, target unitKey) (*unit, error) {
	if target.file == from.file && target.offset >= from.offset && target.offset < from.end() {
		return from, nil
	}
	start, _, err := target.file.unitAt(target.offset)
	if err != nil {
		return nil, err
	}
	key := unitKey{target.file, start}
	if u := w.others[key]; u != nil {
		return u, nil
	}
	u, at := new(unit), from.placement
	if at.info = start; from.skeleton != nil {
		// Its skeleton is unknown. Ours lends it nothing that names need, but for the file of a declaration.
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
