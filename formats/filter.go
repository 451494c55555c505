package formats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
)

// A Filter selects samples. An empty part selects all. A part that an input has no field for gives a note.
type Filter struct {
	PIDs, TIDs []int
	Comms      []string // the names of threads
	Processes  []string // the names of processes, whatever their threads are called
	// CPUs is spelled as for perf: "0-3,8".
	CPUs string
	// Time is spelled as for perf script: "START,STOP" in seconds of the recording's clock, either of which
	// may be left out, with spaces between several; or shares of the recording, as in "10%/2" or "0%-10%,30%-40%".
	Time string
}

// Validate returns what is wrong with the filter, or nil.
func (f Filter) Validate() error {
	_, err := f.inner()
	return err
}

func (f Filter) inner() (model.Filter, error) {
	filter := model.Filter{PIDs: f.PIDs, TIDs: f.TIDs, Comms: f.Comms, Processes: f.Processes}
	for part := range strings.FieldsFuncSeq(f.CPUs, func(r rune) bool { return r == ',' || r == ' ' }) {
		cpus, err := parseCPUs(part)
		if err != nil {
			return filter, err
		}
		filter.CPUs = append(filter.CPUs, cpus)
	}
	parse, parts := parseTimes, strings.Fields(f.Time)
	if strings.Contains(f.Time, "%") {
		parse, parts = parseShares, strings.Fields(strings.ReplaceAll(f.Time, ",", " "))
	}
	for _, part := range parts {
		span, err := parse(part)
		if err != nil {
			return filter, fmt.Errorf("time range %q: %w", part, err)
		}
		filter.Times = append(filter.Times, span)
	}
	return filter, nil
}

func parseCPUs(text string) (model.CPURange, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil || last < first {
		return model.CPURange{}, fmt.Errorf("CPU %q: want a list such as 0-3,8", text)
	}
	return model.CPURange{First: first, Last: last}, nil
}

// finishFilter does what is the same for every format.
func (p *Profile) finishFilter(filter *model.Filter) {
	const nothingSelected = "nothing-selected"
	m := p.model
	if p.format != Pprof && p.format != OTLP { // their readers do all by themselves, since they write their samples again as they came
		p.selectProcessesAndCPUs(filter)
	}
	isTold := slices.ContainsFunc(m.Notes, func(note model.Note) bool { return note.Code == nothingSelected })
	if len(m.Samples) == 0 && !filter.IsEmpty() && !isTold {
		m.Notes = append(m.Notes, model.Note{Code: nothingSelected, Text: "the filters select no sample", Remedy: "profsym inspect lists the processes"})
	}
}

func (p *Profile) selectProcessesAndCPUs(filter *model.Filter) {
	m := p.model
	if len(filter.Processes) > 0 {
		kept := filter.SelectProcesses(m)
		m.Keep(func(_ model.StackID, task model.TaskID) bool { return kept[task] })
	}
	if len(filter.CPUs) > 0 && !hasOnlyCPUs(m, filter) {
		note := model.IgnoredFilter("--cpu", "the samples do not say on which CPU they ran")
		if p.format == PerfData {
			note.Remedy = "record with --sample-cpu"
		}
		m.Notes = append(m.Notes, note)
	}
}

// hasOnlyCPUs reports whether every sample is known to be from a processor that the filter selects.
func hasOnlyCPUs(p *model.Profile, filter *model.Filter) bool {
	if p.Timeline == nil {
		return false
	}
	all := true
	_ = p.Timeline.Replay(func(timed model.TimedSample) error { // a writer that needs the timeline reports a failure
		all = all && timed.CPU >= 0 && filter.KeepsCPU(timed.CPU)
		return nil
	})
	return all
}

func parseTimes(text string) (span model.TimeRange, err error) {
	seconds := func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text + "s")
		return d, text == "" || err == nil && strings.Trim(text, "0123456789.") == ""
	}
	from, to, _ := strings.Cut(text, ",")
	var fromOK, toOK bool
	span.From, fromOK = seconds(from)
	span.To, toOK = seconds(to)
	switch {
	case !fromOK || !toOK:
		return span, errors.New("want START,STOP in seconds, or shares such as 0%-10%")
	case to != "" && (span.To < span.From || span.To == 0):
		return span, errors.New("it ends before it starts")
	}
	return span, nil
}

func parseShares(text string) (model.TimeRange, error) {
	valid := true
	fraction := func(text string) float64 {
		number, isPercent := strings.CutSuffix(text, "%")
		percent, err := strconv.ParseFloat(number, 64)
		valid = valid && isPercent && err == nil
		return percent / 100
	}
	span := model.TimeRange{Relative: true}
	if from, to, isRange := strings.Cut(text, "-"); isRange {
		span.FromFraction, span.ToFraction = fraction(from), fraction(to)
	} else {
		size, which, given := strings.Cut(text, "/")
		slice, err := strconv.Atoi(which)
		if !given {
			slice, err = 1, nil
		}
		span.FromFraction, span.ToFraction = fraction(size)*float64(slice-1), fraction(size)*float64(slice)
		valid = valid && err == nil
	}
	const rounding = 1e-9
	if inside := span.FromFraction >= 0 && span.FromFraction < span.ToFraction && span.ToFraction <= 1+rounding; !valid || !inside {
		return span, errors.New("want a slice such as 10%/2 or a range such as 0%-10%, within 100%")
	}
	return span, nil
}
