package perf

import (
	"context"
	"testing"

	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

// perfMaps has the name at each address of each process that wrote a map.
type perfMaps map[int]map[uint64]string

func (m perfMaps) Symbolize(_ context.Context, r symbol.Request) (result symbol.Result, _ error) {
	if m[r.Mappings[0].PID] != nil {
		result.Attempts = []symbol.Attempt{{Role: symbol.RoleJIT, Outcome: symbol.OK, Path: "map"}}
	}
	return result, nil
}

func TestAChildsOwnMapComesBeforeItsParents(t *testing.T) {
	s := newScript(little)
	s.mmap(5, 0x1000, 0x1000, "//anon")
	s.fork(5, 6)
	s.fork(5, 7)
	s.fork(6, 8)
	for pid := range int32(4) {
		s.sample(5+pid, userMark, 0x1020, 0x1011)
	}
	names := perfMaps{5: {0x1010: "before", 0x1020: "parent"}, 6: {0x1020: "child"}}
	options := modeltest.ReadOptions()
	options.Binaries = names
	p := read(t, s.data, options)
	for i := range p.Locations {
		if l := &p.Locations[i]; names[p.Mappings[l.Mapping].PID][l.Address] != "" {
			l.Frames = []symbol.Frame{{LinkageName: names[p.Mappings[l.Mapping].PID][l.Address]}}
		}
	}
	p.Settle()
	var got []string
	for _, tick := range ticksOf(t, p) {
		for _, id := range p.Stacks.At(tick.Stack) {
			got = append(got, p.Locations[id].Frames[0].LinkageName)
		}
	}
	check(t, "names", got, []string{"parent", "before", "child", "before", "parent", "before", "child", "before"})
}
