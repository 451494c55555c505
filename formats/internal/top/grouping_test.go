package top

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/symbol"
)

func writeWith(t *testing.T, p *model.Profile, change func(*model.WriteOptions)) string {
	t.Helper()
	options := modeltest.WriteOptions(t)
	change(&options)
	var out strings.Builder
	if err := Write(&out, p, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func server() *model.Profile {
	s := modeltest.NewStacker()
	s.Add("srv", []string{"main@5", "walk@10", "walk@10", "walk@12+hash@3"}, 40)
	s.Add("io", []string{"main@5", "walk@11"}, 30)
	s.Add("io", []string{"main@6", "?"}, 10)
	s.Add("cron", []string{"k:clear"}, 20)
	copy(s.Tasks, []model.Task{{PID: 7, TID: 7, Comm: "srv"}, {PID: 7, TID: 8, Comm: "io"}, {PID: 9, TID: 9, Comm: "cron"}})
	return s.Profile
}

func TestGroupings(t *testing.T) {
	for by, want := range map[model.Grouping]string{
		model.ByLine: `
self  self%  total  total%  line       function        binary
  40  40.0%     40   40.0%  hash.c:3   hash (inlined)  app
  30  30.0%     30   30.0%  walk.c:11  walk            app
  20  20.0%     20   20.0%             clear           [kernel]
  10  10.0%     10   10.0%  +0x1       [libz.so]       libz.so
   0   0.0%     70   70.0%  main.c:5   main            app
   0   0.0%     40   40.0%  walk.c:10  walk            app
   0   0.0%     40   40.0%  walk.c:12  walk            app
   0   0.0%     10   10.0%  main.c:6   main            app
`,
		model.ByFile: `
self  self%  total  total%  file       hottest function
  40  40.0%     40   40.0%  hash.c     hash
  30  30.0%     70   70.0%  walk.c     walk
  20  20.0%     20   20.0%  [kernel]   clear
  10  10.0%     10   10.0%  [libz.so]  [libz.so]
   0   0.0%     80   80.0%  main.c     main
`,
		model.ByBinary: `
self  self%  total  total%  binary    hottest function
  70  70.0%     80   80.0%  app       hash
  20  20.0%     20   20.0%  [kernel]  clear
  10  10.0%     10   10.0%  libz.so   [libz.so]
`,
		model.ByThread: `
total  total%  thread  tid  process  pid  hottest function
   40   40.0%  srv     7    srv      7    hash
   40   40.0%  io      8    srv      7    walk
   20   20.0%  cron    9    cron     9    clear
`,
		model.ByProcess: `
total  total%  process  pid  hottest function
   80   80.0%  srv      7    hash
   20   20.0%  cron     9    clear
`,
	} {
		got := writeWith(t, server(), func(o *model.WriteOptions) { o.By = by })
		if diff := cmp.Diff("test: 100 samples\n"+want, got); diff != "" {
			t.Errorf("%s: %s", by, diff)
		}
	}
	options := modeltest.WriteOptions(t)
	options.By = "colour"
	if err := Write(&strings.Builder{}, server(), options); err == nil || !strings.Contains(err.Error(), "thread or process") {
		t.Errorf("an unknown grouping: %v", err)
	}
}

func TestRows(t *testing.T) {
	s := modeltest.NewStacker()
	for i := range 100 {
		s.Add("", []string{"main", fmt.Sprint("leaf", i)}, int64(i+1))
	}
	for rows, want := range map[int]string{2: "6 4851 96.1% (99 more)", 101: "104 0 0.0% 5050 100.0% main app", model.AllRows: "104 0 0.0% 5050 100.0% main app"} {
		lines := strings.Split(strings.TrimSpace(writeWith(t, s.Profile, func(o *model.WriteOptions) { o.Rows = rows })), "\n")
		if got := fmt.Sprint(len(lines), " ", strings.Join(strings.Fields(lines[len(lines)-1]), " ")); got != want {
			t.Errorf("%d rows: got %s, want %s", rows, got, want)
		}
	}
}

func TestPathsAndAddressesAreToldApart(t *testing.T) {
	s := modeltest.NewStacker()
	add := func(l model.Location, value int64) {
		s.Values(s.Stacks.Intern([]model.LocationID{s.NewLocation(l)}), s.Task(model.Task{}))[0] += value
	}
	for i, file := range []string{"/src/net/util.c", "/src/disk/util.c"} {
		add(model.Location{Mapping: model.NoMapping, Frames: []symbol.Frame{{LinkageName: fmt.Sprint("f", i), File: file, Line: 4}}}, 1)
	}
	for _, start := range []uint64{0x5000, 0x9000} { // two processes
		mapping := s.Mapping(model.Mapping{Binary: symbol.Binary{Name: "/bin/bare"}, Mapping: symbol.Mapping{Start: start, Offset: 0x1000}})
		for i := range uint64(4) {
			add(model.Location{Mapping: mapping, Address: start + 16*i}, int64(i+1))
		}
	}
	got := write(t, s.Profile)
	for _, want := range []string{" net/util.c:4\n", " disk/util.c:4\n", "[bare]    +0x1030 +0x1020 +0x1010  bare\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestLongNamesAreShortenedOnlyForATerminal(t *testing.T) {
	long := "größe::" + strings.Repeat("inner::", 40) + "run"
	s := modeltest.NewStacker()
	s.Add("", []string{"main@3", long}, 1)
	if got := write(t, s.Profile); !strings.Contains(got, long) {
		t.Errorf("in a pipe:\n%s", got)
	}
	got := writeWith(t, s.Profile, func(o *model.WriteOptions) { o.Width = 80 })
	for line := range strings.Lines(got) {
		if utf8.RuneCountInString(line) > 80+len("\n") {
			t.Errorf("too long: %s", line)
		}
	}
	if !regexp.MustCompile(` größe::\S+…\S+::inner::run `).MatchString(got) || !strings.Contains(got, "main.c:3") {
		t.Errorf("on a terminal:\n%s", got)
	}
}

func TestDifference(t *testing.T) {
	s := modeltest.NewStacker()
	s.Add("base", []string{"main@5", "parse@10"}, -50)
	s.Add("base", []string{"main@5", "same@1"}, -100)
	s.Add("base", []string{"main@5", "gone@2"}, -50)
	s.Add("new", []string{"main@5", "parse@12"}, 120)
	s.Add("new", []string{"main@5", "same@3"}, 100)
	if got := write(t, s.Profile); !strings.Contains(got, " +70  +16.7% ") { // 70 of 420, the size of all samples
		t.Errorf("without labels:\n%s", got)
	}
	s.Tasks[0].Labels = []model.Label{{Key: "pprof::base", Text: "true"}}
	want := `test: +20 samples, +10.0% of the base's 200

self   self%  total  total%  function  hottest line  binary
 +70  +35.0%    +70  +35.0%  parse     parse.c:12    app
 -50  -25.0%    -50  -25.0%  gone      gone.c:2      app
   0    0.0%    +20  +10.0%  main      main.c:5      app
`
	if diff := cmp.Diff(want, write(t, s.Profile)); diff != "" {
		t.Error(diff)
	}
}

func TestLinesOfTwoCheckoutsCompare(t *testing.T) {
	s := modeltest.NewStacker()
	add := func(build symbol.BuildID, function, file string, value int64) {
		mapping := s.Mapping(model.Mapping{Binary: symbol.Binary{Name: "/bin/app", BuildID: build}})
		l := model.Location{Mapping: mapping, Frames: []symbol.Frame{{LinkageName: function, File: file, Line: 4}}}
		s.Values(s.Stacks.Intern([]model.LocationID{s.NewLocation(l)}), s.Task(model.Task{}))[0] += value
	}
	add("01", "send", "/v1/net/util.c", -10)
	add("02", "send", "/v2/net/util.c", 30)
	add("01", "sync", "/v1/disk/util.c", -20)
	add("02", "sync", "/v2/disk/util.c", 20)
	add("02", "pack", "/v2/zip/util.c", 20)
	for by, suffix := range map[model.Grouping]string{model.ByFile: "", model.ByLine: ":4"} {
		table := writeWith(t, s.Profile, func(o *model.WriteOptions) { o.By = by })
		var got []string
		for _, row := range strings.Split(strings.TrimSpace(table), "\n")[3:] {
			got = append(got, strings.Fields(row)[0], strings.Fields(row)[4])
		}
		if diff := cmp.Diff([]string{"+20", "zip/util.c" + suffix, "+20", "net/util.c" + suffix}, got); diff != "" {
			t.Errorf("by %s: %s", by, diff)
		}
	}
}

func TestHeadingNamesTheOtherEvents(t *testing.T) {
	s := modeltest.NewStacker()
	s.Columns = []model.ValueType{{Name: "cpu", Unit: "nanoseconds"}, {Name: "page-faults", Unit: "count"}}
	s.Headings = []model.Heading{{Events: []string{"cpu-clock:u"}}, {Events: []string{"page-faults"}}}
	s.Add("", []string{"main"}, 5, 1)
	if got := write(t, s.Profile); !strings.HasPrefix(got, "test: 5ns cpu (cpu-clock:u)\nOther events, for --sample-type: page-faults\n\n") {
		t.Error(got)
	}
}
