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
	files      *binaryFiles // of a file: nil until a stack is unwound through it
	code       codeSegment  // set with files, to spare most frames the search in them
	jit        *jitCode
	anonymous  *mapping // of a file whose code was moved to anonymous memory: that memory as generated code
	bpfProgram uint32

	isJava       bool // see isJavaCode
	isJITSymfile bool // of Java code: compiled, not bytecode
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
		binary.Device, binary.Inode, binary.Generation = 0, 0, 0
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
	if m.isJITSymfile {
		exported.Binary = symbol.Binary{Kind: symbol.UserJIT, Name: jitCacheName(m.Binary.Name)}
	}
	if m.jit != nil {
		exported.JITDump = m.jit.dump
	}
	return exported
}
