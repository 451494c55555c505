package pprof

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// With debug=1, Go follows each record's addresses with a comment for each frame (printStackRecord in runtime/pprof):
//
//	3 @ 0x47f249 0x4d96fe 0x484081
//	# labels: {"job":"index"}
//	#	0x4d96fd	main.load+0x7d	/src/main.go:15
//
// The comments are the better stack. They have names, and leave out runtime.goexit and the runtime's frames at the leaf.

// goComments gathers the comments of a text profile, record by record.
type goComments struct {
	records []goRecord
	frames  map[string]*goFrame // by comment
	pattern *regexp.Regexp
}

type goRecord struct {
	frames []*goFrame // innermost first
	labels map[string][]string
}

// A goFrame is one function at an address, which may be inlined there. C code has only the address.
type goFrame struct {
	address    uint64
	entry      uint64 // of the function whose code it is
	name, file string
	line       int64
}

func newGoComments() *goComments {
	return &goComments{
		frames:  map[string]*goFrame{},
		pattern: regexp.MustCompile(`^#\s+0[xX]([[:xdigit:]]{1,16})(?:\s+(.+?)\+0[xX]([[:xdigit:]]{1,16})\s+(.*):(\d{1,9}))?$`),
	}
}

func (c *goComments) startRecord() { c.records = append(c.records, goRecord{}) }

// add gives a comment to the last record, if it is a frame or labels.
func (c *goComments) add(comment []byte) {
	if len(c.records) == 0 {
		return
	}
	record := &c.records[len(c.records)-1]
	frame := c.frames[string(comment)]
	if frame == nil {
		text := string(comment)
		if labels, ok := strings.CutPrefix(text, "# labels: {"); ok {
			record.labels = parseGoLabels(labels)
			return
		}
		parts := c.pattern.FindStringSubmatch(text)
		if parts == nil {
			return
		}
		// The pattern admits only numbers that fit, and an absent one is 0.
		address, _ := strconv.ParseUint(parts[1], 16, 64)
		offset, _ := strconv.ParseUint(parts[3], 16, 64)
		line, _ := strconv.ParseInt(parts[5], 10, 64)
		frame = &goFrame{address: address, entry: address - offset, name: parts[2], file: parts[4], line: line}
		c.frames[text] = frame
	}
	record.frames = append(record.frames, frame)
}

// parseGoLabels reads pairs like "key":"value", "key":"value".
func parseGoLabels(text string) map[string][]string {
	var words []string
	for {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			break
		}
		word, _ := strconv.Unquote(quoted)
		words = append(words, word)
		text = strings.TrimLeft(text[len(quoted):], ":, ")
	}
	labels := map[string][]string{}
	for i := 1; i < len(words); i += 2 {
		labels[words[i-1]] = []string{words[i]}
	}
	return labels
}

// apply replaces the stacks of the samples that had comments.
func (c *goComments) apply(p *profile.Profile) {
	if len(c.frames) == 0 || len(c.records) != len(p.Sample) {
		return
	}
	b := goLocations{profile: p, locations: map[goLocationKey]*profile.Location{}, functions: map[[2]string]*profile.Function{}}
	for i, record := range c.records {
		sample := p.Sample[i]
		sample.Label = record.labels
		if len(record.frames) == 0 {
			continue
		}
		sample.Location = nil
		for rest := record.frames; len(rest) > 0; {
			// The frames of one entry end with the function that owns the code. It may call itself through the others.
			count := 1
			for count < len(rest) && rest[count].entry == rest[0].entry {
				count++
			}
			owner, start := rest[count-1].name, 0
			for j, frame := range rest[:count] {
				if frame.name == owner {
					sample.Location = append(sample.Location, b.location(rest[start:j+1]))
					start = j + 1
				}
			}
			rest = rest[count:]
		}
	}
	b.dropUnused()
}

// goLocations adds locations and functions to a profile, each once.
type goLocations struct {
	profile   *profile.Profile
	locations map[goLocationKey]*profile.Location
	functions map[[2]string]*profile.Function // by name and file
}

// A goLocationKey tells a location by its innermost frame, and by how many the comments show of the others.
type goLocationKey struct {
	innermost *goFrame
	depth     int
}

// location returns the location of a function and those inlined into it.
func (b *goLocations) location(frames []*goFrame) *profile.Location {
	key := goLocationKey{frames[0], len(frames)}
	if known := b.locations[key]; known != nil {
		return known
	}
	l := &profile.Location{Address: frames[0].address}
	for _, m := range b.profile.Mapping {
		if m.Start <= l.Address && l.Address < m.Limit {
			l.Mapping = m
			break
		}
	}
	for _, frame := range frames {
		if frame.name != "" {
			l.Line = append(l.Line, profile.Line{Function: b.function(frame), Line: frame.line})
		}
	}
	if l.Mapping != nil && len(l.Line) > 0 {
		l.Mapping.HasFunctions = true // or pprof would look for the program
	}
	b.locations[key] = l
	return l
}

func (b *goLocations) function(frame *goFrame) *profile.Function {
	key := [2]string{frame.name, frame.file}
	if b.functions[key] == nil {
		f := &profile.Function{ID: uint64(len(b.profile.Function) + 1), Name: frame.name, SystemName: frame.name, Filename: frame.file}
		b.functions[key] = f
		b.profile.Function = append(b.profile.Function, f)
	}
	return b.functions[key]
}

// dropUnused makes the profile's locations those that its samples have now.
func (b *goLocations) dropUnused() {
	p := b.profile
	p.Location = nil
	listed := map[*profile.Location]bool{}
	for _, sample := range p.Sample {
		for _, l := range sample.Location {
			if !listed[l] {
				listed[l] = true
				p.Location = append(p.Location, l)
				l.ID = uint64(len(p.Location))
			}
		}
	}
}
