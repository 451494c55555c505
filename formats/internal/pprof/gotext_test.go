package pprof

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
)

// ownStacks sums the first value by labels and by the frames of the package main, with a bar after each location.
func ownStacks(p *profile.Profile) map[string]int64 {
	sums := map[string]int64{}
	for _, s := range p.Sample {
		var frames []string
		for _, l := range s.Location {
			before := len(frames)
			for _, line := range l.Line {
				if strings.HasPrefix(line.Function.Name, "main.") {
					frames = append(frames, fmt.Sprintf("%s %s:%d", line.Function.Name, line.Function.Filename, line.Line))
				}
			}
			if len(frames) > before {
				frames = append(frames, "|")
			}
		}
		if len(frames) > 0 && s.Value[0] != 0 {
			sums[fmt.Sprint(frames, s.Label["job"], s.Label["shard"])] += s.Value[0]
		}
	}
	return sums
}

func TestGoTextAgreesWithGosOwnProto(t *testing.T) {
	for _, name := range []string{"heap", "goroutine", "mutex", "block"} {
		proto, err := profile.ParseData(testenv.Read(t, "pprof/go/"+name+".pb.gz"))
		if err != nil {
			t.Fatal(err)
		}
		want := ownStacks(proto)
		if len(want) == 0 {
			t.Fatalf("%s has no stacks", name)
		}
		p := read(t, testenv.Read(t, "pprof/go/"+name+".txt"), model.Filter{})
		same(t, name, want, ownStacks(writeOwn(t, p, modeltest.WriteOptions(t))))
		if slices.ContainsFunc(p.Locations, func(l model.Location) bool { return len(l.Frames) == 0 }) {
			t.Errorf("%s has a location without a name", name)
		}
	}
}

func TestGoTextWithoutNames(t *testing.T) {
	p := read(t, []byte("goroutine profile: total 6\n1 @ 0x31 0x21 0x11\n#\t0x30\n#\t0x20\tmain.f+0x5\t/my src/f.go:3\n\n2 @\n#\t0x0\n\n3 @ 0x41\n"), model.Filter{})
	var got []string
	for _, s := range p.Samples {
		for _, id := range p.Stacks.At(s.Stack) {
			l := p.Locations[id]
			text := fmt.Sprintf("%d: %#x", s.Values[0], l.Address)
			for _, f := range l.Frames {
				text += fmt.Sprintf(" %s %s:%d", f.LinkageName, f.File, f.Line)
			}
			got = append(got, text)
		}
	}
	same(t, "frames", []string{"1: 0x30", "1: 0x20 main.f /my src/f.go:3", "2: 0x0", "3: 0x40"}, got)

	threads := read(t, testenv.Read(t, "pprof/go/threadcreate.txt"), model.Filter{})
	same(t, "threads without a stack", []model.Location{{Fixed: true}}, threads.Locations)
}
