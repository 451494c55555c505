package modeltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/symbol"
)

// A Stacker builds a profile from stacks written as text.
type Stacker struct{ *model.Builder }

// NewStacker starts a profile with the columns samples (count) and cpu (nanoseconds).
func NewStacker() Stacker {
	b := model.NewBuilder()
	b.Columns = []model.ValueType{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}
	return Stacker{b}
}

// Add weighs a stack, outermost location first. A location is "outer+inlined+...", and each of those a
// name with an optional "@line" in NAME.c. It lies in /bin/app, but after "k:" in the kernel and after
// "j:" in JIT code. "?" is an unknown address in /lib/libz.so.
func (s Stacker) Add(comm string, stack []string, values ...int64) {
	var ids []model.LocationID
	for _, location := range slices.Backward(stack) {
		ids = append(ids, s.location(location))
	}
	totals := s.Values(s.Stacks.Intern(ids), s.Task(model.Task{Comm: comm}))
	for column, value := range values {
		totals[column] += value
	}
}

func (s Stacker) location(text string) model.LocationID {
	binary := symbol.Binary{Name: "/bin/app"}
	if text == "?" {
		return s.Location(s.Mapping(model.Mapping{Binary: symbol.Binary{Name: "/lib/libz.so"}}), 1, 0)
	} else if rest, ok := strings.CutPrefix(text, "k:"); ok {
		text, binary = rest, symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]"}
	} else if rest, ok := strings.CutPrefix(text, "j:"); ok {
		text, binary = rest, symbol.Binary{Kind: symbol.UserJIT, Name: "//anon"}
	}
	var address uint64
	for _, c := range []byte(text) {
		address = address*1099511628211 + uint64(c)
	}
	id := s.Location(s.Mapping(model.Mapping{Binary: binary}), address, 0)
	if l := &s.Locations[id]; l.Frames == nil {
		for _, part := range slices.Backward(strings.Split(text, "+")) {
			name, line, _ := strings.Cut(part, "@")
			frame := symbol.Frame{LinkageName: name}
			if _, err := fmt.Sscan(line, &frame.Line); err == nil {
				frame.File = "/src/" + name + ".c"
			}
			l.Frames, l.Resolved = append(l.Frames, frame), true
		}
	}
	return id
}

// RandomStacks returns a profile with recursion, inlining and unknown frames, and the values of
// each "comm;outer;inner" in it. Its few names make different stacks meet in one path.
func RandomStacks(seed uint64) (*model.Profile, map[string][2]int64) {
	random := rand.New(rand.NewPCG(seed, 0))
	s, want := NewStacker(), map[string][2]int64{}
	for range 1 + random.IntN(200) {
		names := []string{fmt.Sprint("thread", random.IntN(2))}
		var stack []string
		for range 1 + random.IntN(5) {
			if random.IntN(8) == 0 {
				stack, names = append(stack, "?"), append(names, "[libz.so]")
				continue
			}
			var parts []string
			for range 1 + random.IntN(2) {
				name := fmt.Sprint("f", random.IntN(4))
				parts, names = append(parts, fmt.Sprint(name, "@", 1+random.IntN(3))), append(names, name)
			}
			stack = append(stack, strings.Join(parts, "+"))
		}
		count, time := 1+random.Int64N(9), random.Int64N(1<<40)
		s.Add(names[0], stack, count, time)
		key := strings.Join(names, ";")
		want[key] = [2]int64{want[key][0] + count, want[key][1] + time}
	}
	return s.Profile, want
}

// LargeStacks returns a profile of so many stacks that branch off each other, about 30 deep, among 20,000 locations.
func LargeStacks(stacks int) *model.Profile {
	random := rand.New(rand.NewPCG(1, 0))
	s := NewStacker()
	locations := make([]model.LocationID, 20000)
	for i := range locations {
		locations[i] = s.location(fmt.Sprintf("_ZN6engine4plan9step%05dEPKcm@%d+_ZNSt6vectorIiSaIiEE8push%04dERKi@%d", i/4, 1+i%4, i%997, 1+i%50))
	}
	task := s.Task(model.Task{PID: 1, TID: 1, Comm: "app"})
	for i := range stacks {
		var stack []model.LocationID
		for range 1 + random.IntN(6) {
			stack = append(stack, locations[random.IntN(1+random.IntN(len(locations)))])
		}
		if i > 0 {
			callers := s.Stacks.At(model.StackID(random.IntN(s.Stacks.Len())))
			stack = append(stack, callers[max(random.IntN(2), len(callers)-40):]...)
		}
		values := s.Values(s.Stacks.Intern(stack), task)
		values[0], values[1] = values[0]+1, values[1]+250_000
	}
	return s.Profile
}
