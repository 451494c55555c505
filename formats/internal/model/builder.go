package model

import (
	"fmt"

	"github.com/profsym/profsym/symbol"
)

// A Builder fills a profile, storing equal things once. IDs follow the order of first use.
type Builder struct {
	*Profile
	mappings  map[Mapping]MappingID
	locations map[locationKey]LocationID
	tasks     map[taskKey]TaskID
	samples   map[uint64]int
}

type locationKey struct {
	mapping       MappingID
	address, time uint64
}

type taskKey struct {
	pid, tid              int
	comm, process, labels string
}

// NewBuilder starts a profile of one unknown machine.
func NewBuilder() *Builder {
	return &Builder{
		Profile:   &Profile{Envs: make([]symbol.Environment, 1)},
		mappings:  map[Mapping]MappingID{},
		locations: map[locationKey]LocationID{},
		tasks:     map[taskKey]TaskID{},
		samples:   map[uint64]int{},
	}
}

// Mapping returns the ID of a mapping.
func (b *Builder) Mapping(m Mapping) MappingID {
	return intern(b.mappings, m, &b.Mappings, m)
}

// Location returns the ID of an address. Time is 0 but for JIT code.
func (b *Builder) Location(mapping MappingID, address, time uint64) LocationID {
	key := locationKey{mapping, address, time}
	return intern(b.locations, key, &b.Locations, Location{Mapping: mapping, Address: address, Time: time})
}

// NewLocation adds a location that stays apart from all others, for readers that tell them apart by more.
func (b *Builder) NewLocation(l Location) LocationID {
	b.Locations = append(b.Locations, l)
	return LocationID(len(b.Locations) - 1)
}

// Task returns the ID of a task. It is slow with labels, so readers remember the result for each thread.
func (b *Builder) Task(t Task) TaskID {
	key := taskKey{pid: t.PID, tid: t.TID, comm: t.Comm, process: t.Process}
	if len(t.Labels) > 0 {
		key.labels = fmt.Sprintf("%#v", t.Labels)
	}
	return intern(b.tasks, key, &b.Tasks, t)
}

// Values returns the running totals of a stack in a task, one for each column so far, to be added to.
func (b *Builder) Values(stack StackID, task TaskID) []int64 {
	key := uint64(stack)<<32 | uint64(task)
	index := intern(b.samples, key, &b.Samples, Sample{Stack: stack, Task: task})
	sample := &b.Samples[index]
	if missing := len(b.Columns) - len(sample.Values); missing > 0 {
		sample.Values = append(sample.Values, make([]int64, missing)...)
	}
	return sample.Values
}

func intern[K comparable, ID ~int32 | ~int, V any](ids map[K]ID, key K, table *[]V, value V) ID {
	id, known := ids[key]
	if !known {
		id = ID(len(*table))
		ids[key] = id
		*table = append(*table, value)
	}
	return id
}
