package view

import (
	"path"
	"slices"
	"strings"
)

// checkouts gives one name to a source file that several builds had in different folders, so that its lines compare.
// Two paths are one file if they have the same base name and a function that was matched across builds lies in both.
type checkouts struct {
	paths   []string
	ids     map[string]int32
	sets    disjointSets
	firstOf map[functionFile]int
}

type functionFile struct {
	function FunctionID
	baseName string
}

func newCheckouts() *checkouts {
	return &checkouts{ids: map[string]int32{}, firstOf: map[functionFile]int{}}
}

// add records that a function has a line in a file.
func (c *checkouts) add(function FunctionID, file string) {
	id := int(intern(c.ids, file, &c.paths, cleanPath(file)))
	if id == len(c.sets) {
		c.sets = append(c.sets, id)
	}
	joinEqual(c.sets, c.firstOf, functionFile{function, path.Base(c.paths[id])}, id)
}

// commonNames returns, for each file that has several paths, the end that they share.
func (c *checkouts) commonNames() map[string]string {
	ends := map[int][]string{} // by set, the last part first
	sizes := map[int]int{}
	for id, file := range c.paths {
		parts := strings.Split(file, "/")
		slices.Reverse(parts)
		set := c.sets.find(id)
		if end, known := ends[set]; known {
			parts = parts[:sharedLength(parts, end)]
		}
		ends[set] = parts
		sizes[set]++
	}
	names := map[string]string{}
	for file, id := range c.ids {
		if set := c.sets.find(int(id)); sizes[set] > 1 {
			parts := slices.Clone(ends[set])
			slices.Reverse(parts)
			names[file] = strings.Join(parts, "/")
		}
	}
	return names
}
