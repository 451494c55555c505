package perfdata

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/symbol"
)

// The features that are read.
const (
	featureTracingData = 1
	featureBuildIDs    = 2
	featureHostname    = 3
	featureOSRelease   = 4
	featureArch        = 6
	featureCPUCount    = 7
	featureEventDesc   = 12
	featureFolder      = 24
	featureBPFPrograms = 25
	featureBTF         = 26
	featurePMUCaps     = 28
	featureClock       = 29
)

// Info is what a capture says of itself. In the pipe form it grows as records are read.
type Info struct {
	eventTable
	OSRelease, Arch, Hostname string
	BigEndian                 bool

	// WallClock is the time of day at which the recording's clock showed ClockAtWall; zero if unknown.
	WallClock   time.Time
	ClockAtWall uint64

	KernelBuildID symbol.BuildID
	// BuildIDs has the ID of each path that samples hit. It is empty for a path that is listed with several.
	BuildIDs map[string]symbol.BuildID

	// BranchDepth is how many last branch records the processor has.
	BranchDepth int
	Simpleperf  Simpleperf

	onlineCPUs int  // 0 if unknown
	allThreads bool // the recording was of CPUs, not of chosen threads

	bpfPrograms map[uint32][]byte // by ID: lengths, struct bpf_prog_info and its arrays
	btf         map[uint32]*btfBlob

	Gaps Gaps
}

// Gaps is what was missing from a capture, or passed over.
type Gaps struct {
	Unfinished     bool   // perf never completed the header
	Cut            bool   // the data ends before it should
	BadFeatures    int    // sections that are cut off or damaged
	UnknownRecords int64  // records of types that are newer than this package
	AuxBytes       uint64 // hardware trace data
	PartOfFolder   bool   // the samples are in files beside this one
	Unordered      bool   // records were released before their order was certain
}

func newInfo() Info {
	return Info{
		eventTable:  eventTable{byID: map[uint64]*Event{}},
		BranchDepth: 32, // since Skylake; perf before 5.8 does not say
		BuildIDs:    map[string]symbol.BuildID{},
		bpfPrograms: map[uint32][]byte{},
		btf:         map[uint32]*btfBlob{},
	}
}

// readFeature takes in one feature section. A damaged one is counted, since samples can do without it.
func (info *Info) readFeature(feature uint64, section []byte) {
	c := binread.New(section, info.BigEndian)
	switch feature {
	case featureTracingData:
		info.readTracingData(&c)
	case featureCPUCount:
		c.Skip(4) // those available
		info.onlineCPUs = int(c.U32())
	case featureBuildIDs:
		for c.Len() > 0 {
			var entry Record
			size, whole := cutRecord(c.Rest(), info.BigEndian, &entry)
			c.Skip(uint64(size))
			if !whole || info.readBuildID(&entry) != nil {
				c.Fail()
			}
		}
	case featureHostname:
		info.Hostname = sizedText(&c)
	case featureOSRelease:
		info.OSRelease = sizedText(&c)
	case featureArch:
		info.Arch = sizedText(&c)
	case featureEventDesc:
		info.readEventNames(&c)
	case featureBPFPrograms:
		info.readBPFPrograms(&c)
	case featureBTF:
		for count := c.U32(); count > 0 && !c.Failed(); count-- {
			id := c.U32()
			info.btf[id] = &btfBlob{raw: bytes.Clone(c.Bytes(uint64(c.U32())))}
		}
	case featureClock:
		c.Skip(8) // version and clock ID
		wall, clock := c.U64(), c.U64()
		if !c.Failed() {
			info.WallClock, info.ClockAtWall = time.Unix(0, int64(wall)), clock
		}
	case featurePMUCaps:
		info.readPMUCaps(&c)
	case featureFile:
		info.readSavedFiles(&c, parseFileStruct)
	case featureFile2:
		info.readSavedFiles(&c, parseFileFeature)
	case featureMetaInfo:
		info.readMetaInfo(&c)
	}
	if c.Failed() && len(section) > 0 {
		info.Gaps.BadFeatures++
	}
}

// IsSystemWide reports whether an event was recorded for all threads on all CPUs. perf before 4.15
// does not list its threads, so the caller says whether it has seen a sample of the idle task.
func (info *Info) IsSystemWide(e *Event, sampledIdle bool) bool {
	return (info.allThreads || sampledIdle) && e.counters >= info.onlineCPUs
}

// readPMUCaps reads HEADER_CPU_PMU_CAPS.
func (info *Info) readPMUCaps(c *binread.Cursor) {
	for count := c.U32(); count > 0 && !c.Failed(); count-- {
		name := sizedText(c)
		value, _ := strconv.Atoi(sizedText(c)) // 0 if it is no number
		if name == "branches" && value > 0 {
			info.BranchDepth = value
		}
	}
}

func sizedText(c *binread.Cursor) string { return text(c.Bytes(uint64(c.U32()))) }

// readBuildID reads a struct perf_record_header_build_id.
func (info *Info) readBuildID(r *Record) error {
	c := r.cursor()
	c.Skip(4) // pid
	field := c.Bytes(24)
	if c.Failed() || r.Mode() == ModeOther {
		return c.Err()
	}
	size := byte(maxBuildIDSize)
	if r.misc&miscBuildIDSize != 0 {
		size = min(size, field[maxBuildIDSize])
	}
	id, path := symbol.BuildIDOf(field[:size]), text(c.Rest())
	if r.Mode() == ModeKernel && namesKernelImage(path) {
		info.KernelBuildID = id
	} else if earlier, listed := info.BuildIDs[path]; listed && earlier != id {
		info.BuildIDs[path] = ""
	} else {
		info.BuildIDs[path] = id
	}
	return nil
}

// KernelName starts the name of the core kernel's mapping; its anchor symbol follows.
const KernelName = "[kernel.kallsyms]"

// namesKernelImage tells the kernel, which perf lists under its vmlinux if it found one, from modules and BPF.
func namesKernelImage(path string) bool {
	base := path[strings.LastIndexByte(path, '/')+1:]
	return strings.HasPrefix(path, KernelName) || strings.HasPrefix(base, "vmlinu") && !strings.Contains(base, ".ko")
}

func (info *Info) readEventNames(c *binread.Cursor) {
	count, attrSize := int(c.U32()), c.U32()
	for i := 0; i < count && !c.Failed(); i++ {
		c.Skip(uint64(attrSize))
		idCount := c.U32()
		name := sizedText(c)
		ids := c.Sub(8 * uint64(idCount))
		if event := info.EventByID(ids.U64()); event != nil {
			event.name = name
		} else if count == len(info.Events) {
			info.Events[i].name = name
		}
	}
}

// readPerfRecord takes in the records by which the pipe form tells what a file has in its header.
func (info *Info) readPerfRecord(r *Record) error {
	c := r.cursor()
	switch r.Type {
	case typeAttr:
		size := binread.At(r.body, 4, r.big)
		event, err := parseEvent(c.Bytes(uint64(max(size.U32(), firstAttrSize))), r.big)
		if err != nil {
			return err
		}
		return info.add(event, c)
	case typeEventName:
		config := c.U64()
		unnamed := func(e *Event) bool { return e.kind == kindTracepoint && e.config == config && e.name == "" }
		if i := slices.IndexFunc(info.Events, unnamed); i >= 0 {
			info.Events[i].name = text(c.Rest())
		}
	case typeEventUpdate:
		const updateName = 2
		if what, event := c.U64(), info.EventByID(c.U64()); what == updateName && event != nil {
			event.name = text(c.Rest())
		}
	case typeTracingData:
		info.readFeature(featureTracingData, r.body)
	case typeThreadMap:
		info.allThreads = r.word(0) == 1 && int32(r.word(8)) == -1 // one entry, whose PID is -1
	case typeBuildID:
		return info.readBuildID(r)
	case typeFeature:
		feature := c.U64()
		info.readFeature(feature, c.Rest())
	}
	return c.Err()
}
