package formats

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// severalApps is the app of code that different apps ran. No package has this name.
const severalApps = "(several)"

// javaCode is a location that may hold Java methods.
type javaCode struct {
	location     model.LocationID
	app          string // the package that it belongs to; empty if unknown
	inOwnProcess bool   // that app's own process ran it
}

// findJavaCode returns the named locations that may be Java. Their app is the one in whose folder
// their file lies or else, as for JIT code, the one whose process ran them.
func findJavaCode(p *model.Profile, used []bool) []javaCode {
	installed := make([]string, len(p.Locations))
	var code []javaCode
	for id := range p.Locations {
		l := &p.Locations[id]
		var binary symbol.Binary
		if l.Mapping != model.NoMapping {
			binary = p.Mappings[l.Mapping].Binary
		}
		if used[id] && symbol.HasName(l.Frames) && mayHoldJava(binary) {
			installed[id] = installedApp(binary.Name)
			code = append(code, javaCode{location: model.LocationID(id)})
		}
	}
	if len(code) == 0 {
		return nil
	}
	apps := appsOfTasks(p, installed)
	ranBy := make([]string, len(p.Locations))
	for _, sample := range p.Samples {
		for _, id := range p.Stacks.At(sample.Stack) {
			ranBy[id] = mergeApps(ranBy[id], apps[sample.Task])
		}
	}
	for i := range code {
		c := &code[i]
		c.app = cmp.Or(installed[c.location], ranBy[c.location])
		c.inOwnProcess = c.app == ranBy[c.location] && c.app != severalApps
	}
	return code
}

func mergeApps(a, b string) string {
	if a != "" && b != "" && a != b {
		return severalApps
	}
	return cmp.Or(a, b)
}

// mayHoldJava keeps native names with a dot, such as a.cold, from being taken for methods.
func mayHoldJava(b symbol.Binary) bool {
	name := strings.TrimSuffix(b.Name, " (deleted)")
	return !b.Kind.InKernel() && (b.Kind == symbol.UserJIT || name == "" || name[0] == '[' || model.IsAnonymous(name) ||
		strings.HasPrefix(name, "dexfile_in_memory") ||
		slices.Contains([]string{".apk", ".jar", ".dex", ".odex", ".vdex", ".oat"}, path.Ext(name)))
}

// installedApp returns the package in /data/app/[~~RANDOM/]PACKAGE-RANDOM/ or in the path of an app's data, or "".
func installedApp(file string) string {
	parts := strings.SplitN(file, "/", 6)
	switch {
	case len(parts) < 5 || parts[0] != "" || parts[1] != "data":
		return ""
	case parts[2] == "data":
		return parts[3]
	case parts[2] == "user", parts[2] == "user_de", parts[2] == "app" && strings.HasPrefix(parts[3], "~~"):
		parts[3] = parts[4]
	case parts[2] != "app":
		return ""
	}
	app, _, _ := strings.Cut(parts[3], "-")
	return app
}

// appsOfTasks returns the app of each task's process. Android names a process PACKAGE or PACKAGE:PART,
// unless the app chooses another name; then the only installed app in its stacks is meant.
func appsOfTasks(p *model.Profile, installed []string) map[model.TaskID]string {
	type process struct {
		pid  int
		name string
	}
	processOf := func(id model.TaskID) process {
		if int(id) >= len(p.Tasks) {
			return process{}
		}
		name, _, _ := strings.Cut(p.Tasks[id].Process, ":")
		return process{p.Tasks[id].PID, name}
	}
	named, loaded := map[process]string{}, map[process]string{}
	for _, sample := range p.Samples {
		runner := processOf(sample.Task)
		for _, id := range p.Stacks.At(sample.Stack) {
			app := installed[id]
			if app == "" {
				continue
			}
			loaded[runner] = mergeApps(loaded[runner], app)
			if app == runner.name || len(runner.name) == commLength && strings.HasSuffix(app, runner.name) {
				named[runner] = app
			}
		}
	}
	apps := map[model.TaskID]string{}
	for _, sample := range p.Samples {
		runner := processOf(sample.Task)
		app := cmp.Or(named[runner], loaded[runner])
		if (app == "" || app == severalApps) && strings.Contains(runner.name, ".") {
			app = runner.name
		}
		apps[sample.Task] = app
	}
	return apps
}

// commLength is how much the kernel keeps of a process's name. Android gives it the end.
const commLength = 15
