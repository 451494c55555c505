package breakpad

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

var errNoModule = errors.New("line 1 is not a Breakpad MODULE record")

// module is what the MODULE and INFO records say.
type module struct {
	system, arch, name string
	id                 string // the GUID and then the age
	codeID             symbol.BuildID
}

func readModule(data []byte) (module, error) {
	var m module
	for lines := text.Lines(bytes.NewReader(data[:min(len(data), object.HeadSize)])); lines.Scan(); {
		switch fields := strings.Fields(lines.Text()); {
		case len(fields) >= 5 && fields[0] == "MODULE" && m.id == "":
			m = module{system: fields[1], arch: fields[2], id: fields[3], name: strings.Join(fields[4:], " ")}
		case len(fields) > 0 && m.id == "":
			return m, errNoModule
		case len(fields) >= 3 && fields[0] == "INFO" && fields[1] == "CODE_ID":
			m.codeID = symbol.ParseBuildID(fields[2])
		}
	}
	if m.id == "" {
		return m, errNoModule
	}
	return m, nil
}

func (m *module) isApple() bool {
	return strings.EqualFold(m.system, "mac") || strings.EqualFold(m.system, "ios")
}

func (m *module) isWindows() bool { return strings.EqualFold(m.system, "windows") }

func identify(_ string, head []byte) []symbol.BuildID {
	m, err := readModule(head)
	if err != nil {
		return nil
	}
	if m.isWindows() { // there, the code ID is a time stamp and a size
		return []symbol.BuildID{symbol.ParseBreakpadID(m.id, false)}
	}
	return []symbol.BuildID{cmp.Or(m.codeID, symbol.ParseBreakpadID(m.id, !m.isApple()))}
}

// idOf returns a binary's build ID or, as Breakpad does for an ELF file without one, its first page of code, folded.
func idOf(file *object.File) symbol.BuildID {
	const page = 4096
	if file.BuildID != "" || file.MachO {
		return file.BuildID
	}
	var id [16]byte
	code, _ := file.Section(".text").Data() // without it there is no ID
	for i, b := range code[:min(len(code), page)] {
		id[i%len(id)] ^= b
	}
	return symbol.BuildIDOf(id[:])
}

// paths returns the places of a symbol store's tree, and then the plain names.
// Files with other names, such as those that Chrome's and Perfetto's tools choose, are found by their IDs.
func paths(name string, id symbol.BuildID) (found []string) {
	if name == "" {
		return nil
	}
	file := strings.TrimSuffix(name, ".pdb") + ".sym"
	for _, moduleID := range id.BreakpadIDs() {
		found = append(found, path.Join(name, moduleID, file))
	}
	return append(found, file, name+".breakpad")
}
