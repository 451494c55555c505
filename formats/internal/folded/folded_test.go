package folded

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

func write(t *testing.T, p *model.Profile, options model.WriteOptions) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, p, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLines(t *testing.T) {
	s := modeltest.NewStacker()
	s.Add("web content", []string{"main@1", "_ZN2ns3runIiEEvT_@2+helper@3"}, 2)
	s.Add("web content", []string{"main@7", "_ZN2ns3runIiEEvT_@2+helper@4"}, 3)
	s.Add("", []string{"main", "j:Lcom/Foo;bar\nbaz", "?"}, 1)
	s.Add("a;b", nil, 4)
	s.Add("", []string{"other column"}, 0, 9)
	s.Add("", []string{"shrank"}, -2)

	options := modeltest.WriteOptions(t)
	want := "a:b;[unknown] 4\nmain;Lcom/Foo:bar\uFFFDbaz;[libz.so] 1\nshrank -2\nweb_content;main;ns::run<int>;helper 5\n"
	if diff := cmp.Diff(want, write(t, s.Profile, options)); diff != "" {
		t.Error(diff)
	}
	options.NoInline, options.Demangle = true, "none"
	if got := write(t, s.Profile, options); !strings.HasSuffix(got, "web_content;main;_ZN2ns3runIiEEvT_ 5\n") {
		t.Errorf("without inlining and demangling:\n%s", got)
	}
	options.SampleType = "wall"
	if err := Write(io.Discard, s.Profile, options); err == nil {
		t.Error("an unknown sample type was accepted")
	}
}

func TestEachStackKeepsItsWeight(t *testing.T) {
	for seed := range uint64(50) {
		p, want := modeltest.RandomStacks(seed)
		got := map[string][2]int64{}
		for column, c := range p.Columns {
			options := modeltest.WriteOptions(t)
			options.SampleType = c.Name
			for line := range strings.Lines(write(t, p, options)) {
				stack, number, _ := strings.Cut(strings.TrimSpace(line), " ")
				values := got[stack]
				values[column], _ = strconv.ParseInt(number, 10, 64) // a stack on two lines would lose one
				got[stack] = values
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	p := modeltest.LargeStacks(200_000)
	for b.Loop() {
		if err := Write(io.Discard, p, modeltest.WriteOptions(b)); err != nil {
			b.Fatal(err)
		}
	}
}
