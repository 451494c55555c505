package kernel

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func TestModuleArchitectures(t *testing.T) {
	for _, name := range []string{"x86_64", "arm64", "i386", "arm"} {
		t.Run(name, func(t *testing.T) {
			p := moduleProbe(t, name)
			p.check(t, setup{root: files{modulePath: fixture(t, name+".ko")}}.run(t, p.Request), withLines)
		})
	}
}

func TestModuleLayouts(t *testing.T) {
	full, stripped, debug := fixture(t, "x86_64.ko"), fixture(t, "stripped.ko"), fixture(t, "x86_64.ko.debug")
	newer, packed, id := fixture(t, "newer.ko"), fixture(t, "stripped.ko.xz"), buildID(t, "x86_64.ko")
	for name, c := range map[string]struct {
		setup
		recorded string
		want     depth
	}{
		"debian":           {setup{root: files{modulePath + ".xz": packed, "usr/lib/debug" + modulePath: full}}, modulePath + ".xz", withLines},
		"fedora":           {setup{root: files{modulePath + ".xz": packed, "usr/lib/debug" + modulePath + ".debug": debug}}, modulePath + ".xz", withLines},
		"debug file alone": {setup{root: files{"usr/lib/debug" + modulePath + ".debug": debug}}, modulePath, withLines},
		"build ID tree": {
			setup{root: files{modulePath + ".xz": packed, "usr/lib/debug/.build-id/" + string(id[:2]+"/"+id[2:]) + ".debug": debug}},
			modulePath + ".xz", withLines,
		},
		"stripped":        {setup{root: files{modulePath: stripped}}, modulePath, namesOnly},
		"xz":              {setup{root: files{modulePath + ".xz": packed}}, modulePath + ".xz", namesOnly},
		"zstd":            {setup{root: files{modulePath + ".zst": compress(t, "zstd", full)}}, modulePath + ".zst", withLines},
		"gzip":            {setup{root: files{modulePath + ".gz": compress(t, "gzip", full)}}, modulePath + ".gz", withLines},
		"cut xz":          {setup{root: files{modulePath + ".xz": packed[:300]}}, modulePath + ".xz", nothing},
		"no path":         {setup{root: files{"usr/lib/debug" + modulePath: full}}, "[ring_buf]", withLines},
		"many kernels":    {setup{symbols: files{"a/ring-buf.ko": newer, "b/ring_buf.ko": full}}, modulePath, withLines},
		"another release": {setup{symbols: files{"ring-buf.ko": newer}}, modulePath, nothing},
		"replaces the kernel's own": {
			setup{root: files{"usr/lib/debug" + modulePath: fixture(t, "rebuilt.ko"), "opt/demo/ring-buf.ko": stripped}},
			"/opt/demo/ring-buf.ko", namesOnly,
		},
		"an update, without a path": {
			setup{root: files{"usr/lib/debug" + modulePath: fixture(t, "rebuilt.ko"), "lib/modules/" + release + "/updates/ring-buf.ko": full}},
			"[ring_buf]", withLines,
		},
	} {
		for _, id := range []symbol.BuildID{"", id} {
			t.Run(name+"/"+string(id), func(t *testing.T) {
				p := moduleProbe(t, "x86_64")
				p.Binary.Name, p.Binary.BuildID = c.recorded, id
				result := c.run(t, p.Request)
				p.check(t, result, c.want)
				for _, a := range result.Attempts {
					if a.Used() && a.Unverified != (id == "") {
						t.Errorf("with build ID %q: %+v", id, a)
					}
				}
			})
		}
	}
}

func TestDebugFileOfUnknownReleaseIsRefused(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	result := setup{symbols: files{"some/ring-buf.ko.debug": fixture(t, "x86_64.ko.debug")}}.run(t, p.Request)
	p.check(t, result, nothing)
	wantAttempt(t, result, ".ko.debug", symbol.BuildIDMismatch, release)
}

func TestNamesakeOfMissingModuleIsNotUsed(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	p.Binary.Name = "/lib/modules/" + release + "/updates/ring-buf.ko"
	p.check(t, setup{root: files{modulePath: fixture(t, "rebuilt.ko")}}.run(t, p.Request), nothing)
}

func TestWeakUpdateMayBeOfAnotherRelease(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	p.Binary.Name = "/lib/modules/" + release + "/weak-updates/ring-buf.ko"
	p.check(t, setup{root: files{p.Binary.Name: fixture(t, "newer.ko")}}.run(t, p.Request), withLines)
}

func TestKallsymsExposesRebuiltModule(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	result := setup{root: files{modulePath: fixture(t, "rebuilt.ko"), "proc/kallsyms": kallsymsOf(t, kaslr, 0)}}.run(t, p.Request)
	p.check(t, result, namesOnly)
	wantAttempt(t, result, ".ko", symbol.BuildIDMismatch, "another build")
}

func TestModuleAtTwoPlaces(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	p.Mappings = append(p.Mappings, symbol.Mapping{Start: moduleStart + 0x5000, Limit: moduleStart + 0x7000})
	for i, a := range p.Addresses {
		p.Addresses, p.frames = append(p.Addresses, symbol.Address{Mapping: 1, Value: a.Value + 0x5000}), append(p.frames, p.frames[i])
	}
	p.check(t, setup{root: files{modulePath: fixture(t, "x86_64.ko")}}.run(t, p.Request), withLines)
}

func TestCodeBehindStubs(t *testing.T) {
	p, root := moduleProbe(t, "arm64-plt"), files{modulePath: fixture(t, "arm64-plt.ko")}
	p.Binary.BuildID = buildID(t, "arm64-plt.ko")
	list := save(t, append(moved(t, "vmlinux.syms", kaslr), fixture(t, "arm64-plt.syms")...))
	p.check(t, setup{root: root, Options: Options{Kallsyms: list}}.run(t, p.Request), withLines)

	behind := addressOf(t, "arm64-plt.syms", "ring_sum")
	p.Addresses, p.frames = append(p.Addresses, symbol.Address{Value: behind - 0x130}), append(p.frames, nil) // a stub
	for i, a := range p.Addresses {
		if a.Value >= behind {
			p.frames[i] = nil
		}
	}
	result := setup{root: root}.run(t, p.Request)
	p.check(t, result, withLines)
	wantAttempt(t, result, ".ko", symbol.Unavailable, "stubs", "--kallsyms")
}

func TestKernelThatCannotUnload(t *testing.T) {
	// .exit.text is then freed with .init.text, and .text.unlikely moves up to its place.
	content := bytes.Replace(fixture(t, "x86_64.ko"), []byte("mod_unload"), []byte("preempt   "), 1)
	p := moduleProbe(t, "x86_64")
	p.Addresses = []symbol.Address{{Value: addressOf(t, "x86_64.syms", "cleanup_module")}}
	frames := setup{root: files{modulePath: content}}.run(t, p.Request).Frames[0]
	if len(frames) == 0 || frames[len(frames)-1].LinkageName != "ring_overflow" {
		t.Errorf("%+v", frames)
	}
}

func TestModuleLoadedLate(t *testing.T) {
	for name, c := range map[string]struct {
		root files
		want depth
	}{
		"kallsyms":     {files{"proc/kallsyms": kallsymsOf(t, kaslr, 0)}, namesOnly},
		"and the file": {files{"proc/kallsyms": kallsymsOf(t, kaslr, 0), modulePath: fixture(t, "x86_64.ko")}, withLines},
		"another file": {files{"proc/kallsyms": kallsymsOf(t, kaslr, 0), modulePath: fixture(t, "rebuilt.ko")}, namesOnly},
		"file alone":   {files{modulePath: fixture(t, "x86_64.ko")}, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			core, p := coreProbe(t), moduleProbe(t, "x86_64")
			p.Binary, p.Mappings, p.Env.Kernel.Modules = core.Binary, core.Mappings, nil
			p.check(t, setup{root: c.root}.run(t, p.Request), c.want)

			// Since Linux 6.4 it may lie within the recorded size of an earlier module.
			p.Binary, p.Mappings = symbol.Binary{Kind: symbol.KernelModule, Name: "[early]"}, []symbol.Mapping{{Start: moduleStart - 0x1000, Limit: moduleStart + 0x8000}}
			if list := c.root["proc/kallsyms"]; list != nil {
				c.root["proc/kallsyms"] = append(list, "ffffffffc00ff000 t early_read\t[early]\n"...)
			}
			p.check(t, setup{root: c.root}.run(t, p.Request), c.want)
		})
	}
}

func TestDecompressionLimit(t *testing.T) {
	p := moduleProbe(t, "x86_64")
	root := files{modulePath + ".xz": fixture(t, "stripped.ko.xz")}.write(t)
	result := run(t, New(search.New(search.Options{Sysroot: root, MaxDecompressed: 1000}), Options{}), p.Request)
	p.check(t, result, nothing)
	wantAttempt(t, result, ".xz", symbol.ParseError, "--max-decompressed")
}

func TestGeneratedCode(t *testing.T) {
	const at = 0xffffffffc0200000
	lines := []symbol.CodeLine{{Address: at, File: "probe.c", Line: 10, Column: 2}, {Address: at + 8, File: "mix.h", Line: 3}, {Address: at + 0x44, File: "probe.c", Line: 20}}
	request := coreProbe(t).Request
	request.Binary = symbol.Binary{Kind: symbol.KernelJIT, Name: "bpf"}
	request.Mappings = []symbol.Mapping{
		{Start: at, Limit: at + 0x20, Code: &symbol.Code{Name: "bpf_prog_1_main", Lines: lines}},
		{Start: at + 0x40, Limit: at + 0x60, Code: &symbol.Code{Name: "bpf_prog_2_sub", Lines: lines}},
		{Start: at + 4, Limit: at + 0x30, Code: &symbol.Code{Name: "bpf_prog_3_later"}},
		{Start: at + 0x100, Limit: at + 0x200},
	}
	cases := []struct {
		mapping int
		offset  uint64
		want    []symbol.Frame
	}{
		{0, 7, []symbol.Frame{{LinkageName: "bpf_prog_1_main", File: "probe.c", Line: 10, Column: 2, Offset: 7}}},
		{0, 8, []symbol.Frame{{LinkageName: "bpf_prog_1_main", File: "mix.h", Line: 3, Offset: 8}}},
		{0, 0x20, nil},
		{1, 0x41, []symbol.Frame{{LinkageName: "bpf_prog_2_sub", Offset: 1}}},
		{1, 0x44, []symbol.Frame{{LinkageName: "bpf_prog_2_sub", File: "probe.c", Line: 20, Offset: 4}}},
		{2, 8, []symbol.Frame{{LinkageName: "bpf_prog_3_later", Offset: 4}}},
		{3, 0x110, []symbol.Frame{{LinkageName: "bpf_trampoline_7", Offset: 0x10}}},
	}
	request.Addresses = nil
	for _, c := range cases {
		request.Addresses = append(request.Addresses, symbol.Address{Mapping: c.mapping, Value: at + c.offset})
	}
	result := setup{root: files{"proc/kallsyms": append(kallsymsOf(t, kaslr, 0), "ffffffffc0200100 t bpf_trampoline_7\t[bpf]\n"...)}}.run(t, request)
	for i, c := range cases {
		if !slices.Equal(result.Frames[i], c.want) {
			t.Errorf("mapping %d, offset %#x: got %+v, want %+v", c.mapping, c.offset, result.Frames[i], c.want)
		}
	}
	wantAttempt(t, result, "bpf", symbol.Unavailable, "clang -g")
}

func TestRequestsThatGetNoAnswer(t *testing.T) {
	s, p := setup{root: files{"proc/kallsyms": kallsymsOf(t, kaslr, 0)}}.open(t), moduleProbe(t, "x86_64")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Symbolize(ended, p.Request); !errors.Is(err, context.Canceled) {
		t.Errorf("with an ended context: %v", err)
	}
	p.check(t, run(t, s, p.Request), namesOnly) // that left no trace

	p.Addresses[0].Mapping = 1
	if _, err := s.Symbolize(t.Context(), p.Request); err == nil {
		t.Error("an address without a mapping is accepted")
	}
	p.Binary.Kind = symbol.UserFile
	if result := run(t, s, p.Request); result.Frames != nil || result.Attempts != nil {
		t.Errorf("for a program: %+v", result)
	}
}

// FuzzModule takes a module through placing, relocating and lookup.
func FuzzModule(f *testing.F) {
	for _, name := range []string{"x86_64.ko", "arm.ko", "arm64-plt.ko", "x86_64.ko.debug"} {
		f.Add(fixture(f, name))
	}
	p, list := moduleProbe(f, "x86_64"), kallsymsOf(f, kaslr, 0)
	root := files{"proc/kallsyms": list}.write(f)
	f.Fuzz(func(t *testing.T, content []byte) {
		testenv.Write(t, filepath.Join(root, filepath.FromSlash(modulePath)), content)
		s := New(search.New(search.Options{Sysroot: root, MaxDecompressed: 1 << 20}), Options{})
		if result := run(t, s, p.Request); len(result.Frames) != len(p.Addresses) {
			t.Errorf("%d entries for %d addresses", len(result.Frames), len(p.Addresses))
		}
	})
}
