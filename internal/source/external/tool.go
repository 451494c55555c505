// Package external asks another symbolizer: llvm-symbolizer, addr2line or atos.
package external

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const (
	// maxSilence is how long a tool may take over one address. The first has it read the whole binary.
	maxSilence = 2 * time.Minute
	// maxStarts is how often a tool is tried for one request.
	maxStarts = 3
	// maxFailedRequests is how many requests in a row may fail before a tool is left alone.
	maxFailedRequests = 2

	ownProgram = "github.com/profsym/profsym/cmd/profsym"
	// insideTool is set for a tool, in case it is a script that leads back to profsym.
	insideTool = "PROFSYM_INSIDE_EXTERNAL_TOOL"
)

// Options is what a tool is told beyond the binary and its addresses.
type Options struct {
	DefaultArch string // the slice of a universal file that has no build ID to choose by
	DSYMHints   []string
}

// A Tool is a symbolizer program. Requests name a local file, and their addresses are link-time ones.
// It is safe for concurrent use.
type Tool struct {
	path     string
	options  Options
	dialect  dialect
	pool     *pool
	failures atomic.Int32 // requests in a row
}

// A target is the binary that a tool is asked about.
type target struct {
	path string // absolute, so that it cannot pass for an option
	arch string // of a Mach-O file, as Apple spells it; otherwise empty
}

// A dialect is the way to talk to one kind of tool.
type dialect interface {
	// code returns the exchange that asks for the frames at addresses.
	code(target) exchange[[]symbol.Frame]
}

// New returns the tool at a path, or of that name on PATH. Its name tells its kind. It is started on first use.
func New(path string, options Options) (*Tool, error) {
	t := &Tool{options: options}
	processes := 4
	switch name := strings.ToLower(filepath.Base(path)); {
	case strings.Contains(name, "llvm-symbolizer"):
		t.dialect, processes = llvmSymbolizer{options}, 1
	case strings.Contains(name, "addr2line"):
		t.dialect = addr2line{}
	case name == "atos" || strings.HasPrefix(name, "atos-") || strings.HasPrefix(name, "atos."):
		t.dialect = atos{}
	default:
		return nil, fmt.Errorf("external tool %s: its name must show that it is llvm-symbolizer, addr2line or atos", path)
	}
	var err error
	if t.path, err = exec.LookPath(path); err != nil {
		return nil, fmt.Errorf("external tool %s: %w", path, errors.Unwrap(err))
	}
	if isProfsym(t.path) || os.Getenv(insideTool) != "" {
		return nil, fmt.Errorf("external tool %s: it leads to profsym itself; give the path of the real tool", path)
	}
	t.pool = newPool(t.path, processes)
	return t, nil
}

func isProfsym(path string) bool {
	self, _ := os.Executable()
	own, ownErr := os.Stat(self)
	other, otherErr := os.Stat(path)
	if ownErr == nil && otherErr == nil && os.SameFile(own, other) {
		return true
	}
	info, err := buildinfo.ReadFile(path) // a copy, or another version
	return err == nil && info.Path == ownProgram
}

// Symbolize implements [symbol.Symbolizer]. It takes only answers with a line: without one, tools
// name a gap after its neighbour, and the names that a symbol table vouches for are already known.
func (t *Tool) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if request.Binary.Kind == symbol.UserJIT || request.Binary.Kind == symbol.KernelJIT || len(request.Addresses) == 0 {
		return symbol.Result{}, nil
	}
	frames, err := ask(ctx, t, &request, t.dialect.code)
	if ctx.Err() != nil {
		return symbol.Result{}, ctx.Err()
	}
	attempt := symbol.Attempt{Path: t.path, Role: symbol.RoleTool, Outcome: symbol.NoDebugInfo}
	for i := range frames {
		if slices.ContainsFunc(frames[i], func(f symbol.Frame) bool { return f.Line > 0 }) {
			attempt.Outcome = symbol.OK
		} else {
			frames[i] = nil
		}
	}
	if err != nil {
		attempt.Outcome, attempt.Detail = symbol.Unavailable, err.Error()
		attempt.Remedy = "check that the tool can read the binary, or leave out --external-tool"
	}
	return symbol.Result{Frames: frames, Attempts: []symbol.Attempt{attempt}}, nil
}

// SymbolizeData implements [symbol.DataSymbolizer]. Only llvm-symbolizer knows variables.
func (t *Tool) SymbolizeData(ctx context.Context, request symbol.Request) ([]symbol.Variable, error) {
	llvm, ok := t.dialect.(llvmSymbolizer)
	if !ok || len(request.Addresses) == 0 {
		return nil, nil
	}
	variables, _ := ask(ctx, t, &request, llvm.data) // a tool that fails knows no more
	return variables, ctx.Err()
}

// Flush ends the tool's processes, once they have answered what they were asked.
func (t *Tool) Flush() error {
	t.pool.flush()
	return nil
}

// ask returns an answer for each address, zero from the place where the tool failed for good.
func ask[T any](ctx context.Context, t *Tool, request *symbol.Request, about func(target) exchange[T]) ([]T, error) {
	target, err := t.targetOf(request.Binary)
	if err != nil {
		return nil, err
	}
	addresses := make([]uint64, len(request.Addresses))
	for i, address := range request.Addresses {
		addresses[i] = address.Value
	}
	e := about(target)
	answers := make([]T, 0, len(addresses))
	if err := t.pool.enter(ctx); err != nil {
		return nil, err
	}
	defer t.pool.leave()
	if t.failures.Load() >= maxFailedRequests {
		return nil, fmt.Errorf("not asked, after it failed on %d binaries in a row", maxFailedRequests)
	}
	for range maxStarts {
		answers, err = e.run(ctx, t.pool, addresses[len(answers):], answers)
		if err == nil {
			t.failures.Store(0)
			return answers, nil
		}
		var refused *refusal
		if ctx.Err() != nil || errors.As(err, &refused) {
			return nil, err
		}
	}
	t.failures.Add(1)
	return answers[:len(addresses)], fmt.Errorf("tried %d times: %w", maxStarts, err)
}

// targetOf finds out which slice is meant, since a tool would otherwise choose its own.
func (t *Tool) targetOf(binary symbol.Binary) (target, error) {
	path, err := filepath.Abs(binary.Name)
	if err != nil {
		return target{}, err
	}
	file, err := object.Open(path, object.Options{BuildID: binary.BuildID, Arch: t.options.DefaultArch})
	if err != nil {
		return target{}, err
	}
	defer file.Close()
	return target{path, file.SliceName()}, nil
}
