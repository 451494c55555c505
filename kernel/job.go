package kernel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/symbol"
)

// A job is one request while it is answered.
type job struct {
	*Symbolizer
	symbol.Request
	ctx     context.Context
	release string // safe as a part of a path; empty if unknown

	bySymbol bool // the addresses count from symbols, as in an oops

	lease  *binaries.Lease
	opened []*binaries.Binary

	frames   [][]symbol.Frame
	settled  []bool // by address: the vmlinux's symbols have answered, so a list could only lend it a neighbour's name
	attempts []symbol.Attempt
}

func (s *Symbolizer) newJob(ctx context.Context, request symbol.Request) (*job, error) {
	bySymbol := slices.ContainsFunc(request.Mappings, func(m symbol.Mapping) bool { return m.Space == symbol.SymbolOffset })
	usesMappings := bySymbol || request.Binary.Kind != symbol.KernelImage
	for i, address := range request.Addresses {
		if usesMappings && (address.Mapping < 0 || address.Mapping >= len(request.Mappings)) {
			return nil, fmt.Errorf("address %d of %s refers to mapping %d of %d", i, request.Binary.Name, address.Mapping, len(request.Mappings))
		}
	}
	j := &job{Symbolizer: s, Request: request, ctx: ctx, bySymbol: bySymbol, lease: s.store.Lease()}
	if len(request.Addresses) > 0 {
		j.frames = make([][]symbol.Frame, len(request.Addresses))
		j.settled = make([]bool, len(request.Addresses))
	}
	if request.Binary.Kind == symbol.KernelImage {
		j.Env.Kernel.BuildID = cmp.Or(request.Binary.BuildID, request.Env.Kernel.BuildID)
	}
	j.release = strings.TrimSpace(cmp.Or(request.Env.OSRelease, s.options.OSRelease))
	for _, module := range request.Env.Kernel.Modules {
		j.release = cmp.Or(j.release, releaseInPath(module.Name))
	}
	if strings.ContainsAny(j.release, "/\\\x00") || strings.HasPrefix(j.release, ".") {
		j.release = ""
	}
	return j, nil
}

func (j *job) close() {
	for _, b := range j.opened {
		b.Close()
	}
	j.lease.Close()
}

// lookUp gives the request's addresses with these indexes the frames that a binary has at link-time
// addresses, and reports whether it could.
func (j *job) lookUp(b *binaries.Binary, which []int, addresses []uint64) bool {
	if len(which) == 0 {
		return false
	}
	frames, err := b.Frames(j.ctx, addresses)
	if err != nil { // only the context's, which ends the request
		return false
	}
	for i, at := range which {
		j.frames[at] = frames[i]
	}
	b.NoteUse()
	j.attempts = append(j.attempts, b.Troubles()...)
	return true
}

// releaseInPath returns the RELEASE of a path like /lib/modules/RELEASE/kernel/x.ko, or "".
func releaseInPath(path string) string {
	_, rest, _ := strings.Cut(path, "/lib/modules/")
	if release, _, ok := strings.Cut(rest, "/"); ok && release != "" && release[0] >= '0' && release[0] <= '9' {
		return release
	}
	return ""
}

// probing reports whether the request asks only which files would be used.
func (j *job) probing() bool { return len(j.Addresses) == 0 }

// wantsNames reports whether a kallsyms could still add something.
func (j *job) wantsNames() bool { return j.probing() || j.unnamed() > 0 }

func (j *job) unnamed() (count int) {
	for i := range j.frames {
		if j.open(i) {
			count++
		}
	}
	return count
}

// open reports whether an address still waits for a name.
func (j *job) open(i int) bool { return !symbol.HasName(j.frames[i]) && !j.settled[i] }

// name gives an address its symbol, unless debug info has named it. Slide is what the table's addresses fall short by.
func (j *job) name(i int, s kallsyms.Symbol, slide uint64) {
	if !j.open(i) {
		return
	}
	frames := slices.Clone(j.frames[i])
	if len(frames) == 0 {
		frames = make([]symbol.Frame, 1)
	}
	outermost := &frames[len(frames)-1]
	outermost.LinkageName, outermost.Offset = s.Name, j.Addresses[i].Value-slide-s.Address
	j.frames[i] = frames
}

// record notes an attempt. A later word on the same file replaces the earlier one.
func (j *job) record(attempt symbol.Attempt) {
	if i := slices.IndexFunc(j.attempts, func(a symbol.Attempt) bool { return a.Path == attempt.Path }); i >= 0 {
		j.attempts[i] = attempt
		return
	}
	j.attempts = append(j.attempts, attempt)
}

// refuse notes that a file is of another build or boot.
func (j *job) refuse(path string, role symbol.Role, why string) {
	j.record(symbol.Attempt{Path: path, Role: role, Outcome: symbol.BuildIDMismatch, Detail: why})
}

// doubt notes why a file that is in use may not be the right one. An empty reason withdraws the doubt.
func (j *job) doubt(path, why string) {
	for i := range j.attempts {
		if a := &j.attempts[i]; a.Path == path {
			a.Unverified, a.Detail = why != "", why
		}
	}
}
