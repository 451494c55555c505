package perfetto

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/source/proguard"
)

func TestEnrichAppendsAMap(t *testing.T) {
	parsed, err := proguard.Parse(strings.NewReader("A -> a:\n int n -> b\n 1:2:void B.f():7:8 -> c\n 1:2:void g():3 -> c\n void h() -> d\n"))
	if err != nil {
		t.Fatal(err)
	}
	trace := join(start(1, "a"), perfSample(1, 1, 7, 1))
	want := join(trace, pkt(64, m(1, "app", 3, m(1, "a", 2, "A", 3, m(1, "b", 2, "n"),
		4, m(1, "c", 2, "B.f", 3, 1, 4, 2, 5, 7, 6, 8), 4, m(1, "c", 2, "g", 3, 1, 4, 2, 5, 3, 6, 3), 4, m(1, "d", 2, "h")))))
	for _, c := range []struct {
		app         string
		input, want []byte
		notes       totals
	}{
		{"app", trace, want, totals{}},
		{"app", want, want, totals{"proguard-already-mapped": 1}},
		{"", trace, trace, totals{"proguard-no-package": 1}},
	} {
		p := read(t, c.input)
		p.Java.Given = []model.AppMap{{Package: c.app, Map: parsed}}
		var notes []model.Note
		equal(t, "trace", c.want, enrich(t, p, &notes))
		equal(t, "notes", c.notes, codes(notes))
	}
}

func FuzzDeobfuscation(f *testing.F) {
	f.Add(pkt(64, m(1, "app", 3, m(1, "a", 2, "A", 4, m(1, "c", 2, "f", 3, 1, 4, 2, 5, 7)))))
	f.Add(testenv.Read(f, "android/trace.pftrace"))
	fuzzRead(f)
}
