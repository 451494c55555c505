package pprof

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
)

const jemallocMagic = "heap_v2/"

// parseJemalloc reads a heap_v2 profile that splitText has seen: after the header, an "@ addresses"
// line and its "t*:" line for each stack, then the memory map.
func parseJemalloc(ctx context.Context, content string) (*profile.Profile, error) {
	header, content, _ := strings.Cut(content, "\n")
	period, err := strconv.ParseInt(strings.TrimPrefix(header, jemallocMagic), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("no sampling period in %.40q", header)
	}
	p := &profile.Profile{
		DropFrames: model.JemallocDropFrames,
		Period:     period,
		PeriodType: &profile.ValueType{Type: "space", Unit: "bytes"},
		SampleType: []*profile.ValueType{
			{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
			{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
		},
	}
	locations := map[uint64]*profile.Location{}
	var stack *profile.Sample // nil at the first t* line, which is the sum of all
	for content != "" && ctx.Err() == nil {
		var line string
		line, content, _ = strings.Cut(content, "\n")
		if isMapHeading(line) {
			break
		}
		if addresses, ok := strings.CutPrefix(line, "@"); ok {
			stack = &profile.Sample{}
			stack.Location, err = jemallocStack(addresses, locations)
		} else if counts, ok := strings.CutPrefix(line, "t*:"); ok && stack != nil {
			stack.Value, err = jemallocCounts(counts, period)
			p.Sample = append(p.Sample, stack)
			stack = nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w in %.60q", err, line)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Without prof_accum the totals are all zero.
	if !slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.Value[0] != 0 }) {
		p.SampleType = p.SampleType[2:]
		for _, s := range p.Sample {
			s.Value = s.Value[2:]
		}
	}
	return p, p.ParseMemoryMap(strings.NewReader(content))
}

func jemallocStack(addresses string, locations map[uint64]*profile.Location) ([]*profile.Location, error) {
	var stack []*profile.Location
	for word := range strings.FieldsSeq(addresses) {
		address, err := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 64)
		if err != nil {
			return nil, errors.New("a bad address")
		}
		if locations[address] == nil {
			locations[address] = &profile.Location{Address: max(address, 1) - 1} // all are return addresses
		}
		stack = append(stack, locations[address])
	}
	return stack, nil
}

// jemallocCounts reads "objects: bytes [total objects: total bytes]" and returns the totals first.
func jemallocCounts(counts string, period int64) ([]int64, error) {
	words := strings.FieldsFunc(counts, func(r rune) bool { return strings.ContainsRune(" \t:[]", r) })
	var n [4]int64
	if len(words) < len(n) {
		return nil, errors.New("too few counts")
	}
	for i := range n {
		var err error
		n[i], err = strconv.ParseInt(words[i], 10, 64)
		if err != nil || n[i] < 0 {
			return nil, errors.New("a bad count")
		}
	}
	return append(unsample(n[2], n[3], period), unsample(n[0], n[1], period)...), nil
}

// unsample divides by the chance that an allocation of the mean size was sampled.
func unsample(objects, size, period int64) []int64 {
	if objects == 0 || size == 0 || period <= 1 {
		return []int64{objects, size}
	}
	chance := -math.Expm1(-float64(size) / float64(objects) / float64(period))
	scale := func(n int64) int64 { return int64(min(math.Round(float64(n)/chance), 1<<62)) }
	return []int64{scale(objects), scale(size)}
}
