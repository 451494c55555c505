package main

import (
	"bufio"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
)

// link returns a link that makes this program the named tool, alone in a folder.
func link(t *testing.T, name string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return linkTo(t, self, name)
}

func linkTo(t *testing.T, program, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(program, path); err != nil {
		testenv.Missing(t, "this system allows no links: "+err.Error())
	}
	return path
}

// isolated returns a command with an empty home folder and no settings of the user's.
func isolated(t *testing.T, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GORACE=" + quickExit}
	return command
}

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return string(out)
}

func answers(t *testing.T, program, flags, requests string) string {
	t.Helper()
	command := isolated(t, program, strings.Fields(flags)...)
	command.Dir, command.Stdin = testenv.Path(""), strings.NewReader(requests)
	return outputOf(t, command)
}

func sameText(t *testing.T, want, got string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" || want == "" {
		t.Errorf("(-want +got):\n%.900s", diff)
	}
}

// spread returns a request for every third byte of the symbols of one type in a fixture.
func spread(t *testing.T, fixture string, kind elf.SymType, format string) string {
	t.Helper()
	file, err := elf.Open(testenv.Path(fixture))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	var requests strings.Builder
	for _, s := range symbols {
		for i := uint64(0); i < s.Size && elf.ST_TYPE(s.Info) == kind; i += 3 {
			fmt.Fprintf(&requests, format+"\n", s.Value+i)
		}
	}
	return requests.String()
}

// sameAsLLVM compares but for the start address of inlined frames, which we leave out.
func sameAsLLVM(t *testing.T, flags, requests string) {
	t.Helper()
	want := answers(t, testenv.Tool(t, "llvm-symbolizer-22"), flags, requests)
	want = regexp.MustCompile(`0x\w+(",\s*"StartFileName": ?"[^"]*",\s*"StartLine": ?\d+\s*},)`).ReplaceAllString(want, "$1")
	want = regexp.MustCompile(`  Function start address: \w+\n(  Line.*\n  Column.*\n(\S| \())`).ReplaceAllString(want, "$1")
	sameText(t, want, answers(t, link(t, "llvm-symbolizer"), flags, requests))
}

const demo = "demo/symbols/raytrace.debug"

func TestFlagsOfLLVMSymbolizer(t *testing.T) {
	t.Parallel()
	requests := spread(t, demo, elf.STT_FUNC, "%#x") + "0x1\n" + spread(t, demo, elf.STT_OBJECT, "DATA %#x") + "DATA 0x1\n"
	for _, style := range []string{"LLVM", "GNU", "JSON"} {
		for _, flags := range []string{
			"", "--no-demangle", "-demangle=false", "--no-inlines", "--inlining=false", "--functions=none", "--functions=short",
			"-a", "-s", "-p", "-apsCi", "-p --functions=none", "--verbose", "--verbose -p -a", "--verbose --no-inlines", "--adjust-vma=16", "--no-inlines -i",
		} {
			t.Run(style+" "+flags, func(t *testing.T) { sameAsLLVM(t, "--obj="+demo+" --output-style="+style+" "+flags, requests) })
		}
	}
}

func TestRequestsOfLLVMSymbolizer(t *testing.T) {
	t.Parallel()
	const buildID = "517257e442baf89db6a69b022fb60680fc5eea64"
	folder := t.TempDir()
	spaced := testenv.Write(t, filepath.Join(folder, "a b", "ray trace"), testenv.Read(t, demo))
	testenv.Write(t, filepath.Join(folder, ".build-id", buildID[:2], buildID[2:]+".debug"), testenv.Read(t, demo))
	for name, c := range map[string]struct{ flags, requests string }{
		"paths":          {"", demo + " 0x20189a\nCODE \"" + spaced + "\" 0x20189A\nkernel/vmlinux 0xffffffff81000006\n'" + spaced + "' 2103450\nFILE:" + demo + " 0x201513\n"},
		"missing file":   {"", "missing 0x10\nDATA absent 0x10\n" + demo + " 0x20189a\n"},
		"no binary":      {"--output-style=LLVM", "demo/raytrace.cc 0x10\n" + demo + " 0x20189a\n"},
		"bad lines":      {"--output-style=LLVM", "nonsense\n\n" + demo + " zz\n\"open 0x10\n" + demo + " 0x20189a"},
		"CRLF":           {"-e " + demo, "0x20189a\r\n0X201513\r\n"},
		"arguments":      {"-e " + demo + " 0x20189a 0x201513", ""},
		"pretty":         {"-p -e " + demo + " 0x20189a 0x201513", ""},
		"by build ID":    {"--debug-file-directory=" + folder, "BUILDID:" + buildID + " 0x20189a\nBUILDID:abcd 0x1\n"},
		"--build-id":     {"--debug-file-directory=" + folder + " --build-id=" + strings.ToUpper(buildID), "0x20189a\n"},
		"path:arch":      {"--functions=short", "macho/shapes:arm64 0x100000478\nmacho/shapes:x86_64 0x1000004c0\n"},
		"--default-arch": {"--functions=short --default-arch=arm64", "macho/shapes 0x100000478\n"},
	} {
		for _, style := range []string{"LLVM", "JSON"} {
			t.Run(name+" "+style, func(t *testing.T) { sameAsLLVM(t, "--output-style="+style+" "+c.flags, c.requests) })
		}
	}
}

func TestMissingObjectFails(t *testing.T) {
	command := isolated(t, link(t, "llvm-symbolizer"), "--obj", "absent", "0x10")
	if out, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 || strings.Count(string(out), "absent") != 1 {
		t.Errorf("%v:\n%s", command.ProcessState, out)
	}
}

func TestFlagsOfAddr2line(t *testing.T) {
	theirs, ours := testenv.Tool(t, "addr2line"), link(t, "addr2line")
	const fixture = "kernel/vmlinux"
	requests := spread(t, fixture, elf.STT_FUNC, "%x") + "0x1\nffffffffffffffff\n,\n"
	for _, flags := range []string{"", "-f", "-i", "-aif", "-C -i -f", "-fs", "-p", "-pf", "-pi", "-apif", "--functions --inlines --addresses --basenames --demangle=auto"} {
		flags += " -e " + fixture
		t.Run(flags, func(t *testing.T) {
			sameText(t, answers(t, theirs, flags, requests), answers(t, ours, flags, requests))
		})
	}
}

func TestAddr2lineTakesNoSymbolForAnAddress(t *testing.T) {
	// Its first letters are the address of a function.
	const request = "ffffffff81000006_table+4\n"
	sameText(t, "0x0000000000000000\n??\n??:0\n", answers(t, link(t, "addr2line"), "-af -e kernel/vmlinux", request))
}

// What llvm-symbolizer says of 0x201513.
const startAnswer = "_start\n/opt/demo/raytrace/raytrace.cc:99:43\n\n"

func TestAnswersComeBeforeTheNextRequest(t *testing.T) {
	command := isolated(t, link(t, "llvm-symbolizer"), "--obj", testenv.Path(demo))
	in, _ := command.StdinPipe()
	out, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	const unknown = "??\n??:0:0\n\n"
	reader := bufio.NewReader(out)
	for _, c := range [][2]string{
		{"\ufeff0x201513", startAnswer}, {"", unknown}, {"junk", unknown}, {strings.Repeat("9", 3<<20), unknown}, {"FRAME 0x201513", "??\n\n"}, {"0x201513\r", startAnswer},
	} {
		fmt.Fprintln(in, c[0])
		got := make([]byte, len(c[1]))
		if _, err := io.ReadFull(reader, got); string(got) != c[1] {
			t.Fatalf("%.20q got %q, %v; want %q", c[0], got, err, c[1])
		}
	}
	if in.Close(); command.Wait() != nil {
		t.Error(command.ProcessState)
	}
}

// llvm-symbolizer has an image base only for Windows binaries. The demo's first segment lies at 0x200000.
func TestRelativeAddress(t *testing.T) {
	sameText(t, startAnswer+startAnswer, answers(t, "profsym", "lookup --relative-address -e "+demo, "0x1513\n0x201513\n"))
}

func TestSavedAddressLists(t *testing.T) {
	for name, list := range map[string]string{
		"UTF-8":  "\ufeff0x201513\r\n\r\n  0X201513  \r\n\n0x201513",
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(strings.Repeat("0x201513\r\n", 3), ""), "\x00") + "\x00",
	} {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(testenv.Write(t, filepath.Join(t.TempDir(), "list"), []byte(list)))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			command := isolated(t, link(t, "llvm-symbolizer"), "--obj", testenv.Path(demo))
			command.Stdin = file
			sameText(t, strings.Repeat(startAnswer, 3), outputOf(t, command))
		})
	}
}
