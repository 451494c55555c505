package main

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/profsym/profsym/internal/base/owner"
	"github.com/profsym/profsym/report"
)

const bundleHelp = `Pack an input and all the files that it needs into one archive.

Run it on the recording machine, as the user who recorded, while any containers still run.
"profsym BUNDLE" then works anywhere, with no flag.`

func (p *program) bundleCommand(sources *sourceFlags) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use: "bundle INPUT", Short: "Pack an input and the files that it needs into one archive", Long: bundleHelp, Args: counted(1, 1, "an input"),
		RunE: func(command *cobra.Command, inputs []string) error {
			return p.bundle(command.Context(), sources, inputs[0], output)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write (default NAME.bundle.tar.gz beside the input)")
	return command
}

// placeBundle returns the path of a bundle, which is output unless that is empty.
func (g guard) placeBundle(input, output string) (string, error) {
	switch {
	case output == "" && isStream(input):
		return "", usage("give -o FILE for a bundle of standard input")
	case output == "":
		output = filepath.Join(filepath.Dir(filepath.Clean(input)), stem(input)+".bundle.tar.gz")
		return output, checkDefaultName(output, bundleKind)
	case g.holdsInput(output, input):
		return "", usage("-o names the input: give another name")
	case output == standard && g.stdoutIsTerminal():
		return "", usage("a bundle is not for a terminal: give -o FILE")
	}
	return output, g.checkNamed("-o", output, bundleKind)
}

func (p *program) bundle(ctx context.Context, sources *sourceFlags, input, named string) error {
	output, err := guard{p, sources}.placeBundle(input, named)
	if err != nil {
		return err
	}
	if input == standard {
		input = "/dev/stdin"
	}
	s, err := sources.open(p.console)
	if err != nil {
		return err
	}
	defer s.Close()
	options := fileOptions(owner.Private, named != "")
	options.KeepMode = false // it holds kernel addresses and stack memory, whatever it replaces
	var result *report.Report
	err = p.writeTo(ctx, output, options, func(w io.Writer) (err error) {
		result, err = s.Bundle(ctx, w, input)
		if err != nil {
			return err
		}
		return checkUnused(result, output)
	})
	if err != nil {
		return err
	}
	p.console.say(result.Lines(p.console.verbose)...)
	if slices.ContainsFunc(result.Binaries, func(b report.Binary) bool { return b.Remedy != "" }) {
		p.console.say("Whatever is missing above could not be collected, and is missing from the bundle too.")
	}
	p.console.say("A bundle holds your binaries, kernel addresses and, from --call-graph dwarf, stack memory: share it with care.")
	if output != standard {
		p.console.say("wrote " + output + "; on any machine, run: profsym " + quoted(filepath.Base(output)))
	}
	return nil
}
