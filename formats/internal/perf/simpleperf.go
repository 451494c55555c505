package perf

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// normalizeSimpleperfMmap makes a mapping that simpleperf made up look like one of perf.
func normalizeSimpleperfMmap(m *perfdata.Mmap, mode perfdata.Mode) {
	m.Device, m.Inode, m.Generation = 0, 0, 0 // it leaves them uninitialized
	if mode == perfdata.ModeKernel {
		m.Offset = m.Start // the anchor's address
	}
}

// isJavaCode reports whether a mapping holds methods that only simpleperf's saved symbols can name:
// what ART compiled, or the bytecode that it interprets. Bytecode is mapped as data, and at times anonymously.
func isJavaCode(m perfdata.Mmap, saved *perfdata.Simpleperf) bool {
	if saved.Files == nil {
		return false
	}
	file := saved.Files[string(m.Name)]
	isBytecode := slices.Contains([]string{".dex", ".vdex", ".jar"}, path.Ext(string(m.Name)))
	return m.IsJITSymfile || isBytecode || file != nil && file.Type == perfdata.FileDex
}

// mapJavaCode takes in a mapping for which isJavaCode holds.
func (t *tasks) mapJavaCode(m perfdata.Mmap) {
	p, limit := t.process(m.PID), endOf(m.Start, m.Size)
	binary := symbol.Binary{Kind: symbol.UserFile, Name: string(m.Name)}
	mapped := t.file(fileKey{binary, m.Start, limit, m.Offset}, p)
	mapped.isJava = true
	mapped.isJITSymfile = m.IsJITSymfile
	p.space = p.space.with(m.Start, limit, mapped)
}

// jitCacheName returns the name under which simpleperf reports compiled methods. It records each
// batch of them under the path of a scratch file, which is gone.
func jitCacheName(file string) string {
	switch {
	case strings.Contains(file, "_jit_app_cache"):
		return "[JIT app cache]"
	case strings.Contains(file, "_jit_zygote_cache"):
		return "[JIT zygote cache]"
	}
	return "[JIT cache]"
}

// savedSymbolMap returns what simpleperf saved of a process's perf-PID.map, or nil.
func savedSymbolMap(saved *perfdata.Simpleperf, p *process) *perfdata.SavedFile {
	if saved.Files == nil {
		return nil
	}
	return saved.Files["perf-"+strconv.Itoa(int(p.pid))+".map"]
}

// inUnmapped locates a user address outside all mappings. For simpleperf, a symbol map needs none.
func (l *locator) inUnmapped(address uint64, p *process) model.LocationID {
	if name, _ := savedSymbolMap(l.saved, p).Find(address); name != "" {
		return l.in(p.generated().mapping("//anon", address, endOf(address, 1)), address)
	}
	return l.in(nil, address)
}

// addSavedNames names locations from simpleperf's saved symbols. A binary with lines still improves on them.
func (l *locator) addSavedNames() {
	if l.saved.Files == nil && l.saved.Kallsyms == nil {
		return
	}
	for i := range l.builder.Locations {
		location := &l.builder.Locations[i]
		if location.Mapping == model.NoMapping {
			continue
		}
		m := l.used[location.Mapping]
		if name, offset := savedName(l.saved, m, location.Address); name != "" {
			location.Frames = []symbol.Frame{{LinkageName: name, Offset: offset}}
		}
		location.Fixed = m.isJava
	}
}

func savedName(saved *perfdata.Simpleperf, m *mapping, address uint64) (name string, offset uint64) {
	file := saved.Files[m.Binary.Name]
	switch {
	case m.jit != nil:
		return savedSymbolMap(saved, m.jit.process).Find(address)
	case m.isJITSymfile:
		return file.Find(address)
	case file != nil && file.Type != perfdata.FileKernel:
		name, offset = file.Find(file.AddressOf(address-m.Start, m.Offset))
	}
	if name != "" || !m.Binary.Kind.InKernel() {
		return name, offset
	}
	name, offset = saved.Files[perfdata.KernelName].Find(address)
	if name == "" {
		name, offset = saved.Kallsyms.Find(address)
	}
	if offset > address-m.Start {
		return "", 0 // the last symbol of a module reaches up to the next that has any
	}
	name, _, _ = strings.Cut(name, " [") // the module
	return name, offset
}
