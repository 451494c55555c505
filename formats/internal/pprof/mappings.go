package pprof

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

const (
	// kernelName is followed by the symbol that lies at the mapping's start.
	kernelName = "[kernel.kallsyms]"
	// jitDumpName is our name for generated code that a jitdump describes. A perf map must not name it later:
	// that has no times, and so would give the last code at an address for all earlier code there.
	jitDumpName = "[jitdump]"
	// kernelHalf is where the kernel's addresses begin on 64-bit machines.
	kernelHalf = 0xff00_0000_0000_0000
)

func (r *reader) readMappings() error {
	err := r.each(profileMapping, "mapping", func(message []byte) error {
		var v record
		if err := v.decode(message); err != nil {
			return err
		}
		m := classify(
			symbol.Binary{Name: strings.TrimSuffix(r.text(v[mappingFile]), " (deleted)"), BuildID: symbol.ParseBuildID(r.text(v[mappingBuildID]))},
			symbol.Mapping{Start: v[mappingStart], Limit: v[mappingLimit], Offset: v[mappingOffset]},
		)
		if m.Space == symbol.LinkTime && r.moduleRelative[m.Binary.Name] {
			m.Space = symbol.ModuleOffset
		}
		r.Mappings = append(r.Mappings, m)
		r.namesOnly = append(r.namesOnly, v[mappingHasFunctions] != 0 && v[mappingHasFilenames] == 0)
		return r.mappingIDs.add(v[mappingID])
	})
	if len(r.starts[profileMapping]) == 0 {
		r.Mappings = append(r.Mappings, classify(symbol.Binary{}, symbol.Mapping{}))
	}
	adoptRemappedCode(r.Mappings)
	if len(r.Mappings) > 0 && r.Mappings[0].Binary == (symbol.Binary{Kind: symbol.UserJIT}) {
		r.Mappings[0].Binary.Kind = symbol.UserFile // the first mapping is the program, even without a name
	}
	describeKernels(r.Profile)
	r.restoreKernelEnd()
	return err
}

// restoreKernelEnd gives back to a converted profile the kernel's size, by which a kallsyms of another build is told.
func (r *reader) restoreKernelEnd() {
	var start, end uint64
	if _, err := fmt.Sscanf(r.kernelExtent, "0x%x-0x%x", &start, &end); err != nil {
		return
	}
	for i := range r.Envs {
		if kernel := &r.Envs[i].Kernel; kernel.Anchor != "" && kernel.AnchorAddress == start {
			kernel.End = end
		}
	}
}

// mappingOf returns the mapping of a location that names this one.
func (r *reader) mappingOf(id uint64) model.MappingID {
	if len(r.starts[profileMapping]) == 0 {
		return 0
	}
	at, known := r.mappingIDs.find(id)
	// A placeholder stands for the program only in first place. Elsewhere it collects stray addresses.
	if !known || at > 0 && r.Mappings[at].Space == symbol.LinkTime && r.Mappings[at].Binary == (symbol.Binary{}) {
		return model.NoMapping
	}
	return model.MappingID(at)
}

// classify works out from its name and extent what a mapping holds.
func classify(binary symbol.Binary, m symbol.Mapping) model.Mapping {
	name := binary.Name
	placeholder := m.Start == 0 && m.Offset == 0 && (m.Limit == 0 || m.Limit == math.MaxUint64)
	inKernel := m.Start >= kernelHalf && name != "[vsyscall]"
	switch {
	case strings.HasPrefix(name, kernelName):
		binary.Kind = symbol.KernelImage
	case model.IsModuleFile(name), inKernel && strings.HasPrefix(name, "[") && name != "[bpf]":
		binary.Kind = symbol.KernelModule
	case inKernel && strings.HasPrefix(name, "bpf_"):
		binary.Kind = symbol.KernelJIT
		m.Code = &symbol.Code{Name: name}
	case inKernel:
		binary.Kind = symbol.KernelImage
	case perfMapPID(name) != 0:
		binary.Kind = symbol.UserJIT
		m.PID = perfMapPID(name)
	case binary.BuildID == "" && (model.IsAnonymous(name) || name == "" && !placeholder):
		binary.Kind = symbol.UserJIT
	case placeholder:
		m.Space = symbol.LinkTime
	}
	return model.Mapping{Binary: binary, Mapping: m}
}

// perfMapPID returns the process in a name like /tmp/perf-123.map, or 0.
func perfMapPID(name string) int {
	number, isPerf := strings.CutPrefix(model.BaseName(name), "perf-")
	number, isMap := strings.CutSuffix(number, ".map")
	if pid, err := strconv.Atoi(number); isPerf && isMap && err == nil {
		return max(pid, 0)
	}
	return 0
}

// adoptRemappedCode gives a file back the code that was moved to huge pages: anonymous memory that
// lies where the part of the file before a mapping belongs.
func adoptRemappedCode(mappings []model.Mapping) {
	byAddress := make([]*model.Mapping, len(mappings))
	for i := range mappings {
		byAddress[i] = &mappings[i]
	}
	slices.SortStableFunc(byAddress, func(a, b *model.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(byAddress); i++ {
		gap, after := byAddress[i-1], byAddress[i]
		size := after.Start - gap.Start
		if gap.Binary.Kind != symbol.UserJIT || after.Binary.Kind != symbol.UserFile || gap.Limit != after.Start || after.Offset < size {
			continue
		}
		if before := byAddress[max(i-2, 0)]; before.Binary != after.Binary || before.Start-before.Offset == after.Start-after.Offset {
			gap.Binary = after.Binary
			gap.Offset = after.Offset - size
		}
	}
}

// describeKernels fills in what the mappings say of the kernel. A merged profile may hold several
// boots: each then gets an environment of its own, and the modules stay in one that claims no boot.
func describeKernels(p *model.Profile) {
	type boot struct {
		id      symbol.BuildID
		anchor  string
		address uint64
	}
	envs := map[boot]int{}
	var modules []symbol.Module
	for i := range p.Mappings {
		m := &p.Mappings[i]
		if m.Binary.Kind == symbol.KernelModule {
			modules = append(modules, symbol.Module{Name: m.Binary.Name, BuildID: m.Binary.BuildID, Start: m.Start, Size: m.Limit - m.Start})
		}
		anchor, isKernel := strings.CutPrefix(m.Binary.Name, kernelName)
		if !isKernel {
			continue
		}
		b := boot{id: m.Binary.BuildID}
		// Where the recorder could not read the address, it left the start 0.
		if hidden := m.Start == 0 && (m.Limit == 0 || m.Limit >= kernelHalf); anchor != "" && !hidden {
			b.anchor = anchor
			b.address = m.Start
		}
		if envs[b] == 0 {
			env := p.Envs[0]
			env.Kernel = symbol.Kernel{BuildID: b.id, Anchor: b.anchor, AnchorAddress: b.address}
			envs[b] = len(p.Envs)
			p.Envs = append(p.Envs, env)
		}
		m.Env = envs[b]
	}
	if len(envs) == 1 {
		p.Envs = p.Envs[1:]
		for i := range p.Mappings {
			p.Mappings[i].Env = 0
		}
	}
	p.Envs[0].Kernel.Modules = modules
}
