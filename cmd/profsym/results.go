package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// results tells how each task went, and gathers the JSON report and the exit status.
type results struct {
	*program
	flags      symbolizeFlags
	reportMode fs.FileMode
	left       int              // the tasks still to come
	reports    []*report.Report // kept only for --report
	exit       error

	many   bool // advice is given once, after all inputs
	digest report.Digest
}

func (r *results) add(t *task) {
	r.left--
	if r.flags.report != "" {
		r.reports = append(r.reports, t.report)
	}
	if errors.Is(t.err, syscall.EPIPE) {
		return
	}
	if t.err != nil {
		t.report.Error = t.err.Error()
		r.exit = exitError(exitFailed)
		r.console.fail(t.err)
		return
	}
	t.report.Output = t.output.path
	switch {
	case !r.many || r.console.verbose:
		r.console.say(t.report.Lines(r.console.verbose)...)
	case r.flags.sums():
		r.digest.Add(t.report)
	default:
		r.console.say(t.report.Heading())
		r.digest.Add(t.report)
	}
	if err := r.flags.gate(t.report); err != nil {
		r.console.fail(err)
		if r.exit == nil {
			r.exit = exitError(exitCoverage)
		}
	}
	if !r.flags.sums() {
		r.sayWritten(t.output)
	}
}

func (r *results) failed() bool { return errors.Is(r.exit, exitError(exitFailed)) }

// finishSum tells how the one output of --merge or --base went.
func (r *results) finishSum(to output, notes []symbol.Note, err error) {
	switch {
	case errors.Is(err, syscall.EPIPE):
	case err != nil:
		r.exit = exitError(exitFailed)
		r.console.fail(err)
		for _, input := range r.reports {
			input.Output = ""
			input.Error = cmp.Or(input.Error, err.Error())
		}
	default:
		r.console.say(append(r.digest.Lines(), report.NoteLines(notes)...)...)
		for _, input := range r.reports {
			input.Notes = append(input.Notes, notes...)
		}
		r.sayWritten(to)
	}
}

func (r *results) sayWritten(to output) {
	if to.path == standard || to.path == os.DevNull {
		return
	}
	line := "wrote " + to.path
	if to.format.Viewer != "" && r.left == 0 {
		line += "; " + strings.Replace(to.format.Viewer, "FILE", quoted(to.path), 1)
	}
	r.console.say(line)
}

// finish writes the JSON report, and returns the exit status as an error.
func (r *results) finish(ctx context.Context) error {
	if r.many && !r.flags.sums() {
		r.console.say(r.digest.Lines()...)
	}
	if r.flags.report == "" {
		return r.exit
	}
	err := r.writeTo(ctx, r.flags.report, fileOptions(r.reportMode, true), func(w io.Writer) error { return writeJSON(w, r.reports) })
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("writing the report: %w", err)
	}
	return r.exit
}

func (f *symbolizeFlags) gate(r *report.Report) error {
	switch {
	case r.NameCoverage < f.minNames:
		return fmt.Errorf("%s: %.4g%% of frames have names, below --min-coverage %g", r.Input, r.NameCoverage, f.minNames)
	case r.LineCoverage < f.minLines:
		return fmt.Errorf("%s: %.4g%% of frames have lines, below --min-line-coverage %g", r.Input, r.LineCoverage, f.minLines)
	}
	return nil
}

func writeJSON[T []*report.Report | *report.Inspection](w io.Writer, value T) error {
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.PrintableJSON(document.String()))
	return err
}
