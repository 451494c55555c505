// Command profsym gives a profile its names back. See profsym --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/profsym/profsym/cmd/profsym/internal/lookup"
)

// version is set when a release is linked.
var version string

// The exit statuses.
const (
	exitFailed   = 1 // an output is not written
	exitUsage    = 2
	exitCoverage = 3
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usage(message string) error { return usageError{errors.New(message)} }

// An exitError ends the program with a status, after all has been said.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// A program is one run with its streams.
type program struct {
	stdin      *os.File
	stdout     *os.File
	console    *console
	interrupts *interrupts
	gc         gcTuner
}

func main() { os.Exit(run(os.Args)) }

func run(arguments []string) int {
	p := &program{stdin: os.Stdin, stdout: os.Stdout, console: newConsole(os.Stderr)}
	p.gc.start()
	var err error
	switch name := strings.ToLower(filepath.Base(arguments[0])); {
	case strings.Contains(name, "llvm-symbolizer"):
		err = p.lookup(lookup.LLVMSymbolizer, arguments[1:])
	case strings.Contains(name, "addr2line"):
		err = p.lookup(lookup.Addr2line, arguments[1:])
	case len(arguments) > 1 && arguments[1] == "lookup":
		err = p.lookup(lookup.LLVMSymbolizer, arguments[2:])
	default:
		var ctx context.Context
		ctx, p.interrupts = catchInterrupts(p.console)
		root := p.rootCommand()
		root.SetArgs(arguments[1:])
		err = root.ExecuteContext(ctx)
	}
	p.console.close()
	return p.status(err)
}

func (p *program) status(err error) int {
	var status exitError
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE): // whoever closed the pipe has had enough
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.Is(err, context.Canceled):
		p.console.fail(errors.New("interrupted"))
	case errors.As(err, &usageError{}):
		p.console.fail(fmt.Errorf("%w; see --help", err))
		return exitUsage
	default:
		p.console.fail(err)
	}
	return exitFailed
}

func versionText() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (p *program) rootCommand() *cobra.Command {
	var sources sourceFlags
	root := p.symbolizeCommand(&sources)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	shared := root.PersistentFlags()
	shared.SortFlags, root.Flags().SortFlags = false, false
	sources.define(shared, true)
	shared.BoolVarP(&p.console.verbose, "verbose", "v", false, "show every file that was tried")
	shared.BoolVarP(&p.console.quiet, "quiet", "q", false, "print errors only")
	root.AddCommand(p.inspectCommand(&sources), p.bundleCommand(&sources), p.indexCommand(&sources), p.cacheCommand(&sources), p.lookupCommand(),
		&cobra.Command{
			Use: "version", Short: "Print the version", Args: counted(0, 0, ""),
			RunE: func(*cobra.Command, []string) error { return p.print("profsym " + versionText()) },
		})
	return root
}

// counted checks the number of arguments. A most of -1 is no bound.
func counted(least, most int, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, arguments []string) error {
		switch {
		case len(arguments) < least:
			return usage("give " + what)
		case most >= 0 && len(arguments) > most:
			return usage(fmt.Sprintf("unexpected argument %q", arguments[most]))
		}
		return nil
	}
}

// print writes lines to standard output.
func (p *program) print(lines ...string) error {
	p.console.clear()
	_, err := io.WriteString(p.stdout, strings.Join(lines, "\n")+"\n")
	return err
}
