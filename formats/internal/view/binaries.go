package view

import (
	"cmp"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

const shownBuildID = 8 // hex digits

// binaries says which mappings hold the same binary, and what to call it.
type binaries struct {
	all       []shownBinary // the first stands for no mapping
	ofMapping []binaryID
	builds    []buildID // by mapping
	mixed     []bool    // by binary: it may stand for several builds, which are to be compared
}

type (
	binaryID int32
	buildID  int32 // one of the files that a binary stands for
)

type shownBinary struct {
	name      string
	class     Class
	generated bool
}

func (b *binaries) of(l *model.Location) binaryID {
	if l.Mapping == model.NoMapping {
		return 0
	}
	return b.ofMapping[l.Mapping]
}

func binaryOf(p *model.Profile, l *model.Location) symbol.Binary {
	if l.Mapping == model.NoMapping {
		return symbol.Binary{}
	}
	return p.Mappings[l.Mapping].Binary
}

func isGenerated(binary symbol.Binary) bool {
	return binary.Kind == symbol.UserJIT || binary.Kind == symbol.KernelJIT
}

func describe(binary symbol.Binary) (name string, class Class) {
	switch binary.Kind {
	case symbol.KernelImage:
		return "[kernel]", Kernel
	case symbol.KernelJIT:
		return "[bpf]", Kernel
	case symbol.KernelModule:
		return model.BaseName(binary.Name), Kernel
	case symbol.UserJIT:
		return "[jit]", JIT
	}
	return model.BaseName(binary.Name), Native
}

// identifyBinaries tells files of one base name apart by their build IDs or, without one, by their paths.
// In a profile of several builds they are one binary.
func identifyBinaries(p *model.Profile, usedLocations []bool, severalBuilds bool) *binaries {
	used := make([]bool, len(p.Mappings))
	for id := range p.Locations {
		if mapping := p.Locations[id].Mapping; usedLocations[id] && mapping != model.NoMapping {
			used[mapping] = true
		}
	}
	// A producer may record a file's build ID in only some of its mappings.
	buildAt := map[string]symbol.BuildID{}
	for id := range p.Mappings {
		binary := &p.Mappings[id].Binary
		buildAt[binary.Name] = cmp.Or(buildAt[binary.Name], binary.BuildID)
	}
	type key struct {
		shownBinary
		build symbol.BuildID
		path  string
	}
	b := &binaries{
		all: make([]shownBinary, 1), mixed: []bool{severalBuilds},
		ofMapping: make([]binaryID, len(p.Mappings)), builds: make([]buildID, len(p.Mappings)),
	}
	builds := map[[2]string]buildID{}
	ids := map[key]binaryID{{}: 0}
	files := make([]symbol.Binary, 1) // by ID
	for id := range p.Mappings {
		if !used[id] {
			continue
		}
		binary := p.Mappings[id].Binary
		binary.BuildID = cmp.Or(binary.BuildID, buildAt[binary.Name])
		var k key
		k.name, k.class = describe(binary)
		k.generated = isGenerated(binary)
		if binary.Kind == symbol.UserFile && !severalBuilds {
			k.build = binary.BuildID
			if k.build == "" {
				k.path = binary.Name
			}
		}
		shown := intern(ids, k, &b.all, k.shownBinary)
		if len(files) < len(b.all) {
			files = append(files, binary)
			b.mixed = append(b.mixed, false)
		}
		// A kernel's addresses are not offsets in its file, and change with each boot.
		if severalBuilds && (binary.BuildID == "" || binary.BuildID != files[shown].BuildID || binary.Kind == symbol.KernelImage && len(p.Envs) > 1) {
			b.mixed[shown] = true
		}
		b.ofMapping[id] = shown
		build := [2]string{binary.Name, string(binary.BuildID)}
		if _, known := builds[build]; !known {
			builds[build] = buildID(len(builds))
		}
		b.builds[id] = builds[build]
	}
	b.tellApart(files)
	return b
}

// tellApart lengthens the names that several binaries have: by their folders, or else by their build IDs.
func (b *binaries) tellApart(files []symbol.Binary) {
	paths := make([]string, len(files))
	count := map[string]int{}
	for id, file := range files {
		if file.Kind == symbol.UserFile {
			paths[id] = file.Name
			count[file.Name]++
		}
	}
	short := ShortPaths(paths)
	for id, file := range files {
		if file.Kind != symbol.UserFile {
			continue
		}
		name := short[file.Name]
		if count[file.Name] > 1 && file.BuildID != "" {
			name = strings.TrimSpace(name + " " + string(file.BuildID[:min(len(file.BuildID), shownBuildID)]))
		}
		b.all[id].name = name
	}
}
