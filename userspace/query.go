package userspace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// query says how to find the files of a request.
func (s *Symbolizer) query(request symbol.Request) locate.Query {
	binary := request.Binary
	query := locate.Query{
		Name: binary.Name, BuildID: binary.BuildID, Arch: cmp.Or(s.options.DefaultArch, request.Env.Arch),
		DSYMHints: s.hints(binary), Thorough: len(request.Addresses) == 0,
		Fits: func(file *object.File) error { return fits(file, request) },
		NeedsCode: func(debug *object.File) bool {
			return slices.ContainsFunc(request.Addresses, func(a symbol.Address) bool {
				address, ok := debug.LinkAddress(&request.Mappings[a.Mapping], a.Value)
				return ok && native.InPLT(debug, address)
			})
		},
	}
	if s.options.PathFor != nil {
		if path := s.options.PathFor(binary); path != "" {
			query.Paths = append(query.Paths, path)
		}
	}
	if s.finder.Config().Root != "" {
		return query
	}
	if locate.IsVDSO(binary.Name) && (binary.BuildID != "" || host.Recorded(request.Env) && !inLowMemory(request.Mappings)) {
		query.Paths = append(query.Paths, object.OwnVDSO)
	}
	if host.Recorded(request.Env) {
		query.Replaced = func(modified time.Time) error { return replaced(modified, request) }
		addRunning(&query, request)
	}
	return query
}

func (s *Symbolizer) hints(binary symbol.Binary) []string {
	if s.options.DSYMHintsFor == nil {
		return s.options.DSYMHints
	}
	return slices.Concat(s.options.DSYMHintsFor(binary), s.options.DSYMHints)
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
			query.Paths, hasFile = append(query.Paths, path), true
		}
	}
}

// replaced refuses a file of the recording machine that came after the recorded one.
func replaced(modified time.Time, request symbol.Request) error {
	switch end := request.Env.End; {
	case strings.HasSuffix(request.Binary.Name, host.DeletedMark):
		return errors.New("that one had been deleted")
	case !end.IsZero() && modified.After(end):
		return errors.New("it was written after the recording")
	}
	return nil
}

// fits refuses a file of the right name that cannot be the recorded one. It is all that guards a
// profile without build IDs, and catches only the worse mistakes.
func fits(file *object.File, request symbol.Request) error {
	narrow := map[string]string{"x86_64": "i386", "aarch64": "arm"}
	arch := object.NormalArch(request.Env.Arch)
	if arch != "" && file.Arch != arch && file.Arch != narrow[arch] && (narrow[file.Arch] != "" || narrow[arch] != "") {
		return fmt.Errorf("it is for %s, and the profile is from %s", file.Arch, request.Env.Arch)
	}
	outside := 0
	for _, a := range request.Addresses {
		address, ok := file.LinkAddress(&request.Mappings[a.Mapping], a.Value)
		if !ok || !slices.ContainsFunc(file.Segments, func(s object.Segment) bool { return s.Executable && address-s.Addr < s.MemSize }) {
			outside++
		}
	}
	if 2*outside > len(request.Addresses) && request.Mappings[0].Space != symbol.LinkTime {
		return errors.New("most of the profile's addresses lie outside its code")
	}
	return nil
}
