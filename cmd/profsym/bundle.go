package main

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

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
			path := inputs[0]
			switch {
			case output == "" && isStream(path):
				return usage("give -o FILE for a bundle of standard input")
			case output == "":
				output = filepath.Join(filepath.Dir(filepath.Clean(path)), stem(path)+".bundle.tar.gz")
			case p.holdsInput(output, path):
				return usage("-o names the input: give another name")
			case sources.names(output):
				return errOverSymbols
			case output == standard && p.stdoutIsTerminal():
				return usage("a bundle is not for a terminal: give -o FILE")
			}
			if path == standard {
				path = "/dev/stdin"
			}
			s, err := sources.open(p.console)
			if err != nil {
				return err
			}
			defer s.Close()
			var result *report.Report
			err = p.writeTo(command.Context(), output, func(w io.Writer) (err error) {
				result, err = s.Bundle(command.Context(), w, path)
				return err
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
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write (default NAME.bundle.tar.gz beside the input)")
	return command
}
