package perf

import (
	"path/filepath"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// withJITFiles returns options under which these files are found, by name.
func withJITFiles(t *testing.T, files map[string]string) model.ReadOptions {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		testenv.Write(t, filepath.Join(folder, name), []byte(content))
	}
	store := binaries.New(binaries.Options{Config: locate.Config{SymbolPaths: []string{folder}, Root: locate.Root(folder)}})
	programs, _ := binaries.NewPrograms(store, binaries.ProgramOptions{}) // only tools can fail
	options := modeltest.ReadOptions()
	options.Binaries = oneProgram{binaries.NewHandle(programs), programs}
	return options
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
	names := map[int]map[uint64]string{5: {0x1010: "before", 0x1020: "parent"}, 6: {0x1020: "child"}}
	options := withJITFiles(t, map[string]string{"perf-5.map": "1010 1 before\n1020 1 parent\n", "perf-6.map": "1020 1 child\n"})
	p := read(t, s.data, options)
	for i := range p.Locations {
		if l := &p.Locations[i]; names[p.Mappings[l.Mapping].PID][l.Address] != "" {
			l.Frames = []symbol.Frame{{LinkageName: names[p.Mappings[l.Mapping].PID][l.Address]}}
		}
	}
	p.PostProcess()
	var got []string
	for _, timed := range timelineOf(t, p) {
		for _, id := range p.Stacks.At(timed.Stack) {
			got = append(got, p.Locations[id].Frames[0].LinkageName)
		}
	}
	check(t, "names", got, []string{"parent", "before", "child", "before", "parent", "before", "child", "before"})
}
