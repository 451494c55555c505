package userspace_test

import (
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

// A debug file has lost the offsets that a binary's program headers give, and must do without them.
func TestAddressSpaces(t *testing.T) {
	for _, f := range []form{"link", "link-lld", "link-elfutils"} {
		segments := testenv.ELF(t, f.read(t, "orchard")).Progs
		lowest := segments[slices.IndexFunc(segments, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
		code := segments[slices.IndexFunc(segments, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 })]
		const page, start, archive = 0x1000, 0x7f0000004000, 0x50000
		bias, first, offset := code.Vaddr-code.Off, code.Vaddr&^(page-1), code.Off&^(page-1)
		for name, c := range map[string]struct {
			symbol.Mapping
			shift uint64 // from a link-time address to the recorded one
		}{
			"run time":                    {symbol.Mapping{Start: start, Limit: start + page, Offset: offset}, start - first},
			"run time, merged mappings":   {symbol.Mapping{Start: start, Limit: start + 3*page, Offset: offset}, start - first},
			"run time, in an archive":     {symbol.Mapping{Start: start, Limit: start + 3*page, Offset: archive + offset, StartOffset: archive}, start - first},
			"module offset":               {symbol.Mapping{Space: symbol.ModuleOffset}, -lowest},
			"rel_pc":                      {symbol.Mapping{Space: symbol.RelativePC, Start: start, Limit: start + page, Offset: offset, LoadBias: bias}, 0},
			"rel_pc without bias":         {symbol.Mapping{Space: symbol.RelativePC, Start: start, Limit: start + page, Offset: offset}, -bias},
			"rel_pc without bias, a part": {symbol.Mapping{Space: symbol.RelativePC, Start: start, Limit: start + 3*page, Offset: offset + page}, -bias},
		} {
			for _, given := range [][]string{{"orchard", "orchard.debug"}, {"orchard.debug"}} {
				t.Run(fmt.Sprint(f, name, given), func(t *testing.T) {
					request, symbols := f.request(t, f.buildID(t)), files{}
					request.Mappings[0] = c.Mapping
					for i := range request.Addresses {
						request.Addresses[i].Value += c.shift
					}
					for _, name := range given {
						symbols[name] = f.read(t, name)
					}
					result := symbolize(t, search.Options{Sysroot: t.TempDir(), SymbolPaths: []string{symbols.write(t)}}, request)
					_, want := f.expected(t)
					for i, frames := range result.Frames {
						if len(given) == 1 && strings.Contains(want[i], "@plt") {
							want[i] = "" // only the code tells where a stub leads
						}
						if got := describe(frames); got != want[i] {
							t.Fatalf("got %s\nwant %s", got, want[i])
						}
					}
				})
			}
		}
	}
}

// Every section of a module begins at 0. The expected frames are those of the module after linking,
// where .text comes first.
func TestUnlinkedFileAnswersForItsText(t *testing.T) {
	for _, name := range []string{"x86_64.ko", "x86_64.ko.debug", "arm64.ko", "i386.ko", "arm.ko"} {
		b := open(t, testenv.Path("kernel/"+name), search.Options{})
		size := testenv.ELF(t, testenv.Read(t, "kernel/"+name)).Section(".text").Size
		arch, _, _ := strings.Cut(name, ".")
		listing := strings.ReplaceAll(string(testenv.Read(t, "kernel/"+arch+".frames")), "\n (inlined by) ", "; ")
		start := hex(t, listing[2:strings.Index(listing, ":")])
		for line := range strings.Lines(listing) {
			number, want, _ := strings.Cut(strings.TrimSpace(line), ": ")
			offset := hex(t, number[2:]) - start
			var got []string
			for _, f := range framesOf(t, b, offset)[0] {
				got = append(got, fmt.Sprintf("%s at %s:%d", f.LinkageName, path.Base(f.File), f.Line))
			}
			if offset >= size {
				want = ""
			}
			if strings.Join(got, "; ") != want {
				t.Errorf("%s at %#x: got %q, want %q", name, offset, got, want)
			}
		}
		wantNothing(t, framesOf(t, b, 1<<31, 1<<31+8))
		if variable, err := b.Variable(t.Context(), 0); err != nil || variable.Name != "" {
			t.Errorf("%s: the variable at 0 is %+v, %v", name, variable, err)
		}
	}
}

func TestUnlinkedFileWithoutTextAnswersNothing(t *testing.T) {
	module := testenv.WithSection(t, testenv.Read(t, "kernel/x86_64.ko"), ".text", nil)
	b := open(t, files{"a.o": module}.write(t)+"/a.o", search.Options{})
	wantNothing(t, framesOf(t, b, 0, 1, 8, 0x20, 1<<31))
	wantAttempt(t, b.Attempts(), "a.o", symbol.ParseError)
}
