package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/report"
)

// The rule of this file: an output never replaces a symbol file in use, nor a recognised file of another kind than its own.

var errOverSymbols = usage("an output would overwrite a file that symbols are read from: give another name")

// A guard refuses, as wrong usage, the outputs that would lose something.
type guard struct {
	*program
	sources *sourceFlags
}

// checkReport checks the path of --report before anything is read.
func (g guard) checkReport(path string, inputs []string) error {
	if slices.ContainsFunc(inputs, func(input string) bool { return g.holdsInput(path, input) }) {
		return usage("--report would overwrite an input")
	}
	return g.checkNamed("--report", path, "a report")
}

// checkTask refuses to write binary to a terminal, two things to one place, and less than a file held over it.
func (g guard) checkTask(t *task, f symbolizeFlags) error {
	path, format := t.output.path, t.output.format
	switch {
	case f.report == standard && path == standard:
		return usage("the report and the output cannot both go to standard output")
	case f.report != standard && f.report != os.DevNull && sameFile(f.report, path):
		return usage("--report would overwrite an output")
	case path == standard && !format.Text && g.stdoutIsTerminal():
		return usage("the " + string(format.Format) + " format is not for a terminal: give -o FILE, or -f top")
	case g.givenAsSymbols(path):
		return errOverSymbols
	case !t.output.named:
		return nil // a name that the user did not give fails only its own input, in checkDefaultName
	case !g.holdsInput(path, t.input):
		return g.checkNamed("-o", path, kindOf(format.Format))
	}
	filtered := !reflect.ValueOf(g.sources.options.Filter).IsZero() || f.selectsStacks()
	if format.Format != t.profile.Format() || f.write.NoInline || filtered || checkKind(path, kindOf(format.Format)) != nil {
		return usage("-o names the input, which would lose a part of what it holds: give another name")
	}
	return nil
}

// checkNamed checks the path that a flag gives for a file of some kind.
func (g guard) checkNamed(flag, path string, writing kind) error {
	if g.givenAsSymbols(path) {
		return errOverSymbols
	}
	if err := checkKind(path, writing); err != nil {
		return usageError{fmt.Errorf("%s: %w: give another name, or remove the file", flag, err)}
	}
	return nil
}

// checkDefaultName checks a path that the user did not give. Whatever is there may have come with the input.
func checkDefaultName(path string, writing kind) error {
	info, err := os.Lstat(path)
	switch {
	case path == standard, err != nil: // writing reports any error that matters
		return nil
	case info.Mode()&fs.ModeSymlink != 0:
		err = fmt.Errorf("%s is a link, which is followed only if -o names it", path)
	case !info.Mode().IsRegular() && !owner.Trusted(info):
		err = fmt.Errorf("%s belongs to another user, and is not a regular file", path)
	default:
		err = checkKind(path, writing)
	}
	if err != nil {
		return fmt.Errorf("%w: remove it, or give a name with -o", err)
	}
	return nil
}

// checkUnused refuses the paths of files that symbolizing has used, and of the archives that hold any.
func checkUnused(r *report.Report, paths ...string) error {
	for _, path := range paths {
		info, exists := regularFile(path)
		if !exists {
			continue
		}
		for _, binary := range r.Binaries {
			for _, attempt := range binary.Attempts {
				file, _, _ := archive.Split(attempt.Path)
				if attempt.Used() && isFile(file, info) {
					return errOverSymbols
				}
			}
		}
	}
	return nil
}

// holdsInput reports whether an output's path is that of a regular file which an input is read from.
func (g guard) holdsInput(output, input string) bool {
	info, exists := regularFile(output)
	if !exists {
		return false
	}
	source, err := g.statInput(input)
	if err != nil {
		return false
	}
	if !source.IsDir() {
		return os.SameFile(info, source)
	}
	entries, _ := os.ReadDir(input) // of perf record --threads; reading the input reports a failure
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		return (name == "data" || strings.HasPrefix(name, "data.")) && isFile(filepath.Join(input, name), info)
	})
}

// givenAsSymbols reports whether a flag gives this very file as a source of symbols.
func (g guard) givenAsSymbols(output string) bool {
	o := g.sources.options
	given := slices.Concat([]string{o.Kernel.Kallsyms, o.Kernel.Vmlinux}, o.SymbolPaths, o.Userspace.ExternalTools)
	for _, m := range o.ProguardMaps {
		given = append(given, m.Path)
	}
	info, exists := regularFile(output)
	return exists && slices.ContainsFunc(given, func(path string) bool { return isFile(path, info) })
}

// regularFile returns the file that an output at this path would replace, if there is one.
func regularFile(output string) (fs.FileInfo, bool) {
	info, err := os.Stat(output)
	return info, output != standard && err == nil && info.Mode().IsRegular()
}

func isFile(path string, file fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

// sameFile reports whether two outputs, which need not exist yet, would be one file.
func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	info, exists := regularFile(a)
	return exists && isFile(b, info) || canonical(a) == canonical(b)
}

// A kind is what a file holds, in words for a message.
type kind string

const bundleKind kind = "a bundle"

func kindOf(format formats.Format) kind {
	if format == formats.Flamegraph {
		return input.HTML
	}
	return kind("a " + format + " file")
}

// checkKind fails if a path holds a recognised file of another kind, or one that cannot be looked into.
func checkKind(path string, writing kind) error {
	if _, exists := regularFile(path); !exists {
		return nil
	}
	found, err := recognizeFile(path)
	switch {
	case errors.Is(err, fs.ErrPermission): // such as the capture of sudo perf record
		return fmt.Errorf("%s cannot be read, and may be worth keeping", path)
	case found != "" && found != writing:
		return fmt.Errorf("%s is %s, and would be replaced by %s", path, found, writing)
	case found == "" && err != nil:
		return fmt.Errorf("%w, and it may be worth keeping", err)
	}
	return nil
}

// recognizeFile returns the kind of a regular file, or "". The kind may be known in spite of an error further on.
func recognizeFile(path string) (kind, error) {
	const enough = 1 << 20 // a log's first report may come late
	if isThreadsPart(path) {
		return "a part of a perf capture", nil
	}
	in, err := input.Open(context.Background(), path, 0)
	if err != nil {
		return "", err
	}
	defer in.Close()
	start, err := io.ReadAll(io.LimitReader(in, enough))
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	head := start[:min(len(start), input.HeadSize)]
	if bundle.IsBundle(head) {
		return bundleKind, err
	}
	if bundle.Recognize(head) {
		return "a tar archive", err
	}
	if other := input.RecognizeOther(head); other.Name != "" {
		return kind(other.Name), err
	}
	switch format := formats.Recognize(start); {
	case format == "":
		return "", err
	case format == formats.Pprof && isLegacyPprof(head):
		return "a profile in one of pprof's older forms", err
	default:
		return kindOf(format), err
	}
}

// isThreadsPart tells the files data.N of perf record --threads, which have no header of their own.
func isThreadsPart(path string) bool {
	number, isPart := strings.CutPrefix(filepath.Base(path), "data.")
	if !isPart || strings.Trim(number, "0123456789") != "" {
		return false
	}
	header, _ := recognizeFile(filepath.Join(filepath.Dir(path), "data"))
	return header == kindOf(formats.PerfData)
}

// isLegacyPprof tells the forms that came before pprof's protobuf, which are never written.
// No protobuf starts with a zero, as a gperftools CPU profile does, and none reads as text.
func isLegacyPprof(head []byte) bool {
	start, _ := io.ReadAll(io.LimitReader(text.Reader(bytes.NewReader(head)), 64))
	return len(start) > 0 && start[0] == 0 || !slices.ContainsFunc(start, func(b byte) bool { return b < '\t' })
}
