package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

func write(t *testing.T, p *model.Profile) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, p, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTable(t *testing.T) {
	s := modeltest.NewStacker()
	s.DefaultColumn, s.Duration = 1, 3*time.Second
	s.Add("app", []string{"main@5", "walk@10", "walk@10", "walk@12+hash@3"}, 1, 1200e6)
	s.Add("app", []string{"main@5", "walk@11"}, 1, 500e6)
	s.Add("app", []string{"main@6", "?"}, 1, 250e6)
	s.Add("app", []string{"main@6", "k:clear\x1b[2J"}, 1, 50e6)
	want := `test: 2.00s cpu in 3.00s

  self  self%   total  total%  function        hottest line  binary
 1.20s  60.0%   1.20s   60.0%  hash (inlined)  hash.c:3      app
 500ms  25.0%   1.70s   85.0%  walk            walk.c:11     app
 250ms  12.5%   250ms   12.5%  [libz.so]       +0x1          libz.so
50.0ms   2.5%  50.0ms    2.5%  clear` + "\uFFFD" + `[2J                     [kernel]
     0   0.0%   2.00s  100.0%  main            main.c:5      app
`
	if diff := cmp.Diff(want, write(t, s.Profile)); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyProfile(t *testing.T) {
	if got := write(t, model.NewBuilder().Profile); got != "test: 0 samples\n" {
		t.Errorf("got %q", got)
	}
}

func TestLongTableKeepsHeavyCallersAndSumsTheRest(t *testing.T) {
	s := modeltest.NewStacker()
	for i := range 100 {
		s.Add("", []string{"main", fmt.Sprint("leaf", i)}, int64(i+1))
	}
	lines := strings.Split(strings.TrimSpace(write(t, s.Profile)), "\n")
	got := [][]string{strings.Fields(lines[3]), strings.Fields(lines[len(lines)-2]), strings.Fields(lines[len(lines)-1])}
	want := [][]string{
		{"100", "2.0%", "100", "2.0%", "leaf99", "app"},
		{"0", "0.0%", "5050", "100.0%", "main", "app"},
		{"2211", "43.8%", "(66", "more)"}, // 1 + 2 + ... + 66
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachFunctionHasTheWeightOfItsStacks(t *testing.T) {
	type weight struct{ Self, Total int64 }
	for seed := range uint64(50) {
		p, stacks := modeltest.RandomStacks(seed)
		want, got := map[string]weight{}, map[string]weight{}
		for stack, values := range stacks {
			names := strings.Split(stack, ";")[1:]
			for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
				w := want[name]
				if w.Total += values[0]; name == names[len(names)-1] {
					w.Self += values[0]
				}
				want[name] = w
			}
		}
		for _, line := range strings.Split(strings.TrimSpace(write(t, p)), "\n")[3:] {
			cells := strings.Fields(line)
			self, _ := strconv.ParseInt(cells[0], 10, 64)
			total, _ := strconv.ParseInt(cells[2], 10, 64)
			got[cells[4]] = weight{self, total}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestAmounts(t *testing.T) {
	for _, c := range []struct {
		value      int64
		unit, want string
	}{
		{999_999, "count", "999999"},
		{1_234_567, "", "1.23M"},
		{999, "nanoseconds", "999ns"},
		{1500, "microseconds", "1.50ms"},
		{-7200, "seconds", "-7200s"},
		{1023, "bytes", "1023B"},
		{1_048_500, "bytes", "1.00MiB"},
		{999_999_999, "nanoseconds", "1.00s"},
		{10 << 20, "bytes", "10.0MiB"},
		{2048, "kilobytes", "2.00MiB"},
	} {
		if got := formatAmount(c.value, c.unit); got != c.want {
			t.Errorf("%d %s: got %s, want %s", c.value, c.unit, got, c.want)
		}
	}
}
