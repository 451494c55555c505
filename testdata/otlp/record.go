// Record writes messages as OpenTelemetry's eBPF profiler would send them for our other fixtures.
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

// A mapping is a binary. Its addresses count from base in the debug file.
type mapping struct {
	name, deployed, debug string
	base                  uint64
}

var (
	raytrace = &mapping{"raytrace", "../demo/raytrace", "../demo/symbols/raytrace.debug", 0}
	orchard  = &mapping{"orchard", "../dwarf/forms/link-no-id/orchard", "../dwarf/forms/link-no-id/orchard.debug", 0}
	vmlinux  = &mapping{"vmlinux", "../kernel/vmlinux", "../kernel/vmlinux", 0xffffffff81000000}
	module   = &mapping{"ring_buf", "../kernel/x86_64.ko", "../kernel/x86_64.ko", 0}
	lost     = &mapping{"liblost.so", "../kernel/newer.ko", "", 0}
)

type frame struct {
	*mapping
	kind    string
	address uint64 // as it is sent
	short   uint64 // what the profiler took off although no call was made
	name    string
	line    int64
}

func native(m *mapping, address uint64) frame {
	return frame{mapping: m, kind: "native", address: address}
}

func kernel(m *mapping, address, short uint64, name string) frame {
	return frame{mapping: m, kind: "kernel", address: address - short, short: short, name: name}
}

type sample struct {
	process, thread string
	pid, tid, cpu   int64
	seconds         []uint64
	stack           []frame
}

const start = 1_700_000_000

func main() {
	render := []frame{native(raytrace, 0x201560), native(raytrace, 0x201420), native(raytrace, 0x2014c8)}
	under := func(frames ...frame) []frame { return append(frames, render...) }
	interrupt := frame{mapping: vmlinux, kind: "kernel", address: 0x800, name: "asm_sysvec_apic_timer_interrupt"}
	python := frame{kind: "cpython", address: 7, name: "handle", line: 12}
	messages := [][]sample{{
		{"raytrace", "raytrace", 10, 10, 0, []uint64{0, 1, 2}, under(native(raytrace, 0x201820))},
		{"raytrace", "worker", 10, 11, 1, []uint64{1}, under(kernel(vmlinux, 0x40, 1, "schedule"), kernel(vmlinux, 0x2c, 0, "schedule"))},
		{"raytrace", "worker", 10, 11, 1, []uint64{3}, under(kernel(vmlinux, 0x9, 1, "pick_next_task"), kernel(vmlinux, 0x8, 0, "pick_next_task"))},
		{"orchard", "orchard", 20, 20, 1, []uint64{2, 4}, []frame{native(orchard, 0x7e5), native(lost, 0x123), python, native(orchard, 0x821)}},
	}, {
		{"orchard", "orchard", 20, 20, 0, []uint64{5}, []frame{kernel(module, 0x29, 1, "ring_push"), kernel(vmlinux, 0x4b, 0, "sys_getpid")}},
		{"raytrace", "worker", 10, 11, 0, []uint64{6, 7}, under(kernel(vmlinux, 0x6, 1, "pick_next_task"), interrupt, kernel(vmlinux, 0x40, 1, "schedule"))},
		{"raytrace", "raytrace", 10, 10, 0, []uint64{9}, under(native(raytrace, 0x201820))},
	}}

	files := map[string][]byte{}
	prefixed := func(name string, data []byte) {
		files[name] = append(binary.BigEndian.AppendUint32(files[name], uint32(len(data))), data...)
	}
	for _, samples := range messages {
		proto := must((&pprofile.ProtoMarshaler{}).MarshalProfiles(build(samples)))
		text := must((&pprofile.JSONMarshaler{}).MarshalProfiles(build(samples)))
		if files["request.pb"] == nil {
			files["request.pb"] = proto
		}
		files["profiles.jsonl"] = append(append(files["profiles.jsonl"], text...), '\n')
		prefixed("profiles.binpb", proto)
		prefixed("profiles.binpb.zstd", run(proto, "zstd", "-c"))
		prefixed("profiles.json.zstd", run(text, "zstd", "-c"))
	}
	files["profiles.jsonl.zst"] = run(files["profiles.jsonl"], "zstd", "-c")

	totals := map[string]int{}
	for _, s := range slices.Concat(messages...) {
		names := []string{s.thread}
		for _, f := range slices.Backward(s.stack) {
			names = append(names, symbolize(f)...)
		}
		totals[strings.Join(names, ";")] += len(s.seconds)
	}
	for _, stack := range slices.Sorted(maps.Keys(totals)) {
		files["stacks"] = fmt.Appendln(files["stacks"], stack, totals[stack])
	}
	for name, content := range files {
		must(0, os.WriteFile(name, content, 0o644))
	}
}

func build(samples []sample) pprofile.Profiles {
	all := pprofile.NewProfiles()
	d := all.Dictionary()
	d.StringTable().Append("")
	d.MappingTable().AppendEmpty()
	d.LocationTable().AppendEmpty()
	d.FunctionTable().AppendEmpty()
	d.LinkTable().AppendEmpty()
	d.AttributeTable().AppendEmpty()
	d.StackTable().AppendEmpty()
	text := func(s string) int32 { return must(pprofile.SetString(d.StringTable(), s)) }
	attribute := func(key string, value any) int32 {
		a := pprofile.NewKeyValueAndUnit()
		a.SetKeyStrindex(text(key))
		must(0, a.Value().FromRaw(value))
		return must(pprofile.SetAttribute(d.AttributeTable(), a))
	}
	location := func(f frame) int32 {
		l := pprofile.NewLocation()
		l.SetAddress(f.address)
		l.AttributeIndices().Append(attribute("profile.frame.type", f.kind))
		if f.mapping != nil {
			m := pprofile.NewMapping()
			m.SetFilenameStrindex(text(f.mapping.name))
			if id := regexp.MustCompile(`Build ID: (\w+)`).FindSubmatch(run(nil, "readelf", "-n", f.deployed)); id != nil {
				m.AttributeIndices().Append(attribute("process.executable.build_id.gnu", string(id[1])))
			}
			m.AttributeIndices().Append(attribute("process.executable.build_id.htlhash", htlhash(f.deployed)))
			if f.kind == "native" {
				m.SetMemoryStart(f.address &^ 0xfff)
				m.SetMemoryLimit(f.address | 0xfff + 1)
			}
			l.SetMappingIndex(must(pprofile.SetMapping(d.MappingTable(), m)))
		}
		if f.name != "" {
			function := pprofile.NewFunction()
			function.SetNameStrindex(text(f.name))
			if f.line != 0 {
				function.SetFilenameStrindex(text("app.py"))
			}
			line := l.Lines().AppendEmpty()
			line.SetFunctionIndex(must(pprofile.SetFunction(d.FunctionTable(), function)))
			line.SetLine(f.line)
		}
		return must(pprofile.SetLocation(d.LocationTable(), l))
	}
	profiles := map[int64]pprofile.Profile{}
	for _, s := range samples {
		p, known := profiles[s.pid]
		if !known {
			resource := all.ResourceProfiles().AppendEmpty()
			resource.Resource().Attributes().PutInt("process.pid", s.pid)
			resource.Resource().Attributes().PutStr("process.executable.path", "/opt/demo/"+s.process)
			scope := resource.ScopeProfiles().AppendEmpty()
			scope.Scope().SetName("ebpf-profiler")
			p = scope.Profiles().AppendEmpty()
			p.SampleType().SetTypeStrindex(text("samples"))
			p.SampleType().SetUnitStrindex(text("count"))
			p.PeriodType().SetTypeStrindex(text("cpu"))
			p.PeriodType().SetUnitStrindex(text("nanoseconds"))
			p.SetPeriod(50_000_000)
			p.SetTime(pcommon.Timestamp((start + samples[0].seconds[0]) * 1e9))
			p.SetDurationNano(5e9)
			p.SetProfileID([16]byte{0xab, byte(s.pid)})
			profiles[s.pid] = p
		}
		stack := pprofile.NewStack()
		for _, f := range s.stack {
			stack.LocationIndices().Append(location(f))
		}
		next := p.Samples().AppendEmpty()
		next.SetStackIndex(must(pprofile.SetStack(d.StackTable(), stack)))
		next.AttributeIndices().Append(attribute("thread.name", s.thread), attribute("thread.id", s.tid), attribute("cpu.logical_number", s.cpu))
		for _, second := range s.seconds {
			next.TimestampsUnixNano().Append((start + second) * 1e9)
		}
	}
	return all
}

func htlhash(file string) string {
	data := must(os.ReadFile(file))
	size := min(len(data), 4096)
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(data[:size], data[len(data)-size:]), uint64(len(data))))
	return fmt.Sprintf("%x", sum[:16])
}

// symbolize returns a frame's functions, the outermost first.
func symbolize(f frame) (names []string) {
	switch {
	case f.line != 0:
		return []string{fmt.Sprintf("%s@app.py:%d", f.name, f.line)}
	case strings.HasPrefix(f.name, "asm_"): // it lies outside our small kernel
		return []string{f.name}
	case f.debug == "":
		return []string{"?"}
	}
	var answers []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int
		}
	}
	address := fmt.Sprintf("%#x", f.base+f.address+f.short)
	must(0, json.Unmarshal(run(nil, "llvm-symbolizer-22", "--output-style=JSON", "--no-demangle", "--obj", f.debug, address), &answers))
	for _, s := range slices.Backward(answers[0].Symbol) {
		if s.Line != 0 {
			s.FunctionName += fmt.Sprintf("@%s:%d", path.Base(s.FileName), s.Line)
		}
		names = append(names, s.FunctionName)
	}
	return names
}

func run(input []byte, program string, arguments ...string) []byte {
	command := exec.Command(program, arguments...)
	command.Stdin = bytes.NewReader(input)
	return must(command.Output())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
