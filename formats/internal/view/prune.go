package view

import (
	"regexp"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// jemallocNew matches the linkage name of the template behind jemalloc's operator new. Its bare name is too common to go by.
const jemallocNew = `^(_ZL?7newImplILb[01]EEPv[mj]|(void ?\* ?)?newImpl<(true|false)>)`

// allocatorLibraries matches the files that hold nothing but an allocator or a heap profiler's hooks,
// so that their frames need no names.
const allocatorLibraries = `^(lib(jemalloc|tcmalloc|mimalloc)|(lib)?heapprofd)(_\w+)?[-.]`

// prunedStacks are a profile's stacks without the frames that drop_frames names, and without the allocator's.
type prunedStacks struct {
	profile *model.Profile
	used    []bool         // by location: some sample shows it
	cuts    []cut          // by location; nil if nothing is dropped
	roles   []jemallocRole // by location; nil unless it is a heap profile
	dropped []int32        // by stack: how many locations it loses at its leaf
}

// A cut says what is dropped of a location.
type cut struct {
	innermost int  // how many of its inlined frames
	whole     bool // its outermost frame matches
}

// A jemallocRole says what a location may be in jemalloc, by the name of its outermost frame.
type jemallocRole uint8

const (
	notJemalloc jemallocRole = iota
	jemallocInner
	jemallocProfiler // where every stack that jemalloc records ends
)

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
			s.dropped[id] = int32(max(s.countDropped(p.Stacks.At(id)), s.countJemallocs(p.Stacks.At(id))))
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

// countJemallocs counts jemalloc's inner functions at a stack's leaf. One that has any other frame below it is the program's.
func (s *prunedStacks) countJemallocs(stack []model.LocationID) int {
	if s.roles == nil || len(stack) == 0 || s.roles[stack[0]] != jemallocProfiler {
		return 0
	}
	return max(0, slices.IndexFunc(stack, func(id model.LocationID) bool { return s.roles[id] == notJemalloc }))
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
	if r.inner != nil {
		s.roles = make([]jemallocRole, len(p.Locations))
	}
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
			verdict := r.judge(names.Qualified(&l.Frames[i]), l.Frames[i].LinkageName)
			if verdict.role != notJemalloc && i == len(l.Frames)-1 {
				s.roles[id] = verdict.role
			}
			if !verdict.drops {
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
	inner, newImpl     *regexp.Regexp // jemalloc's
	verdicts           map[[2]string]verdict
}

// A verdict is what the rules say of a function.
type verdict struct {
	drops bool // wherever it is
	role  jemallocRole
}

func newRules(p *model.Profile, options model.WriteOptions) *rules {
	r := &rules{verdicts: map[[2]string]verdict{}}
	if isHeapProfile(p) {
		r.allocator = regexp.MustCompile("^(" + model.AllocatorFrames + ")$")
		r.inner = regexp.MustCompile("^(" + model.JemallocInnerFrames + ")$")
		r.newImpl = regexp.MustCompile(jemallocNew)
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
	if p.Pruning.DropFrames != model.JemallocDropFrames {
		r.drop = drop
	}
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

func (r *rules) judge(name, linkageName string) verdict {
	key := [2]string{name, linkageName}
	v, known := r.verdicts[key]
	if known {
		return v
	}
	if name != "" && !r.keeps(name) {
		bare := withoutParameters(name)
		whole := withoutCloneSuffix(bare)
		v.drops = matches(r.drop, bare) || matches(r.allocator, whole) || matches(r.newImpl, linkageName)
		switch {
		case !matches(r.inner, whole):
		case strings.Contains(whole, "prof_"):
			v.role = jemallocProfiler
		default:
			v.role = jemallocInner
		}
	}
	r.verdicts[key] = v
	return v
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
