package otlpframes

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// MappingOf describes a mapping of another format so that [TargetOf] finds its binary and its addresses again.
// Addresses of the space [symbol.RelativePC] must be written as run-time ones.
func MappingOf(binary symbol.Binary, from symbol.Mapping, kernel *symbol.Kernel) Mapping {
	m := Mapping{Name: binary.Name, Start: from.Start, Limit: from.Limit, Offset: from.Offset - from.StartOffset}
	id := binary.BuildID
	switch {
	case binary.Kind == symbol.KernelImage:
		m.Name = kernelName
		m.Offset = 0
		id = cmp.Or(id, kernel.BuildID)
		if kernel.Anchor != "" {
			m.Name += kernel.Anchor
			m.Start = kernel.AnchorAddress
		}
	case binary.Kind == symbol.KernelModule:
		m.Offset = 0
	case from.Space == symbol.LinkTime:
		m = Mapping{Name: m.Name}
	case from.Space == symbol.ModuleOffset:
		m = Mapping{Name: m.Name, AddressSpace: moduleOffsets}
	}
	if text, _ := hex.DecodeString(string(id)); isGoBuildID(string(text)) {
		m.GoBuildID = string(text)
	} else {
		m.GNUBuildID = string(id) // the conventions have no key for Mach-O's or Windows' IDs
	}
	return m
}

// isGoBuildID recognises the go command's form: hashes in base64, with slashes between them.
func isGoBuildID(text string) bool {
	const shortest = 41 // two hashes
	return len(text) >= shortest && strings.Contains(text, "/") && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// FrameTypeOf returns the attribute profile.frame.type for a kind of code, or "" if the kind does not tell.
func FrameTypeOf(kind symbol.Kind) string {
	switch {
	case kind.InKernel():
		return "kernel"
	case kind == symbol.UserFile:
		return "native"
	}
	return ""
}
