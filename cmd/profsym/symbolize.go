package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/symbol"
)

const symbolizeHelp = `profsym gives a profile its names back.

It reads pprof profiles, perf.data, Perfetto traces, OTLP profiles, stack traces in logs and its own
bundles, and tells the format by content. - is standard input. It resolves kernel and user addresses to
functions, inlined frames and lines, and reports what is missing and how to get it.

Exit status: 0 the output is written, 1 it is not, 2 wrong usage, 3 coverage too low.`

const symbolizeExamples = `  profsym perf.data -s build/debug              writes perf.symbolized.pb.gz
  profsym perf.data -f top                      the heaviest functions
  profsym trace.pftrace -s symbols -o x.html    a flame graph
  profsym perf.data -f top --focus ^parse       only the stacks that hold some function
  profsym new.data --base old.data -f top       what changed
  profsym --merge */cpu.pb.gz -o all.pb.gz      the sum of many
  profsym */cpu.pb.gz -o out/                   each binary is read once for all
  ./test 2>&1 | profsym -                       stack traces and sanitizer reports, as they come`

type symbolizeFlags struct {
	output, format, demangle, report string
	write                            formats.WriteOptions
	minNames, minLines               float64
	focus, ignore, by                string
	rows                             int
	merge                            bool
	bases                            []string
}

func defineFilter(set *pflag.FlagSet, filter *formats.Filter) {
	set.IntSliceVar(&filter.PIDs, "pid", nil, "keep only the samples of these processes, `PID,...`")
	set.IntSliceVar(&filter.TIDs, "tid", nil, "keep only the samples of these threads, `TID,...`")
	set.StringSliceVar(&filter.Comms, "comms", nil, "keep only the samples of threads with these names, `NAME,...`")
	set.StringSliceVar(&filter.Processes, "process", nil, "keep only the samples of processes with these names, `NAME,...`")
	set.StringVar(&filter.CPUs, "cpu", "", "keep only the samples of a `LIST` of processors, such as 0-3,8")
	set.StringVar(&filter.Time, "time", "", "keep only the samples of `START,STOP` in seconds, or of a share such as 0%-10%")
}

func (p *program) symbolizeCommand(sources *sourceFlags) *cobra.Command {
	var f symbolizeFlags
	var showVersion bool
	command := &cobra.Command{
		Use: "profsym [flags] INPUT...", Long: symbolizeHelp, Example: symbolizeExamples,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault), SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, inputs []string) error {
			switch {
			case showVersion:
				return p.print("profsym " + versionText())
			case len(inputs) == 0:
				return usage("give a profile to symbolize, or - for standard input")
			}
			if meant := mistyped(command, inputs[0]); meant != "" {
				return usage(fmt.Sprintf("%q is no file and no command: did you mean %s", inputs[0], meant))
			}
			if err := f.parseViewFlags(command.Flags().Changed("rows")); err != nil {
				return err
			}
			return p.symbolize(command.Context(), sources, f, inputs)
		},
	}
	set := command.Flags()
	set.StringVarP(&f.output, "output", "o", "", "the file or folder to write, by `PATH`; - is standard output")
	set.StringVarP(&f.format, "format", "f", "", "the output's `FORMAT`: "+strings.Join(formatNames(), ", "))
	set.StringVar(&f.write.SampleType, "sample-type", "", "`NAME` of the value that top, folded and flamegraph show")
	set.StringVar(&f.demangle, "demangle", "", "the `STYLE` of C++ and Rust names: "+strings.Join(demangleStyles(), ", "))
	set.BoolVar(&f.write.NoInline, "no-inline", false, "keep only the outermost function of each address")
	set.BoolVar(&sources.options.Resymbolize, "resymbolize", false, "also redo frames that already have lines")
	set.IntVar(&f.rows, "rows", 0, "show top's `N` heaviest rows, or with 0 all")
	set.StringVar(&f.by, "by", "", "`WHAT` a row of top adds up: "+strings.Join(groupings(), ", "))
	set.BoolVar(&f.merge, "merge", false, "add up all inputs into one output")
	set.StringArrayVar(&f.bases, "base", nil, "subtract the profile in `FILE`, to show what changed")
	set.StringVar(&f.focus, "focus", "", "keep only the stacks with a function that matches `REGEX`")
	set.StringVar(&f.ignore, "ignore", "", "drop the stacks with a function that matches `REGEX`")
	defineFilter(set, &sources.options.Filter)
	set.StringVar(&f.report, "report", "", "write the report as JSON to `FILE`")
	set.Float64Var(&f.minNames, "min-coverage", 0, "exit 3 if less than `PERCENT` of an input's frames have names")
	set.Float64Var(&f.minLines, "min-line-coverage", 0, "exit 3 if less than `PERCENT` of an input's frames have lines")
	// Cobra's own --version takes a text/template, with which the linker keeps every method of the program.
	set.BoolVar(&showVersion, "version", false, "print the version")
	for name, words := range map[string][]string{"format": formatNames(), "demangle": demangleStyles(), "by": groupings()} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	return command
}

// mistyped returns the command that a word which names no file is close to, or "".
func mistyped(root *cobra.Command, word string) string {
	if _, err := os.Lstat(word); err == nil || word == "" || strings.ContainsAny(word, `./\-`) {
		return ""
	}
	if meant := flagFor(word); meant != "" {
		return meant
	}
	if commands := root.SuggestionsFor(word); len(commands) > 0 {
		return "profsym " + commands[0]
	}
	return ""
}

func groupings() []string {
	return []string{
		string(formats.ByFunction), string(formats.ByLine), string(formats.ByFile), string(formats.ByBinary), string(formats.ByThread), string(formats.ByProcess),
	}
}

// parseViewFlags turns --rows, --by, --focus and --ignore into options for writing.
func (f *symbolizeFlags) parseViewFlags(hasRows bool) (err error) {
	switch {
	case f.rows < 0:
		return usage("--rows takes a number of rows, or 0 for all")
	case f.by != "" && !slices.Contains(groupings(), f.by):
		return usage(fmt.Sprintf("unknown grouping %q for --by: want one of %s", f.by, strings.Join(groupings(), ", ")))
	}
	f.write.By = formats.Grouping(f.by)
	f.write.Rows = f.rows
	if hasRows && f.rows == 0 {
		f.write.Rows = formats.AllRows
	}
	f.write.Focus, err = compileFlag("--focus", f.focus)
	if err != nil {
		return err
	}
	f.write.Ignore, err = compileFlag("--ignore", f.ignore)
	return err
}

// compileFlag returns nil for an empty expression.
func compileFlag(flag, expression string) (*regexp.Regexp, error) {
	if expression == "" {
		return nil, nil
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, usageError{fmt.Errorf(`%s: %w; for the character itself, write \ before it`, flag, err)}
	}
	return compiled, nil
}

func (f *symbolizeFlags) selectsStacks() bool { return f.write.Focus != nil || f.write.Ignore != nil }

// plan returns what -o and -f ask for. The flags that only top has choose it, unless something else was asked for.
func (f *symbolizeFlags) plan(inputs int) (outputPlan, error) {
	switch {
	case len(f.bases) > 0 && inputs > 1 && !f.merge:
		return outputPlan{}, usage("--base compares one input: add --merge to compare the sum of several")
	case f.sums():
		inputs = 1
	}
	forTop := f.write.Rows != 0 || f.write.By != ""
	format := f.format
	if asked, _ := planOutputs(f.output, format, inputs); forTop && asked.format == "" { // any error is found again below
		format = string(formats.Top)
	}
	plan, err := planOutputs(f.output, format, inputs)
	if err == nil && forTop && plan.format != formats.Top {
		return plan, usage("--rows and --by are for -f top")
	}
	return plan, err
}

func demangleStyles() []string {
	return []string{string(symbol.DemangleShort), string(symbol.DemangleTemplates), string(symbol.DemangleFull), string(symbol.DemangleLLVM), string(symbol.DemangleNone)}
}

func (f *symbolizeFlags) check(inputs []string) error {
	f.write.Demangle = symbol.DemangleStyle(f.demangle)
	if f.report == "/dev/stdout" {
		f.report = standard
	}
	isPercent := func(v float64) bool { return v >= 0 && v <= 100 }
	switch first := slices.Index(inputs, standard); {
	case f.demangle != "" && !slices.Contains(demangleStyles(), f.demangle):
		return usage(fmt.Sprintf("unknown style %q for --demangle: want one of %s", f.demangle, strings.Join(demangleStyles(), ", ")))
	case !isPercent(f.minNames) || !isPercent(f.minLines):
		return usage("a coverage is a percentage from 0 to 100")
	case first >= 0 && slices.Contains(inputs[first+1:], standard):
		return usage("standard input can be read only once")
	}
	return nil
}
