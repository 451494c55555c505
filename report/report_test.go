package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/source/jit"
	"github.com/profsym/profsym/symbol"
)

func tried(path string, outcome symbol.Outcome) symbol.Attempt {
	return symbol.Attempt{Path: path, Outcome: outcome, Role: symbol.RoleObject}
}

func missing(name string, frames float64) symbol.Usage {
	return symbol.Usage{Binary: symbol.Binary{Name: name}, Frames: frames, Attempts: []symbol.Attempt{tried(name, symbol.FileNotFound)}}
}

func complete(name string, frames float64) symbol.Usage {
	return symbol.Usage{Binary: symbol.Binary{Name: name}, Frames: frames, Named: frames, WithLines: frames, Attempts: []symbol.Attempt{tried(name, symbol.OK)}}
}

func assessed(usages ...symbol.Usage) *Report {
	r := &Report{Input: "cpu.pb.gz", Weight: 1234, WeightType: "samples", WeightUnit: "count"}
	r.Assess(usages)
	return r
}

func wantLines(t *testing.T, got []string, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(want), "\n"), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCauses(t *testing.T) {
	type attempts = []symbol.Attempt
	app := symbol.Binary{Name: "/opt/app", BuildID: "abcd"}
	nginx := symbol.Binary{Name: "/usr/sbin/nginx", BuildID: "abcd"}
	generated := symbol.Binary{Kind: symbol.UserJIT}
	java, golang := []symbol.Runtime{symbol.RuntimeJava}, []symbol.Runtime{symbol.RuntimeGo}
	absent, stripped := tried("/bin/app", symbol.FileNotFound), tried("/bin/app", symbol.NoDebugInfo)
	stale := tried("old/app", symbol.BuildIDMismatch)
	damaged := symbol.Attempt{Path: "app.debug", Outcome: symbol.ParseError, Detail: "it is cut off"}
	for name, c := range map[string]struct {
		symbol.Usage
		cause, remedy string
	}{
		"complete": {symbol.Usage{Binary: app, Named: 10, WithLines: 10, Attempts: attempts{stale, tried("app", symbol.OK)}}, "", ""},
		"absent":   {symbol.Usage{Binary: app, Attempts: attempts{absent}}, "/opt/app was not found (build ID abcd)", "--sysroot"},
		"another build says more than an empty place": {
			symbol.Usage{Binary: app, Attempts: attempts{absent, stale, absent}}, "old/app is not the recorded one", "the recorded build (build ID abcd)",
		},
		"damage says more than another build": {
			symbol.Usage{Binary: app, Attempts: attempts{stale, damaged}}, "app.debug cannot be used: it is cut off", "a whole, readable copy",
		},
		"stripped": {
			symbol.Usage{Binary: app, Named: 10, Attempts: attempts{tried("app.debug", symbol.FileNotFound), stripped}},
			"/bin/app has no debug info (build ID abcd)", "give the debug file",
		},
		"stripped, with a stale debug file": {symbol.Usage{Binary: app, Named: 10, Attempts: attempts{stripped, stale}}, "old/app is not the recorded one", "the recorded build"},
		"a stale copy is not blamed for gaps in the right file": {
			symbol.Usage{Binary: app, Named: 10, WithLines: 9, Attempts: attempts{stale, tried("app", symbol.OK)}},
			"its debug info leaves out this code: assembly, or parts built without -g", "",
		},
		"a missing .dwo shows although all has lines": {
			symbol.Usage{Binary: app, Named: 10, WithLines: 10, Attempts: attempts{
				tried("app", symbol.OK), {Path: "/build/a.dwo", Outcome: symbol.FileNotFound, Role: symbol.RoleSupplement, Remedy: "bring it"},
			}}, "a.dwo, a part of its debug info, was not found", "bring it",
		},
		"a source's own advice wins": {
			symbol.Usage{Binary: symbol.Binary{Kind: symbol.KernelImage}, Attempts: attempts{
				{Path: "vmlinux", Outcome: symbol.FileNotFound, Remedy: "install it"},
				{Path: "kallsyms", Outcome: symbol.ParseError, Role: symbol.RoleKallsyms, Detail: "all zero", Remedy: "save it as root"},
			}}, "kallsyms cannot be used: all zero", "save it as root",
		},
		"no perf map": {
			symbol.Usage{Binary: symbol.Binary{Kind: symbol.UserJIT}, Attempts: attempts{{Outcome: symbol.FileNotFound, Role: symbol.RoleJIT}}},
			"no perf map or jitdump was found", "--symbol-path",
		},
		"only a perf map": {
			symbol.Usage{Binary: symbol.Binary{Kind: symbol.UserJIT}, Named: 10, Attempts: attempts{{Path: "perf-1.map", Outcome: symbol.NoDebugInfo, Role: symbol.RoleJIT}}},
			"perf-1.map has names but no lines", "jitdump",
		},
		"a perf map that names only some": {
			symbol.Usage{Binary: generated, Named: 4, Attempts: attempts{{Path: "perf-1.map", Outcome: symbol.NoDebugInfo, Role: symbol.RoleJIT, Remedy: "write a jitdump"}}},
			"perf-1.map does not name all of this code", "write a jitdump",
		},
		"stubs are no gap": {symbol.Usage{Binary: app, Named: 10, WithLines: 7, Stubs: 3, Attempts: attempts{tried("app", symbol.OK)}}, "", ""},
		"a distribution's binary": {
			symbol.Usage{Binary: nginx, Named: 10, Attempts: attempts{tried("nginx", symbol.NoDebugInfo)}},
			"nginx has no debug info (build ID abcd)", "install its distribution's debug package",
		},
		"a distribution's binary on another machine": {
			symbol.Usage{Binary: nginx, Attempts: attempts{absent}}, "/usr/sbin/nginx was not found (build ID abcd)", "--debuginfod-url",
		},
		"Java without a perf map": {
			symbol.Usage{Binary: generated, Runtimes: java, Attempts: attempts{{Outcome: symbol.FileNotFound, Role: symbol.RoleJIT, Remedy: jit.WriteMap}}},
			"no perf map or jitdump was found", "perf map: jcmd PID",
		},
		"Java with only a perf map": {
			symbol.Usage{Binary: generated, Runtimes: java, Named: 10, Attempts: attempts{{Path: "perf-1.map", Outcome: symbol.NoDebugInfo, Role: symbol.RoleJIT}}},
			"perf-1.map has names but no lines", "(java -agentpath:libperf-jvmti.so)",
		},
		"stripped cgo": {
			symbol.Usage{Binary: app, Runtimes: golang, Named: 8, WithLines: 8, Attempts: attempts{tried("app", symbol.OK)}},
			"only its Go code describes itself; linking with -s loses the names and lines of its C code", "-ldflags",
		},
		"a nameless program": {symbol.Usage{Nameless: true}, "the profile does not name its program", "--symbol-path"},
		"bytecode": {
			symbol.Usage{Binary: symbol.Binary{Name: "/system/framework/framework.jar"}, Addressless: 10},
			"this Java code has only the names that were recorded with it, and no file adds to them", "",
		},
		"no addresses": {symbol.Usage{Binary: app, Named: 10, Addressless: 10}, "the recorder kept no addresses for these frames", ""},
		"vdso":         {symbol.Usage{Binary: symbol.Binary{Name: "[vdso]"}}, "the recording does not say which vdso it ran", "profsym bundle"},
		"no mapping": {
			symbol.Usage{}, "no mapped file holds these addresses; code without frame pointers leaves such values in stacks", "-fno-omit-frame-pointer",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.Frames = 10
			got := assessed(c.Usage).Binaries[0]
			if got.Cause != c.cause || !strings.Contains(got.Remedy, c.remedy) || (got.Remedy == "") != (c.remedy == "") {
				t.Errorf("got %q with %q, want %q with %q", got.Cause, got.Remedy, c.cause, c.remedy)
			}
		})
	}
}

func TestOnlyUnmappedCodeIsCalledSo(t *testing.T) {
	for want, u := range map[string]symbol.Usage{
		"(no mapping), no names: no mapped file holds":       {},
		"(the program), no names: the profile does not name": {Nameless: true},
		"(no name), no names: the profile names no file":     {Nameless: true, Binary: symbol.Binary{Kind: symbol.UserJIT}},
		"(no name), no names: its file was not found (build ID abcd)": {
			Nameless: true, Binary: symbol.Binary{BuildID: "abcd"}, Attempts: []symbol.Attempt{tried("ab/cd.debug", symbol.FileNotFound)},
		},
	} {
		u.Frames = 1
		if got := assessed(u).Lines(false)[1]; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachRemedyIsSaidOnce(t *testing.T) {
	stripped := symbol.Usage{Binary: symbol.Binary{Name: "/opt/libc.so"}, Frames: 100, Named: 100, Attempts: []symbol.Attempt{tried("/opt/libc.so", symbol.NoDebugInfo)}}
	stripped.Attempts[0].Unverified = true
	r := assessed(complete("/bin/app", 499), stripped, missing("/lib/c.so", 20), missing("/lib/a.so", 300), missing("/lib/b.so", 70), missing("/lib/d.so", 10), symbol.Usage{Frames: 1})
	r.Notes = []symbol.Note{{Text: "3 samples were lost", Remedy: "raise -m (a; b); or lower -F"}}
	wantLines(t, r.Lines(false), `
cpu.pb.gz: 1,234 samples; 59.9% of frames have names, 49.9% have lines
   30.0% a.so, no names: /lib/a.so was not found
    7.0% b.so, no names: /lib/b.so was not found
    3.0% c.so, d.so, likewise
         fix: give the binary itself or its package with --symbol-path, or the recording machine's root with --sysroot
   10.0% libc.so, no lines: /opt/libc.so has no debug info
         fix: give the debug file with --symbol-path or --debuginfod-url, or build with -g and record again
    0.1% (no mapping): -v says why
  unverified, as no build ID proves that the files are the recorded ones: libc.so
  note: 3 samples were lost
         fix: raise -m (a; b);
              or lower -F`)
}

func TestShortReportStaysShort(t *testing.T) {
	var usages []symbol.Usage
	for i := range 1000 {
		u := missing(fmt.Sprint("/lib/", i), 1)
		u.Attempts[0].Remedy = fmt.Sprint("remedy ", i%50)
		usages = append(usages, u)
	}
	r := assessed(usages...)
	if short, long := len(r.Lines(false)), len(r.Lines(true)); short > 20 || long != 1+3*1000 {
		t.Errorf("the short report has %d lines, and the verbose one %d", short, long)
	}
}

func TestNamesakesAreListedOnce(t *testing.T) {
	var usages []symbol.Usage
	for _, name := range []string{"/a/libz.so", "/b/libz.so", "/a/app"} {
		u := complete(name, 1)
		u.Attempts[0].Unverified = true
		usages = append(usages, u)
	}
	if got := assessed(usages...).Lines(false)[1]; !strings.HasSuffix(got, ": libz.so, app") {
		t.Error(got)
	}
}

func BenchmarkLines(b *testing.B) {
	for _, binaries := range []int{2_000, 20_000} {
		var usages []symbol.Usage
		for i := range binaries {
			usages = append(usages, missing(fmt.Sprint("/lib/", i), 1))
		}
		for _, verbose := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d/verbose=%v", binaries, verbose), func(b *testing.B) {
				for b.Loop() {
					assessed(usages...).Lines(verbose)
				}
			})
		}
	}
}

func TestSharesRoundToNeitherNothingNorAll(t *testing.T) {
	r := assessed(complete("app", 1e6), missing("rare.so", 1))
	r.WeightType, r.WeightUnit = "inuse_space", "bytes"
	wantLines(t, r.Lines(false)[:2], `
cpu.pb.gz: 1,234 bytes of inuse_space; 99.9% of frames have names, 99.9% have lines
   <0.1% rare.so, no names: rare.so was not found`)
}

func TestEmptyProfile(t *testing.T) {
	r := assessed()
	wantLines(t, r.Lines(true), "cpu.pb.gz: no samples with frames")
	if encoded, err := json.Marshal(r); err != nil || strings.Contains(string(encoded), "null") {
		t.Errorf("lists must be empty, not null: %s, %v", encoded, err)
	}
}

func TestNamesStayText(t *testing.T) {
	usage := missing("/lib/\x1b[2Jevil\nline\t.so", 1)
	inspection := &Inspection{Input: "a\rb", Processes: []Process{{Name: "\x1b]0;title\a"}}}
	inspection.Binaries = []Need{{Name: usage.Binary.Name, Status: NotFound, Attempts: usage.Attempts}}
	for _, line := range append(assessed(usage).Lines(true), inspection.Lines(true)...) {
		if strings.ContainsAny(line, "\x1b\a\r\n\t") {
			t.Errorf("a control character in %q", line)
		}
	}
}

func TestInspectionTellsOfDoubtsAndRefusals(t *testing.T) {
	for want, attempt := range map[string]symbol.Attempt{
		"not found": tried("app", symbol.FileNotFound),
		"not found: kallsyms cannot be used: it is all zeros": {Path: "kallsyms", Outcome: symbol.ParseError, Detail: "it is all zeros"},
		"not found: old/app is not the recorded one":          tried("old/app", symbol.BuildIDMismatch),
		"found: app (unverified)":                             {Path: "app", Outcome: symbol.OK, Unverified: true},
	} {
		need := Need{Status: NotFound, Attempts: []symbol.Attempt{attempt}}
		if attempt.Used() {
			need.Status, need.Path = FoundLines, attempt.Path
		}
		inspection := Inspection{Binaries: []Need{need}}
		if lines := inspection.Lines(false); !strings.HasSuffix(lines[len(lines)-1], "  "+want) {
			t.Errorf("%q does not end in %q", lines, want)
		}
	}
}

func TestBPFIsNotCalledJITCode(t *testing.T) {
	const name = "bpf_prog_9b24cbb99f59c9f1_count"
	r := assessed(symbol.Usage{
		Binary: symbol.Binary{Kind: symbol.KernelJIT, Name: name}, Frames: 1, Named: 1,
		Attempts: []symbol.Attempt{{Path: name, Role: symbol.RoleJIT, Outcome: symbol.Unavailable}},
	})
	if got := r.Lines(false)[1]; !strings.Contains(got, "100.0% BPF, no lines") {
		t.Error(got)
	}
}
