package perf

import (
	"cmp"
	"math"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// A mapping is code as it was mapped. It enters the profile when a sample first touches it.
type mapping struct {
	model.Mapping
	id model.MappingID

	holder     *process     // of a file: a process that has it, a living one if possible
	samples    int64        // of a program: the samples of the processes that ran it
	files      *binaryFiles // of a file: nil until a stack is unwound through it
	jit        *jitCode
	bpfProgram uint32
}

func newMapping(binary symbol.Binary, start, limit, offset uint64) *mapping {
	place := symbol.Mapping{Space: symbol.RunTime, Start: start, Limit: limit, Offset: offset}
	return &mapping{Mapping: model.Mapping{Binary: binary, Mapping: place}, id: model.NoMapping}
}

// endOf returns the end of a range, which in old files can lie beyond 64 bits.
func endOf(start, size uint64) uint64 { return start + min(size, math.MaxUint64-start) }

// binaryOf returns a mapping's binary with the build ID that the capture gives for it so far.
func binaryOf(m *mapping, info *perfdata.Info) symbol.Binary {
	binary := m.Binary
	switch binary.Kind {
	case symbol.KernelImage:
		binary.BuildID = cmp.Or(binary.BuildID, info.KernelBuildID)
	case symbol.UserFile, symbol.KernelModule:
		binary.BuildID = cmp.Or(binary.BuildID, info.BuildIDs[binary.Name])
	}
	if binary.BuildID != "" {
		binary.Inode = 0
	}
	return binary
}

// export returns the mapping as the model has it.
func (m *mapping) export(info *perfdata.Info) model.Mapping {
	exported := m.Mapping
	exported.Binary = binaryOf(m, info)
	if m.holder != nil {
		exported.PID = max(int(m.holder.pid), 0)
	}
	if m.jit != nil {
		exported.JITDump = m.jit.dump
	}
	return exported
}

// exportMappings fills in the profile's mappings, with the busiest program first, where pprof looks for it.
func exportMappings(p *model.Profile, touched []*mapping, info *perfdata.Info) {
	var main model.MappingID
	for id, m := range touched {
		p.Mappings = append(p.Mappings, m.export(info))
		if m.samples > touched[main].samples {
			main = model.MappingID(id)
		}
	}
	if main == 0 {
		return
	}
	p.Mappings[0], p.Mappings[main] = p.Mappings[main], p.Mappings[0]
	for i := range p.Locations {
		switch l := &p.Locations[i]; l.Mapping {
		case 0:
			l.Mapping = main
		case main:
			l.Mapping = 0
		}
	}
}
