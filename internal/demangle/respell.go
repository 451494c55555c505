package demangle

import (
	"slices"
	"strconv"
	"strings"
)

// The library miscounts the candidates for substitution in the scope of an unresolved name, and so prints
// wrong types for all that follow. It is therefore given a spelling of the name that it reads rightly.

// A respelling is what must change in a name for that.
type respelling struct {
	edits  []edit // in the order of their places
	extras []int  // for each candidate that only the library has, how many true ones precede it
}

// An edit replaces a range of the name.
type edit struct {
	from, to int
	text     string
}

func (p *parser) replace(from int, text string) {
	if !p.lookingAhead && !p.failed {
		p.edits = append(p.edits, edit{from, p.pos, text})
	}
}

func (p *parser) insert(text string) { p.replace(p.pos, text) }

// skipLibrarysCandidate notes that the library takes what was just read for a candidate.
func (p *parser) skipLibrarysCandidate() {
	if !p.lookingAhead {
		p.extras = append(p.extras, len(p.substitutions))
	}
}

// renumber gives the <seq-id> that was just read, from an offset on, the library's number.
func (p *parser) renumber(from, id int) {
	if before, _ := slices.BinarySearch(p.extras, id+1); before > 0 {
		p.replace(from, strings.ToUpper(strconv.FormatInt(int64(id+before-1), 36))+"_")
	}
}

// forLibrary returns the name that was parsed last, as the library needs it.
func (p *parser) forLibrary() string {
	if len(p.edits) == 0 {
		return p.input
	}
	var name strings.Builder
	copied := 0
	for _, e := range p.edits {
		name.WriteString(p.input[copied:e.from])
		name.WriteString(e.text)
		copied = e.to
	}
	name.WriteString(p.input[copied:])
	return name.String()
}
