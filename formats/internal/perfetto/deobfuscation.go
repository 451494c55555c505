package perfetto

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/source/proguard"
)

// readDeobfuscation reads a DeobfuscationMapping and reports whether it was well formed.
// The packets of one package make one map.
func (r *reader) readDeobfuscation(data []byte) bool {
	m := wire.Decode(data)
	var classes []proguard.Class
	for f := wire.Walk(data); f.Next(); {
		if f.Number != deobfuscationClasses {
			continue
		}
		class, whole := readClass(f.Bytes())
		if !whole {
			return false
		}
		classes = append(classes, class)
	}
	name := m.Text(deobfuscationPackage)
	if !m.Whole || name == "" { // the trace processor applies a mapping without a package to no frame
		return m.Whole
	}
	java := &r.profile.Java
	index := int(r.apps.id(name))
	if index == len(java.Own) {
		java.Own = append(java.Own, model.AppMap{Package: name, Map: &proguard.Map{}})
	}
	for _, class := range classes {
		java.Own[index].Map.Add(class)
	}
	return true
}

func readClass(data []byte) (class proguard.Class, whole bool) {
	m := wire.Decode(data)
	class = proguard.Class{Obfuscated: m.Text(nameObfuscated), Original: m.Text(nameOriginal)}
	for f := wire.Walk(data); f.Next(); {
		if f.Number != classMethods { // fields matter only to heap graphs
			continue
		}
		member := wire.Decode(f.Bytes())
		if !member.Whole {
			return class, false
		}
		class.Methods = append(class.Methods, proguard.Member{
			Obfuscated: member.Text(nameObfuscated), Original: member.Text(nameOriginal),
			Lines: readRange(&member, memberLines), SourceLines: readRange(&member, memberSourceLines),
		})
	}
	return class, m.Whole && class.Obfuscated != "" && class.Original != ""
}

// readRange reads a first line, and the last from the next field.
func readRange(m *wire.Record, first int) proguard.Range {
	lines := proguard.Range{First: uint32(m.Uint(first)), Last: uint32(m.Uint(first)), Given: m.Has(first)}
	if m.Has(first + 1) {
		lines.Last = uint32(m.Uint(first + 1))
	}
	return lines
}

// writeDeobfuscation writes the user's maps whole, since a trace's heap graphs need classes and fields that no frame names.
func writeDeobfuscation(w *packetWriter, java *model.Java, leftOut func(model.Note)) {
	for _, given := range java.Given {
		switch {
		case given.Package == "":
			leftOut(model.Note{
				Code: "proguard-no-package", Text: "the trace lacks " + given.Name + ", since Perfetto needs to know its app",
				Remedy: "name the app: --proguard-map PACKAGE=" + given.Name,
			})
		case slices.ContainsFunc(java.Own, func(own model.AppMap) bool { return own.Package == given.Package }):
			// The trace processor would apply the second map to the lines that the first has made.
			leftOut(model.Note{
				Code: "proguard-already-mapped", Text: "the trace keeps the map that it has for " + given.Package + ", and lacks " + given.Name,
				Remedy: "to replace the map, start from the trace as it was recorded",
			})
		default:
			writeMap(w, given)
		}
	}
}

func writeMap(w *packetWriter, app model.AppMap) {
	var classes, encoded wire.Message
	flush := func() {
		body := append(wire.Message{}.Text(deobfuscationPackage, app.Package), classes...)
		w.write(wire.Message{}.Bytes(packetDeobfuscation, body))
		classes = classes[:0]
	}
	for class := range app.Map.Classes() {
		if len(classes) >= symbolsPerPacket {
			flush()
		}
		encoded = encoded[:0].Text(nameObfuscated, class.Obfuscated).Text(nameOriginal, class.Original)
		encoded = appendMembers(encoded, classFields, class.Fields)
		encoded = appendMembers(encoded, classMethods, class.Methods)
		classes = classes.Bytes(deobfuscationClasses, encoded)
	}
	flush()
}

func appendMembers(class wire.Message, field protowire.Number, members []proguard.Member) wire.Message {
	var encoded wire.Message
	for _, m := range members {
		encoded = encoded[:0].Text(nameObfuscated, m.Obfuscated).Text(nameOriginal, m.Original)
		encoded = appendRange(encoded, memberLines, m.Lines)
		encoded = appendRange(encoded, memberSourceLines, m.SourceLines)
		class = class.Bytes(field, encoded)
	}
	return class
}

func appendRange(member wire.Message, first protowire.Number, lines proguard.Range) wire.Message {
	if !lines.Given {
		return member
	}
	return member.Uint(first, uint64(lines.First)).Uint(first+1, uint64(lines.Last))
}
