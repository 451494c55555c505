package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/internal/input"
)

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

const stdinName = "standard input"

func (p *program) openStdin(ctx context.Context, sources *sourceFlags) (*input.Input, error) {
	if isTerminal(p.stdin) {
		return nil, usage("- reads a profile from a pipe or a file, and standard input is a terminal")
	}
	stdin, err := input.From(interruptible(ctx, p.stdin), sources.options.MaxDecompressed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stdinName, err)
	}
	return stdin, nil
}

// readOne reads an input. stdin is open if the input is standard input.
func (p *program) readOne(ctx context.Context, s *profsym.Symbolizer, path string, stdin *input.Input) (*profsym.Profile, error) {
	if path != standard {
		return s.Open(ctx, path)
	}
	p.interrupts.recording.Store(bytes.HasPrefix(stdin.EarlyHead(), []byte("PERFILE2\x10")))
	defer p.interrupts.recording.Store(false)
	return s.Read(ctx, stdinName, stdin)
}

// modeFor returns the widest mode for a file that is made from some inputs.
func (p *program) modeFor(inputs ...string) fs.FileMode {
	mode := fs.FileMode(0o666)
	for _, path := range inputs {
		info, err := p.statInput(path)
		if err != nil {
			continue // nothing is read from it
		}
		mode &= owner.NoWiderThan(info)
		if data, err := os.Stat(filepath.Join(path, "data")); err == nil { // of perf record --threads
			mode &= owner.NoWiderThan(data)
		}
	}
	return mode
}

func (p *program) statInput(path string) (fs.FileInfo, error) {
	if path == standard {
		return p.stdin.Stat()
	}
	return os.Stat(path)
}
