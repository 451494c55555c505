package binaries

import (
	"cmp"
	"math"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// query says how to find the files of a request.
func (p *Programs) query(request symbol.Request) (query Query) {
	binary := request.Binary
	query.Query = locate.Query{
		Name: binary.Name, BuildID: binary.BuildID.Unique(), Arch: cmp.Or(p.options.DefaultArch, request.Env.Arch),
		DSYMHints: p.hints(binary), NeedsCode: len(request.Addresses) == 0,
	}
	if p.options.PathFor != nil {
		if path := p.options.PathFor(binary); path != "" {
			query.Paths = append(query.Paths, path)
		}
	}
	recordedHere := p.recordedHere(request)
	if locate.IsVDSO(binary.Name) && p.Store.Finder.Config().Root == "" && (binary.BuildID != "" || recordedHere && !inLowMemory(request.Mappings)) {
		query.Paths = append(query.Paths, object.OwnVDSO)
	}
	if recordedHere {
		addRunning(&query.Query, request)
	}
	return query
}

// recordedHere reports whether this machine's own files are those of the recording.
func (p *Programs) recordedHere(request symbol.Request) bool {
	return p.Store.Finder.Config().Root == "" && host.Recorded(request.Env)
}

func (p *Programs) hints(binary symbol.Binary) []string {
	if p.options.DSYMHintsFor == nil {
		return p.options.DSYMHints
	}
	return slices.Concat(p.options.DSYMHintsFor(binary), p.options.DSYMHints)
}

// inLowMemory tells a 32-bit process, whose vdso is not ours.
func inLowMemory(mappings []symbol.Mapping) bool {
	return slices.ContainsFunc(mappings, func(m symbol.Mapping) bool { return m.Start <= math.MaxUint32 })
}

// addRunning adds what a few of the recorded processes that still run give access to: the roots of
// their containers, and the file itself if it has been deleted.
func addRunning(query *locate.Query, request symbol.Request) {
	const enough = 3
	asked, hasFile := map[int]bool{0: true}, false
	for _, m := range request.Mappings {
		if asked[m.PID] || len(query.Roots) == enough {
			continue
		}
		asked[m.PID] = true
		process, ok := host.FindProcess(request.Env, m.PID)
		if !ok {
			continue
		}
		if process.OwnMounts {
			query.Roots = append(query.Roots, locate.Root(process.Root))
		}
		if path := process.DeletedFile(query.Name, m.Start, m.Limit); path != "" && !hasFile {
			query.Paths = append(query.Paths, path)
			hasFile = true
		}
	}
}
