package userspace_test

import (
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func wantAsLLVM(t *testing.T, what string, answers [][]symbol.Frame, expected [][]string) {
	t.Helper()
	for i, frames := range answers {
		var got, want []string
		for _, f := range frames {
			got = append(got, fmt.Sprintf("%s@%s:%d", f.LinkageName, path.Clean(f.File), f.Line))
		}
		for _, frame := range expected[i] {
			want = append(want, strings.Replace(frame, "/./", "/", 1))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s: address %d is %q, want %q", what, i, got, want)
		}
	}
}

func TestGSYMAgreesWithLLVMOnDWARF(t *testing.T) {
	for _, arch := range []string{"x86_64", "s390x"} {
		addresses, expected := testenv.Expected(t, "gsym/"+arch+"/expected.tsv")
		for _, name := range []string{"ledger", "ledger.gsym"} {
			wantAsLLVM(t, arch+" "+name, framesOf(t, open(t, testenv.Path("gsym/"+arch+"/"+name), search.Options{}), addresses...), expected)
		}
	}
}

func TestGSYMInSegments(t *testing.T) {
	addresses, expected := testenv.Expected(t, "gsym/x86_64/expected.tsv")
	program := files{"ledger": testenv.Read(t, "gsym/x86_64/ledger")}.write(t) + "/ledger"
	b := open(t, program, search.Options{SymbolPaths: []string{testenv.Path("gsym/s390x"), testenv.Path("gsym/segments")}})
	wantAsLLVM(t, "segments", framesOf(t, b, addresses...), expected)
	wantAttempt(t, b.Attempts(), "s390x/ledger.gsym", symbol.BuildIDMismatch)
}

func TestGSYMWithoutItsBinary(t *testing.T) {
	const slide = 0x5555_0000_0000
	addresses, expected := testenv.Expected(t, "gsym/x86_64/expected.tsv")
	programs := testenv.ELF(t, testenv.Read(t, "gsym/x86_64/ledger")).Progs
	code := programs[slices.IndexFunc(programs, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 })]
	id := object.Identify(testenv.Path("gsym/x86_64/ledger"), make([]byte, object.HeadSize))[0]
	_, options := world(t, files{"first/any": testenv.Read(t, "gsym/x86_64/ledger.gsym")})
	start := slide + code.Vaddr&^0xfff
	for space, shift := range map[symbol.Space]uint64{symbol.RunTime: slide, symbol.LinkTime: 0, symbol.ModuleOffset: 0, symbol.RelativePC: 0} {
		request := symbol.Request{
			Binary:   symbol.Binary{Name: "/opt/demo/ledger", BuildID: id},
			Mappings: []symbol.Mapping{{Space: space, Start: start, Limit: start + 0x1000, Offset: code.Off &^ 0xfff, LoadBias: code.Vaddr - code.Off}},
		}
		for _, address := range addresses {
			request.Addresses = append(request.Addresses, symbol.Address{Value: address + shift})
		}
		wantAsLLVM(t, fmt.Sprint("space ", space), symbolize(t, options, request).Frames, expected)
	}
}
