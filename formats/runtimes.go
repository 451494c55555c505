package formats

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// isStub reports whether frames are those of code that the linker or the C runtime's start files put into every binary.
func isStub(frames []symbol.Frame) bool {
	if len(frames) != 1 {
		return false
	}
	switch name := frames[0].LinkageName; name {
	case "_start", "_init", "_fini", "_start_c", "_start_main", "_dl_start_user", "_dl_relocate_static_pie", "__libc_csu_init",
		"__do_global_dtors_aux", "frame_dummy", "register_tm_clones", "deregister_tm_clones", "__restore_rt":
		return true
	default:
		return strings.HasSuffix(name, "@plt")
	}
}

func isGo(frames []symbol.Frame) bool {
	return len(frames) > 0 && strings.HasSuffix(frames[len(frames)-1].File, ".go")
}

// runtimeOf recognises a runtime that generates code by the name of its program or library. It returns "" for any other.
func runtimeOf(path string) symbol.Runtime {
	name, _, _ := strings.Cut(model.BaseName(path), ".")
	switch strings.TrimRight(name, "0123456789") {
	case "java", "libjvm":
		return symbol.RuntimeJava
	case "node", "nodejs", "libnode":
		return symbol.RuntimeNode
	case "python", "libpython":
		return symbol.RuntimePython
	case "dotnet", "libcoreclr":
		return symbol.RuntimeDotNet
	}
	return ""
}

// jitRuntimes returns the runtimes of the processes that ran generated code without lines.
func jitRuntimes(p *model.Profile) []symbol.Runtime {
	type process struct {
		pid  int
		name string
	}
	ofMapping := make([]symbol.Runtime, len(p.Mappings))
	for id := range p.Mappings {
		ofMapping[id] = runtimeOf(p.Mappings[id].Binary.Name)
	}
	names := model.ProcessNames(p.Tasks)
	ofProcess := map[process]symbol.Runtime{}
	lacking := map[process]bool{}
	for _, sample := range p.Samples {
		var runtime symbol.Runtime
		lacks := false
		for _, id := range p.Stacks.At(sample.Stack) {
			l := &p.Locations[id]
			if l.Mapping == model.NoMapping {
				continue
			}
			if runtime == "" {
				runtime = ofMapping[l.Mapping]
			}
			lacks = lacks || p.Mappings[l.Mapping].Binary.Kind == symbol.UserJIT && !symbol.HasLines(l.Frames)
		}
		who := process{p.Tasks[sample.Task].PID, names[sample.Task]}
		if runtime != "" {
			ofProcess[who] = runtime
		}
		if lacks {
			lacking[who] = true
		}
	}
	var runtimes []symbol.Runtime
	for who := range lacking {
		runtime, known := ofProcess[who]
		if !known {
			runtime = runtimeOf(who.name)
		}
		if runtime != "" {
			runtimes = append(runtimes, runtime)
		}
	}
	slices.Sort(runtimes)
	return slices.Compact(runtimes)
}
