package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/profsym/profsym/cmd/profsym/internal/lookup"
)

const lookupHelp = `Answer addresses as llvm-symbolizer does.

Usage:
  profsym lookup [flags] [ADDRESS...]

Without addresses, each line of standard input is a request: [CODE|DATA] [BINARY] ADDRESS.
Through a link whose name contains llvm-symbolizer or addr2line, profsym is that tool.

Flags:`

// lookupCommand lists lookup among the commands. Only flags before its name bring a run here.
func (p *program) lookupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "lookup [ADDRESS...]", Short: "Answer addresses as llvm-symbolizer does", DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return usage("give lookup's flags after its name") },
	}
	command.SetHelpFunc(func(*cobra.Command, []string) {
		_ = p.lookup(lookup.LLVMSymbolizer, []string{"--help"}) // cobra has no place for the error
	})
	return command
}

// lookupFlags returns the flags of a tool with those of our sources behind them.
func lookupFlags(tool lookup.Tool, sources *sourceFlags) (*pflag.FlagSet, *lookup.Options) {
	set := pflag.NewFlagSet("lookup", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SortFlags, set.Usage = false, func() {}
	options := lookup.Define(set, tool)
	sources.define(set, false)
	return set, options
}

// lookup has its own parser and leaves signals alone: it starts often and has nothing to tidy up.
func (p *program) lookup(tool lookup.Tool, arguments []string) error {
	var sources sourceFlags
	set, options := lookupFlags(tool, &sources)
	if tool == lookup.LLVMSymbolizer {
		arguments = append(strings.Fields(os.Getenv("LLVM_SYMBOLIZER_OPTS")), arguments...)
	}
	switch err := lookup.Parse(set, arguments); {
	case errors.Is(err, pflag.ErrHelp):
		return p.print(lookupHelp, strings.TrimSuffix(set.FlagUsages(), "\n"))
	case err != nil:
		return usageError{err}
	case options.Version:
		return p.print("profsym " + versionText())
	}
	// A caller that starts us as its tool may keep the terminal for its own output.
	p.console.close()
	sources.options.MemoryLimit = binariesInMemory
	s, err := sources.open(p.console, options.DebugFolders...)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx := context.Background()
	server := lookup.NewServer(options, s.OpenBinary, p.console.notify)
	if err := server.Serve(ctx, p.stdout, p.stdin, set.Args()); err != nil {
		return err
	}
	err = p.stdout.Close() // whoever reads it need not wait for an index
	server.Close()
	s.BuildIndexes(ctx)
	if err == nil && server.LacksObject() {
		return exitError(exitFailed)
	}
	return err
}
