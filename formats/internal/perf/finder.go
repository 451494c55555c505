package perf

import (
	"cmp"
	"context"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// A finder asks for the files that reading itself needs, for as long as one capture is read.
type finder struct {
	ctx         context.Context
	source      symbol.Symbolizer // may be nil
	info        *perfdata.Info
	environment func() symbol.Environment
	err         error // the first failure of the source, which fails the reading at its end
}

func (f *finder) ask(m *mapping, addresses ...symbol.Address) symbol.Result {
	if f.source == nil || f.err != nil {
		return symbol.Result{}
	}
	exported := m.export(f.info)
	result, err := f.source.Symbolize(f.ctx, symbol.Request{
		Env: f.environment(), Binary: exported.Binary, Mappings: []symbol.Mapping{exported.Mapping}, Addresses: addresses,
	})
	f.err = cmp.Or(f.err, err)
	return result
}

// nameOf returns the name of the function at an address, or "".
func (f *finder) nameOf(m *mapping, address uint64) string {
	if frames := f.ask(m, symbol.Address{Value: address}).Frames; len(frames) > 0 && len(frames[0]) > 0 {
		return frames[0][0].LinkageName
	}
	return ""
}

// find returns the paths of a mapping's files that have a role.
func (f *finder) find(m *mapping, role symbol.Role) []string {
	var paths []string
	for _, attempt := range f.ask(m).Attempts {
		if attempt.Used() && attempt.Role == role {
			paths = append(paths, attempt.Path)
		}
	}
	return paths
}
