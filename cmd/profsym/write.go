package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/profsym/profsym/internal/base/atomicfile"
	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/internal/base/parallel"
)

// fileOptions returns how an output is made. Only at a path that the user named does what is there show the user's wish.
func fileOptions(mode fs.FileMode, named bool) atomicfile.Options {
	return atomicfile.Options{Mode: mode, ForCaller: true, KeepMode: named, NoFollow: !named}
}

// writeTo writes a file atomically, and standard output or another stream as it comes.
func (p *program) writeTo(ctx context.Context, path string, options atomicfile.Options, write func(io.Writer) error) error {
	if path == standard || path == "/dev/stdout" {
		if p.stdoutIsTerminal() {
			p.console.close()
		}
		return atomicfile.Buffered(interruptible(ctx, p.stdout), write)
	}
	if err := options.Write(path, write); !errors.Is(err, atomicfile.ErrStream) {
		return err
	}
	file, err := parallel.Blocking(ctx, func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) }) // a FIFO waits for its reader
	if err != nil {
		return err
	}
	return errors.Join(atomicfile.Buffered(interruptible(ctx, file), write), file.Close())
}

func (p *program) stdoutIsTerminal() bool { return isTerminal(p.stdout) }

// makeFolder is os.MkdirAll, but gives the new folders to the caller of sudo, as their files are.
func makeFolder(path string) error {
	var missing []string
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(at); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, at)
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	if caller, underSudo := owner.SudoCaller(); underSudo {
		for _, folder := range missing {
			_ = os.Lchown(folder, caller.User, caller.Group) // not every file system has owners
		}
	}
	return nil
}
