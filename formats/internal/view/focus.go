package view

import (
	"cmp"
	"regexp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// Matching reports, by stack, whether it holds a function whose name matches. Inlined functions count, and
// code without a name goes by its binary in brackets. As in pprof, the frames that a profile drops do not count.
func Matching(p *model.Profile, options model.WriteOptions, expression *regexp.Regexp) ([]bool, error) {
	options.LeftOut = func(model.Note) {} // that is for the writer to say
	options.NoInline = false
	stacks, err := prune(p, options)
	if err != nil {
		return nil, err
	}
	names := model.NewNames(options, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return nil, err
	}
	verdicts := map[string]bool{}
	matchesName := func(name string) bool {
		verdict, known := verdicts[name]
		if !known {
			verdict = expression.MatchString(name)
			verdicts[name] = verdict
		}
		return verdict
	}
	locations := make([]bool, len(p.Locations))
	for id := range p.Locations {
		if !stacks.used[id] {
			continue
		}
		binary, _ := describe(binaryOf(p, &p.Locations[id]))
		unknown := unknownName(binary)
		frames := stacks.frames(model.LocationID(id))
		locations[id] = len(frames) == 0 && matchesName(unknown)
		for i := range frames {
			locations[id] = locations[id] || matchesName(cmp.Or(names.Qualified(&frames[i]), unknown))
		}
	}
	matching := make([]bool, p.Stacks.Len())
	for id := range matching {
		for _, location := range stacks.at(model.StackID(id)) {
			matching[id] = matching[id] || locations[location]
		}
	}
	return matching, options.Context.Err()
}
