package perf

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// upperHalf is where the kernels of nearly all 64-bit machines live, and no user code.
const upperHalf = 1 << 63

const (
	maxModules = 1 << 14 // a distribution builds fewer than half as many
	maxLoading = 1 << 10 // a BPF program has at most 256 functions
)

// kernel follows the code in the kernel's address space.
type kernel struct {
	image   *mapping // also takes what nothing else claims
	anchor  string
	end     uint64 // of the image, as recorded
	modules []*mapping
	sorted  bool // whether modules are in the order of their starts

	generated *region              // BPF programs and trampolines, as they are now
	loading   map[int32][]*mapping // by thread: generated code that awaits the BPF_EVENT with its program's ID
}

func newKernel() kernel {
	image := newMapping(symbol.Binary{Kind: symbol.KernelImage, Name: perfdata.KernelName}, 0, 0, 0)
	return kernel{image: image, loading: map[int32][]*mapping{}}
}

func (k *kernel) mmap(m perfdata.Mmap) error {
	name, limit := string(m.Name), endOf(m.Start, m.Size)
	if anchor, isImage := strings.CutPrefix(name, perfdata.KernelName); isImage {
		// Old files have nonsense for the start. The offset is always the anchor's address.
		k.anchor, k.end = anchor, limit
		k.image.Binary.Name, k.image.Binary.BuildID = name, m.BuildID
		k.image.Start, k.image.Limit, k.image.Offset = cmp.Or(m.Offset, m.Start), limit, m.Offset
	} else if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "[") { // not x86's entry trampolines
		binary := symbol.Binary{Kind: symbol.KernelModule, Name: name, BuildID: m.BuildID}
		k.modules, k.sorted = append(k.modules, newMapping(binary, m.Start, limit, 0)), false
	}
	if len(k.modules) > maxModules {
		return fmt.Errorf("more than %d kernel modules are mapped", maxModules)
	}
	return nil
}

func (k *kernel) ksymbol(s perfdata.Ksymbol, tid int32) {
	var life *mapping
	limit := endOf(s.Start, s.Size)
	if !s.Removed {
		life = newMapping(symbol.Binary{Kind: symbol.KernelJIT, Name: s.Name}, s.Start, limit, 0)
		life.Code = &symbol.Code{Name: s.Name}
		waiting := k.loading[tid] // no event ever comes for a trampoline
		k.loading[tid] = append(waiting[max(0, len(waiting)-maxLoading):], life)
	}
	k.generated = k.generated.with(s.Start, limit, life)
}

func (k *kernel) bpfEvent(e perfdata.BPFEvent, tid int32) {
	if e.IsLoad {
		for _, life := range k.loading[tid] {
			life.bpfProgram = e.Program
		}
		delete(k.loading, tid)
	}
}

// find returns the mapping of a kernel address, given the generated code of the sample's moment.
func (k *kernel) find(address uint64, generated *region) *mapping {
	if r := generated.find(address); r != nil {
		return r.mapping
	}
	if !k.sorted {
		slices.SortStableFunc(k.modules, func(a, b *mapping) int { return cmp.Compare(a.Start, b.Start) })
		k.sorted = true
	}
	// Since Linux 6.4 a module's size can reach over its neighbours, so the nearest start wins.
	if len(k.modules) > 0 && address >= k.modules[0].Start {
		i := sort.Search(len(k.modules), func(i int) bool { return k.modules[i].Start > address })
		if module := k.modules[i-1]; address < module.Limit {
			return module
		}
	}
	if k.excludes(address) {
		return nil
	}
	return k.image
}

// excludes reports whether an address cannot be the kernel's.
func (k *kernel) excludes(address uint64) bool {
	return address == 0 || address < upperHalf && k.image.Start >= upperHalf
}

func (k *kernel) describe(info *perfdata.Info) symbol.Kernel {
	described := symbol.Kernel{BuildID: binaryOf(k.image, info).BuildID}
	if k.anchor != "" && k.image.Offset != 0 { // a user who may not see kernel addresses records 0
		described.Anchor, described.AnchorAddress, described.End = k.anchor, k.image.Offset, k.end
	}
	for _, m := range k.modules {
		described.Modules = append(described.Modules, symbol.Module{
			Name: m.Binary.Name, BuildID: binaryOf(m, info).BuildID, Start: m.Start, Size: m.Limit - m.Start,
		})
	}
	slices.SortStableFunc(described.Modules, func(a, b symbol.Module) int { return cmp.Compare(a.Start, b.Start) })
	return described
}

// addBPFLines gives each life of generated code its part of its program's line table.
func addBPFLines(mappings []*mapping, info *perfdata.Info) {
	tables := map[uint32][]symbol.CodeLine{}
	for _, m := range mappings {
		if m.bpfProgram == 0 {
			continue
		}
		lines, known := tables[m.bpfProgram]
		if !known {
			lines = info.BPFLines(m.bpfProgram)
			tables[m.bpfProgram] = lines
		}
		from := func(address uint64) int {
			return sort.Search(len(lines), func(i int) bool { return lines[i].Address >= address })
		}
		m.Code.Lines = slices.Clip(lines[from(m.Start):from(m.Limit)])
	}
}
