package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// A task is one input on its way through a run.
type task struct {
	input, output string
	format        formats.Format
	profile       *profsym.Profile // nil if it could not be read
	report        *report.Report
	err           error
}

func (p *program) symbolize(ctx context.Context, sources *sourceFlags, f symbolizeFlags, inputs []string) error {
	plan, err := planOutputs(f.output, f.format, len(inputs))
	if err = errors.Join(err, f.check(inputs)); err != nil {
		return err
	}
	s, err := sources.open(p.console)
	if err != nil {
		return err
	}
	defer s.Close()
	var stdin *input.Input
	if slices.Contains(inputs, standard) {
		if stdin, err = p.openStdin(ctx, sources); err != nil {
			return err
		}
		defer stdin.Close()
		filtering := len(inputs) == 1 && plan.format == "" && (plan.path == "" || plan.path == standard) && f.report == "" && f.minNames+f.minLines == 0
		if head := stdin.EarlyHead(); filtering && (formats.IsLog(head) || len(head) == 0 && isPipe(p.stdin)) { // a test may pass in silence
			p.console.close()
			return s.FilterLog(ctx, p.stdout, stdin, f.write)
		}
	}

	tasks := p.readAll(ctx, s, inputs, stdin)
	var profiles []*profsym.Profile
	for _, t := range tasks {
		if t.profile != nil {
			defer t.profile.Close()
			profiles = append(profiles, t.profile)
		}
	}
	plan.place(tasks)
	for _, t := range tasks {
		if err := p.checkOutput(t, f, sources); err != nil {
			return err
		}
	}
	reports, err := s.Symbolize(ctx, profiles...)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if t.report = (&report.Report{Input: t.input, Binaries: []report.Binary{}, Notes: []symbol.Note{}}); t.profile != nil {
			t.report, reports = reports[0], reports[1:]
		}
	}
	p.writeAll(ctx, tasks, f.write, plan.folder)
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.conclude(ctx, tasks, f)
}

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

func (p *program) readAll(ctx context.Context, s *profsym.Symbolizer, inputs []string, stdin *input.Input) []*task {
	tasks := make([]*task, len(inputs))
	for i, path := range inputs {
		tasks[i] = &task{input: path}
	}
	eachTask(tasks, runtime.GOMAXPROCS(0), func(t *task) { t.profile, t.err = p.readOne(ctx, s, t.input, stdin) })
	return tasks
}

func eachTask(tasks []*task, atOnce int, do func(*task)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, t := range tasks {
		group.Go(func() error {
			do(t)
			return nil
		})
	}
	_ = group.Wait() // each task keeps its own error
}

func (p *program) writeAll(ctx context.Context, tasks []*task, options formats.WriteOptions, makeFolders bool) {
	atOnce := runtime.GOMAXPROCS(0)
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.output == standard }) {
		atOnce = 1
	}
	eachTask(tasks, atOnce, func(t *task) {
		if t.err != nil {
			return
		}
		p.console.progress("writing " + t.output)
		if makeFolders {
			t.err = os.MkdirAll(filepath.Dir(t.output), 0o777)
		}
		own := options
		if own.Format = t.format; t.err == nil {
			t.err = p.writeTo(ctx, t.output, func(w io.Writer) error { return t.profile.Write(ctx, w, own) })
		}
		if t.err != nil {
			t.err = fmt.Errorf("%s: writing %s: %w", t.report.Input, t.format, t.err)
		}
	})
}

// conclude tells how each task went, and returns the exit status as an error.
func (p *program) conclude(ctx context.Context, tasks []*task, f symbolizeFlags) error {
	var status error
	reports := make([]*report.Report, len(tasks))
	for i, t := range tasks {
		reports[i] = t.report
		if errors.Is(t.err, syscall.EPIPE) {
			continue
		}
		if t.err != nil {
			t.report.Error, status = t.err.Error(), exitError(exitFailed)
			p.console.fail(t.err)
			continue
		}
		t.report.Output = t.output
		p.console.say(t.report.Lines(p.console.verbose)...)
		if err := f.gate(t.report); err != nil {
			if p.console.fail(err); status == nil {
				status = exitError(exitCoverage)
			}
		}
		if info, _ := infoOf(t.format); t.output != standard && t.output != os.DevNull {
			line := "wrote " + t.output
			if info.viewer != "" && i == len(tasks)-1 {
				line += "; " + strings.Replace(info.viewer, "FILE", quoted(t.output), 1)
			}
			p.console.say(line)
		}
	}
	if f.report != "" {
		if err := p.writeTo(ctx, f.report, func(w io.Writer) error { return writeJSON(w, reports) }); err != nil && !errors.Is(err, syscall.EPIPE) {
			return fmt.Errorf("writing the report: %w", err)
		}
	}
	return status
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
