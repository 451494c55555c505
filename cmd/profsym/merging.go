package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/symbol"
)

// sums reports whether all inputs go into one output.
func (f *symbolizeFlags) sums() bool { return f.merge || len(f.bases) > 0 }

// planSum chooses the one output of --merge or --base, and refuses it before anything is read if it would lose something.
func (p *pipeline) planSum(inputs []string) error {
	name := "merged"
	if len(p.flags.bases) > 0 {
		name = "diff"
	}
	p.sumOutput = p.placer.place(name, formats.Pprof)
	format := p.sumOutput.format.Format
	switch {
	case format == formats.PerfScript:
		return usage("perf-script text lists samples by time, which --merge and --base do not keep: use -f folded")
	case format == formats.Perfetto && len(p.flags.bases) > 0:
		return usage("a trace cannot hold the negative values of --base: write pprof, top, folded or a flame graph")
	case slices.ContainsFunc(inputs, func(input string) bool { return p.guard.holdsInput(p.sumOutput.path, input) }):
		return usage("-o names an input, which would be lost: give another name")
	}
	isView := slices.Contains([]formats.Format{formats.Top, formats.Folded, formats.Flamegraph}, format)
	p.sum = profsym.NewSum(formats.SumOptions{NoLabels: isView})
	return p.guard.checkTask(&task{output: p.sumOutput}, p.flags)
}

func (p *pipeline) addToSum(t *task) error {
	if t.isBase {
		return p.sum.Subtract(t.profile)
	}
	return p.sum.Add(t.profile)
}

// writeSum writes the sum, unless an input is missing from it.
func (p *pipeline) writeSum(ctx context.Context, inputs []string) {
	if p.results.failed() {
		p.results.finishSum(output{}, nil, errors.New("nothing was written, since the result would lack an input"))
		return
	}
	var notes []symbol.Note
	options := p.writeOptions(p.sumOutput)
	options.LeftOut = func(note symbol.Note) { notes = append(notes, note) }
	err := p.writeOutput(ctx, p.sumOutput, p.modeFor(inputs...), func(w io.Writer) error { return p.sum.Write(ctx, w, options) })
	if err != nil {
		err = fmt.Errorf("writing %s: %w", p.sumOutput.format.Format, cmp.Or(ctx.Err(), err))
	}
	p.results.finishSum(p.sumOutput, notes, err)
}

// flagFor returns what to type in place of a command that other tools have, or "".
func flagFor(word string) string {
	switch word {
	case "diff":
		return "profsym NEW --base OLD -f top"
	case "merge":
		return "profsym --merge INPUT... -o FILE"
	case "top":
		return "profsym INPUT -f top"
	}
	return ""
}
