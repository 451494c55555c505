package view

import (
	"math"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
)

// Totals are the sums of a column. A profile from which a base was subtracted has negative values.
type Totals struct {
	Sum     int64
	Base    int64   // the size of the samples that are labelled as the base's
	HasBase bool    // a base was subtracted, even if none of its samples is left
	Whole   float64 // what is 100%: as in pprof, Base if there is one, and else the size of all samples
	Signed  bool    // the values are changes
}

// TotalsOf adds up each column.
func TotalsOf(p *model.Profile) []Totals {
	isBase := make([]bool, len(p.Tasks))
	for id, task := range p.Tasks {
		isBase[id] = isOfBase(task)
	}
	hasBase := slices.Contains(isBase, true)
	totals := slices.Repeat([]Totals{{HasBase: hasBase, Signed: hasBase}}, len(p.Columns))
	for _, sample := range p.Samples {
		for column, value := range sample.Values[:min(len(sample.Values), len(totals))] {
			t := &totals[column]
			t.Sum += value
			t.Whole += math.Abs(float64(value))
			t.Signed = t.Signed || value < 0
			if isBase[sample.Task] {
				t.Base += max(value, -value)
			}
		}
	}
	for column, t := range totals {
		if t.Base > 0 {
			totals[column].Whole = float64(t.Base)
		}
	}
	return totals
}

func isOfBase(task model.Task) bool {
	return slices.ContainsFunc(task.Labels, func(l model.Label) bool { return l.Key == model.BaseLabel && l.Text == "true" })
}

// IsDifference reports whether a profile has a base, or any negative value.
func IsDifference(p *model.Profile) bool {
	return slices.ContainsFunc(p.Tasks, isOfBase) || slices.ContainsFunc(p.Samples, func(s model.Sample) bool {
		return slices.ContainsFunc(s.Values, func(value int64) bool { return value < 0 })
	})
}

// joinAcrossBuilds matches the functions of one name by their files, since lines and addresses move
// from build to build. C++ symbols stay the same, and keep overloads apart.
func joinAcrossBuilds(members []*instance, sets disjointSets) {
	files := comparableFiles(members)
	first := map[[2]string]int{}
	for i, in := range members {
		key := [2]string{files[i]}
		if isCxx(in.symbol) {
			key[1] = in.symbol
		}
		joinEqual(sets, first, key, i)
	}
	// A function may be inlined in one build, where it has no symbol, and called in the other.
	called := soleMembers[string]{}
	for i, in := range members {
		if isCxx(in.symbol) {
			called.add(files[i], sets.find(i))
		}
	}
	for i, in := range members {
		if owner, found := called.get(files[i]); found && !isCxx(in.symbol) {
			sets.join(i, owner)
		}
	}
	joinUnplacedOverloads(members, files, sets)
	// One build may lack debug info.
	withFile := soleMembers[bool]{}
	for i := range members {
		withFile.add(files[i] != "", sets.find(i))
	}
	if owner, found := withFile.get(true); found {
		for i, in := range members {
			if files[i] == "" && !isCxx(in.symbol) {
				sets.join(i, owner)
			}
		}
	}
}

// joinUnplacedOverloads adds up a file's overloads if one of them has no symbol and is missing from another build:
// it may be any of those that are called there, and apart it would seem to have come or gone.
func joinUnplacedOverloads(members []*instance, files []string, sets disjointSets) {
	type setInBuild struct {
		set   int
		build buildID
	}
	present := map[setInBuild]bool{}
	builds := map[string][]buildID{}
	for i, in := range members {
		present[setInBuild{sets.find(i), in.build}] = true
		if !slices.Contains(builds[files[i]], in.build) {
			builds[files[i]] = append(builds[files[i]], in.build)
		}
	}
	unplaced := map[string]int{}
	for i, in := range members {
		lacksIt := func(build buildID) bool { return !present[setInBuild{sets.find(i), build}] }
		if files[i] != "" && !isMangled(in.symbol) && slices.ContainsFunc(builds[files[i]], lacksIt) {
			unplaced[files[i]] = i
		}
	}
	for i := range members {
		if other, found := unplaced[files[i]]; found {
			sets.join(i, other)
		}
	}
}

// comparableFiles returns each member's file without the folder of its build: as many of its
// last parts as it takes to tell apart the files within any one build.
func comparableFiles(members []*instance) []string {
	files := make([]string, len(members))
	byBuild := map[buildID][]string{}
	for i, in := range members {
		files[i] = in.file + in.symbolFile
		byBuild[in.build] = append(byBuild[in.build], files[i])
	}
	folders := 0
	for _, paths := range byBuild {
		for _, short := range ShortPaths(paths) {
			folders = max(folders, strings.Count(short, "/"))
		}
	}
	for i, file := range files {
		parts := strings.Split(file, "/")
		files[i] = strings.Join(parts[max(0, len(parts)-1-folders):], "/")
	}
	return files
}
