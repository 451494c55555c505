package formats

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/source/proguard"
	"github.com/profsym/profsym/symbol"
)

// A ProguardMap is a mapping file of ProGuard or R8. Profiles may share one.
type ProguardMap struct{ app model.AppMap }

// ReadProguardMap reads the map of the Android app with a package name. If that is empty, each
// profile shows which app is meant. Errors begin with name.
func ReadProguardMap(name, packageName string, r io.Reader) (*ProguardMap, error) {
	m, err := proguard.Parse(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &ProguardMap{model.AppMap{Name: name, Package: packageName, Map: m}}, nil
}

// SetProguardMaps gives the maps by which Resolve names Java frames. They take precedence over a trace's own.
func (p *Profile) SetProguardMaps(all ...*ProguardMap) {
	p.model.Java.Given = nil
	for _, m := range all {
		p.model.Java.Given = append(p.model.Java.Given, m.app)
	}
}

// restoreObfuscated undoes deobfuscate, so that no name is translated twice.
func (p *Profile) restoreObfuscated() {
	for id, location := range p.model.Java.Obfuscated {
		p.model.Locations[id] = location
	}
	p.model.Java.Obfuscated = nil
}

// deobfuscate is the last stage of resolving: it rewrites the Java frames that a map knows.
func (p *Profile) deobfuscate() {
	java := &p.model.Java
	if len(java.Own)+len(java.Given) == 0 {
		return
	}
	p.model.Notes = slices.DeleteFunc(p.model.Notes, func(n model.Note) bool { return strings.HasPrefix(n.Code, "proguard-") })
	code := findJavaCode(p.model, p.used)
	var usable []model.AppMap
	for i := range java.Given {
		given := &java.Given[i]
		app, objection := p.appOf(given, code)
		if objection != nil {
			p.model.Notes = append(p.model.Notes, *objection)
			continue
		}
		given.Package = app
		usable = append(usable, *given)
	}
	java.Obfuscated = map[model.LocationID]model.Location{}
	retracers := map[string]*proguard.Retracer{}
	ambiguous := map[string]bool{}
	for _, c := range code {
		if retracers[c.app] == nil {
			retracers[c.app] = proguard.NewRetracer(mapsFor(c.app, usable, java.Own)...)
		}
		l := &p.model.Locations[c.location]
		if frames := retraceAll(retracers[c.app], l.Frames, ambiguous); !slices.Equal(frames, l.Frames) {
			java.Obfuscated[c.location] = *l
			l.Frames = frames
			l.Resolved = true
		}
	}
	if len(ambiguous) > 0 {
		p.model.Notes = append(p.model.Notes, model.Note{
			Code: "proguard-ambiguous", Count: int64(len(ambiguous)),
			Text: fmt.Sprintf("Java names that stand for several methods, which are shown as \"A.f | B.g\": %d", len(ambiguous)),
		})
	}
}

// retraceAll returns a location's frames as in the source. It adds the names that stay ambiguous to a set.
func retraceAll(r *proguard.Retracer, recorded []symbol.Frame, ambiguous map[string]bool) (frames []symbol.Frame) {
	for _, frame := range recorded {
		original, isAmbiguous := r.Retrace(frame)
		if original == nil {
			original = []symbol.Frame{frame}
		}
		if isAmbiguous {
			ambiguous[frame.LinkageName] = true
		}
		frames = append(frames, original...)
	}
	return frames
}

// mapsFor returns the maps that serve the code of an app: the given ones, or else the input's own.
func mapsFor(app string, given, own []model.AppMap) (found []*proguard.Map) {
	for _, list := range [][]model.AppMap{given, own} {
		for _, m := range list {
			if serves(m.Package, app) {
				found = append(found, m.Map)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

func serves(packageName, app string) bool {
	return packageName == "" || app == "" || packageName == app
}

// appOf returns the package that a map serves, which may have been given without one, or why it cannot be used.
// Every obfuscated app has a class a.a, so the wrong app's frames would get plausible names.
func (p *Profile) appOf(m *model.AppMap, code []javaCode) (packageName string, objection *model.Note) {
	apps := map[string]bool{} // those whose frames the map knows, and whether they run as a process
	known := func(frame symbol.Frame) bool { return m.Map.Knows(frame.LinkageName) }
	for _, c := range code {
		if serves(m.Package, c.app) && slices.ContainsFunc(p.model.Locations[c.location].Frames, known) {
			apps[c.app] = apps[c.app] || c.inOwnProcess
		}
	}
	if len(apps) == 0 {
		return "", &model.Note{
			Code: "proguard-unused", Text: m.Name + " has no class of the profile's Java frames",
			Remedy: "give the mapping.txt of the build that was recorded, and check any PACKAGE= before it",
		}
	}
	delete(apps, "")
	names := slices.Sorted(maps.Keys(apps))
	// An app may load the code of another, such as the WebView.
	if running := slices.DeleteFunc(slices.Clone(names), func(app string) bool { return !apps[app] }); len(running) > 0 {
		names = running
	}
	if len(names) > 1 || slices.Contains(names, severalApps) {
		return "", &model.Note{
			Code: "proguard-which-app", Text: m.Name + " was not used, since it fits frames of several apps: " + strings.Join(names, ", "),
			Remedy: "name its app: --proguard-map PACKAGE=" + m.Name,
		}
	}
	if len(names) == 1 {
		return names[0], nil
	}
	return m.Package, nil
}
