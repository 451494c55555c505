package gopcln

import (
	"debug/dwarf"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"sort"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A scope is a function, or a call inlined into one, as the standard library reads it from DWARF.
type scope struct {
	name, callFile      string
	startLine, callLine int
	ranges              [][2]uint64
	inner               []*scope
	isGo                bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readDWARF(path string) *dwarf.Data {
	if file, err := elf.Open(path); err == nil {
		defer file.Close()
		return must(file.DWARF())
	}
	if file, err := pe.Open(path); err == nil {
		defer file.Close()
		return must(file.DWARF())
	}
	file := must(macho.Open(path))
	defer file.Close()
	return must(file.DWARF())
}

// functionsOf also returns all line rows by address, since Go lists a wrapper's in another unit.
func functionsOf(data *dwarf.Data) (functions []*scope, rows []dwarf.LineEntry) {
	const languageGo = 0x16
	var open []*scope
	var isGo bool
	var files []*dwarf.LineFile
	reader, origins := data.Reader(), data.Reader()
	for entry := must(reader.Next()); entry != nil; entry = must(reader.Next()) {
		var s *scope
		if len(open) > 0 {
			s = open[len(open)-1]
		}
		switch entry.Tag {
		case 0:
			open = open[:len(open)-1]
		case dwarf.TagCompileUnit:
			isGo = entry.Val(dwarf.AttrLanguage) == int64(languageGo)
			if lines := must(data.LineReader(entry)); lines != nil {
				for row := (dwarf.LineEntry{}); lines.Next(&row) == nil; {
					if !row.EndSequence {
						rows = append(rows, row)
					}
				}
				files = lines.Files()
			}
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			origin, outer := entry, s
			if at, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
				origins.Seek(at)
				origin = must(origins.Next())
			}
			s = &scope{isGo: isGo, ranges: must(data.Ranges(entry))}
			s.name, _ = origin.Val(dwarf.AttrName).(string)
			line, _ := origin.Val(dwarf.AttrDeclLine).(int64)
			s.startLine = int(line)
			if entry.Tag == dwarf.TagInlinedSubroutine {
				s.callFile, s.callLine = files[entry.Val(dwarf.AttrCallFile).(int64)].Name, int(entry.Val(dwarf.AttrCallLine).(int64))
				outer.inner = append(outer.inner, s)
			} else if len(s.ranges) > 0 && s.ranges[0][0] != 0 {
				functions = append(functions, s)
			}
		}
		if entry.Children {
			open = append(open, s)
		}
	}
	sort.SliceStable(rows, func(i, j int) bool { return rows[i].Address < rows[j].Address })
	return functions, rows
}

// framesAt returns the frames at an address of the scope, innermost first.
func (s *scope) framesAt(address uint64, rows []dwarf.LineEntry) []symbol.Frame {
	frame := symbol.Frame{LinkageName: s.name, StartLine: s.startLine}
	for _, inner := range s.inner {
		for _, r := range inner.ranges {
			if r[0] <= address && address < r[1] {
				frame.File, frame.Line = inner.callFile, inner.callLine
				return append(inner.framesAt(address, rows), frame)
			}
		}
	}
	row := rowAt(rows, address)
	frame.File, frame.Line = row.File.Name, row.Line
	return []symbol.Frame{frame}
}

func rowAt(rows []dwarf.LineEntry, address uint64) dwarf.LineEntry {
	return rows[max(0, sort.Search(len(rows), func(i int) bool { return rows[i].Address > address })-1)]
}

// plainName drops what the two sources spell differently: before Go 1.21 the tables have [...] for type arguments.
func plainName(name string) string {
	if from, to := strings.Index(name, "["), strings.LastIndex(name, "]"); from >= 0 && to > from {
		name = name[:from] + name[to+1:]
	}
	return strings.ReplaceAll(name, "·", ".")
}
