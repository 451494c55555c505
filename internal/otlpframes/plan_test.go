package otlpframes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/symbol"
)

const hash = "00112233445566778899aabbccddeeff"

// answerAll names each address after its binary and value, but for those of one binary.
func answerAll(p *Plan, missing string) []symbol.Result {
	results := make([]symbol.Result, len(p.Requests))
	for i, request := range p.Requests {
		for _, a := range request.Addresses {
			if request.Binary.Name != missing {
				results[i].Frames = append(results[i].Frames, at(request.Binary.Name, a.Value))
			}
		}
	}
	return results
}

func at(binary string, address uint64) []symbol.Frame {
	return []symbol.Frame{{LinkageName: fmt.Sprintf("%s+%d", binary, address), File: "a.c", Line: 1}}
}

func resolve(t *testing.T, m *Message, missing string) *Changes {
	t.Helper()
	p, err := NewPlan(m, Options{})
	if err != nil {
		t.Fatal(err)
	}
	changes, err := p.Resolve(answerAll(p, missing))
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func TestLeavesAndInterruptedFramesGetTheirOwnLocation(t *testing.T) {
	m := &Message{
		Mappings: []Mapping{{}, {Name: "vmlinux", GNUBuildID: "AB12", HTLHash: hash}, {Name: "xfs", GNUBuildID: "cd34", HTLHash: hash}},
		Locations: []Location{
			{},
			{Mapping: 1, Type: Kernel, Address: 10},
			{Mapping: 1, Type: Kernel, Address: 20},
			{Mapping: 2, Type: Kernel, Address: 30},
			{Mapping: 1, Type: Kernel, Address: 40, HasLines: true},
		},
		Stacks: []Stack{{}, {Locations: []int32{1, 2, 3, 1}}, {Locations: []int32{4, 3}}},
	}
	m.Locations[1].Function = "work"
	m.Locations[2].Function = "asm_sysvec_apic_timer_interrupt"
	want := &Changes{
		Added:  []Added{{From: 1, Address: 11, Frames: at(kernelName, 11)}, {From: 3, Address: 31, Frames: at("[xfs]", 31)}},
		Frames: [][]symbol.Frame{nil, at(kernelName, 10), at(kernelName, 20), at("[xfs]", 30), nil},
		Moves:  []Move{{Stack: 1, Depth: 0, Location: 5}, {Stack: 1, Depth: 2, Location: 6}},
		Counts: Counts{Lines: 5, Kept: 1},
	}
	if diff := cmp.Diff(want, resolve(t, m, "")); diff != "" {
		t.Error(diff)
	}
}

func TestWhichFramesStay(t *testing.T) {
	m := &Message{
		Mappings: []Mapping{{}, {Name: "app", HTLHash: hash}, {Name: "lost", GNUBuildID: "ab12", HTLHash: hash}},
		Locations: []Location{
			{},
			{Mapping: 1, Address: 1},
			{Mapping: 1, Address: 2, Type: Go, HasLines: true},
			{Mapping: 1, Address: 3, HasLines: true},
			{Mapping: 1, Address: 4, Type: ParseFrameType("cpython")},
			{Address: 5, Type: Kernel},
			{Mapping: 2, Address: 6, Type: Go, HasLines: true},
			{Mapping: 1, Address: 7}, // in no stack
		},
		Stacks: []Stack{{}, {Locations: []int32{1, 2, 3, 4, 5, 6}, Weight: 3}, {Locations: []int32{6}, Weight: 4}},
	}
	want := &Changes{
		Frames:  [][]symbol.Frame{1: at("app", 1), 2: at("app", 2), 7: nil},
		Counts:  Counts{Lines: 2, Unresolved: 1, Kept: 3},
		Missing: []Missing{{Request: 1, Locations: 1, Weight: 7}},
	}
	if diff := cmp.Diff(want, resolve(t, m, "lost")); diff != "" {
		t.Error(diff)
	}
}

func TestIdentityAndAddressSpace(t *testing.T) {
	for _, c := range []struct {
		mapping   Mapping
		addresses Addresses
		id        symbol.BuildID
		space     symbol.Space
	}{
		{Mapping{GNUBuildID: "AB12", GoBuildID: "a/b", HTLHash: hash, Limit: 9}, GuessAddresses, "ab12", symbol.LinkTime},
		{Mapping{GoBuildID: "a/b", HTLHash: hash, Limit: 9}, GuessAddresses, "612f62", symbol.LinkTime},
		{Mapping{GoBuildID: "redacted", HTLHash: hash, Limit: 9}, GuessAddresses, hash, symbol.LinkTime},
		{Mapping{GNUBuildID: "../../x", HTLHash: hash, Limit: 9}, RunTimeAddresses, hash, symbol.RunTime},
		{Mapping{GNUBuildID: strings.Repeat("ab", 200), Limit: 9}, GuessAddresses, "", symbol.RunTime},
		{Mapping{GNUBuildID: "ab12", Limit: 9}, ProfilerAddresses, "ab12", symbol.LinkTime},
	} {
		got := TargetOf(&c.mapping, Native, c.addresses)
		if got.Binary.BuildID != c.id || got.Mapping.Space != c.space {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestBadIndices(t *testing.T) {
	for _, m := range []Message{
		{Locations: []Location{{Mapping: 1}}},
		{Mappings: make([]Mapping, 2), Locations: []Location{{Mapping: -1}}},
		{Locations: make([]Location, 2), Stacks: []Stack{{Locations: []int32{1, 2}}}},
		{Locations: make([]Location, 2), Stacks: []Stack{{Locations: []int32{-1}}}},
	} {
		if _, err := NewPlan(&m, Options{}); err == nil {
			t.Errorf("%+v was accepted", m)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	const locations, depth = 2000, 20
	m := &Message{Mappings: []Mapping{{}, {Name: "vmlinux", GNUBuildID: "ab12", HTLHash: hash}}}
	for i := range 20 {
		m.Mappings = append(m.Mappings, Mapping{Name: fmt.Sprint("lib", i), GNUBuildID: fmt.Sprintf("%040x", i+1), HTLHash: hash})
	}
	for i := range locations {
		l := Location{Mapping: int32(2 + i%20), Address: uint64(i)}
		if i%4 == 0 {
			l = Location{Mapping: 1, Address: uint64(i), Type: Kernel}
		}
		m.Locations = append(m.Locations, l)
	}
	for i := range locations / 3 {
		stack := make([]int32, depth)
		for j := range stack {
			stack[j] = int32((3*i + j) % locations)
		}
		m.Stacks = append(m.Stacks, Stack{Locations: stack, Weight: 1})
	}
	p, _ := NewPlan(m, Options{})
	results := answerAll(p, "")
	for b.Loop() {
		p, _ = NewPlan(m, Options{})
		_, _ = p.Resolve(results)
	}
	b.ReportMetric(float64(b.N*locations)/b.Elapsed().Seconds(), "locations/s")
}

func TestOnlyACompleteResultRemovesGoLines(t *testing.T) {
	m := &Message{
		Mappings:  []Mapping{{}, {Name: "app", HTLHash: hash}},
		Locations: []Location{{}, {Mapping: 1, Address: 1, Type: Go, HasLines: true}, {Mapping: 1, Address: 2, Type: Go, HasLines: true}},
		Stacks:    []Stack{{}, {Locations: []int32{1, 2}}},
	}
	p, err := NewPlan(m, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, attempts := range [][]symbol.Attempt{nil, {{Outcome: symbol.OK}}} {
		changes, err := p.Resolve([]symbol.Result{{Frames: [][]symbol.Frame{at("app", 1), nil}, Attempts: attempts}})
		if err != nil || (changes.Frames[2] == nil) != (attempts == nil) || len(changes.Frames[2]) != 0 {
			t.Errorf("with %v: %+v, %v", attempts, changes, err)
		}
	}
}
