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

// find returns the paths of a mapping's files that have a role.
func (f *finder) find(m *mapping, role symbol.Role) []string {
	if f.source == nil || f.err != nil {
		return nil
	}
	exported := m.export(f.info)
	result, err := f.source.Symbolize(f.ctx, symbol.Request{
		Env: f.environment(), Binary: exported.Binary, Mappings: []symbol.Mapping{exported.Mapping},
	})
	f.err = cmp.Or(f.err, err)
	var paths []string
	for _, attempt := range result.Attempts {
		if attempt.Used() && attempt.Role == role {
			paths = append(paths, attempt.Path)
		}
	}
	return paths
}
