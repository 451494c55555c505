package answers

import (
	"slices"
	"strings"
	"unique"
	"unsafe"

	"github.com/profsym/profsym/symbol"
)

// An Answer is what is known of one address, ready to be written. It does not change.
type Answer struct {
	Lines    []Line // innermost first; empty if nothing is known
	HasLines bool   // in the sense of symbol.HasLines
	HasName  bool   // the outermost function has one
}

// A Line is one function at an address.
type Line struct {
	Function     unique.Handle[Function]
	Line, Column int32
}

// A Function is an entry of OTLP's function table. Handles make it cheap to write each function and string once.
type Function struct {
	Name, SystemName, File unique.Handle[string]
	StartLine              int
}

// Named returns f with the names that a linker's name gives.
func (f Function) Named(linkageName string) Function {
	f.Name = intern(symbol.Demangle(linkageName, symbol.DemangleShort))
	f.SystemName = intern(linkageName)
	return f
}

// intern mends text that is not UTF-8, for which a receiver may refuse the whole message.
func intern(text string) unique.Handle[string] {
	return unique.Make(strings.ToValidUTF8(text, "\uFFFD"))
}

func (a Answer) equal(other Answer) bool { return slices.Equal(a.Lines, other.Lines) }

// size estimates an answer's memory with its place in a map, and without its functions.
func (a Answer) size() int64 {
	const mapSlot = 80
	return mapSlot + int64(len(a.Lines))*int64(unsafe.Sizeof(Line{}))
}

// A converter turns frames into answers, and demangles each name once.
type converter struct {
	functions map[functionKey]unique.Handle[Function]
	size      int64 // of the functions
}

// A functionKey is the part of a frame that its Function is made from.
type functionKey struct {
	linkageName, qualifiedName, file unique.Handle[string]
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

func (c *converter) function(frame *symbol.Frame) unique.Handle[Function] {
	const overhead = 500 // of the key, and of the handles' own tables
	qualifiedName := ""
	if frame.LinkageName == frame.Function {
		qualifiedName = frame.QualifiedName
	}
	key := functionKey{intern(frame.LinkageName), intern(qualifiedName), intern(frame.File), frame.StartLine}
	if known, ok := c.functions[key]; ok {
		return known
	}
	f := Function{File: key.file, StartLine: frame.StartLine}.Named(frame.LinkageName)
	if qualifiedName != "" {
		f.Name = key.qualifiedName
	}
	if c.functions == nil {
		c.functions = map[functionKey]unique.Handle[Function]{}
	}
	c.functions[key] = unique.Make(f)
	c.size += int64(overhead + len(f.Name.Value()) + len(frame.LinkageName))
	return c.functions[key]
}
