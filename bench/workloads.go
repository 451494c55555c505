//go:build linux

package main

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sort"

	"github.com/google/pprof/profile"
)

// A target is a large binary from Debian.
type target struct {
	name     string
	pattern  string // under the root
	packages []string
}

const anyKernel = "the newest cloud kernel's"

func python() target  { return target{"python3.11d", "usr/bin/python3.11d", []string{"python3.11-dbg"}} }
func vmlinux() target { return target{"vmlinux", "usr/lib/debug/boot/vmlinux-*", []string{anyKernel}} }
func ceph() target {
	return target{"ceph-osd", "usr/bin/ceph-osd", []string{"ceph-osd", "ceph-osd-dbg"}}
}

func (b *bench) debugFolder() string { return filepath.Join(b.root, "usr/lib/debug") }

// prepare builds profsym and pprof, and puts llvm-symbolizer and our stand-in for it in folders of their own.
func (b *bench) prepare() (err error) {
	if b.llvm, err = exec.LookPath("llvm-symbolizer-22"); err != nil {
		return errors.New("install Debian's llvm-22, linux-perf and time")
	}
	b.profsym, b.pprof = b.path("profsym"), b.path("pprof")
	for link, program := range map[string]string{"llvm": b.llvm, "link": b.profsym} {
		link = filepath.Join(b.path(link), "llvm-symbolizer")
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.RemoveAll(link), os.Symlink(program, link)); err != nil {
			return err
		}
	}
	if _, err := output("", "env", "CGO_ENABLED=0", "go", "build", "-o", b.profsym, "./cmd/profsym"); err != nil {
		return err
	}
	_, err = output("", "go", "build", "-o", b.pprof, "github.com/google/pprof")
	return errors.Join(err, os.MkdirAll(b.path("home"), 0o755))
}

// binary returns a target's path, first fetching its packages if it is not there.
func (b *bench) binary(t target) (string, error) {
	if found, _ := filepath.Glob(filepath.Join(b.root, t.pattern)); len(found) > 0 {
		return found[0], nil
	}
	for _, name := range t.packages {
		if name == anyKernel {
			depends, err := output("", "apt-cache", "depends", "linux-image-cloud-amd64-dbg")
			if err != nil {
				return "", err
			}
			name = regexp.MustCompile(`linux-image-\d\S*-dbg`).FindString(depends)
		}
		log.Print("fetching ", name)
		script := `apt-get download -q "$1" && mkdir -p "$2" && dpkg-deb -x "$1"_*.deb "$2" && rm "$1"_*.deb`
		if _, err := output(b.work, "sh", "-c", script, "sh", name, b.root); err != nil {
			return "", err
		}
	}
	if found, _ := filepath.Glob(filepath.Join(b.root, t.pattern)); len(found) > 0 {
		return found[0], nil
	}
	return "", fmt.Errorf("the packages hold no %s", t.pattern)
}

// code is what the workloads need to know of a binary.
type code struct {
	path, buildID string
	segment       elf.ProgHeader
	starts, ends  []uint64 // of each function: its address, and the sum of the sizes up to its end
}

func (b *bench) readCode(t target) (*code, error) {
	path, err := b.binary(t)
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	c := &code{path: path}
	for _, p := range slices.Backward(file.Progs) {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			c.segment = p.ProgHeader
		}
	}
	if section := file.Section(".note.gnu.build-id"); section != nil {
		note, _ := section.Data()
		c.buildID = hex.EncodeToString(note[min(16, len(note)):])
	}
	if file.Section(".symtab") == nil {
		if file, err = elf.Open(filepath.Join(b.debugFolder(), ".build-id", c.buildID[:2], c.buildID[2:]+".debug")); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	symbols, err := file.Symbols()
	var total uint64
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && s.Section != elf.SHN_UNDEF {
			total += s.Size
			c.starts, c.ends = append(c.starts, s.Value), append(c.ends, total)
		}
	}
	return c, err
}

// draw returns addresses drawn evenly from the bytes of the functions.
func (c *code) draw(count int, seed uint64) []uint64 {
	random := rand.New(rand.NewPCG(seed, uint64(count)))
	addresses := make([]uint64, count)
	for i := range addresses {
		at := random.Uint64N(c.ends[len(c.ends)-1])
		function := sort.Search(len(c.ends), func(f int) bool { return c.ends[f] > at })
		if function > 0 {
			at -= c.ends[function-1]
		}
		addresses[i] = c.starts[function] + at
	}
	return addresses
}

func (b *bench) addressList(t target, count int) (binary, list string, err error) {
	c, err := b.readCode(t)
	if err != nil {
		return "", "", err
	}
	var lines []byte
	for _, address := range c.draw(count, 1) {
		lines = fmt.Appendf(lines, "%#x\n", address)
	}
	list = b.path(fmt.Sprintf("%s.%d.txt", t.name, count))
	return c.path, list, os.WriteFile(list, lines, 0o644)
}

// profiles writes so many pprof profiles, each with its own draw of addresses in stacks of ten.
func (b *bench) profiles(t target, files, locations int) (binary string, paths []string, err error) {
	const depth, page = 10, 0xfff
	c, err := b.readCode(t)
	if err != nil {
		return "", nil, err
	}
	for seed := range files {
		path := b.path(fmt.Sprintf("%s.%d.%d.pb.gz", t.name, locations, seed))
		if paths = append(paths, path); exists(path) {
			continue
		}
		mapping := &profile.Mapping{
			ID: 1, File: c.path, BuildID: c.buildID, Offset: c.segment.Off &^ page,
			Start: c.segment.Vaddr &^ page, Limit: (c.segment.Vaddr + c.segment.Memsz + page) &^ page,
		}
		p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{mapping}}
		for i, address := range c.draw(locations, uint64(seed)) {
			p.Location = append(p.Location, &profile.Location{ID: uint64(i + 1), Mapping: mapping, Address: address})
		}
		for stack := range slices.Chunk(p.Location, depth) {
			p.Sample = append(p.Sample, &profile.Sample{Location: stack, Value: []int64{1}})
		}
		var encoded bytes.Buffer
		if err := errors.Join(p.Write(&encoded), os.WriteFile(path, encoded.Bytes(), 0o644)); err != nil {
			return "", nil, err
		}
	}
	return c.path, paths, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// record makes a capture unless it is there.
func (b *bench) record(name string, words ...string) (string, error) {
	path := b.path(name)
	if exists(path) {
		return path, nil
	}
	log.Print("recording ", name)
	if _, err := output("", append([]string{"perf", "record", "-q", "--no-buildid-cache", "-m", "4096", "-e", "cpu-clock:u", "-o", path + ".new"}, words...)...); err != nil {
		return "", err
	}
	return path, os.Rename(path+".new", path)
}

// framePointerCapture records the Go compiler, built with its debug info, for about so many samples.
func (b *bench) framePointerCapture(samples int) (string, error) {
	const frequency = 16000
	compiler := b.path("compile")
	if !exists(compiler) {
		if _, err := output(b.work, "go", "build", "-o", compiler, "cmd/compile"); err != nil {
			return "", err
		}
	}
	script := `cd "$(go env GOROOT)/src/go/types" && go list -export -deps -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' . >"$1.imports" &&
		go list -f '{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}' . >"$1.files"`
	if _, err := output(b.work, "sh", "-c", script, "sh", compiler); err != nil {
		return "", err
	}
	// times prints the processor time of the children, so the amount of work does not depend on the machine's load.
	script = `while times >"$1.times" && [ "$(awk -F '[m.]' 'NR == 2 { print 60 * $1 + $2 }' "$1.times")" -lt "$2" ]; do
		"$1" -p go/types -std -importcfg "$1.imports" -o "$1.a" $(cat "$1.files") || exit; done`
	return b.record(fmt.Sprintf("fp.%d.data", samples), "-g", "-F", fmt.Sprint(frequency), "sh", "-c", script, "sh", compiler, fmt.Sprint(samples/frequency))
}

// dwarfCapture records python3.11d with copied stacks of 16 KiB, for about so many samples.
func (b *bench) dwarfCapture(samples int) (string, error) {
	const frequency = 1700
	binary, err := b.binary(python())
	if err != nil {
		return "", err
	}
	const program = `
import sys, time
def tree(n): return {str(i): tree(n - 1) for i in range(4)} if n else 1.5
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
while time.process_time() < float(sys.argv[1]):
    sorted(eval(repr(tree(5))).items(), key=lambda item: fib(16))
`
	return b.record(fmt.Sprintf("dwarf.%d.data", samples), "--call-graph", "dwarf,16384", "-F", fmt.Sprint(frequency),
		"env", "PYTHONHOME=/usr", binary, "-S", "-c", program, fmt.Sprint(samples/frequency))
}
