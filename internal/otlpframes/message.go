// Package otlpframes holds the rules for symbolizing the frames of an OTLP profiles message, for the
// command and the Collector's processor alike. It knows neither the wire format nor pdata.
//
// Copy a message's dictionary into a [Message], call [NewPlan], symbolize the plan's requests, and give
// the results to [Plan.Resolve]. The [Changes] say how to edit the dictionary; no index in the message moves.
//
// The rules:
//   - A binary is identified by its GNU build ID, else by Go's build ID, else by its htlhash.
//   - A mapping with an htlhash is from OpenTelemetry's eBPF profiler, whose user addresses are link-time ones, and
//     whose kernel addresses count from _text or a module's .text. Other producers send run-time addresses, as in pprof.
//   - That profiler takes 1 off every kernel address, which is wrong for a leaf and for a frame that was interrupted.
//     One location may also be a caller, so those stack entries get a new location.
//   - Its Go frames come without inlined calls and with doubtful lines, so the binary's answer replaces
//     them, even where that is that no function lies there.
//   - Interpreter frames, other frames that have lines, and frames whose binary is missing stay as they came.
//
// A request carries the sender's name for a binary, and no host or process. The store resolves a name inside the
// symbol paths and the sysroot, and with no sysroot on this machine. So a program with untrusted senders must
// set Confined in its options.
package otlpframes

import "github.com/profsym/profsym/symbol"

// The keys of the attributes that a [Message] is filled from.
const (
	GNUBuildIDKey = "process.executable.build_id.gnu"
	GoBuildIDKey  = "process.executable.build_id.go"
	HTLHashKey    = "process.executable.build_id.htlhash"
	FrameTypeKey  = "profile.frame.type"

	// AddressSpaceKey is our own attribute of a mapping whose addresses count from the binary's base, as Chrome's do.
	AddressSpaceKey = "profsym.address_space"
	moduleOffsets   = "module"

	oldHTLHashKey = "process.executable.build_id.profiling"
)

// A Message is what the rules need of a ProfilesDictionary. Its tables have the dictionary's indices, entry 0 included.
type Message struct {
	Mappings  []Mapping
	Locations []Location
	Stacks    []Stack
}

// A Mapping is an entry of the mapping table, with its build IDs as they were sent.
type Mapping struct {
	Name                 string
	Start, Limit, Offset uint64
	GNUBuildID           string
	GoBuildID            string
	HTLHash              string
	AddressSpace         string
}

// SetAttribute takes one of the mapping's string attributes, and ignores those that the rules do not need.
func (m *Mapping) SetAttribute(key, value string) {
	switch key {
	case GNUBuildIDKey:
		m.GNUBuildID = value
	case GoBuildIDKey:
		m.GoBuildID = value
	case HTLHashKey, oldHTLHashKey:
		m.HTLHash = value
	case AddressSpaceKey:
		m.AddressSpace = value
	}
}

// A Location is an entry of the location table.
type Location struct {
	Address uint64
	// Function is the system name, or else the name, of its last line's function; empty if it has none.
	Function string
	Mapping  int32
	Type     FrameType
	// HasLines says that one of its lines has a line number or a file. A name alone does not count.
	HasLines bool
}

// IsCode reports whether a location's address is one of machine code, given its target, which may be nil.
// 0 stands for no address, unless it counts from the start of a module's code.
func (l *Location) IsCode(t *Target) bool {
	return l.Type != Interpreted && (l.Address != 0 || t != nil && t.Binary.Kind == symbol.KernelModule && t.Mapping.Start == 0)
}

// A Stack is an entry of the stack table.
type Stack struct {
	Locations []int32 // leaf first; the plan does not change them
	Weight    float64 // of the samples that have it; it ranks the missing binaries
}

// FrameType is what the rules make of the attribute profile.frame.type.
type FrameType uint8

// The frame types.
const (
	Native      FrameType = iota // also a location without the attribute
	Kernel                       // the core kernel, a module or a BPF program
	Go                           // native code of a Go program
	Interpreted                  // any other type: the address is not one of machine code
)

// ParseFrameType reads a value of the attribute profile.frame.type.
func ParseFrameType(value string) FrameType {
	switch value {
	case "", "native", "rust":
		return Native
	case "kernel":
		return Kernel
	case "go":
		return Go
	}
	return Interpreted
}

// Options changes the rules. The zero value suits nearly every sender.
type Options struct {
	// Resymbolize also asks for the locations that already have lines.
	Resymbolize bool
	// Addresses overrides the guess at what kind of addresses a mapping has, which OTLP does not say.
	Addresses Addresses
}

// Addresses is a producer's way of counting addresses.
type Addresses uint8

// The ways of counting.
const (
	GuessAddresses    Addresses = iota // by whether the mapping has an htlhash
	ProfilerAddresses                  // as OpenTelemetry's eBPF profiler sends them
	RunTimeAddresses                   // as the processor saw them
)
