package main

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/internal/base/testenv"
)

func zstdPacked(plain []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // the option is valid
	return encoder.EncodeAll(plain, nil)
}

// bomb returns a stream that holds start, and then a pattern for about 8 GiB.
func bomb(pack func([]byte) []byte, start []byte, pattern string) []byte {
	return append(pack(start), bytes.Repeat(pack(bytes.Repeat([]byte(pattern), 8<<20/len(pattern))), 1024)...)
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

func nested(times int, data []byte, wrap func([]byte) []byte) []byte {
	for range times {
		data = wrap(data)
	}
	return data
}

// profileNaming returns a pprof profile whose one sample has so many frames of a function.
func profileNaming(t *testing.T, name, file string, frames int) []byte {
	function := &profile.Function{ID: 1, Name: name, SystemName: name, Filename: file}
	location := &profile.Location{ID: 1, Line: []profile.Line{{Function: function, Line: 1}}}
	return encoded(t, &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Function: []*profile.Function{function}, Location: []*profile.Location{location},
		Sample: []*profile.Sample{{Value: []int64{1}, Location: slices.Repeat([]*profile.Location{location}, frames)}},
	})
}

// compressedSection returns a form of the orchard in which a section claims 8 GiB.
func compressedSection(t *testing.T, form, name string, method elf.CompressionType, content []byte) files {
	header := packed(elf.Chdr64{Type: uint32(method), Size: 8 << 30, Addralign: 1})
	return files{"orchard": testenv.WithSection(t, testenv.Read(t, "dwarf/forms/"+form+"/orchard"), name, append(header, content...))}
}

func TestInputsPastALimit(t *testing.T) {
	skipUnderRaceDetector(t)
	t.Parallel()
	const (
		symbolize = "profsym input --sysroot . -s . -f folded"
		small     = " --max-decompressed 4M" // so that the test does not write a gigabyte
		lookup    = "profsym lookup --obj orchard 0x690"
		tooLarge  = "decompresses to more than 4194304 bytes"
		tooDense  = "decompresses to more than 67108864 bytes, over 200 times its size"
	)
	input := func(content ...[]byte) files { return files{"input": slices.Concat(content...)} }
	longLine := bytes.Repeat([]byte("1"), 2<<20)
	kernel, jit, trace := kernelScenes(t)[0].files, jitScenes(t)[0].files, converted(t, "perfetto")[0].files["input"]
	const ofKernel = symbolize + " --os-release 6.1.0-demo --kallsyms kallsyms"
	const zstdPackets = 133
	inPacket := func(packets []byte) []byte { return field(1, field(zstdPackets, zstdPacked(packets))) }
	inRecord := bomb(zstdPacked, nil, string(packed(uint32(68), uint16(0), uint16(8))))[:60000]
	var deflated bytes.Buffer
	_ = zlib.NewWriter(&deflated).Close() // a buffer cannot fail
	for name, c := range map[string]struct {
		files      files
		line, want string
	}{
		"pprof in gzip":      {input(bomb(gzipped, profileNaming(t, "f", "", 1), "\x32\x00")), symbolize, "over 200 times its size"},
		"pprof in zstd":      {input(bomb(zstdPacked, profileNaming(t, "f", "", 1), "\x32\x00")), symbolize, tooDense},
		"a heap in two":      {input(gzipped(bomb(gzipped, []byte("heap_v2/512\n"), "\n"))), symbolize, tooDense},
		"zeros":              {input(bomb(gzipped, nil, "\x00")), symbolize + small, tooLarge},
		"a piped log":        {input(bomb(zstdPacked, nil, "line\n")), "cat input | profsym -" + small, tooLarge},
		"perf.data":          {input(bomb(zstdPacked, testenv.Read(t, "perf/file.data"), "\x00")), symbolize + small, tooLarge},
		"perf's records":     {input(jit["input"], packed(uint32(81), uint16(0), uint16(8+len(inRecord)), inRecord)), symbolize + small, tooLarge},
		"a trace":            {input(bomb(zstdPacked, trace, "\x0a\x00")), symbolize + small, tooLarge},
		"a trace's packets":  {input(trace, field(1, field(zstdPackets, bomb(zstdPacked, nil, "\x0a\x00")))), symbolize + small, tooLarge},
		"a bundle":           {input(testenv.Read(t, "bundle/v1-perf.tar.gz"), bomb(gzipped, nil, "\x00")), symbolize + small, tooLarge},
		"kallsyms":           {kernel.with("kallsyms", bomb(zstdPacked, kernel["kallsyms"], "\n")), ofKernel + small, tooLarge},
		"a vmlinux":          {kernel.with("vmlinux.zst", bomb(zstdPacked, kernel["boot/vmlinux-6.1.0-demo"], "\x00")), ofKernel + " -v -k vmlinux.zst" + small, tooLarge},
		"a zstd section":     {compressedSection(t, "zstd", ".debug_str", elf.COMPRESS_ZSTD, bomb(zstdPacked, nil, "a")), lookup, "over 200 times its size"},
		"a zlib section":     {compressedSection(t, "zlib", ".debug_info", elf.COMPRESS_ZLIB, deflated.Bytes()), lookup, "cannot hold"},
		"a zstd window":      {input([]byte("\x28\xb5\x2f\xfd\x00\x90\x09\x00\x00a")), symbolize, "window size exceeded"},
		"nested wrappers":    {input(nested(9, trace, gzipped)), symbolize, "compressed more than 8 times"},
		"nested packets":     {input(trace, nested(9, trace, inPacket)), symbolize, "nest more than 8 deep"},
		"a long packet":      {input(trace, []byte{0x0a}, binary.AppendUvarint(nil, 1<<30), longLine), symbolize, "the limit is 268435456"},
		"a deep stack":       {input(profileNaming(t, "f", "", 1<<16+1)), symbolize, "more than 65536 frames"},
		"sample types":       {input(profileNaming(t, "f", "", 1), bytes.Repeat(field(1), 1<<16)), symbolize, "more than 65536 sample types"},
		"a heap's stacks":    {input([]byte("heap profile: 1: 1 [1: 1] @ heap/1\n"), bytes.Repeat([]byte("1: 1 [1: 1] @ 0x1\n"), 1<<20)), symbolize, "more than 1048576 lines"},
		"events":             {input(jit["input"], bytes.Repeat(jit["input"][16:96], 1<<16)), symbolize, "more than 65536 events"},
		"modules":            {input(jit["input"], bytes.Repeat(packed(uint32(1), [2]uint16{1, 48}, [4]uint64{}, "[a]"), 1<<14+1)), symbolize, "more than 16384 kernel modules"},
		"inlining":           {input(deeplyInlined(t)), symbolize, "inlined frames"},
		"a deep report":      {input([]byte("==1==ERROR: AddressSanitizer: SEGV\n"), frameLines(1<<16+1)), symbolize, "innermost 65536 frames"},
		"a kallsyms line":    {kernel.with("kallsyms", slices.Concat(kernel["kallsyms"], longLine)), ofKernel, "line is longer than"},
		"a perf map's line":  {jit.with("perf-7.map", slices.Concat(jit["perf-7.map"], longLine)), symbolize, "line is longer than"},
		"a heap's line":      {input([]byte("heap_v2/512\n@ 0x"), longLine), symbolize, "line is longer than"},
		"a request's line":   {files{"requests": longLine}, "profsym lookup <requests", "want a binary and an address"},
		"an endless request": {files{}, "head -c 600000000 /dev/zero | profsym lookup", "want a binary and an address"},
	} {
		t.Run(name, func(t *testing.T) {
			o := caps{memory: 512 << 20, time: 20 * time.Second}.run(t, c.files.folder(t), c.line)
			if o.fault != "" || !strings.Contains(o.stderr, c.want) {
				t.Errorf("%s\nwant %q in: %.600s", o.fault, c.want, o.stderr)
			}
		})
	}
}

func deeplyInlined(t *testing.T) []byte {
	p, err := profile.ParseData(profileNaming(t, "f", "", 1<<16))
	if err != nil {
		t.Fatal(err)
	}
	p.Location[0].Line = slices.Repeat(p.Location[0].Line, 1024)
	return encoded(t, p)
}

func TestOutputLargerThanMemory(t *testing.T) {
	skipUnderRaceDetector(t)
	t.Parallel()
	folder := files{"input": profileNaming(t, strings.Repeat("f", 1<<13-1), "", 1<<16)}.folder(t)
	o := caps{memory: 512 << 20, time: time.Minute}.run(t, folder, "profsym input -f folded | wc -c")
	if want := fmt.Sprintln(1<<29 + len("1\n")); o.fault != "" || o.stdout != want {
		t.Errorf("%s\ngot %q, want %q: %.600s", o.fault, o.stdout, want, o.stderr)
	}
}

func frameLines(count int) (lines []byte) {
	for i := range count {
		lines = fmt.Appendf(lines, "    #%d 0x1000  (/opt/demo/a+0x1000)\n", i)
	}
	return lines
}

func TestDemanglingBombs(t *testing.T) {
	t.Parallel()
	// Each type is a template whose two arguments are the type before it.
	doubling := func(start string, template, first int) string {
		substitution := func(i int) string { return "S" + strings.ToUpper(strconv.FormatInt(int64(i-1), 36)) + "_" }
		for i := range 60 {
			start += substitution(template) + "I" + strings.Repeat(substitution(first+i), 2) + "E"
		}
		return start
	}
	// Each tuple refers twice to the one before it, by its offset less one in base 62.
	rust, previous := "INvC1a1bThhE", 8
	for range 60 {
		reference := "B" + big.NewInt(int64(previous-1)).Text(62) + "_"
		rust, previous = rust+"T"+reference+reference+"E", len(rust)
	}
	const cut = 256 << 10
	for name, c := range map[string]struct {
		mangled string
		length  int // of what is shown; 0 if the name stays as it is
	}{
		"substitutions":       {doubling("_Z1fIiEv1AIiiE", 1, 2), cut},
		"template parameters": {doubling("_Z1fIiEv1AIT_T_E", 1, 4), 0},
		"back references":     {"_R" + rust + "E", cut},
		"a cycle":             {"_RINvC1a1bRB7_E", 0},
		"nesting":             {"_Z1f" + strings.Repeat("P", 1<<14) + "i", 0},
	} {
		t.Run(name, func(t *testing.T) {
			o := uncapped(t, files{"input": profileNaming(t, c.mangled, "", 1)}.folder(t), "profsym input -f folded --demangle full")
			if shown := strings.TrimSuffix(o.stdout, " 1\n"); o.fault != "" || c.length == 0 && shown != c.mangled || c.length > 0 && len(shown) != c.length {
				t.Errorf("%s\ngot %d bytes: %.100s", o.fault, len(shown), shown)
			}
		})
	}
}
