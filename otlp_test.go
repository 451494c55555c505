package profsym_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/testenv"
)

// startEnvironment still has the home folder, and so the build cache, which TestMain removes.
var startEnvironment = os.Environ()

// goRequest is what the eBPF profiler sends for a Go frame: the outer function, with the innermost file.
const goRequest = `{"resourceProfiles":[{"scopeProfiles":[{"profiles":[{"samples":[{"stackIndex":1,"timestampsUnixNano":["1"]}]}]}]}],
"dictionary":{"stringTable":["","tally","process.executable.build_id.go","process.executable.build_id.htlhash","profile.frame.type","main.sum","clamp.go"],
"attributeTable":[{},{"keyStrindex":2,"value":{"stringValue":%q}},{"keyStrindex":3,"value":{"stringValue":"00112233445566778899aabbccddeeff"}},
{"keyStrindex":4,"value":{"stringValue":"go"}}],
"mappingTable":[{},{"filenameStrindex":1,"attributeIndices":[1,2]}],"functionTable":[{},{"nameStrindex":5,"filenameStrindex":6}],
"locationTable":[{},{"mappingIndex":1,"address":"%d","lines":[{"functionIndex":1,"line":"99"}],"attributeIndices":[3]}],
"stackTable":[{},{"locationIndices":[1]}]}}`

func TestGoFramesOfOTLPGetTheirInlinedCalls(t *testing.T) {
	folder := t.TempDir()
	program := filepath.Join(folder, "renamed")
	build := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), "build", "-buildvcs=false", "-ldflags=-B none", "-o", program, ".")
	build.Dir = testenv.Path("golang/tally")
	build.Env = append(slices.Clone(startEnvironment), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	object, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer object.Close()
	const noteHeader = 16
	note, err := object.Section(".note.go.buildid").Data()
	if err != nil {
		t.Fatal(err)
	}
	request := fmt.Appendf(nil, goRequest, bytes.TrimRight(note[noteHeader:], "\x00"), addressOfLine(t, object, "clamp.go", 9))

	without := newSymbolizer(t, profsym.Options{Sysroot: t.TempDir()})
	p := read(t, without, request)
	reports, err := without.Symbolize(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	if got, cause := folded(t, p), reports[0].Binaries[0].Cause; got != "main.sum 1\n" || !strings.Contains(cause, "tally was not found") {
		t.Errorf("without the program: %q, because %q", got, cause)
	}

	with := newSymbolizer(t, profsym.Options{Sysroot: t.TempDir(), SymbolPaths: []string{folder}})
	p = read(t, with, request)
	symbolize(t, with, p)
	again := read(t, without, []byte(write(t, p, formats.WriteOptions{})))
	for s := range again.Samples() {
		var got []string
		for _, frame := range s.Stack[0].Frames {
			got = append(got, fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line))
		}
		if strings.Join(got, " ") == "clamp.go:9 main.go:7 main.go:14" {
			return
		}
		t.Log(got)
	}
	t.Error("no sample has the inlined calls")
}

func addressOfLine(t *testing.T, object *elf.File, file string, line int) uint64 {
	data, err := object.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	units := data.Reader()
	for unit, _ := units.Next(); unit != nil; unit, _ = units.Next() {
		units.SkipChildren()
		rows, _ := data.LineReader(unit)
		var row dwarf.LineEntry
		for unit.Val(dwarf.AttrName) == "main" && rows.Next(&row) == nil {
			if filepath.Base(row.File.Name) == file && row.Line == line {
				return row.Address
			}
		}
	}
	t.Fatalf("no code at %s:%d", file, line)
	return 0
}
