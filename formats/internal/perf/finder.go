package perf

import (
	"context"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/jit"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

// A finder asks for the files that reading itself needs, for as long as one capture is read.
type finder struct {
	ctx         context.Context
	source      symbol.Symbolizer // may be nil
	info        *perfdata.Info
	environment func() symbol.Environment
	err         error // the first failure of the source, which fails the reading at its end
	borrowed    []*binaries.Choice
}

func (f *finder) request(m *mapping, addresses ...symbol.Address) symbol.Request {
	exported := m.export(f.info)
	return symbol.Request{Env: f.environment(), Binary: exported.Binary, Mappings: []symbol.Mapping{exported.Mapping}, Addresses: addresses}
}

func (f *finder) ask(m *mapping, addresses ...symbol.Address) symbol.Result {
	if f.source == nil || f.err != nil {
		return symbol.Result{}
	}
	result, err := f.source.Symbolize(f.ctx, f.request(m, addresses...))
	f.err = err
	return result
}

// unwindTable borrows the files of a mapping's binary until close.
func (f *finder) unwindTable(m *mapping) *binaryFiles {
	programs := binaries.ProgramsOf(f.source)
	if programs == nil || f.err != nil {
		return &binaryFiles{}
	}
	choice, err := programs.Choose(f.ctx, f.request(m))
	f.err = err
	f.borrowed = append(f.borrowed, choice)
	binary := choice.Sole()
	if binary == nil || binary.Files().Debug == nil {
		return &binaryFiles{}
	}
	layout, debug := binary.Files().Layout(), binary.Files().Debug
	files := []*object.File{layout}
	if debug != layout && layout.ShiftTo(debug) == 0 { // it may have .debug_frame
		files = append(files, debug)
	}
	return &binaryFiles{table: unwind.NewTable(files...), layout: layout}
}

func (f *finder) close() {
	for _, choice := range f.borrowed {
		choice.Close()
	}
}

// nameOf returns the name of the function at an address, or "".
func (f *finder) nameOf(m *mapping, address uint64) string {
	if frames := f.ask(m, symbol.Address{Value: address}).Frames; len(frames) > 0 && len(frames[0]) > 0 {
		return frames[0][0].LinkageName
	}
	return ""
}

// jitFiles returns the paths of the jitdump and the perf map that a mapping of generated code would be named from.
func (f *finder) jitFiles(m *mapping) (dump, perfMap string) {
	programs := binaries.ProgramsOf(f.source)
	if programs == nil {
		return "", ""
	}
	return jit.New(programs.Store.Finder).Files(f.ctx, f.environment(), m.export(f.info).Mapping)
}
