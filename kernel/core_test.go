package kernel

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

const debianVmlinux = "usr/lib/debug/boot/vmlinux-" + release

func TestVmlinuxLayouts(t *testing.T) {
	right, newer, rebuilt := fixture(t, "vmlinux"), fixture(t, "newer.vmlinux"), fixture(t, "rebuilt.vmlinux")
	for name, s := range map[string]setup{
		"debian":     {root: files{debianVmlinux: right}},
		"fedora":     {root: files{"usr/lib/debug/lib/modules/" + release + "/vmlinux": right}},
		"build tree": {root: files{"lib/modules/" + release + "/build/vmlinux": right}},
		"gzip":       {root: files{"boot/vmlinux-" + release + ".gz": compress(t, "gzip", right)}},
		"given":      {Options: Options{Vmlinux: save(t, right)}},
		"given the wrong one": {
			root: files{debianVmlinux: right}, Options: Options{Vmlinux: save(t, newer)},
		},
		"unpacked package": {symbols: files{"pkg/" + debianVmlinux: right}},
		"many kernels":     {symbols: files{"a/vmlinux": newer, "b/vmlinux": rebuilt, "c/vmlinux": right, "vmlinux-" + release + "2": newer}},
	} {
		for _, id := range []symbol.BuildID{"", buildID(t, "vmlinux")} {
			t.Run(name+"/"+string(id), func(t *testing.T) {
				p := coreProbe(t)
				p.Binary.BuildID = id
				result := s.run(t, p.Request)
				p.check(t, result, withLines)
				if a := wantAttempt(t, result, "", symbol.OK); a.Unverified != (id == "") {
					t.Errorf("with build ID %q: %+v", id, a)
				}
			})
		}
	}
}

func TestVmlinuxByBuildIDAlone(t *testing.T) {
	p := coreProbe(t)
	p.Env.OSRelease, p.Env.Kernel.BuildID = "", buildID(t, "vmlinux")
	p.check(t, setup{symbols: files{"x/kernel.elf": fixture(t, "vmlinux")}}.run(t, p.Request), withLines)
}

func TestRelease(t *testing.T) {
	s, p := setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}, coreProbe(t)
	p.Env.OSRelease = ""
	result := s.run(t, p.Request)
	p.check(t, result, nothing)
	wantAttempt(t, result, "vmlinux", symbol.FileNotFound, "--os-release")

	s.OSRelease = release
	p.check(t, s.run(t, p.Request), withLines)

	s.OSRelease, p.Env.Kernel.Modules[0].Name = "", modulePath
	p.check(t, s.run(t, p.Request), withLines)

	s.OSRelease, p.Env.OSRelease = "5.10.0", release // the recording knows best
	p.check(t, s.run(t, p.Request), withLines)
}

func TestReleaseIsNoPath(t *testing.T) {
	p := coreProbe(t)
	p.Env.OSRelease = "../../elsewhere"
	p.check(t, setup{root: files{"elsewhere/System.map": fixture(t, "vmlinux.syms")}}.run(t, p.Request), nothing)
}

func TestWrongVmlinux(t *testing.T) {
	right := fixture(t, "vmlinux")
	for name, c := range map[string]struct {
		content []byte
		id      symbol.BuildID
		outcome symbol.Outcome
		words   string
	}{
		"release":        {fixture(t, "newer.vmlinux"), "", symbol.BuildIDMismatch, "of Linux 6.1.0-demo2, but the recording is of Linux 6.1.0-demo"},
		"build ID":       {fixture(t, "rebuilt.vmlinux"), buildID(t, "vmlinux"), symbol.BuildIDMismatch, string(buildID(t, "rebuilt.vmlinux"))},
		"size of code":   {fixture(t, "rebuilt.vmlinux"), "", symbol.BuildIDMismatch, "another build"},
		"a module":       {fixture(t, "x86_64.ko"), "", symbol.BuildIDMismatch, "not a linked kernel"},
		"the boot image": {[]byte("MZ and so on"), "", symbol.ParseError, "vmlinuz"},
		"cut off":        {right[:len(right)/2], "", symbol.ParseError, "cut off"},
	} {
		t.Run(name, func(t *testing.T) {
			p := coreProbe(t)
			p.Binary.BuildID = c.id
			result := setup{Options: Options{Vmlinux: save(t, c.content)}}.run(t, p.Request)
			p.check(t, result, nothing)
			wantAttempt(t, result, "saved", c.outcome, c.words, "linux-image-"+release+"-dbg")
		})
	}
}

func TestKallsyms(t *testing.T) {
	same, other, unmoved := kallsymsOf(t, kaslr, 0), kallsymsOf(t, 2*kaslr, 0x20), fixture(t, "vmlinux.syms")
	rebuilt := moved(t, "rebuilt.vmlinux.syms", kaslr)
	placeholder := []byte("ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n")
	given := func(content []byte) setup { return setup{Options: Options{Kallsyms: save(t, content)}} }
	for name, c := range map[string]struct {
		setup
		core, module depth
	}{
		"plain":                             {given(same), namesOnly, namesOnly},
		"gzip":                              {given(compress(t, "gzip", same)), namesOnly, namesOnly},
		"zlib":                              {given(compress(t, "zlib", same)), namesOnly, namesOnly},
		"zstd":                              {given(compress(t, "zstd", same)), namesOnly, namesOnly},
		"cut gzip":                          {given(compress(t, "gzip", same)[:100]), nothing, nothing},
		"given, another boot":               {given(other), namesOnly, nothing},
		"given, another boot without KASLR": {given(kallsymsOf(t, kaslr, 0x1000)), namesOnly, nothing},
		"given, another build":              {given(moved(t, "rebuilt.vmlinux.syms", 0)), nothing, nothing},
		"given System.map":                  {given(unmoved), namesOnly, nothing},
		"found among others": {
			setup{symbols: files{"kernel_symbols/a": other, "kernel_symbols/b": rebuilt, "kernel_symbols/c": compress(t, "zlib", same)}},
			namesOnly, namesOnly,
		},
		"found, another boot": {setup{symbols: files{"kernel_symbols/kallsyms": other}}, nothing, nothing},
		"in the root":         {setup{root: files{"proc/kallsyms": same}}, namesOnly, namesOnly},
		"System.map behind Debian's placeholder": {
			setup{root: files{"boot/System.map-" + release: placeholder, "usr/lib/debug/boot/System.map-" + release: unmoved}},
			namesOnly, nothing,
		},
		"System.map of a build tree":    {setup{symbols: files{"linux/System.map": unmoved}}, namesOnly, nothing},
		"System.map of another tree":    {setup{symbols: files{"linux/System.map": fixture(t, "rebuilt.vmlinux.syms")}}, nothing, nothing},
		"System.map of another release": {setup{symbols: files{"System.map-" + release + "2": unmoved}}, nothing, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			s, core, module := c.open(t), coreProbe(t), moduleProbe(t, "x86_64")
			module.check(t, run(t, s, module.Request), c.module)
			result := run(t, s, core.Request)
			if core.check(t, result, c.core); c.core == namesOnly {
				if a := wantAttempt(t, result, "", symbol.NoDebugInfo, "no source lines", "-dbg"); !a.Unverified || a.Role != symbol.RoleKallsyms {
					t.Errorf("%+v", a)
				}
			}
		})
	}
}

func TestZeroedKallsyms(t *testing.T) {
	zeroed := regexp.MustCompile(`(?m)^\w+`).ReplaceAll(kallsymsOf(t, kaslr, 0), []byte("0000000000000000"))
	for _, p := range []probe{coreProbe(t), moduleProbe(t, "x86_64")} {
		result := setup{Options: Options{Kallsyms: save(t, zeroed)}}.run(t, p.Request)
		p.check(t, result, nothing)
		wantAttempt(t, result, "saved", symbol.ParseError, "is zero", "sudo cat /proc/kallsyms", "kptr_restrict")
	}
}

func TestKallsymsInPerfCache(t *testing.T) {
	p, id := coreProbe(t), string(buildID(t, "vmlinux"))
	p.Env.Kernel.BuildID = symbol.BuildID(id)
	for _, name := range []string{".build-id/" + id[:2] + "/" + id[2:] + "/kallsyms", "[kernel.kallsyms]/" + id + "/kallsyms",
		"[kernel.kallsyms]/" + id, "[kernel.kcore]/" + id + "/2026010112000000/kallsyms"} {
		for by, want := range map[uint64]depth{kaslr: namesOnly, 2 * kaslr: nothing} {
			home := files{".debug/" + name: kallsymsOf(t, by, 0)}.write(t)
			t.Setenv("HOME", home)
			t.Setenv("USERPROFILE", home)
			p.check(t, setup{}.run(t, p.Request), want)
		}
	}
}

func TestWithoutAnchor(t *testing.T) {
	root := files{debianVmlinux: fixture(t, "vmlinux")}
	trace := func(by uint64) probe {
		p := newProbe(t, "vmlinux", by)
		p.Binary, p.Env.Kernel = symbol.Binary{Kind: symbol.KernelImage}, symbol.Kernel{}
		return p
	}
	given := func(content []byte) Options { return Options{Kallsyms: save(t, content)} }
	for name, c := range map[string]struct {
		setup
		by   uint64
		want depth
	}{
		"vmlinux alone":                {setup{root: root}, kaslr, nothing},
		"vmlinux, moved a little":      {setup{root: root}, 0x20, nothing},
		"vmlinux, not moved":           {setup{root: root}, 0, nothing},
		"vmlinux and kallsyms":         {setup{root: root, Options: given(kallsymsOf(t, kaslr, 0))}, kaslr, withLines},
		"vmlinux and another boot":     {setup{root: root, Options: given(kallsymsOf(t, 2*kaslr, 0))}, kaslr, nothing},
		"kallsyms and another build":   {setup{root: files{debianVmlinux: fixture(t, "rebuilt.vmlinux")}, Options: given(kallsymsOf(t, kaslr, 0))}, kaslr, namesOnly},
		"System.map":                   {setup{Options: given(fixture(t, "vmlinux.syms"))}, kaslr, nothing},
		"kallsyms of who knows when":   {setup{symbols: files{"kernel_symbols/a": kallsymsOf(t, kaslr, 0)}}, kaslr, nothing},
		"kallsyms that came along too": {setup{symbols: files{"kernel_symbols/kallsyms": kallsymsOf(t, kaslr, 0)}}, kaslr, namesOnly},
	} {
		t.Run(name, func(t *testing.T) {
			p := trace(c.by)
			result := c.run(t, p.Request)
			p.check(t, result, c.want)
			for _, a := range result.Attempts {
				if a.Used() && (c.want == nothing || !a.Unverified) {
					t.Errorf("%+v", a)
				}
			}
		})
	}
	wantAttempt(t, setup{root: root}.run(t, trace(kaslr).Request), release, symbol.Unavailable, "KASLR", "--kallsyms")
}

func TestReturnAddressesPlaceTheKernel(t *testing.T) {
	// The last bytes of the fixture's three calls, as objdump shows them.
	calls := []uint64{0xffffffff8100002c, 0xffffffff81000056, 0xffffffff8100020a}
	for _, c := range []struct {
		by   uint64
		want depth
	}{{0, withLines}, {kaslr, withLines}, {3, nothing}} {
		p := newProbe(t, "vmlinux", c.by)
		p.Binary, p.Env.Kernel = symbol.Binary{Kind: symbol.KernelImage}, symbol.Kernel{}
		for _, call := range calls {
			p.Addresses = append(p.Addresses, symbol.Address{Value: call + c.by, Caller: true})
		}
		result := setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}.run(t, p.Request)
		result.Frames = result.Frames[:len(p.frames)]
		p.check(t, result, c.want)
	}
}

func TestReturnAddressesRefuseAnotherBuildOfTheRelease(t *testing.T) {
	p := coreProbe(t)
	p.Binary.BuildID, p.Env.Kernel.BuildID = "", ""
	for _, noCall := range []uint64{0x31, 0x33, 0x35, 0x37, 0x39} {
		p.Addresses = append(p.Addresses, symbol.Address{Value: 0xffffffff81000000 + noCall + kaslr, Caller: true})
	}
	result := setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}.run(t, p.Request)
	wantAttempt(t, result, release, symbol.BuildIDMismatch, "follow no call")
	result.Frames = result.Frames[:len(p.frames)]
	p.check(t, result, nothing)
}

func TestStretchedMappingRefusesNothing(t *testing.T) {
	for _, limit := range []uint64{addressOf(t, "vmlinux.syms", "start_kernel") + 2, linkedText + 0x100042} {
		p := coreProbe(t)
		p.Mappings[0].Limit = limit + kaslr
		if limit > addressOf(t, "vmlinux.syms", "_einittext") {
			p.Addresses, p.frames = append(p.Addresses, symbol.Address{Value: limit + kaslr - 1}), append(p.frames, nil)
		}
		p.check(t, setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}.run(t, p.Request), withLines)
	}
}

// The idle task runs through init code, so every system-wide capture has its mapping stretched.
func TestRecordedEndRefusesAnotherBuild(t *testing.T) {
	withoutData := func(list []byte) []byte { return regexp.MustCompile(`(?m)^\w+ [DR] .*\n`).ReplaceAll(list, nil) }
	etext, edata := addressOf(t, "vmlinux.syms", "_etext"), addressOf(t, "vmlinux.syms", "_edata")
	right, rebuilt := kallsymsOf(t, kaslr, 0), moved(t, "rebuilt.vmlinux.syms", kaslr)
	for name, c := range map[string]struct {
		list []byte
		end  uint64
		want depth
	}{
		"to _etext":                    {right, etext, namesOnly},
		"to _edata":                    {right, edata, namesOnly},
		"to _edata, code alone":        {withoutData(right), edata, namesOnly},
		"another build":                {rebuilt, etext, nothing},
		"a shorter build":              {right, etext + 4, nothing},
		"a shorter build, code alone":  {withoutData(right), etext + 4, nothing},
		"a build that ends far sooner": {right, addressOf(t, "vmlinux.syms", "start_kernel") + 2, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			p := coreProbe(t)
			p.Env.Kernel.End, p.Mappings[0].Limit = c.end+kaslr, addressOf(t, "vmlinux.syms", "start_kernel")+kaslr+2
			p.check(t, setup{Options: Options{Kallsyms: save(t, c.list)}}.run(t, p.Request), c.want)
			if p.Env.Kernel.End < p.Mappings[0].Limit { // a converted trace tells the end by a second mapping
				p.Mappings = append(p.Mappings, symbol.Mapping{Start: p.Mappings[0].Start, Limit: p.Env.Kernel.End})
				p.Env.Kernel.End = 0
				p.check(t, setup{Options: Options{Kallsyms: save(t, c.list)}}.run(t, p.Request), c.want)
			}
		})
	}
}

func TestRunningKernelIsRefusedEvenIfNamed(t *testing.T) {
	for running, want := range map[string]depth{"vmlinux": namesOnly, "rebuilt.vmlinux": nothing} {
		path, p := save(t, kallsymsOf(t, kaslr, 0)), coreProbe(t)
		p.Env.Kernel.BuildID = buildID(t, "vmlinux")
		s := setup{Options: Options{Kallsyms: path}}.open(t)
		s.machine.kallsyms = path
		s.machine.env = func() symbol.Environment {
			return symbol.Environment{Kernel: symbol.Kernel{BuildID: buildID(t, running)}}
		}
		p.check(t, run(t, s, p.Request), want)
	}
}

func TestAddressesInDataRefuseAnotherBuild(t *testing.T) {
	for strays, want := range map[int]depth{2: namesOnly, 20: nothing} {
		p := coreProbe(t)
		p.Mappings[0].Limit = 1<<64 - 1
		for i := range strays {
			p.Addresses, p.frames = append(p.Addresses, symbol.Address{Value: addressOf(t, "vmlinux.syms", "linux_banner") + kaslr + uint64(i)}), append(p.frames, nil)
		}
		result := setup{Options: Options{Kallsyms: save(t, kallsymsOf(t, kaslr, 0))}}.run(t, p.Request)
		if named := symbol.HasName(result.Frames[0]); named != (want == namesOnly) {
			t.Errorf("with %d addresses in data, named is %v", strays, named)
		}
	}
}

// A kallsyms has no sizes, and would give the padding to the function before it.
func TestPaddingStaysUnknownBesideAKallsyms(t *testing.T) {
	p := coreProbe(t)
	p.Addresses = []symbol.Address{{Value: addressOf(t, "vmlinux.syms", "schedule") + kaslr - 1}}
	s := setup{Options: Options{Kallsyms: save(t, kallsymsOf(t, kaslr, 0))}, root: files{debianVmlinux: fixture(t, "vmlinux")}}
	if frames := s.run(t, p.Request).Frames[0]; symbol.HasName(frames) {
		t.Errorf("%+v", frames)
	}
}

func TestListThatNamesNothingCastsNoDoubt(t *testing.T) {
	p := coreProbe(t)
	p.Binary.BuildID, p.Addresses[0].Value = buildID(t, "vmlinux"), moduleStart
	root := files{debianVmlinux: fixture(t, "vmlinux"), "boot/System.map-" + release: fixture(t, "vmlinux.syms")}
	if a := wantAttempt(t, setup{root: root}.run(t, p.Request), "System.map-"+release, symbol.NoDebugInfo); a.Unverified {
		t.Errorf("%+v", a)
	}
}

func TestVmlinuxGivenAsKallsyms(t *testing.T) {
	result := setup{Options: Options{Kallsyms: save(t, fixture(t, "vmlinux"))}}.run(t, coreProbe(t).Request)
	wantAttempt(t, result, "saved", symbol.ParseError, "an ELF file", "--vmlinux")
}

func TestAnchorFromLengthOfMapping(t *testing.T) {
	p := coreProbe(t)
	p.Env.Kernel = symbol.Kernel{}
	p.check(t, setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}.run(t, p.Request), withLines)
	p.check(t, setup{root: files{debianVmlinux: fixture(t, "rebuilt.vmlinux")}}.run(t, p.Request), nothing)
}

func TestCausesOfWhatIsMissing(t *testing.T) {
	core, module := coreProbe(t), moduleProbe(t, "x86_64")
	wantAttempt(t, setup{}.run(t, core.Request), debianVmlinux, symbol.FileNotFound, "neither vmlinux nor a kallsyms was found for Linux "+release, "-dbg", "--kallsyms")
	wantAttempt(t, setup{}.run(t, module.Request), modulePath, symbol.FileNotFound, "neither ring_buf.ko nor a kallsyms")
	wantAttempt(t, setup{root: files{modulePath: fixture(t, "stripped.ko")}}.run(t, module.Request), modulePath, symbol.FileNotFound, "no ring_buf.ko with debug info")
	wantAttempt(t, setup{Options: Options{Kallsyms: "absent"}}.run(t, core.Request), "absent", symbol.Unavailable, "no such file")

	core.Addresses[0].Value = moduleStart
	wantAttempt(t, setup{root: files{debianVmlinux: fixture(t, "vmlinux")}}.run(t, core.Request), "kallsyms", symbol.FileNotFound, "outside", "--kallsyms")
}

func TestGapsHaveNoName(t *testing.T) {
	p := coreProbe(t)
	p.Addresses = nil
	for _, name := range []string{"_etext", "linux_banner", "jiffies", "_einittext"} {
		p.Addresses = append(p.Addresses, symbol.Address{Value: addressOf(t, "vmlinux.syms", name) + kaslr})
	}
	p.Addresses = append(p.Addresses, symbol.Address{}, symbol.Address{Value: linkedText + kaslr - 1},
		symbol.Address{Value: moduleStart + 0x1000}, symbol.Address{Value: ^uint64(0)})
	s := setup{root: files{debianVmlinux: fixture(t, "vmlinux")}, Options: Options{Kallsyms: save(t, kallsymsOf(t, kaslr, 0))}}
	for i, frames := range s.run(t, p.Request).Frames {
		if len(frames) > 0 {
			t.Errorf("%#x: %+v", p.Addresses[i].Value, frames)
		}
	}
}

func TestRunningKernel(t *testing.T) {
	id, booted := buildID(t, "vmlinux"), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	here := symbol.Environment{Hostname: "here", OSRelease: release, Kernel: symbol.Kernel{BuildID: id}}
	for name, c := range map[string]struct {
		edit         func(*symbol.Environment)
		slide        uint64 // of the running kernel
		core, module depth
	}{
		"this boot":             {func(*symbol.Environment) {}, kaslr, namesOnly, namesOnly},
		"an earlier boot":       {func(*symbol.Environment) {}, 2 * kaslr, namesOnly, nothing},
		"the same by chance":    {func(e *symbol.Environment) { e.Start = booted.Add(-time.Hour) }, kaslr, namesOnly, nothing},
		"its twin":              {func(e *symbol.Environment) { e.Hostname = "there" }, kaslr, namesOnly, nothing},
		"another build":         {func(e *symbol.Environment) { e.Kernel.BuildID = buildID(t, "rebuilt.vmlinux") }, kaslr, nothing, nothing},
		"no ID":                 {func(e *symbol.Environment) { e.Kernel.BuildID = "" }, kaslr, namesOnly, namesOnly},
		"no ID, earlier boot":   {func(e *symbol.Environment) { e.Kernel.BuildID = "" }, 2 * kaslr, nothing, nothing},
		"no ID, another host":   {func(e *symbol.Environment) { e.Kernel.BuildID, e.Hostname = "", "there" }, kaslr, nothing, nothing},
		"no anchor":             {func(e *symbol.Environment) { e.Kernel.Anchor = "" }, kaslr, namesOnly, namesOnly},
		"no anchor and no time": {func(e *symbol.Environment) { e.Kernel.Anchor, e.Start = "", time.Time{} }, kaslr, nothing, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(search.New(search.Options{}), Options{})
			s.machine = machine{
				kallsyms: save(t, kallsymsOf(t, c.slide, 0)),
				env:      func() symbol.Environment { return here },
				booted:   func() time.Time { return booted },
				recorded: func(e symbol.Environment) bool {
					return e.Hostname == here.Hostname && (e.Kernel.BuildID == "" || e.Kernel.BuildID == id)
				},
			}
			check := func(p probe, want depth) {
				t.Helper()
				p.Env.Hostname, p.Env.Start, p.Env.Kernel.BuildID = "here", booted.Add(time.Hour), id
				c.edit(&p.Env)
				p.check(t, run(t, s, p.Request), want)
				withRoot := setup{}.open(t)
				withRoot.machine = s.machine
				p.check(t, run(t, withRoot, p.Request), nothing)
			}
			check(coreProbe(t), c.core)
			check(moduleProbe(t, "x86_64"), c.module)
		})
	}
}

func TestRunningKernelKnowsMoreThanPerfSaved(t *testing.T) {
	id, core, p := buildID(t, "vmlinux"), coreProbe(t), moduleProbe(t, "x86_64")
	p.Binary, p.Mappings, p.Env.Kernel.Modules, p.Env.Kernel.BuildID = core.Binary, core.Mappings, nil, id
	home := files{".debug/[kernel.kallsyms]/" + string(id) + "/kallsyms": moved(t, "vmlinux.syms", kaslr)}.write(t)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	s := New(search.New(search.Options{}), Options{})
	s.machine.kallsyms, s.machine.env = save(t, kallsymsOf(t, kaslr, 0)), func() symbol.Environment { return p.Env }
	p.check(t, run(t, s, p.Request), namesOnly)
	p.Addresses = nil
	wantAttempt(t, run(t, s, p.Request), "saved", symbol.NoDebugInfo)
}

// The files that a request without addresses reports are enough, wherever they are copied to.
func TestReportedFilesSuffice(t *testing.T) {
	for name, c := range map[string]struct {
		root         files
		core, module depth
	}{
		"everything": {files{
			debianVmlinux: fixture(t, "vmlinux"), "proc/kallsyms": kallsymsOf(t, kaslr, 0),
			modulePath + ".xz": fixture(t, "stripped.ko.xz"), "usr/lib/debug" + modulePath + ".debug": fixture(t, "x86_64.ko.debug"),
		}, withLines, withLines},
		"kallsyms":   {files{"proc/kallsyms": kallsymsOf(t, kaslr, 0)}, namesOnly, namesOnly},
		"System.map": {files{"boot/System.map-" + release: fixture(t, "vmlinux.syms")}, namesOnly, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			core, module := coreProbe(t), moduleProbe(t, "x86_64")
			source, copies := setup{root: c.root}.open(t), files{}
			for _, request := range []symbol.Request{core.Request, module.Request} {
				request.Addresses = nil
				for _, a := range run(t, source, request).Attempts {
					if content, _ := os.ReadFile(a.Path); a.Used() && a.Role == symbol.RoleKallsyms {
						copies["kernel_symbols/kallsyms"] = content
					} else if a.Used() {
						copies["files/"+filepath.Base(a.Path)] = content
					}
				}
			}
			core.check(t, setup{symbols: copies}.run(t, core.Request), c.core)
			module.check(t, setup{symbols: copies}.run(t, module.Request), c.module)
		})
	}
}

func TestKallsymsIsSharedUntilItChanges(t *testing.T) {
	content := kallsymsOf(t, kaslr, 0)
	path, p := save(t, content), coreProbe(t)
	s := setup{Options: Options{Kallsyms: path}}.open(t)
	p.check(t, run(t, s, p.Request), namesOnly)
	t.Run("together", func(t *testing.T) {
		for _, p := range slices.Repeat([]probe{p, moduleProbe(t, "x86_64")}, 3) {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				p.check(t, run(t, s, p.Request), namesOnly)
			})
		}
	})
	testenv.Write(t, path, bytes.ReplaceAll(content, []byte("schedule"), []byte("renamed")))
	p.Addresses = []symbol.Address{{Value: addressOf(t, "vmlinux.syms", "schedule") + kaslr + 5}}
	if got := run(t, s, p.Request).Frames[0]; !slices.Equal(got, []symbol.Frame{{LinkageName: "renamed", Offset: 5}}) {
		t.Errorf("after the change: %+v", got)
	}
}
