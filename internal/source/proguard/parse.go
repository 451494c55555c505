package proguard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
)

// maxSize bounds a mapping file. Those of the largest apps have some 500 MB.
const maxSize = 2 << 30

// The IDs of R8's comments.
const (
	idSourceFile  = "sourceFile"
	idSynthesized = "com.android.tools.r8.synthesized"
)

// Parse reads a mapping file. A line that it does not understand is an error, since a lost
// line would give its code to another method.
func Parse(r io.Reader) (*Map, error) {
	p := parser{Map: &Map{sourceFiles: map[string]string{}}}
	lines := text.Lines(r)
	size := int64(0)
	for number := 1; lines.Scan(); number++ {
		size += int64(len(lines.Bytes())) + 1
		if size > maxSize {
			return nil, fmt.Errorf("a ProGuard map may have at most %d GiB", maxSize>>30)
		}
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		wellFormed := p.take(line)
		if !wellFormed {
			return nil, fmt.Errorf("line %d is neither a class nor a member of a ProGuard or R8 map: %.60q", number, line)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if len(p.entries) == 0 {
		return nil, errors.New("it has no class, so it is no ProGuard or R8 map")
	}
	p.endClass()
	return p.Map, nil
}

type parser struct {
	*Map
	members []byte // the text of the last class so far
}

// take takes in a line, and reports whether it is well formed.
func (p *parser) take(line string) bool {
	switch {
	case line[0] == '#':
		p.takeComment(line[1:])
		return true
	case strings.HasSuffix(line, ":"):
		original, obfuscated, ok := cutArrow(line[:len(line)-1])
		p.endClass()
		p.add(entry{Class: Class{Obfuscated: obfuscated, Original: original}})
		return ok
	}
	p.members = append(append(p.members, line...), '\n')
	_, _, ok := parseMember(line)
	return ok && len(p.entries) > 0
}

func (p *parser) takeComment(comment string) {
	switch {
	case len(p.entries) == 0:
	case strings.Contains(comment, idSynthesized):
		p.members = append(p.members, idSynthesized+"\n"...)
	case strings.Contains(comment, idSourceFile):
		var info struct{ ID, FileName string }
		err := json.Unmarshal([]byte(comment), &info)
		if err == nil && info.ID == idSourceFile {
			p.sourceFiles[p.entries[len(p.entries)-1].Original] = info.FileName
		}
	}
}

func (p *parser) endClass() {
	if len(p.entries) > 0 {
		p.entries[len(p.entries)-1].text = string(p.members)
	}
	p.members = p.members[:0]
}

// decode returns the class with its members.
func (e *entry) decode() Class {
	class := e.Class
	followsMethod := false
	for line := range strings.SplitSeq(e.text, "\n") {
		member, isMethod, ok := parseMember(line)
		last := len(class.Methods) - 1
		switch {
		case ok && isMethod:
			class.Methods = append(class.Methods, member)
		case ok:
			class.Fields = append(class.Fields, member)
		case line == idSynthesized && followsMethod && last > 0 && isInlinedInto(class.Methods[last-1], class.Methods[last]):
			class.Methods = class.Methods[:last] // R8's own wrapper around the code of the source
		}
		followsMethod = ok && isMethod
	}
	return class
}

// parseMember reads "TYPE NAME -> NEW" or "[FIRST:LAST:]TYPE NAME(TYPES)[:FIRST[:LAST]] -> NEW".
func parseMember(line string) (m Member, isMethod, ok bool) {
	declaration, obfuscated, hasArrow := cutArrow(line)
	declaration, rest, isMethod := strings.Cut(declaration, "(")
	prefix, original, hasType := strings.Cut(declaration, " ")
	m = Member{Obfuscated: obfuscated, Original: strings.TrimSpace(original)}
	ok = hasArrow && hasType && m.Original != ""
	if !isMethod || !ok {
		return m, false, ok
	}
	_, source, ok := strings.Cut(rest, ")")
	if colon := strings.LastIndexByte(prefix, ':'); colon >= 0 {
		m.Lines = parseRange(prefix[:colon])
		ok = ok && m.Lines.Given
	}
	if source != "" {
		m.SourceLines = parseRange(source[1:])
		ok = ok && source[0] == ':' && m.SourceLines.Given
	}
	return m, true, ok
}

func cutArrow(line string) (before, after string, ok bool) {
	before, after, _ = strings.Cut(line, "->")
	before, after = strings.TrimSpace(before), strings.TrimSpace(after)
	return before, after, before != "" && after != ""
}

// parseRange reads "FIRST[:LAST]". If that is malformed, the result is not Given.
func parseRange(field string) Range {
	firstText, lastText, hasLast := strings.Cut(field, ":")
	if !hasLast {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 31)
	last, lastErr := strconv.ParseUint(lastText, 10, 31)
	return Range{First: uint32(first), Last: uint32(last), Given: firstErr == nil && lastErr == nil}
}
