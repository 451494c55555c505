package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

// compareTools runs a client with a real tool and with our link in its place. Both must give want, and all else alike.
func compareTools(t *testing.T, installed, name, want string, client func(tool string) string) {
	t.Helper()
	theirs := client(linkTo(t, testenv.Tool(t, installed), name))
	if !regexp.MustCompile(want).MatchString(theirs) {
		t.Fatalf("with %s there is no %s in:\n%.2000s", installed, want, theirs)
	}
	sameText(t, theirs, client(link(t, name)))
}

// compile builds a fixture's source in a new folder, in a form that GNU addr2line 2.40 reads right:
// it misnames static functions that g++ inlines, and misses inlined ones in clang's DWARF 5.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	outputOf(t, isolated(t, testenv.Tool(t, "clang++-22"), append(flags, "-gdwarf-4", "-o", program, testenv.Path(source))...))
	return program
}

func compileDemo(t *testing.T) string {
	return compile(t, "demo/raytrace.cc", "-O2", "-static-pie", "-nostdlib", "-fno-math-errno", "-fno-exceptions", "-fno-omit-frame-pointer", "-Wl,--build-id")
}

// record runs perf record in a folder, and returns the capture's path.
func record(t *testing.T, folder string, arguments ...string) string {
	t.Helper()
	command := isolated(t, testenv.Tool(t, "perf"), append([]string{"record", "-o", "perf.data", "--no-buildid-cache", "-e", "cpu-clock:u", "-g"}, arguments...)...)
	command.Dir = folder
	if out, err := command.CombinedOutput(); err != nil {
		testenv.Missing(t, "perf may not record here: "+string(out))
	}
	return filepath.Join(folder, "perf.data")
}

func TestPprofAsClient(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "llvm-symbolizer-22")
	pprof := strings.TrimSpace(outputOf(t, exec.Command("go", "tool", "-n", "github.com/google/pprof")))
	program := compileDemo(t)
	folder := filepath.Dir(program)
	bare := filepath.Join(folder, "bare.pb.gz")
	outputOf(t, isolated(t, "profsym", record(t, folder, "-F", "300", program), "--sysroot", t.TempDir(), "-o", bare))
	for installed, name := range map[string]string{"llvm-symbolizer-22": "llvm-symbolizer", "addr2line": "addr2line"} {
		t.Run(name, func(t *testing.T) {
			compareTools(t, installed, name, `Sphere::intersect \S+raytrace.cc:\d+`, func(tool string) string {
				command := isolated(t, pprof, "-symbolize=local", "-raw", bare)
				command.Env = append(command.Env, "PATH="+filepath.Dir(tool))
				return outputOf(t, command)
			})
		})
	}
}

func TestPerfAsClient(t *testing.T) {
	t.Parallel()
	program := compileDemo(t)
	capture := record(t, filepath.Dir(program), "-F", "100", "--call-graph", "dwarf,1024", program)
	compareTools(t, "addr2line", "addr2line", `raytrace.cc:\d+ \(inlined\)`, func(tool string) string {
		command := isolated(t, testenv.Tool(t, "perf"), "script", "-i", capture, "-F", "+srcline", "--inline")
		command.Env = append(command.Env, "PATH="+filepath.Dir(tool)+":"+os.Getenv("PATH"))
		return outputOf(t, command)
	})
}

func TestSanitizerAsClient(t *testing.T) {
	t.Parallel()
	program := compile(t, "sanitizer/faults.cc", "-O1", "-fsanitize=address")
	// Addresses change from run to run. The runtime and the C library are left out, as their aliases are a matter of choice.
	frames, address := regexp.MustCompile(`(?m)^.* in (.*demo::|main ).*$`), regexp.MustCompile(`0x\w+`)
	compareTools(t, "llvm-symbolizer-22", "llvm-symbolizer", `#0 +in int demo::peek<int>\(int const\*\) \S+faults.cc:13:`, func(tool string) string {
		command := isolated(t, program, "f")
		command.Env = append(command.Env, "ASAN_SYMBOLIZER_PATH="+tool)
		log, _ := command.CombinedOutput() // it fails, on purpose
		if strings.Contains(string(log), "WARNING") {
			t.Errorf("the runtime complains:\n%s", log)
		}
		return address.ReplaceAllString(strings.Join(frames.FindAllString(string(log), -1), "\n"), "")
	})
}

// Without debug info, the symbol table still tells the source file of a local function. ASan prints it for its own.
func TestFilesOfLocalSymbols(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	local := testenv.Write(t, filepath.Join(folder, "local.c"), []byte("static int hidden(void) { return 1; }\nint shown(void) { return hidden(); }\n"))
	lines := testenv.Write(t, filepath.Join(folder, "lines.c"), []byte("int lines(void) { return 2; }\n"))
	clang, library := testenv.Tool(t, "clang-22"), filepath.Join(folder, "library.so")
	outputOf(t, isolated(t, clang, "-c", "-o", local+".o", local))
	outputOf(t, isolated(t, clang, "-g", "-shared", "-nostdlib", "-Wl,--build-id", "-o", library, local+".o", lines))
	var requests strings.Builder
	for line := range strings.Lines(outputOf(t, isolated(t, testenv.Tool(t, "nm"), library))) {
		if f := strings.Fields(line); len(f) == 3 && strings.EqualFold(f[1], "t") {
			requests.WriteString("0x" + f[0] + "\n")
		}
	}
	for _, flags := range []string{"", "--output-style=JSON", "--verbose"} {
		sameAsLLVM(t, "--obj="+library+" "+flags, requests.String())
	}
	cache := " --cache-dir " + filepath.Join(folder, "cache")
	answers(t, "profsym", "index "+library+cache, "")
	if got := answers(t, "profsym", "lookup --obj "+library+cache, requests.String()); !strings.Contains(got, "hidden\nlocal.c:0:0\n") {
		t.Errorf("from the index:\n%s", got)
	}
}
