// Package proguard reads the mapping files of ProGuard and R8, and turns obfuscated Java frames
// back into those of the source. The format is described in R8's doc/retrace.md.
package proguard

import "iter"

// A Map is the classes of one build. Once filled, it is safe for concurrent use.
type Map struct {
	entries     []entry
	byName      map[string][]int32 // by obfuscated name; several only if maps of different builds were joined
	sourceFiles map[string]string  // by original class
}

// An entry is a class. A large app's file has millions of members and a profile needs few, so they stay text.
type entry struct {
	Class
	text string
}

// A Class is a class as it was compiled, with the members that were renamed, moved or inlined.
type Class struct {
	Obfuscated, Original string
	Fields, Methods      []Member
}

// A Member is one line of a class. Successive methods with the same Obfuscated and Lines are
// inlined into each other, the innermost first.
type Member struct {
	Obfuscated  string
	Original    string // with its class, if it came from another
	Lines       Range  // in the obfuscated method
	SourceLines Range
}

// A Range is the lines from First to Last. The zero value stands for none.
type Range struct {
	First, Last uint32
	Given       bool
}

// Add adds a class.
func (m *Map) Add(class Class) { m.add(entry{Class: class}) }

func (m *Map) add(e entry) {
	if m.byName == nil {
		m.byName = map[string][]int32{}
	}
	m.byName[e.Obfuscated] = append(m.byName[e.Obfuscated], int32(len(m.entries)))
	m.entries = append(m.entries, e)
}

// Classes yields all classes in their order.
func (m *Map) Classes() iter.Seq[Class] {
	return func(yield func(Class) bool) {
		for i := range m.entries {
			if !yield(m.entries[i].decode()) {
				return
			}
		}
	}
}

// Knows reports whether the map has the class of a frame's name.
func (m *Map) Knows(name string) bool {
	class, _ := splitName(name)
	return len(m.byName[class]) > 0
}
