package main

import (
	"github.com/spf13/cobra"

	"github.com/profsym/profsym/internal/input"
)

func (p *program) inspectCommand(sources *sourceFlags) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "inspect INPUT", Short: "Show what an input holds and which files it needs", Args: counted(1, 1, "an input"),
		RunE: func(command *cobra.Command, inputs []string) error {
			s, err := sources.open(p.console)
			if err != nil {
				return err
			}
			defer s.Close()
			var stdin *input.Input
			if inputs[0] == standard {
				stdin, err = p.openStdin(command.Context(), sources)
				if err != nil {
					return err
				}
				defer stdin.Close()
			}
			profile, err := p.readOne(command.Context(), s, inputs[0], stdin)
			if err != nil {
				return err
			}
			defer profile.Close()
			inspection, err := s.Inspect(command.Context(), profile)
			if err != nil {
				return err
			}
			p.console.close()
			if asJSON {
				return writeJSON(p.stdout, inspection)
			}
			return p.print(inspection.Lines(p.console.verbose)...)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	defineFilter(command.Flags(), &sources.options.Filter)
	return command
}
