package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

// wantOutput runs a line, which must succeed, and compares what it prints.
func wantOutput(t *testing.T, folder, line, want string) {
	t.Helper()
	if o := uncapped(t, folder, "set -e; "+line); o.fault != "" || o.status != 0 || strings.Join(strings.Fields(o.stdout), " ") != want {
		t.Errorf("%s: status %d %s, want %q\n%s%s", line, o.status, o.fault, want, o.stdout, o.stderr)
	}
}

func TestNoOutputReplacesAnotherKindOfFile(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/pipe.data", "demo/perf.data", "demo/raytrace", "pprof/jemalloc.heap", "pprof/cpu.prof", "kernel/vmlinux.syms",
		"sanitizer/asan.txt", "bundle/v1-perf.tar.gz")
	f["perf.data.gz"] = gzipped(f["perf.data"])
	f["cut.gz"] = f["perf.data.gz"][:12]
	f["perf.data.lz4"] = []byte("\x04\x22\x4d\x18 and more")
	f["trace"] = converted(t, "perfetto")[0].files["input"]
	f["app.sym"] = []byte("MODULE Linux x86_64 0123456789ABCDEF0123456789ABCDEF0 app\n")
	folder := f.folder(t)
	for name := range f {
		lines := []string{"profsym pipe.data -o " + name, "profsym pipe.data -f top --report " + name}
		if name != "v1-perf.tar.gz" {
			lines = append(lines, "profsym bundle pipe.data -o "+name)
		}
		for _, line := range lines {
			if o := uncapped(t, folder, line); o.fault != "" || o.status != exitUsage {
				t.Errorf("%s: status %d %s\n%s", line, o.status, o.fault, o.stderr)
			}
		}
	}
	f.wantWhole(t, folder)
}

func TestNoOutputReplacesAPartOfACapture(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/pipe.data", "demo/perf.data")
	f["data"], f["data.0"] = f["perf.data"], []byte("records")
	folder := f.folder(t)
	if o := uncapped(t, folder, "profsym pipe.data -o data.0"); o.status != exitUsage {
		t.Errorf("status %d %s\n%s", o.status, o.fault, o.stderr)
	}
	f.wantWhole(t, folder)
}

// A perf map is plain text, so only its use tells it.
func TestNoOutputReplacesASymbolFileInUse(t *testing.T) {
	t.Parallel()
	f := files{"input": captureOfGeneratedCode("node"), "maps/perf-7.map": []byte("1000 100 f\n")}
	folder := f.folder(t)
	for _, line := range []string{"profsym input -f folded -o", "profsym input -f top --report", "profsym bundle input -o"} {
		line += " maps/perf-7.map -s maps"
		if o := uncapped(t, folder, line); o.fault != "" || o.status != exitUsage {
			t.Errorf("%s: status %d %s\n%s", line, o.status, o.fault, o.stderr)
		}
	}
	f.wantWhole(t, folder)
}

func TestEarlierOutputsAreReplaced(t *testing.T) {
	t.Parallel()
	folder := fixtures(t, "demo/pipe.data", "sanitizer/asan.txt").folder(t)
	lines := []string{"profsym bundle pipe.data", "profsym asan.txt -o log --report log.json"}
	for _, format := range formatNames() {
		inputs := "pipe.data asan.txt"
		if format == "perf-script" { // a log has no times
			inputs = "pipe.data"
		}
		lines = append(lines, fmt.Sprintf("profsym %s -f %s -o %[2]s/ --report report.json", inputs, format))
	}
	for _, line := range lines {
		wantOutput(t, folder, line+"; "+line, "")
	}
}

func TestWhatLiesAtADefaultName(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/pipe.data", "demo/perf.data", "demo/raytrace").with("mine", []byte("precious"))
	for line, want := range map[string]string{
		"ln -s mine pipe.symbolized.pb.gz; profsym pipe.data perf.data":                      "is a link",
		"ln -s new pipe.symbolized.pb.gz; profsym pipe.data perf.data":                       "is a link",
		"mkdir out; ln -s ../mine out/pipe.symbolized.pb.gz; profsym pipe.data -o out":       "is a link",
		"ln -s mine pipe.bundle.tar.gz; profsym bundle pipe.data":                            "is a link",
		"cp raytrace pipe.symbolized.pb.gz; profsym pipe.data perf.data -s .":                "is a binary",
		"cp pipe.data x.bundle.tar.gz; profsym bundle x.bundle.tar.gz":                       "is a perf.data file",
		"cp -r $FOLDER f; chmod u+w f; ln -s ../mine f/data.9; profsym bundle f -o f.tar.gz": "profsym: ",
	} {
		folder := f.folder(t)
		o := uncapped(t, folder, "FOLDER="+quoted(testenv.Path("perf/folder.data"))+"; "+line)
		if o.fault != "" || o.status != exitFailed || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: status %d %s\n%s", line, o.status, o.fault, o.stderr)
		}
		if strings.Contains(line, " perf.data") && !strings.Contains(o.stderr, "wrote perf.symbolized.pb.gz") {
			t.Errorf("%s: the other input was not written:\n%s", line, o.stderr)
		}
		f.wantWhole(t, folder)
	}
}

func TestNoOutputTakesALaterInputsPlace(t *testing.T) {
	t.Parallel()
	wantOutput(t, fixtures(t, "demo/pipe.data", "demo/perf.data").folder(t),
		"profsym perf.data -o pipe.symbolized.pb.gz; cp pipe.symbolized.pb.gz before; ln -s pipe.symbolized.pb.gz later;"+
			"profsym pipe.data later; cmp before later; ls pipe.sym*", "pipe.symbolized-2.pb.gz pipe.symbolized.pb.gz")
}

func TestModesOfOutputs(t *testing.T) {
	t.Parallel()
	const start = "umask 022; cp pipe.data private; chmod 600 private; chmod 644 pipe.data; "
	for line, want := range map[string]string{
		"profsym pipe.data -o x --report y":                                                           "644 644",
		"profsym private -o x --report y":                                                             "600 600",
		"cat pipe.data | profsym - -o x; profsym - -o y <pipe.data":                                   "600 644",
		"profsym pipe.data private --report x; mv pipe.symbolized.pb.gz y":                            "600 644",
		"profsym bundle pipe.data -o x; : >y; profsym bundle pipe.data -o y":                          "600 600",
		": >x; profsym private -o x; : >private.symbolized.pb.gz; profsym private; mv private.sym* y": "644 600",
	} {
		wantOutput(t, fixtures(t, "demo/pipe.data").folder(t), start+line+"; stat -c %a x y", want)
	}
}

func TestOwnersUnderSudo(t *testing.T) {
	t.Parallel()
	folder := fixtures(t, "demo/pipe.data").folder(t)
	want := "4711:4712"
	if os.Geteuid() != 0 { // the variables then mean nothing
		want = fmt.Sprint(os.Geteuid(), ":", os.Getegid())
	}
	wantOutput(t, folder, "export SUDO_UID=4711 SUDO_GID=4712; profsym bundle pipe.data; profsym pipe.data -o a/b/ --report r;"+
		"stat -c %u:%g pipe.bundle.tar.gz a a/b a/b/* r | uniq", want)
	if os.Geteuid() != 0 {
		return
	}
	wantOutput(t, folder, "mkdir kept; chown 4711 kept; export HOME=$PWD/kept XDG_CACHE_HOME= SUDO_UID=4711 SUDO_GID=4712; profsym cache | grep -c kept || true", "0")
	link := filepath.Join(folder, "planted")
	if err := errors.Join(os.Symlink("new", link), os.Lchown(link, 4713, 4713)); err != nil {
		t.Fatal(err)
	}
	if o := uncapped(t, folder, "profsym bundle pipe.data -o planted"); o.status != exitFailed || !strings.Contains(o.stderr, "another user") {
		t.Errorf("status %d %s\n%s", o.status, o.fault, o.stderr)
	}
}

func TestMoreInputsThanDescriptors(t *testing.T) {
	t.Parallel()
	const count = 120
	f := files{}
	var want []string
	for i := range count {
		name := fmt.Sprintf("%03d", i)
		f["in/"+name] = profileNaming(t, "f"+name, "", 1)
		want = append(want, "f"+name)
	}
	folder := f.folder(t)
	wantOutput(t, folder, "ulimit -n 64; profsym in/* -o out/; ls out | wc -l", fmt.Sprint(count))
	wantOutput(t, folder, "ulimit -n 64; profsym in/* -f folded | grep -o 'f[0-9][0-9]*'", strings.Join(want, " "))
}

func TestALongRunIndexesOnTheWay(t *testing.T) {
	t.Parallel()
	f := fixtures(t, "demo/pipe.data", "demo/symbols/raytrace.debug")
	f["raytrace.debug"] = testenv.Costly(t, f["raytrace.debug"])
	folder := f.folder(t)
	const run = "profsym $(yes pipe.data | head -n 44) -s . -f folded"
	wantOutput(t, folder, run+" --cache-dir cache | sort | uniq -c | awk '{print $1}' | uniq; ls cache/index | grep -c index$", "44 1")
	// Without a cache the index is a scratch file, which must not be left behind.
	wantOutput(t, folder, run+" --no-cache | sort | uniq -c | awk '{print $1}' | uniq", "44")
}
