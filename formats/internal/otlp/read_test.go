package otlp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

var fixtures = []string{"request.pb", "profiles.binpb", "profiles.jsonl", "profiles.binpb.zstd", "profiles.json.zstd"}

func tryRead(t testing.TB, content []byte) (*model.Profile, error) {
	return Read(t.Context(), modeltest.Input(t, content), modeltest.ReadOptions())
}

func mustRead(t testing.TB, content []byte) *model.Profile {
	t.Helper()
	if !Recognize(content[:min(len(content), 4096)]) {
		t.Fatal("it is not recognised")
	}
	p, err := tryRead(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// totals returns the sum of each column, as "name/unit=sum", with a star for the default.
func totals(p *model.Profile) string {
	var parts []string
	for column, t := range p.Columns {
		var sum int64
		for i := range p.Samples {
			sum += p.Samples[i].Value(column)
		}
		parts = append(parts, fmt.Sprintf("%s/%s=%d", t.Name, t.Unit, sum))
	}
	parts[p.DefaultColumn] += "*"
	return strings.Join(parts, " ")
}

// nameAll gives each location that has a mapping two frames.
func nameAll(p *model.Profile) {
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Mapping != model.NoMapping && !l.Fixed {
			l.Frames = []symbol.Frame{{LinkageName: "inner", File: "a.c", Line: 1}, {LinkageName: fmt.Sprint("at", l.Address), File: "a.c", Line: 2}}
			l.Resolved = true
		}
	}
}

func rewritten(t testing.TB, p *model.Profile) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := p.WriteOwn(&out, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func nested(number protowire.Number, parts ...[]byte) []byte {
	return wire.Message{}.Bytes(number, slices.Concat(parts...))
}

func varint(number protowire.Number, value uint64) []byte { return wire.Message{}.Uint(number, value) }

// protoRequest has one profile with these fields, and a dictionary with one stack and two links.
func protoRequest(profile ...[]byte) []byte {
	dictionary := nested(2, nested(1), nested(2), nested(4), nested(4), nested(5), nested(6), nested(7), nested(7, nested(1, []byte{0})))
	return append(nested(1, nested(2, nested(1, nested(1, []byte("scope"))), nested(2, profile...))), dictionary...)
}

// jsonRequest has these profiles. Their types are 1: samples, 2: count, 3: cpu, 4: nanoseconds, 5: off_cpu, 6: events.
func jsonRequest(profiles ...string) []byte {
	return []byte(`{"resourceProfiles":[{"scopeProfiles":[{"profiles":[` + strings.Join(profiles, ",") + `]}]}],
		"dictionary":{"stringTable":["","samples","count","cpu","nanoseconds","off_cpu","events"]}}`)
}

func TestOtherFormatsAreNotTakenForOTLP(t *testing.T) {
	for name, content := range map[string][]byte{
		"a trace":           testenv.Read(t, "android/trace.pftrace"),
		"a trace's threads": nested(1, nested(2, nested(2, varint(1, 7), nested(2, []byte("a"))), nested(2, varint(1, 8)), nested(2, varint(1, 9)))),
		"perf.data":         testenv.Read(t, "demo/perf.data"),
		"gperftools":        testenv.Read(t, "pprof/cpu.prof"),
		"pprof by its type": slices.Concat(nested(1, varint(1, 1), varint(2, 2)), nested(6)),
		"pprof by a sample": bytes.Repeat(nested(2, nested(1, []byte{8, 1}), nested(2, []byte{1})), 5),
		"other JSON":        []byte(`{"dictionary":{"en":"word"}}`),
		"a log":             []byte(`sending {"resourceProfiles":[]}`),
	} {
		if Recognize(content[:min(len(content), 4096)]) {
			t.Errorf("%s is taken for OTLP", name)
		}
	}
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	clean := testenv.Read(t, "otlp/profiles.jsonl")
	want := rewritten(t, mustRead(t, clean))
	var indented bytes.Buffer
	for line := range bytes.Lines(clean) {
		if err := json.Indent(&indented, line, "", "  "); err != nil {
			t.Fatal(err)
		}
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	for name, content := range map[string]string{
		"CRLF, BOM and blank lines": "\ufeff\r\n" + strings.ReplaceAll(string(clean), "\n", "\r\n\r\n"),
		"indented":                  indented.String(),
		"UTF-16":                    string(wide),
		"other spellings": strings.NewReplacer(`"stackIndex":1,`, `"stack_index":"1",`, `"period":"50000000"`, `"period":50000000.0`,
			`"samples":[`, `"attributeIndices":null,"samples":[`, `"raytrace"`, `"r\u0061ytrace"`).Replace(string(clean)),
	} {
		if got := rewritten(t, mustRead(t, []byte(content))); !bytes.Equal(got, want) {
			t.Errorf("%s gives %s", name, got)
		}
	}
}

func TestColumns(t *testing.T) {
	profile := func(name, unit, period int, samples string) string {
		return fmt.Sprintf(`{"sampleType":{"typeStrindex":%d,"unitStrindex":%d},"periodType":{"typeStrindex":3,"unitStrindex":4},"period":%d,"samples":[%s]}`,
			name, unit, period, samples)
	}
	const twice, waits = `{"timestampsUnixNano":[1,2]}`, `{"values":[30,40],"timestampsUnixNano":[1,2]}`
	for want, profiles := range map[string][]string{
		"samples/count=2* cpu/nanoseconds=20":                        {profile(1, 2, 10, twice)},
		"samples/count=2*":                                           {profile(6, 2, 0, twice)},
		"samples/count=4* cpu/nanoseconds=40":                        {profile(3, 4, 10, twice+","+twice)},
		"samples/count=9*":                                           {profile(1, 2, 10, twice+`,{"values":[3,4]}`)},
		"samples/count=4 cpu/nanoseconds=60*":                        {profile(1, 2, 10, twice), profile(1, 2, 20, twice)},
		"samples/count=2* cpu/nanoseconds=70":                        {profile(1, 2, 10, twice), profile(3, 4, 10, waits)},
		"events/count=2 samples/count=2* cpu/nanoseconds=20":         {profile(6, 2, 0, twice), profile(1, 2, 10, twice)},
		"off_cpu/nanoseconds=70 samples/count=2* cpu/nanoseconds=20": {profile(5, 4, 0, waits), profile(1, 2, 10, twice)},
		"samples/count=0*":                                           nil,
	} {
		if got := totals(mustRead(t, jsonRequest(profiles...))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	request := testenv.Read(t, "otlp/request.pb")
	packed := func(number protowire.Number) []byte { return nested(number, []byte{1}) }
	encoder, _ := zstd.NewWriter(nil)
	bomb := encoder.EncodeAll(make([]byte, 65<<20), nil)
	deep := strings.Repeat(`{"arrayValue":{"values":[`, 40) + strings.Repeat(`]}}`, 40)
	label := nested(1, nested(1, []byte("k")), nested(2, varint(3, 1)))
	var links, samples []byte
	for i := range uint64(20_000) {
		links = append(links, nested(4, nested(2, binary.BigEndian.AppendUint16(nil, uint16(i))))...)
		samples = append(samples, nested(2, varint(3, i), packed(4))...)
	}
	for _, c := range []struct {
		want    string
		content []byte
	}{
		{"OTLP 1.9", protoRequest(nested(2, varint(1, 1), packed(2), packed(3)))},
		{"OTLP 1.9", protoRequest(nested(2, varint(1, 1), packed(2)))},
		{"OTLP 1.9", protoRequest(nested(2, varint(1, 1), packed(2), varint(4, 1)))},
		{"OTLP 1.8;", protoRequest(nested(2, varint(1, 1), packed(2)), nested(8, make([]byte, 16)))},
		{"OTLP 1.7", protoRequest(nested(2, varint(2, 1), packed(3)), packed(3))},
		{"OTLP 1.6;", slices.Concat(nested(1, nested(1), nested(2, nested(2, nested(1)))), nested(2), nested(2), nested(3), nested(6))},
		{"OTLP 1.5 or older", nested(1, nested(1), nested(2, nested(2, nested(1), nested(2))))},
		{"OTLP 1.8 or older", jsonRequest(`{"sample":[{"values":[1]}]}`)},
		{"holds no profiles", []byte(`{"resourceSpans":[]}`)},
		{"joined without their lengths", slices.Concat(request, request)},
		{"cut off", request[:len(request)-1]},
		{"message 1: it is cut off", testenv.Read(t, "otlp/profiles.binpb")[:200]},
		{"message 2: invalid character", append(jsonRequest(), "oops"...)},
		{"entry 1 of the stackTable", jsonRequest(`{"samples":[{"stackIndex":1,"values":[1]}]}`)},
		{"entry -1 of the attributeTable", jsonRequest(`{"samples":[{"attributeIndices":[-1],"values":[1]}]}`)},
		{"entry 7 of the stringTable", jsonRequest(`{"sampleType":{"typeStrindex":7}}`)},
		{"refers to location 3", []byte(`{"dictionary":{"stackTable":[{"locationIndices":[3]}]}}`)},
		{"entry 0 of the stringTable", []byte(`{"dictionary":{"stringTable":["a"]}}`)},
		{"1 values for 2 timestamps", jsonRequest(`{"samples":[{"values":[1],"timestampsUnixNano":[1,2]}]}`)},
		{"does not fit in 64 bits", jsonRequest(`{"samples":[{"values":["9000000000000000000","9000000000000000000"]}]}`)},
		{`values: "1,5" is not a valid value`, jsonRequest(`{"samples":[{"values":["1,5"]}]}`)},
		{"nested more than", []byte(`{"dictionary":{"attributeTable":[{"value":` + deep + `}]}}`)},
		{"more than 1048576 entries", nested(2, bytes.Repeat(nested(1), maxMappings+1))},
		{"labels for each byte", slices.Concat(nested(2, links), nested(1, nested(1, bytes.Repeat(label, 120)), nested(2, nested(2, samples))))},
		{"decompresses to more", append(binary.BigEndian.AppendUint32(nil, uint32(len(bomb))), bomb...)},
	} {
		_, err := tryRead(t, c.content)
		if !Recognize(c.content[:min(len(c.content), 4096)]) || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestAFileThatIsStillBeingWrittenKeepsItsWholeMessages(t *testing.T) {
	for _, name := range fixtures[1:] {
		whole := testenv.Read(t, "otlp/"+name)
		p := mustRead(t, whole[:len(whole)-10])
		const want = "samples/count=7* cpu/nanoseconds=350000000"
		if totals(p) != want || len(p.Notes) != 1 || p.Notes[0].Code != "truncated-input" || totals(mustRead(t, rewritten(t, p))) != want {
			t.Errorf("%s: %s, with %v", name, totals(p), p.Notes)
		}
	}
}

func TestRewritingKeepsTheEncoding(t *testing.T) {
	encodings := func(content []byte) (all []encoding) {
		s := stream{bytes.NewReader(content), int64(len(content)), 1 << 20}
		if err := s.each(t.Context(), func(_ []byte, e encoding) error { all = append(all, e); return nil }); err != nil {
			t.Fatal(err)
		}
		return all
	}
	for i, want := range []encoding{{bare, false, false}, {lengthPrefixed, false, false}, {jsonLines, true, false}, {lengthPrefixed, false, true}, {lengthPrefixed, true, true}} {
		p := mustRead(t, testenv.Read(t, "otlp/"+fixtures[i]))
		nameAll(p)
		if got := encodings(rewritten(t, p)); !slices.Equal(got, slices.Repeat([]encoding{want}, min(i+1, 2))) {
			t.Errorf("%s became %v", fixtures[i], got)
		}
	}
}

// withFuture adds a field of a later version to every message, and counts them.
func withFuture(k kind, message, future []byte) (out wire.Message, count int) {
	for in := wire.Walk(message); in.Next(); {
		if f := k.field(in.Number); f != nil && f.kind.isMessage() {
			inner, n := withFuture(f.kind, in.Bytes(), future)
			out = out.Bytes(in.Number, inner)
			count += n
		} else {
			out = append(out, in.Raw()...)
		}
	}
	if k == lineKind { // lines are replaced
		return out, count
	}
	return append(out, future...), count + 1
}

func TestRewritingKeepsUnknownFields(t *testing.T) {
	const copies = 2 // of the two leaves in the kernel
	future := nested(1000, []byte("future"))
	request, count := withFuture(dataKind, testenv.Read(t, "otlp/request.pb"), future)
	p := mustRead(t, request)
	nameAll(p)
	if got := bytes.Count(rewritten(t, p), future); got != count+copies {
		t.Errorf("%d of %d fields are left", got, count+copies)
	}
}

func TestRewritingJSONChangesOnlyTheFrames(t *testing.T) {
	const request = `{"resourceProfiles":[{"schemaUrl":"s","scopeProfiles":[{"profiles":[{"originalPayload":"AAE=","later":[1,{"a":"]\"}"}],
		"samples":[{"stackIndex":1,"linkIndex":1,"attributeIndices":[1,2,3],"values":["-3"]}]}]}]}],"more":true,
		"dictionary":{"stringTable":["","<a\n\"é\">"%s],"linkTable":[{},{"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708"}],
		"attributeTable":[{},{"value":{"doubleValue":"NaN"}},{"value":{"boolValue":false}},{"value":{"arrayValue":{"values":[{"doubleValue":0.1},{"bytesValue":"AA=="}]}}}],
		"mappingTable":[{},{"filenameStrindex":1}],"stackTable":[{},{"locationIndices":[1]}],
		"locationTable":[{},{"mappingIndex":1,"address":"18446744073709551615","folded":1.50%s}]%s}}`
	p := mustRead(t, fmt.Appendf(nil, request, "", "", ""))
	nameAll(p)
	var want, got any
	wanted := fmt.Appendf(nil, request, `,"inner","a.c","at18446744073709551615"`, `,"lines":[{"functionIndex":1,"line":"1"},{"functionIndex":2,"line":"2"}]`,
		`,"functionTable":[{},{"nameStrindex":2,"systemNameStrindex":2,"filenameStrindex":3},{"nameStrindex":4,"systemNameStrindex":4,"filenameStrindex":3}]`)
	if json.Unmarshal(wanted, &want) != nil || json.Unmarshal(rewritten(t, p), &got) != nil {
		t.Fatal("not JSON")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	labels := []model.Label{{Key: traceLabel, Text: "0102030405060708090a0b0c0d0e0f10"}, {Key: spanLabel, Text: "0102030405060708"}}
	if diff := cmp.Diff(labels, p.Tasks[0].Labels); diff != "" {
		t.Error(diff)
	}
}

func TestConvertingKeepsTypesTasksAndMappings(t *testing.T) {
	const goID = "aaaaaaaaaaaaaaaaaaaa/bbbbbbbbbbbbbbbbbbbb/cccccccccccccccccccc/dddddddddddddddddddd"
	b := model.NewBuilder()
	b.Columns = []model.ValueType{{Name: "objects", Unit: "count"}, {Name: "freed", Unit: "bytes"}, {Name: "space", Unit: "bytes"}}
	b.DefaultColumn = 2
	b.Pruning.DropFrames = "malloc"
	b.Envs[0] = symbol.Environment{OSRelease: "6.1", Arch: "aarch64", Hostname: "demo", Kernel: symbol.Kernel{BuildID: "ab12", Anchor: "_stext", AnchorAddress: 0xffff0000}}
	var stack []model.LocationID
	for _, m := range []model.Mapping{
		{Binary: symbol.Binary{Kind: symbol.KernelImage, Name: "[kernel.kallsyms]", BuildID: "ab12"}, Mapping: symbol.Mapping{Start: 0xffff0000, Limit: 0xffff8000}},
		{Binary: symbol.Binary{Kind: symbol.KernelModule, Name: "[xfs]"}, Mapping: symbol.Mapping{Start: 0xffffa000, Limit: 0xffffb000}},
		{Binary: symbol.Binary{Name: "/opt/app", BuildID: symbol.BuildIDOf([]byte(goID))}, Mapping: symbol.Mapping{Start: 0x7000, Limit: 0x9000, Offset: 0x1000}},
		{Binary: symbol.Binary{Name: "chrome", BuildID: "cd34"}, Mapping: symbol.Mapping{Space: symbol.ModuleOffset}},
		{Binary: symbol.Binary{Name: "fixed"}, Mapping: symbol.Mapping{Space: symbol.LinkTime}},
	} {
		stack = append(stack, b.Location(b.Mapping(m), m.Start+16, 0))
	}
	labels := []model.Label{{Key: hostKey, Text: "demo"}, {Key: "bytes", Number: 64, Unit: "bytes"}, {Key: "tag", Text: "a"}, {Key: "tag", Text: "b"}}
	copy(b.Values(b.Stacks.Intern(stack), b.Task(model.Task{PID: 1, TID: 2, Comm: "worker", Process: "app", Labels: labels})), []int64{1, 0, -64})

	var out bytes.Buffer
	if err := Write(&out, b.Profile, modeltest.WriteOptions(t)); err != nil {
		t.Fatal(err)
	}
	p := mustRead(t, out.Bytes())
	if got := totals(p); got != "objects/count=1 freed/bytes=0 space/bytes=-64*" || !bytes.Contains(out.Bytes(), []byte(goID)) {
		t.Errorf("got %s from %q", got, out.Bytes())
	}
	if diff := cmp.Diff([]any{b.Envs, b.Mappings, b.Locations, b.Tasks, b.Pruning}, []any{p.Envs, p.Mappings, p.Locations, p.Tasks, p.Pruning}); diff != "" {
		t.Error(diff)
	}
}

// FuzzRead checks that whatever is read can be written, in its own form and converted, and reads back with the same totals.
func FuzzRead(f *testing.F) {
	for _, name := range fixtures {
		f.Add(testenv.Read(f, "otlp/"+name))
	}
	f.Add(protoRequest(nested(2, varint(1, 1), varint(3, 1), varint(4, 5))))
	f.Add(jsonRequest(`{"sampleType":{"typeStrindex":5,"unitStrindex":4},"samples":[{"values":[3],"timestampsUnixNano":[1]}],"x":[null]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		readBytes := func(content []byte, filter model.Filter) (*model.Profile, error) {
			return readStream(t.Context(), &stream{bytes.NewReader(content), int64(len(content)), 1 << 22}, filter)
		}
		var filter model.Filter
		if len(content)%2 == 0 {
			filter.Times = []model.TimeRange{{Relative: true, ToFraction: 1}}
		}
		p, err := readBytes(content, filter)
		if err != nil || !Recognize(content) {
			return
		}
		nameAll(p)
		p.PostProcess()
		own := rewritten(t, p)
		again, err := readBytes(own, model.Filter{})
		if filter.IsEmpty() && framingOf(own) == framingOf(content) && (err != nil || totals(again) != totals(p)) {
			t.Fatalf("its own output: %v", err)
		}
		var out bytes.Buffer
		if err := Write(&out, p, modeltest.WriteOptions(t)); err != nil {
			t.Fatal(err)
		}
		if _, err := readBytes(out.Bytes(), model.Filter{}); err != nil {
			t.Fatalf("converted: %v", err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, name := range fixtures[1:3] {
		content := bytes.Repeat(testenv.Read(b, "otlp/"+name), 1000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				mustRead(b, content)
			}
		})
	}
}
