package answers

import (
	"hash/maphash"
	"slices"
	"strings"
	"unique"

	"github.com/profsym/profsym/internal/demangle"
	"github.com/profsym/profsym/symbol"
)

// An Answer is what is known of one address, ready to be written. It does not change.
type Answer struct {
	Lines    []Line // innermost first; empty if nothing is known
	HasLines bool   // in the sense of symbol.HasLines
	HasName  bool   // the outermost function has one
	IsGap    bool   // the binary's debug info is at hand, and has no lines there
}

// A Line is one function at an address.
type Line struct {
	Function     Ref[Function]
	Line, Column int32
}

// A Ref is an interned value with its hash, which makes it cheap to write each function and string once.
type Ref[T comparable] struct {
	unique.Handle[T]
	Hash uint64
}

var hashSeed = maphash.MakeSeed()

// Intern returns the one Ref that equal values have.
func Intern[T comparable](value T) Ref[T] {
	return Ref[T]{unique.Make(value), HashOf(value)}
}

// HashOf returns the hash that a value's Ref has.
func HashOf[T comparable](value T) uint64 { return maphash.Comparable(hashSeed, value) }

// A Function is an entry of OTLP's function table.
type Function struct {
	Name, SystemName, File Ref[string]
	StartLine              int
}

// Named returns f with the names that a linker's name gives.
func (f Function) Named(linkageName string) Function {
	f.Name = internText(symbol.Demangle(linkageName, symbol.DemangleShort))
	f.SystemName = internText(linkageName)
	return f
}

// internText mends text that is not UTF-8, for which a receiver may refuse the whole message.
func internText(text string) Ref[string] {
	return Intern(strings.ToValidUTF8(text, "\uFFFD"))
}

func (a Answer) equal(other Answer) bool { return slices.Equal(a.Lines, other.Lines) }

// A converter turns frames into answers, and demangles each name once.
type converter struct {
	functions map[functionKey]Ref[Function]
	size      int64 // of the functions
}

// A functionKey is the part of a frame that its Function is made from.
type functionKey struct {
	linkageName, qualifiedName, file Ref[string]
	startLine                        int
}

func (c *converter) answer(frames []symbol.Frame) Answer {
	if len(frames) == 0 {
		return Answer{}
	}
	a := Answer{Lines: make([]Line, len(frames)), HasLines: symbol.HasLines(frames), HasName: frames[len(frames)-1].LinkageName != ""}
	for i := range frames {
		a.Lines[i] = Line{Function: c.function(&frames[i]), Line: int32(frames[i].Line), Column: int32(frames[i].Column)}
	}
	return a
}

func (c *converter) function(frame *symbol.Frame) Ref[Function] {
	const overhead = 600 // of the key, and of interning
	qualifiedName := ""
	if frame.LinkageName == frame.Function || demangle.IsMicrosoft(frame.LinkageName) { // as the command chooses
		qualifiedName = frame.QualifiedName
	}
	key := functionKey{internText(frame.LinkageName), internText(qualifiedName), internText(frame.File), frame.StartLine}
	if known, ok := c.functions[key]; ok {
		return known
	}
	f := Function{File: key.file, StartLine: frame.StartLine}.Named(frame.LinkageName)
	if qualifiedName != "" {
		f.Name = key.qualifiedName
	}
	if c.functions == nil {
		c.functions = map[functionKey]Ref[Function]{}
	}
	c.functions[key] = Intern(f)
	c.size += int64(overhead + len(f.Name.Value()) + len(frame.LinkageName))
	return c.functions[key]
}
