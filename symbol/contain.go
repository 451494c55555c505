package symbol

import (
	"errors"
	"time"
	"unsafe"

	"github.com/ianlancetaylor/demangle"
)

type speller func(mangled string, options ...demangle.Option) (string, error)

var errHostileName = errors.New("the demangler cannot cope with the name")

// contained runs the demangler, which bounds its output but not its work: substitutions that hold template
// parameters are copied, so every ten bytes of a name can double the time and the memory.
func contained(spell speller, mangled string, options []demangle.Option) (readable string, err error) {
	const (
		harmless = 96 // too short for many doublings
		patience = 100 * time.Millisecond
		tries    = 2 // a busy machine may stall a sound name once
	)
	defer func() {
		if recover() != nil {
			readable, err = "", errHostileName
		}
	}()
	if len(mangled) <= harmless {
		return spell(mangled, options...)
	}
	for range tries {
		// The parser cannot be cancelled, but it stops at a zero byte. So it reads a copy, which a timer wipes.
		own := []byte(mangled)
		timer := time.AfterFunc(patience, func() { clear(own) })
		if readable, err = spell(unsafe.String(&own[0], len(own)), options...); timer.Stop() {
			return readable, err
		}
	}
	return "", errHostileName
}
