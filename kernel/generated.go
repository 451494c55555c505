package kernel

import (
	"sort"
	"strings"

	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/symbol"
)

// generated answers for BPF programs and trampolines, which the recording itself describes.
func (j *job) generated() {
	undescribed, withoutLines := false, false
	for i, address := range j.Addresses {
		m := &j.Mappings[address.Mapping]
		if m.Code == nil || m.Code.Name == "" {
			undescribed = true
			continue
		}
		if address.Value < m.Start || address.Value >= m.Limit {
			continue
		}
		frame := symbol.Frame{LinkageName: m.Code.Name, Offset: address.Value - m.Start}
		lines := m.Code.Lines
		// A line before the mapping's start is another subprogram's.
		if n := sort.Search(len(lines), func(i int) bool { return lines[i].Address > address.Value }); n > 0 && lines[n-1].Address >= m.Start {
			frame.File, frame.Line, frame.Column = lines[n-1].File, lines[n-1].Line, lines[n-1].Column
		}
		withoutLines = withoutLines || len(lines) == 0 && strings.HasPrefix(m.Code.Name, "bpf_prog_")
		j.frames[i] = []symbol.Frame{frame}
	}
	if undescribed {
		j.generatedFromKallsyms()
	}
	if withoutLines {
		j.record(symbol.Attempt{
			Path: j.Binary.Name, Role: symbol.RoleJIT, Outcome: symbol.Unavailable,
			Detail: "the recording names this BPF program but holds no lines for it",
			Remedy: "compile the program with clang -g, record as root while it is loaded, and let perf record end normally",
		})
	}
}

func (j *job) generatedFromKallsyms() {
	if names := j.chooseKallsyms(nil); names != nil {
		for i, address := range j.Addresses {
			if s, sure := names.Loaded(address.Value); sure && kallsyms.IsGenerated(s.Module) {
				j.name(i, s, 0)
			}
		}
	}
	j.advise()
}
