package otlpframes

import (
	"cmp"
	"path"
	"strings"

	"github.com/profsym/profsym/symbol"
)

const (
	kernelName = "[kernel.kallsyms]" // perf's name, which the name of the anchor symbol may follow

	maxName    = 4096 // PATH_MAX
	maxBuildID = 200  // hex digits; Go's ID has 166, and a file's name may have 255
)

// A Target is a mapping in the symbolizer's terms.
type Target struct {
	Binary  symbol.Binary
	Mapping symbol.Mapping
	// Anchor is, for the core kernel, the symbol at Mapping.Start. It is empty if that is unknown.
	Anchor string
	// FromProfiler says that the mapping follows the conventions of OpenTelemetry's eBPF profiler.
	FromProfiler bool
	// ByHash says that Binary.BuildID is an htlhash.
	ByHash bool
}

// Env returns all that the target tells of the recording machine.
func (t *Target) Env() symbol.Environment {
	if t.Binary.Kind != symbol.KernelImage {
		return symbol.Environment{}
	}
	return symbol.Environment{Kernel: symbol.Kernel{BuildID: t.Binary.BuildID, Anchor: t.Anchor, AnchorAddress: t.Mapping.Start}}
}

// TargetOf says what binary a mapping is of, for a location of this type, and how its addresses count.
func TargetOf(m *Mapping, frameType FrameType, addresses Addresses) Target {
	t := Target{
		Binary:       symbol.Binary{Name: m.Name[:min(len(m.Name), maxName)]},
		Mapping:      symbol.Mapping{Start: m.Start, Limit: m.Limit, Offset: m.Offset},
		FromProfiler: addresses == ProfilerAddresses || addresses == GuessAddresses && m.HTLHash != "",
	}
	if frameType == Kernel || strings.HasPrefix(m.Name, kernelName) || strings.HasSuffix(m.Name, ".ko") {
		t.Binary.BuildID = parseBuildID(m.GNUBuildID) // a kernel's htlhash is of no file
		t.placeInKernel()
		return t
	}
	t.Binary.BuildID = cmp.Or(parseBuildID(m.GNUBuildID), goBuildID(m.GoBuildID))
	if t.Binary.BuildID == "" {
		t.Binary.BuildID = parseBuildID(m.HTLHash)
		t.ByHash = t.Binary.BuildID != ""
	}
	if t.FromProfiler || m.Start == 0 && m.Limit == 0 && m.Offset == 0 {
		t.Mapping.Space = symbol.LinkTime
	}
	if m.AddressSpace == moduleOffsets {
		t.Mapping.Space = symbol.ModuleOffset
	}
	if m.Name == "linux-vdso.1.so" {
		t.Binary.Name = "[vdso]"
	}
	return t
}

func (t *Target) placeInKernel() {
	name := t.Binary.Name
	t.FromProfiler = t.FromProfiler && t.Mapping.Start == 0
	anchor, hasPerfName := strings.CutPrefix(name, kernelName)
	isImage := hasPerfName || strings.HasPrefix(path.Base(name), "vmlinux")
	switch {
	case isImage && t.FromProfiler:
		t.Binary.Kind = symbol.KernelImage
		t.Binary.Name = kernelName
		t.Anchor = "_text"
	case isImage:
		t.Binary.Kind = symbol.KernelImage
		if hasPerfName {
			t.Binary.Name = kernelName
			t.Anchor = anchor
		}
	case t.FromProfiler:
		t.Binary.Kind = symbol.KernelModule
		t.Binary.Name = "[" + path.Base(name) + "]"
	default:
		t.Binary.Kind = symbol.KernelModule
	}
}

func parseBuildID(text string) symbol.BuildID {
	if len(text) > maxBuildID {
		return ""
	}
	return symbol.ParseBuildID(text).Unique()
}

func goBuildID(text string) symbol.BuildID {
	if 2*len(text) > maxBuildID {
		return ""
	}
	return symbol.BuildIDOf([]byte(text)).Unique()
}
