package perfetto

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

// Tests spell traces with the numbers of perfetto_trace.proto, not with this package's constants.

// m encodes pairs of a field number and a value.
func m(pairs ...any) (b []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		number := protowire.Number(pair[0].(int))
		switch v := pair[1].(type) {
		case int:
			b = protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(v))
		case uint64:
			b = protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), v)
		case string:
			b = protowire.AppendString(protowire.AppendTag(b, number, protowire.BytesType), v)
		case []byte:
			b = protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), v)
		default:
			panic(v)
		}
	}
	return b
}

// pkt encodes one packet of a trace.
func pkt(pairs ...any) []byte { return m(1, m(pairs...)) }

func join(parts ...[]byte) []byte { return bytes.Join(parts, nil) }

// interned defines stack 1 as 0x10 called by 0x20, and stack 2 as 0x30, in /bin/NAME.
func interned(name string) []byte {
	return m(
		7, m(1, 1, 2, 2, 2, 1), 7, m(1, 2, 2, []byte{3}), // before their frames; the second is packed
		6, m(1, 1, 3, 1, 4, 0x10), 6, m(1, 2, 3, 1, 4, 0x20), 6, m(1, 3, 3, 1, 4, 0x30),
		19, m(1, 1, 2, 1, 3, 0x4000, 4, 0x7000, 5, 0x9000, 6, 0x1000, 7, 1, 7, 2, 8, 0x5000),
		17, m(1, 1, 2, "bin"), 17, m(1, 2, 2, name), 16, m(1, 1, 2, "\xab\xcd"),
	)
}

func start(sequence int, name string) []byte {
	return pkt(10, sequence, 13, 1, 42, 1, 12, interned(name))
}

func perfSample(sequence, time, tid, stack int) []byte {
	return pkt(8, time, 10, sequence, 13, 2, 66, m(1, 0, 2, 7, 3, tid, 4, stack))
}

func deflated(packets []byte) []byte {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write(packets)
	w.Close()
	return pkt(50, b.Bytes())
}

func zstdPacked(packets []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return pkt(133, w.EncodeAll(packets, nil))
}

func readWith(t testing.TB, trace []byte, filter model.Filter) *model.Profile {
	t.Helper()
	options := modeltest.ReadOptions()
	options.Filter = filter
	p, err := Read(t.Context(), modeltest.Input(t, trace), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func read(t testing.TB, parts ...[]byte) *model.Profile {
	t.Helper()
	return readWith(t, join(parts...), model.Filter{})
}

// weights returns the totals of a column by stack, leaf first, with inlined frames spelled out.
func weights(t testing.TB, p *model.Profile, name string) map[string]int64 {
	t.Helper()
	column, err := p.Column(model.WriteOptions{SampleType: name})
	if err != nil {
		t.Fatal(err)
	}
	totals := map[string]int64{}
	for _, s := range p.Samples {
		var frames []string
		for _, id := range p.Stacks.At(s.Stack) {
			l := p.Locations[id]
			for _, f := range l.Frames {
				frames = append(frames, strings.TrimSuffix(fmt.Sprintf("%s %s:%d", f.LinkageName, f.File, f.Line), " :0"))
			}
			if len(l.Frames) == 0 && l.Mapping != model.NoMapping {
				frames = append(frames, fmt.Sprintf("%s+%x", p.Mappings[l.Mapping].Binary.Name, l.Address))
			} else if len(l.Frames) == 0 && l.Address != 0 {
				frames = append(frames, fmt.Sprintf("%x", l.Address))
			}
		}
		if s.Value(column) != 0 {
			totals[strings.Join(frames, ";")] += s.Value(column)
		}
	}
	return totals
}

func ticks(t testing.TB, p *model.Profile) (all []model.TimedSample) {
	t.Helper()
	if err := p.Timeline.Replay(func(tick model.TimedSample) error { all = append(all, tick); return nil }); err != nil {
		t.Fatal(err)
	}
	return all
}

func codes(notes []model.Note) map[string]int64 {
	counts := map[string]int64{}
	for _, note := range notes {
		counts[note.Code] += max(1, note.Count)
	}
	return counts
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type totals = map[string]int64

const (
	stackA1 = "/bin/a+10;/bin/a+20"
	stackA2 = "/bin/a+30"
)
