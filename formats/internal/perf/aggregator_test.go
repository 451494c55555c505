package perf

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/binread"
)

// The capture fills more batches than there are, and more than one job of rows.
func TestTotalsOfManySamples(t *testing.T) {
	type row struct {
		pid  int
		leaf uint64
	}
	random := rand.New(rand.NewPCG(1, 2))
	s := newScript(binary.LittleEndian, attr{Fields: basicFields}, attr{Fields: basicFields})
	s.name(0, "first")
	s.name(1, "second")
	want := map[row][2]int64{}
	for range (maxBatches + 2) * batchSamples {
		r, event, period := row{1 + random.IntN(3), 0x1000 + random.Uint64N(4000)}, random.IntN(2), 1+random.Uint64N(3)
		s.sampleAt(event, int32(r.pid), r.leaf, period, userMark, r.leaf, 0x9000)
		periods := want[r]
		periods[event] += int64(period)
		want[r] = periods
	}
	for _, totalsOnly := range []bool{false, true} {
		options := modeltest.ReadOptions()
		options.TotalsOnly = totalsOnly
		p := read(t, s.data, options)
		column := func(name string) int {
			return slices.IndexFunc(p.Columns, func(c model.ValueType) bool { return c.Name == name })
		}
		got := map[row][2]int64{}
		for _, sample := range p.Samples {
			r := row{p.Tasks[sample.Task].PID, p.Locations[p.Stacks.At(sample.Stack)[0]].Address}
			got[r] = [2]int64{sample.Values[column("first_event")], sample.Values[column("second_event")]}
		}
		check(t, "samples", len(p.Samples), len(want))
		for r, periods := range want {
			if got[r] != periods {
				t.Fatalf("%+v has the periods %v, want %v", r, got[r], periods)
			}
		}
		check(t, "no timeline", p.Timeline == nil, totalsOnly)
	}
}

// A share of the time makes the reader map the capture, and so read it ahead on another goroutine.
func TestReadingAhead(t *testing.T) {
	const samples = 30000
	options := modeltest.ReadOptions()
	options.Filter.Times = []model.TimeRange{{Relative: true, ToFraction: 1}}
	capture := func(damagedAt int) []byte {
		s := newScript(binary.LittleEndian)
		for i := range samples {
			s.sample(1, userMark, 0x1000+uint64(i%7))
			if i%10000 == 5000 {
				s.record(68, 0) // PERF_RECORD_FINISHED_ROUND
				s.name(0, "renamed")
			}
			if i == damagedAt {
				s.record(9, inUser, uint64(1), uint64(0x1000), int32(1), int32(1), s.time) // it ends after its time
			}
		}
		return s.data
	}
	p := read(t, capture(-1), options)
	check(t, "events", p.Events, []string{"renamed"})
	timeline := timelineOf(t, p)
	check(t, "samples", len(timeline), samples)
	for i, timed := range timeline {
		if leaf := p.Locations[p.Stacks.At(timed.Stack)[0]].Address; leaf != 0x1000+uint64(i%7) {
			t.Fatalf("sample %d is at %#x", i, leaf)
		}
	}
	if _, err := Read(t.Context(), modeltest.Input(t, capture(10)), options); !errors.Is(err, binread.ErrTruncated) {
		t.Errorf("a damaged sample gives %v", err)
	}
}
