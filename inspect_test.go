package profsym

import (
	"testing"

	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

func TestStatuses(t *testing.T) {
	type attempts = []symbol.Attempt
	names, lines := symbol.Attempt{Path: "app", Outcome: symbol.NoDebugInfo}, symbol.Attempt{Path: "app.debug", Outcome: symbol.OK}
	for _, c := range []struct {
		usage  symbol.Usage
		status report.Status
		path   string
	}{
		{symbol.Usage{Attempts: attempts{names, lines}}, report.FoundLines, "app.debug"},
		{symbol.Usage{Attempts: attempts{names}}, report.FoundNames, "app"},
		{symbol.Usage{Attempts: attempts{{Path: "app", Outcome: symbol.FileNotFound}}}, report.NotFound, ""},
		{symbol.Usage{Binary: symbol.Binary{Name: "[vdso]"}}, report.NotFound, ""},
		{symbol.Usage{WithLines: 1}, report.NotNeeded, ""},
		{symbol.Usage{WithLines: 1, Attempts: attempts{lines}}, report.FoundLines, "app.debug"}, // Go frames of OTLP, whose lines are replaced
		{symbol.Usage{}, report.NoFile, ""},
	} {
		c.usage.Frames = 1
		if status, path := statusOf(c.usage); status != c.status || path != c.path {
			t.Errorf("%+v: got %q and %q", c, status, path)
		}
	}
}
