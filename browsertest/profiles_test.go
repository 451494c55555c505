package browsertest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// A stacker builds a pprof profile from stacks written as text.
type stacker struct {
	*profile.Profile
	locations map[string]*profile.Location
}

// newStacker starts a profile with the sample types samples, the default, and cpu.
func newStacker() stacker {
	p := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		DefaultSampleType: "samples",
	}
	for i, file := range []string{"/bin/app", "[kernel.kallsyms]", "//anon", "/lib/libz.so"} {
		id := uint64(i + 1)
		p.Mapping = append(p.Mapping, &profile.Mapping{ID: id, File: file, Start: id << 32, Limit: (id + 1) << 32})
	}
	return stacker{p, map[string]*profile.Location{}}
}

// add weighs a stack, outermost location first. A location is "outer|inlined|...", and each of those a
// name with an optional "@line" in NAME.c. It lies in /bin/app, but after "k:" in the kernel and after
// "j:" in JIT code. "?" is an unknown address in /lib/libz.so.
func (s stacker) add(thread string, stack []string, samples, cpu int64) *profile.Sample {
	sample := &profile.Sample{Value: []int64{samples, cpu}, Label: map[string][]string{}}
	if thread != "" {
		sample.Label["comm"] = []string{thread}
	}
	for _, text := range slices.Backward(stack) {
		if s.locations[text] == nil {
			s.locations[text] = s.newLocation(text)
		}
		sample.Location = append(sample.Location, s.locations[text])
	}
	s.Sample = append(s.Sample, sample)
	return sample
}

func (s stacker) newLocation(text string) *profile.Location {
	l := &profile.Location{ID: uint64(len(s.Location) + 1), Mapping: s.Mapping[0]}
	s.Location = append(s.Location, l)
	if text == "?" {
		l.Mapping = s.Mapping[3]
		l.Address = l.Mapping.Start + 0x40
		return l
	}
	for i, prefix := range []string{"k:", "j:"} {
		if rest, found := strings.CutPrefix(text, prefix); found {
			text = rest
			l.Mapping = s.Mapping[1+i]
		}
	}
	for _, part := range slices.Backward(strings.Split(text, "|")) {
		name, number, hasLine := strings.Cut(part, "@")
		function := &profile.Function{ID: uint64(len(s.Function) + 1), Name: name}
		if hasLine {
			function.Filename = "/src/" + name + ".c"
		}
		line, _ := strconv.ParseInt(number, 10, 64)
		s.Function = append(s.Function, function)
		l.Line = append(l.Line, profile.Line{Function: function, Line: line})
	}
	return l
}

// example is drawn, by samples, as
//
//	row 1  app     0 to 100%
//	row 2  main    0 to 100%
//	row 3  parse   0 to 60%                       markup 60 to 85%   draw (JIT) 85 to 95%   unknown 95 to 100%
//	row 4  parse   0 to 40%, hash (inlined) to 60%   read (kernel) 60 to 85%
func example() *profile.Profile {
	s := newStacker()
	s.add("app", []string{"main@5", "parse@10", "parse@11"}, 40, 1e6)
	s.add("app", []string{"main@5", "parse@12|hash@3"}, 20, 1e6)
	s.add("app", []string{"main@6", markup, "k:read"}, 25, 1e6)
	s.add("app", []string{"main@6", "j:draw"}, 10, 6e6)
	s.add("app", []string{"main@6", "?"}, 5, 1e6)
	return s.Profile
}

// The tooltips of example.
const (
	outerParse = "parse app 60.0% 60 total 0.00% 0 self 40.0% 40 /src/parse.c:10 20.0% 20 /src/parse.c:12"
	hash       = "hash inlined · app 20.0% 20 total 20.0% 20 self 20.0% 20 /src/hash.c:3"
	read       = "read kernel 25.0% 25 total 25.0% 25 self"
)

// twoThreads has a function, copy, that is heaviest only if its inlined and called copies are added up.
func twoThreads() *profile.Profile {
	s := newStacker()
	s.add("reader", []string{"run", "load|copy@2"}, 30, 0)
	s.add("writer", []string{"run", "save", "copy@2"}, 20, 0)
	s.add("writer", []string{"run", "save", "copy@3", "k:fault"}, 10, 0)
	s.add("writer", []string{"run", "zip"}, 40, 0)
	return s.Profile
}

func deep(frames int) *profile.Profile {
	s := newStacker()
	s.add("", append(slices.Repeat([]string{"recurse"}, frames), "leaf"), 1, 0)
	return s.Profile
}

// flat has one stack for each name, with the same value in both sample types.
func flat(values map[string]int64) *profile.Profile {
	s := newStacker()
	for stack, value := range values {
		s.add("", strings.Split(stack, ";"), value, value)
	}
	return s.Profile
}

func difference() *profile.Profile {
	s := newStacker()
	for name, value := range map[string]int64{"grew@1": 40, "same": 40, "gone": 20} {
		s.add("", []string{"main", name}, -value, 0).Label["pprof::base"] = []string{"true"}
	}
	s.add("", []string{"main", "grew@1"}, 80, 0)
	s.add("", []string{"main", "same"}, 40, 0)
	return s.Profile
}
