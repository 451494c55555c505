package formats

import (
	"slices"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

func TestWhichLocationsAreReturnAddresses(t *testing.T) {
	const user, kernel, nowhere = 0, 1, model.NoMapping
	mappings := []model.MappingID{user, user, user, nowhere, kernel, kernel, kernel, kernel}
	for name, c := range map[string]struct {
		unit   string
		stacks [][]model.LocationID
		want   []int
	}{
		"all but the leaf":                {"count", [][]model.LocationID{{0, 1, 2}}, []int{1, 2}},
		"in a heap profile, the leaf too": {"bytes", [][]model.LocationID{{0, 1}, {2}}, []int{0, 1, 2}},
		"nothing beyond junk":             {"count", [][]model.LocationID{{0, 3, 2}}, []int{3}},
		"not where the kernel was called": {"count", [][]model.LocationID{{4, 0, 1}}, []int{1}},
		"few of the interrupted places":   {"count", [][]model.LocationID{{4, 5, 6}, {4, 5, 7}}, []int{5, 6}},
	} {
		m := &model.Profile{
			Columns: []model.ValueType{{Unit: c.unit}}, Envs: make([]symbol.Environment, 1),
			Mappings: []model.Mapping{{Binary: symbol.Binary{Kind: symbol.UserFile}}, {Binary: symbol.Binary{Kind: symbol.KernelImage}}},
		}
		for _, mapping := range mappings {
			m.Locations = append(m.Locations, model.Location{Mapping: mapping, Address: 4})
		}
		for _, stack := range c.stacks {
			m.Stacks.Intern(stack)
		}
		var got []int
		for id, isCaller := range (&Profile{model: m}).findCallers() {
			if isCaller {
				got = append(got, id)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
