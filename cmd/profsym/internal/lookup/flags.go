// Package lookup speaks the command lines and protocols of llvm-symbolizer and GNU addr2line.
package lookup

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Tool is the program whose part is played.
type Tool int

// The tools.
const (
	LLVMSymbolizer Tool = iota
	Addr2line
)

// Options is what the flags chose.
type Options struct {
	Tool    Tool
	Version bool
	// DebugFolders are further symbol paths. Unlike ours, they need not exist.
	DebugFolders []string

	object, buildID string
	style           string // LLVM, GNU or JSON
	functions       string // linkage, short or none
	adjust          uint64

	inlines, demangle, untag                     bool
	addresses, basenames, pretty, verbose, shift bool
}

// Define adds a tool's flags to a set that already has the flags of profsym's sources.
func Define(set *pflag.FlagSet, tool Tool) *Options {
	llvm := tool == LLVMSymbolizer
	o := &Options{Tool: tool, style: "LLVM", functions: "linkage", inlines: llvm, demangle: llvm, untag: llvm}
	if !llvm {
		o.object, o.style, o.functions = "a.out", "GNU", "none"
	}
	toggle := func(target *bool, on bool, name, short, usage string, aliases ...string) {
		for i, name := range append([]string{name}, aliases...) {
			flag := set.VarPF(&switchValue{target, on}, name, short, usage)
			flag.NoOptDefVal, flag.Hidden, short = "true", i > 0, ""
		}
	}
	hidden := func(names ...string) {
		for _, name := range names {
			set.Lookup(name).Hidden = true
		}
	}
	set.StringVarP(&o.object, "obj", "e", o.object, "the `BINARY`; without it, each request names one")
	set.StringVar(&o.object, "exe", o.object, "")
	set.StringVar(&o.buildID, "build-id", "", "find the binary by this build `ID`")
	set.Var(&choice{&o.style, []string{"LLVM", "GNU", "JSON"}}, "output-style", "LLVM, GNU or JSON")
	set.VarPF(&choice{&o.functions, []string{"linkage", "short", "none"}}, "functions", "f", "which names to print: linkage, short or none").NoOptDefVal = "linkage"
	toggle(&o.inlines, true, "inlines", "i", "print inlined frames", "inlining")
	toggle(&o.inlines, false, "no-inlines", "", "print one frame for each address")
	toggle(&o.demangle, true, "demangle", "C", "demangle C++ and Rust names")
	toggle(&o.demangle, false, "no-demangle", "", "print linkage names as they are")
	toggle(&o.addresses, true, "addresses", "a", "print each address before its answer", "print-address")
	toggle(&o.basenames, true, "basenames", "s", "print files without their folders")
	toggle(&o.pretty, true, "pretty-print", "p", "print each frame on one line")
	toggle(&o.verbose, true, "verbose", "", "print every field of a frame")
	toggle(&o.shift, true, "relative-address", "", "addresses count from the binary's lowest one")
	toggle(&o.untag, false, "no-untag-addresses", "", "keep the top byte of arm64 addresses")
	toggle(&o.untag, true, "untag-addresses", "", "")
	toggle(&o.Version, true, "version", "v", "print the version")
	set.Uint64Var(&o.adjust, "adjust-vma", 0, "subtract this `OFFSET` from each address")
	set.Func("debug-file-directory", "a `FOLDER` of debug files; repeatable", o.addFolder)
	set.Func("fallback-debug-path", "", o.addFolder)
	set.Func("gsym-file-directory", "", o.addFolder)
	set.Func("dwp", "a package of split DWARF `FILE`", o.addFolder)

	// These ask for what we do anyway.
	toggle(new(bool), true, "use-symbol-table", "", "", "debuginfod", "dia")
	set.String("cache-size", "", "")
	hidden("exe", "untag-addresses", "fallback-debug-path", "gsym-file-directory", "use-symbol-table", "cache-size")
	if !llvm {
		toggle(new(bool), true, "recurse-limit", "R", "", "recursion-limit")
		toggle(new(bool), true, "no-recurse-limit", "r", "", "no-recursion-limit")
		toggle(&o.Version, true, "Version", "V", "")
		set.StringP("target", "b", "", "")
		hidden("recurse-limit", "no-recurse-limit", "Version", "target")
	}
	return o
}

func (o *Options) addFolder(path string) error {
	o.DebugFolders = append(o.DebugFolders, path)
	return nil
}

// Parse parses arguments, in which a long flag may have one dash, as LLVM allows.
func Parse(set *pflag.FlagSet, arguments []string) error {
	arguments = slices.Clone(arguments)
	for i, argument := range arguments {
		if argument == "--" {
			break
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(argument, "-"), "=")
		switch {
		case !strings.HasPrefix(argument, "-") || len(name) < 2:
		case set.Lookup(name) != nil || name == "help":
			arguments[i] = "-" + argument
		case len(name) > 5 && !strings.ContainsAny(name, "/.") && strings.Contains(name[1:], "-") && name[0] != '-':
			return fmt.Errorf("unknown flag: -%s", name)
		}
	}
	return set.Parse(arguments)
}

// A switchValue sets its target to on, or with =false to the opposite. The last flag wins.
type switchValue struct {
	target *bool
	on     bool
}

func (s *switchValue) Set(text string) error {
	if slices.Contains([]string{"auto", "gnu-v3", "rust"}, text) { // addr2line's styles of demangling
		text = "true"
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("want true or false")
	}
	*s.target = value == s.on
	return nil
}

func (s *switchValue) String() string { return "false" }
func (s *switchValue) Type() string   { return "bool" }

// IsBoolFlag keeps the help from showing a value.
func (s *switchValue) IsBoolFlag() bool { return true }

// A choice is one of a few words.
type choice struct {
	target *string
	words  []string
}

func (c *choice) Set(text string) error {
	if on, err := strconv.ParseBool(text); err == nil && c.words[0] == "linkage" { // the oldest spelling
		text = map[bool]string{true: "linkage", false: "none"}[on]
	}
	if !slices.Contains(c.words, text) {
		return errors.New("want one of " + strings.Join(c.words, ", "))
	}
	*c.target = text
	return nil
}

func (c *choice) String() string { return *c.target }
func (c *choice) Type() string   { return "WORD" }
