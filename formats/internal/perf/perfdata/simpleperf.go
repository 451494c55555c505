package perfdata

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
)

// This file and savedfiles.go read what Android's simpleperf adds to the format.
// Layouts follow its record.h, record_file_format.h and record_file.proto.

// simpleperf's feature sections.
const (
	featureFile     = 128
	featureMetaInfo = 129
	featureFile2    = 132
)

// simpleperf's records. Their header has the upper half of the size in place of misc.
const (
	typeKernelSymbols     Type = 32769
	typeSplit             Type = 32772 // a part of a record above 64 KiB
	typeSplitEnd          Type = 32773
	typeEventIDs          Type = 32774
	typeSimpleperfTracing Type = 32777
	firstSimpleperfType        = typeKernelSymbols
	lastSimpleperfType    Type = 32778
)

// maxSplitRecord bounds a record that comes in parts. The largest is a kallsyms of some 20 MB.
const maxSplitRecord = 256 << 20

// Simpleperf is what only a capture of simpleperf says. It is zero for any other.
type Simpleperf struct {
	// HasMetaInfo is set for every capture since Android 9. Its records are written in the order
	// in which they apply, and the callers in its callchains are already moved back into their calls.
	HasMetaInfo  bool
	TracesOffCPU bool   // recorded with --trace-offcpu
	LostSamples  uint64 // dropped by simpleperf itself, which no PERF_RECORD_LOST reports

	Files    map[string]*SavedFile // by the name of their mappings
	Kallsyms *SavedFile            // the whole list, as --no-dump-symbols saves it; may be nil

	split []byte // the parts of a record so far
}

func (info *Info) readMetaInfo(c *binread.Cursor) {
	info.Simpleperf.HasMetaInfo = true
	for c.Len() > 0 && !c.Failed() {
		key := string(c.CString())
		value := string(c.CString())
		switch key {
		case "trace_offcpu":
			info.Simpleperf.TracesOffCPU = value == "true"
		case "event_type_info":
			info.nameEventTypes(value)
		case "record_stat":
			_, count, _ := strings.Cut(value, "userspace_lost_samples=")
			count, _, _ = strings.Cut(count, ",")
			info.Simpleperf.LostSamples, _ = strconv.ParseUint(count, 10, 32) // 0 if there is none
		}
	}
}

// nameEventTypes takes lines of "name,type,config". The generic events keep the names that perf gives them.
func (info *Info) nameEventTypes(lines string) {
	names := map[string]string{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, numbers, _ := strings.Cut(line, ",")
		names[numbers] = name
	}
	for _, e := range info.Events {
		if e.kind != kindHardware && e.kind != kindSoftware && e.name == "" {
			e.name = names[strconv.FormatUint(uint64(e.kind), 10)+","+strconv.FormatUint(e.config, 10)]
		}
	}
}

// readSimpleperfRecord takes in one of simpleperf's records. The rest serve only to debug its unwinder:
// it writes the callchains that it has joined into the samples themselves.
func (info *Info) readSimpleperfRecord(r *Record) error {
	s, c := &info.Simpleperf, r.cursor()
	switch r.Type {
	case typeSplit:
		if len(s.split) > maxSplitRecord {
			c.Fail()
		}
		s.split = append(s.split, c.Rest()...)
	case typeSplitEnd:
		c = binread.New(s.split, r.big)
		s.split = nil
		whole := Record{Type: Type(c.U32()), big: r.big}
		c.Skip(4) // the size
		whole.body = c.Rest()
		if !c.Failed() && whole.Type != typeSplit && whole.Type != typeSplitEnd {
			return info.readSimpleperfRecord(&whole)
		}
	case typeKernelSymbols:
		s.Kallsyms = parseKallsyms(c.Bytes(uint64(c.U32())))
	case typeTracingData, typeSimpleperfTracing:
		info.readFeature(featureTracingData, c.Bytes(uint64(c.U32())))
	case typeEventIDs: // of the counters on a CPU that came online
		for count := c.U64(); count > 0 && !c.Failed(); count-- {
			index := c.U64()
			id := c.U64()
			if index < uint64(len(info.Events)) {
				info.byID[id] = info.Events[index]
			}
		}
	}
	return c.Err()
}

// holdsTracingData reports whether a PERF_RECORD_HEADER_TRACING_DATA has its data inside, as old
// simpleperf wrote it, and not after it.
func (r *Record) holdsTracingData() bool {
	return len(r.body) > 4 && bytes.HasPrefix(r.body[4:], []byte(tracingMagic))
}
