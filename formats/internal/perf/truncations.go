package perf

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/internal/unwind"
	"github.com/profsym/profsym/symbol"
)

const (
	// maxCopy is the most that the kernel copies of a stack.
	maxCopy = 65528
	// namedBinaries is how many binaries get a note of their own for each cause.
	namedBinaries = 3
)

// truncations counts the copied stacks that could not be unwound to their ends, by cause.
type truncations struct {
	stacks    int64 // all that were tried
	foreign   int64 // not tried: of another architecture, or of a 32-bit program
	tooSmall  int64
	room      uint64 // the size of the copies that were too small
	uncopied  int64  // the kernel copied less than it had room for
	switched  int64  // the callers were on another stack
	signals   int64  // a handler had a stack of its own
	generated int64  // generated code kept no frame pointer
	vdso      int64  // the kernel's vdso was missing
	misfit    int64  // the rules were there, but the stack was not as they say
	unmapped  int64  // the thread was outside all code
	missing   map[string]int64
	noRule    map[string]int64
	extents   map[*thread]*stackExtent
}

// A stackExtent is what shows how deep a thread's stack was. Unknown addresses are 0.
type stackExtent struct {
	top     uint64 // no frame lies above it: the lowest end of a copy that held a whole stack
	deepest uint64 // the lowest stack pointer of a copy that was too small
}

func newTruncations() truncations {
	return truncations{missing: map[string]int64{}, noRule: map[string]int64{}, extents: map[*thread]*stackExtent{}}
}

func (c *truncations) add(job *stackJob, tried bool) {
	if !tried {
		if job.abi != perfdata.ABINone {
			c.foreign++
		}
		return
	}
	c.stacks++
	switch {
	case job.end == unwind.Complete:
		e, end := c.extentOf(job.thread), job.sp+uint64(len(job.stack))
		e.top = min(cmp.Or(e.top, end), end)
	case job.end == unwind.CopyRanOut && uint64(len(job.stack)) < job.room:
		c.uncopied++
	case job.end == unwind.CopyRanOut:
		e := c.extentOf(job.thread)
		e.deepest = min(cmp.Or(e.deepest, job.sp), job.sp)
		c.tooSmall, c.room = c.tooSmall+1, max(c.room, job.room)
	case job.end == unwind.OtherStack:
		c.switched++
	case job.end == unwind.SignalStack:
		c.signals++
	case job.end == unwind.BinaryMissing && job.lastBinary().Name == "[vdso]":
		c.vdso++
	case job.end == unwind.BinaryMissing:
		c.missing[job.lastBinary().Name]++
	case job.end == unwind.Misfit:
		c.misfit++
	case job.lastBinary().Kind == symbol.UserJIT:
		c.generated++
	case job.lastBinary().Name == "":
		c.unmapped++
	default:
		c.noRule[job.lastBinary().Name]++
	}
}

func (job *stackJob) lastBinary() symbol.Binary {
	if len(job.frames) > 0 {
		if r := job.user.find(job.frames[len(job.frames)-1]); r != nil {
			return r.mapping.Binary
		}
	}
	return symbol.Binary{}
}

func (c *truncations) extentOf(th *thread) *stackExtent {
	if c.extents[th] == nil {
		c.extents[th] = &stackExtent{}
	}
	return c.extents[th]
}

// sizeToRecord returns a size of copy that holds the stacks that were cut, or the largest there is.
func (c *truncations) sizeToRecord() uint64 {
	size := 2 * c.room
	for _, e := range c.extents {
		if e.deepest != 0 {
			size = max(size, e.top-e.deepest) // huge where the top is unknown, or is that of another stack
		}
	}
	return min(uint64(1)<<bits.Len64(min(size, maxCopy)-1), maxCopy)
}

func (c *truncations) addNotes(n *noteList) {
	n.count(c.foreign, "foreign-stacks",
		"%d copied stacks were not unwound: that is possible only for 64-bit programs on x86-64 and arm64",
		"build with frame pointers and record with --call-graph fp")
	remedy := "perf can copy no more; build with frame pointers and record with --call-graph fp"
	if c.room < maxCopy {
		remedy = fmt.Sprintf("record with --call-graph dwarf,%d", c.sizeToRecord())
	}
	c.note(n, c.tooSmall, "cut-stacks", fmt.Sprintf("the %d bytes that were copied are too few", c.room), remedy)
	c.note(n, c.uncopied, "cut-stacks-not-copied", "the kernel's copy stopped at a page that was not in memory", "")
	c.note(n, c.switched, "cut-stacks-not-copied", "Go's runtime had switched stacks, and perf copies only one",
		"record with --call-graph fp, since Go keeps frame pointers")
	c.note(n, c.signals, "cut-stacks-not-copied", "a signal's handler ran on a stack of its own, and perf copies only one", "")
	c.note(n, c.generated, "cut-stacks-no-rule", "generated code kept no frame pointer",
		"run Java with -XX:+PreserveFramePointer; Python needs its perf map or jitdump")
	c.note(n, c.misfit, "cut-stacks-no-rule", "they do not fit their unwinding rules, as happens in a C++ throw and with precise events", "")
	c.note(n, c.unmapped, "cut-stacks-no-rule", "they begin outside the recorded mappings, as happens in an exec", "")
	c.note(n, c.vdso, "cut-stacks-missing-binary", "[vdso] is needed to unwind them",
		"only a capture that perf finished says which vdso it ran; with one, run profsym bundle on the recording machine")
	c.noteBinaries(n, c.missing, "cut-stacks-missing-binary", "%s is needed to unwind them",
		"give the recorded binary, not only its debug file, with --symbol-path or --sysroot")
	c.noteBinaries(n, c.noRule, "cut-stacks-no-rule", "no unwinding rule leads out of %s",
		"if that is code of your own, build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer")
}

func (c *truncations) note(n *noteList, count int64, code, cause, remedy string) {
	if count > 0 {
		text := fmt.Sprintf("%d of %d stacks (%.1f%%) are cut short: %s", count, c.stacks, 100*float64(count)/float64(c.stacks), cause)
		*n = append(*n, model.Note{Code: code, Text: text, Remedy: remedy, Count: count})
	}
}

func (c *truncations) noteBinaries(n *noteList, counts map[string]int64, code, causeFormat, remedy string) {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var rest int64
	for i, name := range names {
		if i < namedBinaries {
			c.note(n, counts[name], code, fmt.Sprintf(causeFormat, name), remedy)
		} else {
			rest += counts[name]
		}
	}
	c.note(n, rest, code, fmt.Sprintf(causeFormat, "another binary"), remedy)
}
