package lookup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// An Opener opens binaries.
type Opener func(context.Context, userspace.Target) (*userspace.Binary, error)

// A module is a binary as requests name it.
type module struct {
	name   string
	binary *binaries.Binary // nil if err is set
	err    error
	shown  shownNames
}

// modules holds the binary that was used last. The store keeps the others open, within its limit.
type modules struct {
	open    Opener
	current *module
}

func (m *modules) get(ctx context.Context, name string) *module {
	if m.current == nil || m.current.name != name {
		m.close()
		binary, err := m.openNamed(ctx, name)
		m.current = &module{name: name, binary: (*binaries.Binary)(binary), err: err}
	}
	return m.current
}

func (m *modules) close() {
	if m.current != nil && m.current.binary != nil {
		m.current.binary.NoteUse()
		m.current.binary.Close()
	}
	m.current = nil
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

// errors returns what the user should hear of the module's files so far.
func (m *module) errors() (messages []string) {
	if m.err != nil {
		return []string{m.err.Error()}
	}
	attempts := m.binary.Attempts()
	isStale := func(file symbol.Attempt) bool {
		replaces := func(a symbol.Attempt) bool { return a.Role == file.Role && a.Used() }
		return (file.Role == symbol.RolePDB || file.Role == symbol.RoleGSYM) && file.Outcome == symbol.BuildIDMismatch && !slices.ContainsFunc(attempts, replaces)
	}
	for _, a := range attempts {
		failed := a.Outcome == symbol.ParseError || a.Outcome == symbol.Unavailable
		switch {
		case a.Remedy != "" && (failed || a.Role == symbol.RoleSupplement):
			messages = append(messages, m.name+": "+a.Remedy)
		case failed, isStale(a):
			messages = append(messages, strings.TrimSuffix(a.Path+": "+string(a.Outcome)+": "+a.Detail, ": "))
		}
	}
	return messages
}
