package main

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/internal/base/testenv"
)

// sceneKinds is how many shares the cases are dealt into.
const sceneKinds = 13

func allScenes(t *testing.T) map[string][]scene {
	return map[string][]scene{
		"perf": perfScenes(t), "pprof": pprofScenes(t), "perfetto": traceScenes(t), "logs and bundles": logAndBundleScenes(t),
		"DWARF": formScenes(t, false), "split DWARF and dwz": formScenes(t, true), "kernel": kernelScenes(t), "JIT": jitScenes(t),
		"Mach-O and Go": append(machOScenes(t), goScene(t)), "Breakpad, index and unwinding": otherScenes(t), "archives": archiveScenes(t),
		"Windows and GSYM": windowsAndGSYMScenes(t), "OTLP": otlpScenes(t),
	}
}

// fixtures reads files and folders of testdata into one folder.
func fixtures(t *testing.T, names ...string) files {
	all := files{}
	for _, name := range names {
		err := fs.WalkDir(os.DirFS(testenv.Path("")), name, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				all[strings.TrimPrefix(file, path.Dir(name)+"/")] = testenv.Read(t, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func (f files) with(name string, content []byte) files {
	more := maps.Clone(f)
	more[name] = content
	return more
}

// made returns the one file that a command makes from these files, by its pattern.
func (f files) made(t *testing.T, line, pattern string) (name string, content []byte) {
	folder := f.folder(t)
	o := uncapped(t, folder, line)
	names, _ := fs.Glob(os.DirFS(folder), pattern)
	if o.status != 0 || len(names) != 1 {
		t.Fatalf("%s made %q: %s", line, names, o.stderr)
	}
	content, err := os.ReadFile(filepath.Join(folder, names[0]))
	if err != nil {
		t.Fatal(err)
	}
	return names[0], content
}

// everyOutput returns the commands that read an input, with folded first. The sysroot keeps this machine's files out.
func everyOutput(input, flags string) (commands []string) {
	for _, form := range []string{
		"%s -f folded", "%s -o out -v --report report.json", "%s -o out.pb.gz --resymbolize", "%s -o out.pftrace", "%s -o out.html --demangle full", "%s -f top --no-inline",
		"%s -o out.otlp", "%s -f perf-script", "%s -f top --time 10%%-60%%", "inspect %s -v", "bundle %s -o out.tar.gz",
	} {
		commands = append(commands, "profsym "+fmt.Sprintf(form, input)+" --sysroot . "+flags)
	}
	return append(commands, "cat "+input+" | profsym - -o out --sysroot . "+flags)
}

// inputScene is a scene in which the input gets damaged.
func inputScene(beside files, input []byte, want string) scene {
	return scene{beside.with("input", input), []string{"input"}, everyOutput("input", "-s ."), want}
}

func demoSymbols(t *testing.T) files {
	return fixtures(t, "demo/raytrace", "demo/symbols/raytrace.debug")
}

func perfScenes(t *testing.T) []scene {
	spin := fixtures(t, "perf/spin")
	scenes := []scene{
		{fixtures(t, "perf/spin", "perf/folder.data"), []string{"folder.data/data", "folder.data/data.1"}, everyOutput("folder.data", "-s .")[:11], "_start"},
		inputScene(demoSymbols(t), gzipped(testenv.Read(t, "demo/pipe.data")), "Sphere::intersect"),
	}
	for _, name := range []string{"file", "pipe", "zstd", "dwarf"} {
		scenes = append(scenes, inputScene(spin, testenv.Read(t, "perf/"+name+".data"), "_start"))
	}
	return append(scenes, androidScenes(t)...)
}

func androidScenes(t *testing.T) []scene {
	scenes := []scene{inputScene(files{}, testenv.Read(t, "android/old.data"), "nanosleep")}
	for _, name := range []string{"current.data", "trace.pftrace"} {
		all := fixtures(t, "android/mapping.txt").with("input", testenv.Read(t, "android/"+name))
		commands := everyOutput("input", "--proguard-map com.example.shop=mapping.txt")
		scenes = append(scenes, scene{all, []string{"input", "mapping.txt"}, commands, "Cart.total"})
	}
	return scenes
}

// converted returns scenes of the demo in another format, with and without its names.
func converted(t *testing.T, format string) (scenes []scene) {
	for _, flags := range []string{"", "-s ."} {
		_, input := demoSymbols(t).with("input", testenv.Read(t, "demo/pipe.data")).made(t, "profsym input -o out -f "+format+" "+flags, "out")
		scenes = append(scenes, inputScene(demoSymbols(t), input, "Sphere::intersect"))
	}
	return scenes
}

func pprofScenes(t *testing.T) []scene {
	scenes := converted(t, "pprof")
	for _, name := range []string{"cpu.prof", "gperftools.heap", "jemalloc.heap"} {
		scenes = append(scenes, inputScene(files{}, testenv.Read(t, "pprof/"+name), "churn"))
	}
	return scenes
}

func otlpScenes(t *testing.T) []scene {
	scenes := converted(t, "otlp")
	beside := fixtures(t, "demo/symbols/raytrace.debug", "kernel/vmlinux", "kernel/x86_64.ko")
	for _, name := range []string{"request.pb", "profiles.binpb", "profiles.jsonl", "profiles.binpb.zstd"} {
		scenes = append(scenes, inputScene(beside, testenv.Read(t, "otlp/"+name), "sys_getpid"))
	}
	return scenes
}

func traceScenes(t *testing.T) []scene {
	scenes := converted(t, "perfetto")
	_, heap := fixtures(t, "pprof/jemalloc.heap").made(t, "profsym jemalloc.heap --sysroot . -o out -f perfetto", "out")
	return append(scenes, inputScene(files{}, gzipped(heap), "churn"))
}

func logAndBundleScenes(t *testing.T) (scenes []scene) {
	for _, name := range []string{"asan", "asan-colour", "tsan", "ubsan"} {
		scenes = append(scenes, inputScene(files{}, testenv.Read(t, "sanitizer/"+name+".txt"), "[libc.so.6]"))
		scenes[len(scenes)-1].commands = append(everyOutput("input", ""), "profsym - --sysroot . <input")
	}
	scenes = append(scenes, stackTraceScenes(t)...)
	perf := inputScene(files{}, testenv.Read(t, "bundle/v1-perf.tar.gz"), "Sphere::intersect")
	kernel := inputScene(files{}, testenv.Read(t, "bundle/v1-kernel.tar.gz"), "ring_sum")
	return append(scenes, perf, kernel, perf, kernel)
}

// stackTraceScenes damage a log or the files that it is checked against.
func stackTraceScenes(t *testing.T) (scenes []scene) {
	kernel := fixtures(t, "kernel/vmlinux").with("ring_buf.ko", testenv.Read(t, "kernel/x86_64.ko"))
	for _, c := range []struct {
		log     string
		symbols files
		want    string
	}{
		{"glibc", fixtures(t, "logs/x86_64"), "print_receipt"},
		{"markup", fixtures(t, "logs/x86_64"), "print_receipt"},
		{"tombstone", fixtures(t, "logs/arm64"), "print_receipt"},
		{"logcat", fixtures(t, "logs/thumb"), "print_receipt"},
		{"oops", kernel, "rotate"},
	} {
		all := c.symbols.with("input", testenv.Read(t, "logs/"+c.log+".txt"))
		commands := append(everyOutput("input", "-s ."), "profsym - -s . --sysroot . <input")
		scenes = append(scenes, scene{all, append(slices.Sorted(maps.Keys(all)), "input"), commands, c.want})
	}
	return scenes
}

// profileOf returns a pprof profile with a sample at each address.
func profileOf(t *testing.T, mapping profile.Mapping, addresses []uint64) []byte {
	mapping.ID = 1
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{&mapping}}
	for i, address := range addresses {
		p.Location = append(p.Location, &profile.Location{ID: uint64(i + 1), Address: address})
		if mapping.Start <= address && address < mapping.Limit {
			p.Location[i].Mapping = &mapping
		}
		p.Sample = append(p.Sample, &profile.Sample{Value: []int64{1}, Location: p.Location[i : i+1]})
	}
	return encoded(t, p)
}

func encoded(t *testing.T, p *profile.Profile) []byte {
	var out bytes.Buffer
	if err := p.WriteUncompressed(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// across returns up to some 500 addresses of a range, and the same as lookup's requests.
func across(start, size uint64) (addresses []uint64, requests []byte) {
	for at := start; at < start+size; at += size/500 + 1 {
		addresses, requests = append(addresses, at), fmt.Appendf(requests, "%#x\n", at)
	}
	return addresses, fmt.Appendf(requests, "DATA %#x\n", start+size+0x2000)
}

func lookups(binary string) []string {
	line := "profsym lookup <requests --sysroot . --symbol-path . --obj " + binary
	return []string{line, line + " --output-style=JSON", line + " --verbose --functions=short", "profsym index . && " + line}
}

// binaryScene is a scene in which all of an ELF file's code is asked for, and any of the files gets damaged.
func binaryScene(t *testing.T, f files, binary, want string) scene {
	file := testenv.ELF(t, f[binary])
	code := file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 })]
	addresses, requests := across(code.Vaddr, code.Memsz)
	input := profileOf(t, profile.Mapping{File: "/opt/demo/" + binary, Start: code.Vaddr, Limit: code.Vaddr + code.Memsz, Offset: code.Off}, addresses)
	commands := slices.Concat(everyOutput("input", "-s ."), lookups(binary), lookups(binary))
	return scene{f.with("input", input).with("requests", requests), slices.Sorted(maps.Keys(f)), commands, want}
}

// formScenes are the forms of debug info that are in one file, or those in several.
func formScenes(t *testing.T, several bool) (scenes []scene) {
	forms, _ := fs.Glob(os.DirFS(testenv.Path("")), "dwarf/forms/*")
	for _, form := range forms {
		names, _ := fs.Glob(os.DirFS(testenv.Path("")), form+"/*.*")
		if len(names) > 0 == several {
			want := cmp.Or(map[string]string{"rust": "juice"}[path.Base(form)], "main")
			scenes = append(scenes, binaryScene(t, fixtures(t, append(names, form+"/orchard")...), "orchard", want))
		}
	}
	rand.New(rand.NewPCG(*mutationSeed, 0)).Shuffle(len(scenes), func(i, j int) { scenes[i], scenes[j] = scenes[j], scenes[i] })
	return scenes
}

func machOScenes(t *testing.T) (scenes []scene) {
	_, requests := across(0x100000400, 0x200)
	for _, names := range [][]string{{"macho/shapes", "macho/shapes.dSYM"}, {"macho/shapes-stripped"}} {
		f := fixtures(t, names...)
		scenes = append(scenes, scene{f.with("requests", requests), slices.Sorted(maps.Keys(f)), lookups(path.Base(names[0]) + " --default-arch x86_64"), "area"})
	}
	return scenes
}

func windowsAndGSYMScenes(t *testing.T) (scenes []scene) {
	for _, names := range [][]string{
		{"windows/x86_64/ledger.dll", "windows/x86_64/ledger.pdb"}, {"windows/aarch64/ledger.dll", "windows/aarch64/ledger.pdb"},
		{"windows/publics/ledger.dll", "windows/publics/ledger.pdb"}, {"windows/x86_64/dwarf.dll"}, {"windows/x86_64/ledger.dll", "windows/cabinet/ledger.pd_"},
	} {
		const base = 0x180000000
		image := path.Base(names[0])
		addresses, requests := across(base+0x1000, 0x180)
		input := profileOf(t, profile.Mapping{File: `C:\demo\` + image, Start: base, Limit: base + 0x10000}, addresses)
		f := fixtures(t, names...)
		commands := slices.Concat(everyOutput("input", "-s ."), lookups(image)[:3], lookups(image)[:3])
		scenes = append(scenes, scene{f.with("input", input).with("requests", requests), slices.Sorted(maps.Keys(f)), commands, "audit"})
	}
	for _, arch := range []string{"x86_64", "s390x"} {
		gsym := binaryScene(t, fixtures(t, "gsym/"+arch+"/ledger", "gsym/"+arch+"/ledger.gsym"), "ledger", "audit")
		gsym.victims = []string{"ledger.gsym"}
		scenes = append(scenes, gsym)
	}
	return scenes
}

func goScene(t *testing.T) scene {
	command := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(t.TempDir(), "tally"))
	command.Dir, command.Env = testenv.Path("golang/tally"), append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off")
	outputOf(t, command)
	program, err := os.ReadFile(command.Args[len(command.Args)-1])
	if err != nil {
		t.Fatal(err)
	}
	return binaryScene(t, files{"tally": program}, "tally", "runtime.")
}

func otherScenes(t *testing.T) []scene {
	breakpad := binaryScene(t, fixtures(t, "breakpad/walk-lld", "breakpad/walk-lld.sym"), "walk-lld", "walk")
	breakpad.victims = []string{"walk-lld.sym", "walk-lld.sym", "requests"}

	indexed := inputScene(demoSymbols(t), testenv.Read(t, "demo/pipe.data"), "Sphere::intersect")
	name, index := indexed.files.made(t, "profsym index raytrace.debug", ".cache/profsym/index/*")
	indexed.files[name], indexed.victims = index, []string{name}
	delete(indexed.files, "raytrace.debug")

	unwound := inputScene(fixtures(t, "perf/spin"), testenv.Read(t, "perf/dwarf.data"), "_start")
	unwound.victims = []string{"spin"}
	return []scene{breakpad, indexed, unwound}
}

func kernelScenes(t *testing.T) (scenes []scene) {
	image, _ := across(0xffffffff81000000, 0x60)
	module, _ := across(0xffffffffc0100000, 0xd0)
	input := profileOf(t, profile.Mapping{File: "[kernel.kallsyms]_text", Start: image[0], Limit: 1<<64 - 1}, append(image, module...))
	kallsyms := slices.Concat(testenv.Read(t, "kernel/vmlinux.syms"), testenv.Read(t, "kernel/x86_64.syms"))
	const vmlinux, ring = "boot/vmlinux-6.1.0-demo", "lib/modules/6.1.0-demo/kernel/ring_buf.ko"
	commands := everyOutput("input", "--os-release 6.1.0-demo --kallsyms kallsyms")
	for _, f := range []files{
		{"kallsyms": kallsyms, vmlinux: testenv.Read(t, "kernel/vmlinux"), ring: testenv.Read(t, "kernel/x86_64.ko")},
		{"kallsyms": gzipped(kallsyms), ring + ".xz": testenv.Read(t, "kernel/stripped.ko.xz")},
		{"kallsyms": kallsyms, ring + ".gz": gzipped(testenv.Read(t, "kernel/x86_64.ko"))},
	} {
		scenes = append(scenes, scene{f.with("input", input), slices.Sorted(maps.Keys(f)), commands, "ring_sum"})
	}
	for _, arch := range []string{"arm", "arm64-plt", "i386"} {
		_, requests := across(0, 0x100)
		scenes = append(scenes, scene{files{"ring.ko": testenv.Read(t, "kernel/"+arch+".ko"), "requests": requests}, []string{"ring.ko"}, lookups("ring.ko")[:3], "ring_"})
	}
	return scenes
}

// packed lays out numbers in little-endian order, and strings with an end, padded to eight bytes.
func packed(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = append([]byte(text), make([]byte, 8-len(text)%8)...)
		}
		data, _ = binary.Append(data, binary.LittleEndian, field) // all have a fixed size
	}
	return data
}

// captureOfGeneratedCode returns a perf.data in which process 7, of this name, runs the code from 0x1000 to 0x1100.
func captureOfGeneratedCode(name string, mapped ...string) []byte {
	record := func(kind uint32, fields ...any) []byte {
		body := packed(fields...)
		return packed(kind, uint16(2), uint16(8+len(body)), body)
	}
	const sampleFields = 1 | 2 | 4 // address, thread and time
	process := [2]uint32{7, 7}
	capture := slices.Concat([]byte("PERFILE2"), packed(uint64(16)), record(64, [2]uint32{1, 64}, [7]uint64{0, 1000, sampleFields}, uint64(1)), record(3, process, name))
	for i, path := range append([]string{"//anon"}, mapped...) {
		capture = append(capture, record(1, process, [3]uint64{uint64(i+1) << 12, 0x1000}, path)...)
	}
	for at := uint64(0x1000); at < 0x1100; at += 8 {
		capture = append(capture, record(9, at, process, at)...)
	}
	return capture
}

func jitScenes(*testing.T) []scene {
	record := func(kind uint32, fields ...any) []byte {
		body := packed(fields...)
		return packed(kind, uint32(16+len(body)), uint64(1), body)
	}
	dump := slices.Concat(
		packed([6]uint32{0x4a695444, 1, 40, 62, 0, 7}, [2]uint64{}),
		record(2, [2]uint64{0x1000, 2}, uint64(0x1000), [2]uint32{3, 0}, "/opt/demo/ab.js", uint64(0x1020), [2]uint32{4, 0}, "/opt/demo/ab.js"),
		record(0, [2]uint32{7, 7}, [4]uint64{0x1000, 0x1000, 0x40, 1}, "compute", [0x40]byte{}),
		record(1, [2]uint32{7, 7}, [5]uint64{0x1080, 0x1000, 0x1080, 0x40, 1}),
	)
	perfMap := []byte("1000 40 compute\n0x1040 0x20 JS:*run /opt/demo/a.js:3:9\n1050 80 py::main:/opt/demo/a.py\n")
	return []scene{
		{files{"input": captureOfGeneratedCode("node"), "perf-7.map": perfMap}, []string{"perf-7.map"}, everyOutput("input", "-s ."), "compute"},
		{files{"input": captureOfGeneratedCode("node", "/opt/demo/jit-7.dump"), "jit-7.dump": dump}, []string{"jit-7.dump", "jit-7.dump", "input"}, everyOutput("input", "-s ."), "compute"},
	}
}
