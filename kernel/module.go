package kernel

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/symbol"
)

// A wantedModule is what is known of a module before its file is.
type wantedModule struct {
	name     string // as the kernel spells it
	recorded string // its path, if the recording has one
	id       symbol.BuildID

	// From a kallsyms of the recorded boot, if there is one.
	functions map[string]uint64
	start     uint64 // the run-time address that offsets count from
	listPath  string
}

// A moduleFile is a module's richest file, and where its code lay.
type moduleFile struct {
	*binaries.Binary
	layout ko.Layout
}

// module answers for a module that the recording announced.
func (j *job) module() {
	defer j.advise()
	m := wantedModule{name: ko.Name(j.Binary.Name), recorded: j.Binary.Name, id: j.Binary.BuildID}
	var list *names
	asked := false
	ask := func() {
		if asked {
			return
		}
		asked = true
		list = j.chooseKallsyms(func(o kallsyms.Outline) (err error) {
			m.start, err = j.startIn(o, m.name)
			return err
		})
		if list != nil {
			m.functions, m.listPath = list.Functions(m.name), list.path
		}
	}
	if m.id == "" { // then only the kallsyms can tell a module that was rebuilt
		ask()
	}
	if file := j.findModule(m); file != nil {
		if !file.layout.Complete() && !asked {
			ask()
			_ = mmap.Guard(func() error { return file.layout.Pin(m.functions, m.start) }) // the build ID has vouched for the file
		}
		all := make([]int, len(j.Addresses))
		for i := range all {
			all[i] = i
		}
		j.moduleLines(file, all, func(a symbol.Address) uint64 { return j.Mappings[a.Mapping].Start })
	}
	if j.wantsNames() {
		ask()
	}
	if list == nil {
		return
	}
	// Since Linux 6.4 a module's recorded size runs past its code, where later modules may lie.
	atListedPlace := func(a symbol.Address) bool { return j.Mappings[a.Mapping].Start == m.start }
	j.unannouncedModules(list, func(a symbol.Address, module string) bool { return atListedPlace(a) && module != m.name })
	for i, address := range j.Addresses {
		s, sure := list.Loaded(address.Value)
		inMapping := s.Module == m.name && address.Value < j.Mappings[address.Mapping].Limit && !ko.IsExit(s.Address, m.functions)
		if atListedPlace(address) && (sure || inMapping) {
			j.name(i, s, 0)
		}
	}
}

// unannouncedModules gives lines to the modules that only the kallsyms knows of: those loaded
// during the recording, and all where the recorder lists none.
func (j *job) unannouncedModules(list *names, eligible func(a symbol.Address, module string) bool) {
	byModule := map[string][]int{}
	for i, address := range j.Addresses {
		if symbol.HasName(j.frames[i]) {
			continue
		}
		if s, _ := list.Loaded(address.Value); s.Module != "" && !kallsyms.IsGenerated(s.Module) && eligible(address, s.Module) {
			byModule[s.Module] = append(byModule[s.Module], i)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byModule)) {
		if j.ctx.Err() != nil {
			return
		}
		before := len(j.attempts)
		m := wantedModule{name: name, start: list.Modules[name], functions: list.Functions(name), listPath: list.path}
		if file := j.findModule(m); file != nil {
			j.moduleLines(file, byModule[name], func(symbol.Address) uint64 { return m.start })
		}
		j.adviseModule(j.attempts[before:], name)
	}
}

// startIn returns the start of the request's mapping at which a list has the module.
func (j *job) startIn(o kallsyms.Outline, name string) (uint64, error) {
	first, listed := o.Modules[name]
	if !listed {
		return 0, fmt.Errorf("it was saved while %s was not loaded", name)
	}
	if len(j.Mappings) == 0 {
		return first, nil
	}
	if i := slices.IndexFunc(j.Mappings, func(m symbol.Mapping) bool { return beginsAt(first, m.Start) }); i >= 0 {
		return j.Mappings[i].Start, nil
	}
	return 0, fmt.Errorf("it has %s at %#x, the recording at %#x: the module was loaded anew in between", name, first, j.Mappings[0].Start)
}

// findModule returns the file of a module, or nil.
func (j *job) findModule(m wantedModule) *moduleFile {
	unloadable := true
	layoutOf := func(file *object.File) (ko.Layout, error) {
		own, err := file.Clone() // laying it out changes its sections; none is decompressed, so it needs no closing
		if err != nil {
			return ko.Layout{}, err
		}
		layout := ko.Lay(own, unloadable)
		return layout, layout.Pin(m.functions, m.start)
	}
	file := j.findFile(wanted{
		label: "[" + m.name + "]", id: m.id, candidates: j.moduleCandidates(m),
		place: func(file *object.File) { ko.Lay(file, true) },
		inspect: func(file *object.File) (string, error) {
			if file.Type != object.Relocatable {
				return "", errors.New("it is not a kernel module")
			}
			info := ko.ReadInfo(file)
			if info.Name != "" && info.Name != m.name && m.id == "" {
				return "", fmt.Errorf("it is the module %s", info.Name)
			}
			return info.Release, nil
		},
		fits: func(file *object.File) error {
			if j.bySymbol {
				return j.checkSizes(file)
			}
			if _, err := layoutOf(file); err != nil {
				return fmt.Errorf("it is of another build than the one in %s: %w", m.listPath, err)
			}
			return nil
		},
		// A separate debug file has lost this.
		admitted: func(file *object.File) { unloadable = unloadable && !ko.ReadInfo(file).Permanent },
	})
	if file == nil {
		return nil
	}
	found := &moduleFile{Binary: file}
	err := mmap.Guard(func() (err error) {
		found.layout, err = layoutOf(file.Files().Debug)
		return err
	})
	if err != nil {
		j.record(symbol.Attempt{Path: file.Files().Debug.Path, Role: symbol.RoleObject, Outcome: symbol.ParseError, Detail: err.Error()})
		return nil
	}
	return found
}

// moduleLines looks up some of the request's addresses in a module's file.
func (j *job) moduleLines(file *moduleFile, candidates []int, startOf func(symbol.Address) uint64) {
	var which []int
	var addresses []uint64
	for _, i := range candidates {
		if at, ok := file.layout.Address(j.Addresses[i].Value - startOf(j.Addresses[i])); ok {
			which, addresses = append(which, i), append(addresses, at)
		}
	}
	if len(which) < len(candidates) && !file.layout.Complete() {
		j.attempts = append(j.attempts, symbol.Attempt{
			Path: file.Files().Debug.Path, Role: symbol.RoleObject, Outcome: symbol.Unavailable, Remedy: saveKallsyms,
			Detail: "some of its code lay behind stubs that the kernel made while loading it, so the file alone cannot place it",
		})
	}
	j.lookUp(file.Binary, which, addresses)
}
