package perf

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/perf/perfdata"
	"github.com/profsym/profsym/symbol"
)

// losses counts what the capture should hold and does not.
type losses struct {
	overflowed int64 // records for which a ring buffer had no room
	summed     int64 // the same again, as perf sums them at its end
	dropped    int64 // samples that the hardware dropped
	orphans    int64 // samples of events that the capture does not describe
	userFrames int64 // samples whose deferred frames never came
}

func (l *losses) add(r *perfdata.Record) error {
	count, err := r.Lost()
	total := &l.dropped
	if r.Type == perfdata.TypeLost {
		total = &l.overflowed
	} else if r.Time == 0 {
		total = &l.summed
	}
	*total += int64(min(count, uint64(math.MaxInt64/4-*total)))
	return err
}

// noteList collects the notes that apply.
type noteList []model.Note

func (n *noteList) add(applies bool, code, text, remedy string) {
	if applies {
		*n = append(*n, model.Note{Code: code, Text: text, Remedy: remedy})
	}
}

// count adds a note whose format has one verb, for the count, unless that is 0.
func (n *noteList) count(count int64, code, format, remedy string) {
	if count > 0 {
		*n = append(*n, model.Note{Code: code, Text: fmt.Sprintf(format, count), Remedy: remedy, Count: count})
	}
}

func (c *converter) notes() []model.Note {
	var n noteList
	n.addGaps(&c.info.Gaps)
	c.losses.dropped += int64(c.info.Simpleperf.LostSamples)
	n.addLosses(&c.losses, c.aggregator.current().totals.events)
	n.add(c.rejected > 0 && len(c.builder.Samples) == 0, "nothing-selected",
		fmt.Sprintf("the filters select none of the %d samples, which lie between %.6f and %.6f seconds",
			c.rejected, float64(c.recorded.first)/1e9, float64(c.recorded.last)/1e9),
		"profsym inspect lists the processes; --time takes seconds on the capture's clock, or a share such as 0%-10%")
	if c.offCPU.isTimed(c.info) {
		n.count(c.offCPU.open, "unfinished-waits",
			"switches that add no time off CPU, because the capture does not show their threads running again: %d", "")
	}
	n.addUnmapped(c.builder.Profile)
	n.addEvents(c.info.Events, &c.options.Filter)
	c.unwinder.truncations.addNotes(&n)
	c.branchStacks.addNotes(&n)
	n.add(c.locator.clock.ambiguous, "jit-clock",
		"the capture's clock is not that of its jitdump, so an address at which several functions may have run has no name",
		"record with -k mono")
	n.addReplacedFiles(c.locator.used, c.info)
	return n
}

func (n *noteList) addGaps(gaps *perfdata.Gaps) {
	n.add(gaps.Unfinished, "truncated-input",
		"perf did not finish this capture: its whole records were read, but it lacks the kernel release and the table of build IDs",
		"end perf record with Ctrl-C or SIGTERM; give --os-release to find the kernel's symbols")
	n.add(gaps.Cut && !gaps.Unfinished, "truncated-input",
		"the capture is cut off: its whole records were read, and whatever followed them is missing", "")
	n.count(int64(gaps.BadFeatures), "damaged-header",
		"%d of the capture's header sections are cut off or damaged, so build IDs or names of events may be missing", "")
	n.add(gaps.PartOfFolder, "part-of-folder",
		"this is the header of a capture made with --threads; the samples are in the files data.N beside it",
		"give the whole folder as the input")
	n.add(gaps.Unordered, "unordered-records",
		"too many records came without a round mark to be sorted at once, so some samples may have missed their mappings",
		"record without -z, or to a file")
	n.count(gaps.UnknownRecords, "unknown-records", "%d records of unknown types were skipped", "")
	n.count(int64(min(gaps.AuxBytes, math.MaxInt64)), "aux-data",
		"%d bytes of hardware trace (Intel PT, CoreSight, Arm SPE) were left out",
		"turn the trace into samples first: perf inject --itrace=i100usg --strip")
}

func (n *noteList) addLosses(l *losses, events []eventTotal) {
	var kept int64
	for _, event := range events {
		kept += event.count
	}
	n.count(max(l.overflowed, l.summed)+l.dropped, "lost-samples",
		fmt.Sprintf("%%d samples or other records were lost while recording; the profile has %d samples", kept),
		"record with a larger buffer (-m) or a lower frequency (-F)")
	n.count(l.orphans, "unknown-events", "%d samples of events that the capture does not describe were skipped", "")
	n.count(l.userFrames, "deferred-frames-missing",
		"%d samples lack their user frames, because the thread did not return to user space while it was recorded", "")
}

// addUnmapped counts the samples whose own address has no mapping. A broken chain of callers cannot explain that.
func (n *noteList) addUnmapped(p *model.Profile) {
	unmapped := make([]bool, len(p.Locations)) // small enough for the processor's cache
	for i := range p.Locations {
		unmapped[i] = p.Locations[i].Mapping == model.NoMapping
	}
	var count int64
	for i := range p.Samples {
		if stack := p.Stacks.At(p.Samples[i].Stack); len(stack) > 0 && unmapped[stack[0]] {
			count += p.Samples[i].Values[0]
		}
	}
	n.count(count, "unmapped-samples",
		"%d samples ran in a guest, or in code whose mapping the capture lacks: it was lost, overwritten, or moved by mremap",
		"record with a larger buffer (-m); with --overwrite, end the recording while the processes still run")
}

func (n *noteList) addEvents(events []*perfdata.Event, filter *model.Filter) {
	someLack := func(has func(*perfdata.Event) bool) bool {
		return slices.ContainsFunc(events, func(e *perfdata.Event) bool { return !e.IsDummy() && !has(e) })
	}
	if len(filter.Times) > 0 && someLack((*perfdata.Event).HasTimes) {
		*n = append(*n, model.IgnoredFilter("--time", "the samples were recorded without times"))
	}
	if len(filter.PIDs)+len(filter.TIDs)+len(filter.Comms) > 0 && someLack((*perfdata.Event).HasThreads) {
		*n = append(*n, model.IgnoredFilter("--pid, --tid or --comms", "the samples do not name their threads"))
	}
}

// addReplacedFiles warns where perf's one build ID for a path had to serve different files.
func (n *noteList) addReplacedFiles(used []*mapping, info *perfdata.Info) {
	files := map[string]symbol.Binary{}
	var replaced string
	for _, m := range used {
		b := m.Binary
		if b.Kind != symbol.UserFile || b.Inode == 0 || info.BuildIDs[b.Name] == "" {
			continue
		}
		first := cmp.Or(files[b.Name], b)
		first.Generation = cmp.Or(first.Generation, b.Generation)
		files[b.Name] = first
		if first.Inode != b.Inode || first.Device != b.Device || first.Generation != cmp.Or(b.Generation, first.Generation) {
			replaced = cmp.Or(replaced, b.Name)
		}
	}
	n.add(replaced != "", "replaced-binary",
		fmt.Sprintf("%q was several files while it was recorded, and the capture has one build ID for them all", replaced),
		"record with --buildid-mmap")
}
