package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/symbol"
)

// A Candidate is a place where a file may be.
type Candidate struct {
	Path  string
	Err   error // why the path is good only to show
	Usual bool  // finding nothing there is worth a line of the report
}

// A Mismatch is the error for a file of another build.
type Mismatch struct{ Detail, Remedy string }

func (m *Mismatch) Error() string { return m.Detail }

// Mismatchf returns a [Mismatch] without a remedy.
func Mismatchf(format string, a ...any) error { return &Mismatch{Detail: fmt.Sprintf(format, a...)} }

// ErrUnrelated is the error for a candidate that adds nothing, and that the user need not hear of.
var ErrUnrelated = errors.New("the file is of no interest")

// A Trial tries candidates, each once, and records what came of them.
type Trial struct {
	Role     symbol.Role
	Attempts []symbol.Attempt
	tried    map[string]bool
}

// Try calls use, under mmap.Guard, for a candidate that is there, and reports whether that succeeded.
// Use may change the attempt, whose outcome is OK at first.
func (t *Trial) Try(c Candidate, use func(attempt *symbol.Attempt) error) bool {
	if c.Path == "" || t.tried[c.Path] {
		return false
	}
	err := c.Err
	if err == nil && !c.Usual {
		err = Missing(c.Path)
	}
	attempt := symbol.Attempt{Path: c.Path, Role: t.Role, Outcome: symbol.OK}
	if err == nil {
		err = mmap.Guard(func() error { return use(&attempt) })
	}
	if err != nil {
		attempt = Failure(c.Path, t.Role, err)
	}
	if attempt.Outcome == symbol.FileNotFound && !c.Usual {
		return false
	}
	t.Skip(c.Path)
	if !errors.Is(err, ErrUnrelated) {
		t.Attempts = append(t.Attempts, attempt)
	}
	return err == nil
}

// Record adds an attempt from elsewhere, unless its path has been tried.
func (t *Trial) Record(attempt symbol.Attempt) {
	if !t.tried[attempt.Path] {
		t.Skip(attempt.Path)
		t.Attempts = append(t.Attempts, attempt)
	}
}

// Skip keeps a path from being tried.
func (t *Trial) Skip(path string) {
	if t.tried == nil {
		t.tried = map[string]bool{}
	}
	t.tried[path] = true
}

// Missing returns an error unless a file is at the path. A folder may have a binary's name, as in a build tree.
// For a member's label it is enough that the archive is there.
func Missing(path string) error {
	path, _, _ = archive.Split(path)
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return fs.ErrNotExist
	}
	return err
}

// Failure describes a file that could not be opened or read, or that is of another build.
func Failure(path string, role symbol.Role, err error) symbol.Attempt {
	attempt := symbol.Attempt{Path: path, Role: role, Outcome: symbol.ParseError, Detail: err.Error()}
	var system *fs.PathError
	var mismatch *Mismatch
	switch {
	case errors.As(err, &mismatch):
		attempt.Outcome, attempt.Remedy = symbol.BuildIDMismatch, mismatch.Remedy
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		attempt.Outcome, attempt.Detail = symbol.FileNotFound, ""
	case errors.As(err, &system):
		attempt.Outcome, attempt.Detail = symbol.Unavailable, system.Err.Error()
	}
	return attempt
}
