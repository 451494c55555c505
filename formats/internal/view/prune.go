package view

import (
	"regexp"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// allocatorFunctions matches the entry points of allocators, and the inner functions that tail calls
// leave outermost.
const allocatorFunctions = `(__libc_|__GI___libc_|je_|_rjem_|_rjem_je_|tc_|mi_|scudo_)?` +
	`(malloc|calloc|realloc|reallocarray|memalign|posix_memalign|aligned_alloc|valloc|pvalloc|mallocx|rallocx|xallocx|malloc_default)` +
	`|operator new(\[\])?|tc_new(array)?(_aligned)?(_nothrow)?|tcmalloc::.*|TCMallocInternal\w+|MallocHook::\w+` +
	`|(je_|_rjem_je_)?prof_(backtrace(_impl)?|tctx_create)|imalloc(_body|_fastpath)?|(fallback_impl|fallbackNewImpl|newImpl)` +
	`|(__rustc::)?__(rust|rdl|rg)_(alloc|alloc_zeroed|realloc)`

// allocatorLibraries matches the files that hold nothing but an allocator or a heap profiler's hooks,
// so that their frames need no names.
const allocatorLibraries = `^(lib(jemalloc|tcmalloc|mimalloc)|(lib)?heapprofd)(_\w+)?[-.]`

// prunedStacks are a profile's stacks without the frames that drop_frames names, and without the allocator's.
type prunedStacks struct {
	profile *model.Profile
	used    []bool  // by location: some sample shows it
	cuts    []cut   // by location; nil if nothing is dropped
	dropped []int32 // by stack: how many locations it loses at its leaf
}

// A cut says what is dropped of a location.
type cut struct {
	innermost int  // how many of its inlined frames
	whole     bool // its outermost frame matches
}

func prune(p *model.Profile, options model.WriteOptions) (*prunedStacks, error) {
	s := &prunedStacks{profile: p, used: make([]bool, len(p.Locations)), dropped: make([]int32, p.Stacks.Len())}
	if rules := newRules(p, options); rules.drop != nil || rules.allocator != nil {
		if err := s.findCuts(rules, options); err != nil {
			return nil, err
		}
	}
	seen := make([]bool, p.Stacks.Len())
	for i := range p.Samples {
		seen[p.Samples[i].Stack] = true
	}
	for id := range model.StackID(len(seen)) {
		if !seen[id] {
			continue
		}
		if s.cuts != nil {
			s.dropped[id] = int32(s.countDropped(p.Stacks.At(id)))
		}
		for _, location := range s.at(id) {
			s.used[location] = true
		}
	}
	return s, nil
}

func (s *prunedStacks) at(id model.StackID) []model.LocationID {
	return s.profile.Stacks.At(id)[s.dropped[id]:]
}

// frames returns the frames that a location keeps wherever it is shown, innermost first.
func (s *prunedStacks) frames(id model.LocationID) []symbol.Frame {
	frames := s.profile.Locations[id].Frames
	if s.cuts == nil {
		return frames
	}
	return frames[s.cuts[id].innermost:]
}

// countDropped cuts a stack at its outermost match. As in pprof, matches count only below a location
// without any, so that no stack becomes empty.
func (s *prunedStacks) countDropped(stack []model.LocationID) int {
	belowUserCode := false
	for i, location := range slices.Backward(stack) {
		switch c := s.cuts[location]; {
		case c == cut{}:
			belowUserCode = true
		case belowUserCode && c.whole:
			return i + 1
		case belowUserCode:
			return i
		}
	}
	return 0
}

func (s *prunedStacks) findCuts(r *rules, options model.WriteOptions) error {
	p := s.profile
	// What is dropped does not depend on how names are shown.
	names := model.NewNames(model.WriteOptions{}, symbol.DemangleShort)
	if err := names.Prepare(options.Context, p.Locations); err != nil {
		return err
	}
	inAllocator := make([]bool, len(p.Mappings))
	for id := range p.Mappings {
		inAllocator[id] = r.library != nil && r.library.MatchString(model.BaseName(p.Mappings[id].Binary.Name))
	}
	s.cuts = make([]cut, len(p.Locations))
	for id := range p.Locations {
		if err := options.Context.Err(); err != nil {
			return err
		}
		l := &p.Locations[id]
		if l.Mapping != model.NoMapping && inAllocator[l.Mapping] {
			s.cuts[id].whole = len(l.Frames) == 0 || !r.keeps(names.Qualified(&l.Frames[len(l.Frames)-1]))
			continue
		}
		for i := len(l.Frames) - 1; i >= 0; i-- {
			if !r.drops(names.Qualified(&l.Frames[i])) {
				continue
			}
			if i == len(l.Frames)-1 {
				s.cuts[id].whole = true
			} else {
				s.cuts[id].innermost = i + 1
			}
			break
		}
	}
	return nil
}

// rules say which frames to drop. Each expression may be nil.
type rules struct {
	drop, keep         *regexp.Regexp
	allocator, library *regexp.Regexp
	verdicts           map[string]bool
}

func newRules(p *model.Profile, options model.WriteOptions) *rules {
	r := &rules{verdicts: map[string]bool{}}
	if isHeapProfile(p) {
		r.allocator = regexp.MustCompile("^(" + allocatorFunctions + ")$")
		r.library = regexp.MustCompile(allocatorLibraries)
	}
	drop, dropErr := compileWhole(p.Pruning.DropFrames)
	keep, keepErr := compileWhole(p.Pruning.KeepFrames)
	if dropErr != nil || keepErr != nil {
		options.LeftOut(model.Note{
			Code: "bad-drop-frames",
			Text: "the profile's drop_frames or keep_frames is not a regular expression, so neither was applied",
		})
		return r
	}
	r.drop = drop
	r.keep = keep
	return r
}

// compileWhole compiles an expression that must match all of a name. An empty one is nil.
func compileWhole(expression string) (*regexp.Regexp, error) {
	if expression == "" {
		return nil, nil
	}
	return regexp.Compile("^(" + expression + ")$")
}

func isHeapProfile(p *model.Profile) bool {
	return slices.ContainsFunc(p.Columns, func(c model.ValueType) bool {
		return c.Name == "space" || strings.HasSuffix(c.Name, "_space")
	})
}

func (r *rules) drops(name string) bool {
	verdict, known := r.verdicts[name]
	if !known {
		bare := withoutParameters(name)
		verdict = name != "" && (matches(r.drop, bare) || matches(r.allocator, withoutCloneSuffix(bare))) && !r.keeps(name)
		r.verdicts[name] = verdict
	}
	return verdict
}

func (r *rules) keeps(name string) bool { return matches(r.keep, withoutParameters(name)) }

func matches(expression *regexp.Regexp, name string) bool {
	return expression != nil && expression.MatchString(name)
}

// withoutParameters returns the part of a name that pprof matches: up to the parenthesis that opens
// its parameters, and without the dot of ppc64's ELFv1 entry points.
func withoutParameters(name string) string {
	name = strings.TrimPrefix(name, ".")
	for at := range len(name) {
		if name[at] != '(' || strings.HasPrefix(name[at:], "(anonymous namespace)") {
			continue
		}
		if !strings.HasSuffix(name[:at], "operator") || !strings.HasPrefix(name[at:], "()") {
			return name[:at]
		}
	}
	return name
}
