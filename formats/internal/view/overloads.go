package view

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// overloadsAmong takes the symbols that are declared at one place, and returns a key for each that is the same
// for those of one function. It returns nil if all may be one: instances of a template, or the kinds of a constructor.
func overloadsAmong(symbols []string) map[string]string {
	symbols = slices.DeleteFunc(slices.Clone(symbols), func(name string) bool { return !isCxx(name) })
	slices.Sort(symbols)
	symbols = slices.Compact(symbols)
	if len(symbols) < 2 {
		return nil
	}
	plain := symbol.Demangle(symbols[0], symbol.DemangleShort)
	byInstance := map[string][]string{}
	for _, name := range symbols {
		instance := symbol.Demangle(name, symbol.DemangleTemplates)
		byInstance[instance] = append(byInstance[instance], name)
	}
	overloaded := len(byInstance) > 1 && byInstance[plain] != nil // a template and a plain function
	for _, names := range byInstance {
		overloaded = overloaded || slices.ContainsFunc(names[1:], func(name string) bool { return parameters(name) != parameters(names[0]) })
	}
	if !overloaded {
		return nil
	}
	keys := map[string]string{}
	for instance, names := range byInstance {
		for _, name := range names {
			if instance == plain {
				keys[name] = parameters(name)
			} else {
				keys[name] = "template" + withoutTemplateArguments(parameters(name))
			}
		}
	}
	return keys
}

func withoutTemplateArguments(text string) string {
	var kept strings.Builder
	depth := 0
	for _, c := range []byte(text) {
		switch {
		case c == '<':
			depth++
		case c == '>' && depth > 0:
			depth--
		case depth == 0:
			kept.WriteByte(c)
		}
	}
	return kept.String()
}
