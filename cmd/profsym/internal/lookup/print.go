package lookup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/symbol"
)

// A printer formats the answers for one module. It is safe for concurrent use.
type printer struct {
	*Options
	module *module // nil for lines that cannot be understood
}

func (p printer) json() bool { return p.style == "JSON" }

// name returns a linkage name as it is printed, demangling each once.
func (p printer) name(linkage string) string {
	if !p.demangle || !strings.HasPrefix(linkage, "_Z") && !strings.HasPrefix(linkage, "_R") && !strings.HasPrefix(linkage, "?") {
		return p.escape(linkage)
	}
	return p.module.shown.get(linkage, p.demangled)
}

func (p printer) demangled(linkage string) string {
	if p.Tool == Addr2line {
		return p.escape(symbol.Demangle(linkage, symbol.DemangleFull))
	}
	return p.escape(p.module.binary.Demangle(linkage, symbol.DemangleLLVM))
}

// escape keeps text from a file on its line, or inside its JSON string.
func (p printer) escape(s string) string {
	if !p.json() {
		return text.Printable(s)
	}
	if text.IsPlain(s) && strings.IndexByte(s, '"') < 0 && strings.IndexByte(s, '\\') < 0 {
		return s
	}
	quoted, _ := json.Marshal(s) // a string always can be
	return string(quoted[1 : len(quoted)-1])
}

func (p printer) function(f *symbol.Frame) string {
	switch p.functions {
	case "none":
		return ""
	case "short":
		return p.escape(cmp.Or(f.Function, f.LinkageName))
	}
	return p.name(f.LinkageName)
}

func (p printer) file(path string) string {
	if p.basenames {
		path = path[strings.LastIndexAny(path, `/\`)+1:]
	}
	return p.escape(path)
}

func hex(out []byte, v uint64) []byte { return strconv.AppendUint(append(out, "0x"...), v, 16) }

func number(out []byte, before string, v int) []byte {
	return strconv.AppendUint(append(out, before...), uint64(v), 10)
}

// code prints the frames of an address, which is linked in the binary's own numbering.
func (p printer) code(out []byte, r request, linked uint64, frames []symbol.Frame) []byte {
	var one [1]symbol.Frame
	if len(frames) == 0 {
		frames = one[:]
	}
	outermost := &frames[len(frames)-1]
	start, hasStart := linked-outermost.Offset, outermost.LinkageName != ""
	if outermost.File == "" && outermost.StartLine == 0 { // the symbol table's file stands in for a position
		outermost.File, outermost.StartFile = outermost.StartFile, ""
	}
	if !p.inlines && len(frames) > 1 {
		// Both print the innermost line; LLVM's own style pairs it with the outermost name.
		if one[0] = frames[0]; p.style != "GNU" && p.functions == "linkage" {
			one[0].LinkageName = outermost.LinkageName
		} else {
			hasStart = false
		}
		frames = one[:]
	}
	if p.json() {
		return p.codeJSON(out, r, frames, start, hasStart)
	}
	out = p.header(out, r)
	for i := range frames {
		f := &frames[i]
		if i > 0 && p.pretty && (p.functions != "none" || p.Tool == Addr2line) {
			out = append(out, " (inlined by) "...)
		}
		if p.functions != "none" {
			switch out = append(out, cmp.Or(p.function(f), "??")...); {
			case !p.pretty:
				out = append(out, '\n')
			case p.Tool == Addr2line && *f == (symbol.Frame{}):
				out = append(out, ' ')
			default:
				out = append(out, " at "...)
			}
		}
		if p.verbose {
			out = p.verbosePosition(out, f, start, hasStart && i == len(frames)-1)
		} else {
			out = p.position(out, f)
		}
	}
	return p.footer(out)
}

func (p printer) header(out []byte, r request) []byte {
	switch {
	case !p.addresses || r.source.fault != nil && p.Tool != Addr2line:
		return out
	case p.Tool == Addr2line:
		out = fmt.Appendf(out, "0x%016x", r.address)
	default:
		out = hex(out, r.address)
	}
	if p.pretty {
		return append(out, ": "...)
	}
	return append(out, '\n')
}

func (p printer) footer(out []byte) []byte {
	if p.style == "LLVM" {
		return append(out, '\n')
	}
	return out
}

func (p printer) position(out []byte, f *symbol.Frame) []byte {
	out = append(out, cmp.Or(p.file(f.File), "??")...)
	if p.Tool == Addr2line && f.Line == 0 && *f != (symbol.Frame{}) {
		return append(out, ":?\n"...)
	}
	switch out = number(out, ":", f.Line); {
	case p.style == "LLVM":
		out = number(out, ":", f.Column)
	case f.Discriminator != 0:
		out = append(number(out, " (discriminator ", f.Discriminator), ')')
	}
	return append(out, '\n')
}

func (p printer) verbosePosition(out []byte, f *symbol.Frame, start uint64, hasStart bool) []byte {
	out = append(append(out, "  Filename: "...), cmp.Or(p.file(f.File), "??")...)
	if f.StartLine != 0 {
		out = append(append(out, "\n  Function start filename: "...), p.file(f.StartFile)...)
		out = number(out, "\n  Function start line: ", f.StartLine)
	}
	if hasStart && p.style == "LLVM" {
		out = hex(append(out, "\n  Function start address: "...), start)
	}
	out = number(number(out, "\n  Line: ", f.Line), "\n  Column: ", f.Column)
	if f.Discriminator != 0 {
		out = number(out, "\n  Discriminator: ", f.Discriminator)
	}
	return append(out, '\n')
}

func (p printer) codeJSON(out []byte, r request, frames []symbol.Frame, start uint64, hasStart bool) []byte {
	out = append(p.moduleJSON(p.addressJSON(out, r), r), `,"Symbol":[`...)
	for i := range frames {
		f := &frames[i]
		if i > 0 {
			out = append(out, ',')
		}
		out = number(number(out, `{"Column":`, f.Column), `,"Discriminator":`, f.Discriminator)
		out = append(append(out, `,"FileName":"`...), p.file(f.File)...)
		out = append(append(out, `","FunctionName":"`...), p.function(f)...)
		if out = append(number(out, `","Line":`, f.Line), `,"StartAddress":"`...); hasStart && i == len(frames)-1 {
			out = hex(out, start)
		}
		out = append(append(out, `","StartFileName":"`...), p.file(f.StartFile)...)
		out = append(number(out, `","StartLine":`, f.StartLine), '}')
	}
	return append(out, "]}\n"...)
}

func (p printer) addressJSON(out []byte, r request) []byte {
	if r.source.fault != nil {
		return append(out, '{')
	}
	return append(hex(append(out, `{"Address":"`...), r.address), `",`...)
}

func (p printer) moduleJSON(out []byte, r request) []byte {
	name, isID := strings.CutPrefix(r.source.module, buildIDPrefix)
	if isID {
		name = strings.ToUpper(name)
	}
	return append(append(append(out, `"ModuleName":"`...), p.escape(name)...), '"')
}

func (p printer) data(out []byte, r request, v symbol.Variable) []byte {
	if p.json() {
		out = fmt.Appendf(p.addressJSON(out, r), `"Data":{"Name":"%s","Size":"%#x","Start":"%#x"},`, p.name(v.Name), v.Size, v.Start)
		return append(p.moduleJSON(out, r), "}\n"...)
	}
	out = fmt.Appendf(p.header(out, r), "%s\n%d %d\n", cmp.Or(p.name(v.Name), "??"), v.Start, v.Size)
	if v.File == "" {
		return p.footer(append(out, "??:?\n"...))
	}
	return p.footer(fmt.Appendf(out, "%s:%d\n", p.escape(v.File), v.Line))
}

// frame answers a request for stack variables, which we do not read.
func (p printer) frame(out []byte, r request) []byte {
	if p.json() {
		return append(p.moduleJSON(append(p.addressJSON(out, r), `"Frame":[],`...), r), "}\n"...)
	}
	return p.footer(append(p.header(out, r), "??\n"...))
}

// An indenter spreads JSON over lines. Each write must be whole lines of one value each.
type indenter struct{ out io.Writer }

func (w indenter) Write(values []byte) (int, error) {
	var spread bytes.Buffer
	for value := range bytes.Lines(values) {
		if err := json.Indent(&spread, value, "", "  "); err != nil {
			return 0, err
		}
	}
	_, err := spread.WriteTo(w.out)
	return len(values), err
}

// failure answers a request that cannot be served. In text that looks like an unknown address.
func (p printer) failure(out []byte, r request, err error) []byte {
	switch {
	case p.json():
		message := err.Error()
		if errors.Is(err, fs.ErrNotExist) {
			if message = "No such file or directory"; strings.HasPrefix(r.source.module, buildIDPrefix) {
				message = "could not find build ID"
			}
		}
		out = fmt.Appendf(p.addressJSON(out, r), `"Error":{"Message":"%s"},`, p.escape(message))
		return append(p.moduleJSON(out, r), "}\n"...)
	case r.source.kind == data:
		return p.data(out, r, symbol.Variable{})
	case r.source.kind == frame:
		return p.frame(out, r)
	}
	return p.code(out, r, 0, nil)
}
