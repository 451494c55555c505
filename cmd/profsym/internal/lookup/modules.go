package lookup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// maxOpen is how many binaries stay open, so that memory is bounded however many are asked about.
const maxOpen = 48

// An Opener opens binaries.
type Opener func(context.Context, userspace.Target) (*userspace.Binary, error)

// A module is a binary as requests name it.
type module struct {
	name     string
	binary   *userspace.Binary // nil if err is set
	err      error
	shown    shownNames
	reported int // how many of its faults the user has been told
}

// modules keeps the binaries that were used last.
type modules struct {
	open Opener
	list []*module // the latest last
}

func (m *modules) get(ctx context.Context, name string) *module {
	i := slices.IndexFunc(m.list, func(known *module) bool { return known.name == name })
	if i < 0 {
		if len(m.list) == maxOpen {
			m.list[0].close(ctx)
			m.list = slices.Delete(m.list, 0, 1)
		}
		opened := &module{name: name}
		opened.binary, opened.err = m.openNamed(ctx, name)
		i, m.list = len(m.list), append(m.list, opened)
	}
	found := m.list[i]
	m.list = append(slices.Delete(m.list, i, i+1), found)
	return found
}

func (m *modules) openNamed(ctx context.Context, name string) (*userspace.Binary, error) {
	if id, ok := strings.CutPrefix(name, buildIDPrefix); ok {
		return m.open(ctx, userspace.Target{BuildID: symbol.BuildID(id)})
	}
	binary, err := m.open(ctx, userspace.Target{Path: name})
	if at := strings.LastIndexByte(name, ':'); errors.Is(err, fs.ErrNotExist) && at > 0 && !strings.ContainsAny(name[at:], `/\`) {
		return m.open(ctx, userspace.Target{Path: name[:at], Arch: name[at+1:]})
	}
	return binary, err
}

func (m *module) close(ctx context.Context) {
	if m.binary != nil {
		m.binary.Remember(ctx)
		m.binary.Close()
	}
}

// news returns the faults that lookups have met since it was last called.
func (m *module) news() []string {
	var faults []string
	if m.err != nil {
		faults = []string{m.err.Error()}
	} else {
		for _, a := range m.binary.Attempts() {
			if a.Outcome == symbol.ParseError || a.Outcome == symbol.Unavailable || a.Role == symbol.RoleSupplement && a.Remedy != "" {
				fault := strings.TrimSuffix(a.Path+": "+string(a.Outcome)+": "+a.Detail, ": ")
				if a.Remedy != "" {
					fault = m.name + ": " + a.Remedy
				}
				if !slices.Contains(faults, fault) {
					faults = append(faults, fault)
				}
			}
		}
	}
	fresh := faults[min(m.reported, len(faults)):]
	m.reported = len(faults)
	return fresh
}
