package view

import (
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

func TestHeadings(t *testing.T) {
	s := modeltest.NewStacker()
	s.Columns = nil
	add := func(name, description string, events ...string) {
		s.Columns = append(s.Columns, model.ValueType{Name: name, Unit: "count"})
		s.Headings = append(s.Headings, model.Heading{Description: description, Events: events})
	}
	add("core/cycles/_sample", "", "core/cycles/")
	add("core/cycles/_event", "", "core/cycles/")
	add("cycles", "", "core/cycles/", "atom/cycles/")
	add("sched:sched_switch", "switches, counted", "sched:sched_switch")
	add("off_cpu", "time off CPU", "sched:sched_switch")
	add("page-faults", "", "page-faults")
	add("idle", "", "idle")
	s.Add("", []string{"main"}, 1, 1, 1, 1, 1, 1, 0)
	for column, want := range map[int][2]string{
		2: {"cycles (core/cycles/ + atom/cycles/)", "off_cpu (time off CPU, sched:sched_switch), page-faults"},
		5: {"page-faults", "off_cpu (time off CPU, sched:sched_switch), cycles (core/cycles/ + atom/cycles/)"},
	} {
		if got := [2]string{Measure(s.Profile, column), OtherEvents(s.Profile, column)}; got != want {
			t.Errorf("column %d: got %q, want %q", column, got, want)
		}
	}
}
