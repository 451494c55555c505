package perfetto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/formats/internal/wire"
)

// skimmedAlike fails if skimming accepts a packet in which decoding finds more, or something else.
func skimmedAlike(t *testing.T, s *skimmer, data []byte) {
	var skimmed, decoded packet
	if !s.skim(&skimmed.header, data) {
		return
	}
	whole := decoded.decode(data)
	if decoded.kind == packetTrackEvent {
		f := wire.Walk(decoded.payload)
		for f.Next() {
			if n := f.Number; n == 1 || n == 16 || n == 38 || n == 55 || n == 56 {
				t.Errorf("%x: skimmed over the event's field %d", data, n)
			}
		}
		whole = whole && f.Whole()
		decoded.kind = 0
	}
	hasMore := decoded.kind != 0 || decoded.afterLoss || decoded.interned != nil || decoded.defaults != nil || decoded.flags&1 != 0
	if !whole || hasMore || skimmed.header != decoded.header {
		t.Errorf("%x: skimmed %+v, decoded %+v", data, skimmed, decoded)
	}
}

func fixed64(number protowire.Number, value uint64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), value)
}

// richEvent has a full uuid, a flow, an annotation and one of Chrome's extensions.
func richEvent() []byte {
	event := join(m(9, 1, 11, uint64(math.MaxUint64), 10, 300), fixed64(47, 5), m(4, m(6, strings.Repeat("x", 200)), 1040, m(1, 1)))
	return m(8, 1<<40, 13, 2, 11, event, 3, 0, 10, 1, 79, 6)
}

func TestSkimmingMissesNoField(t *testing.T) {
	s := newSkimmer()
	for number := 1; number < 3000; number++ {
		for _, field := range [][]byte{m(number, 1), m(number, m(1, 1)), fixed64(protowire.Number(number), 1)} {
			skimmedAlike(t, s, join(field, m(10, 300)))
			skimmedAlike(t, s, join(m(11, m(11, 1<<60)), field, m(8, uint64(math.MaxUint64))))
			skimmedAlike(t, s, m(11, field))
		}
	}
}

func TestSkimmingMissesNoDamage(t *testing.T) {
	s := newSkimmer()
	equal(t, "the whole packet is skimmed", true, s.skim(&header{}, richEvent()))
	for at := range richEvent() {
		data := richEvent()
		skimmedAlike(t, s, data[:at])
		for value := range 256 {
			data[at] = byte(value)
			skimmedAlike(t, s, data)
		}
	}
}

// An outcome is what reading leaves of a trace's samples and times.
type outcome struct {
	Samples []string
	Now     map[string]string // by sequence
	Losses  string
	Whole   int64
	Tail    int
	Err     string
}

func outcomeOf(t *testing.T, scan func(*reader) (whole int64, tail int, err error)) outcome {
	r := newReader(t.Context(), modeltest.ReadOptions())
	defer r.log.close()
	whole, tail, err := scan(r)
	if err != nil {
		return outcome{Err: err.Error()}
	}
	o := outcome{Whole: whole, Tail: tail, Losses: fmt.Sprint(r.losses), Now: map[string]string{}}
	for key, s := range r.sequences {
		o.Now[fmt.Sprint(key)] = fmt.Sprint(s.now, s.valid, s.threadTime)
	}
	must(t, r.log.replay(func(s sample) error {
		o.Samples = append(o.Samples, fmt.Sprint(s))
		return nil
	}))
	return o
}

// decodedOutcome decodes every packet, one after the other.
func decodedOutcome(t *testing.T, trace []byte) outcome {
	return outcomeOf(t, func(r *reader) (int64, int, error) {
		f := wire.Walk(trace)
		for f.Next() {
			if f.Number != 1 {
				continue
			}
			if err := r.packet(f.Bytes()); err != nil {
				return 0, 0, packetError(int64(f.Start()), err)
			}
		}
		var rest stream
		rest.whole = int64(f.End())
		return rest.whole, len(trace) - f.End(), rest.split(&batch{data: trace[f.End():]})
	})
}

func scannedOutcome(t *testing.T, trace io.Reader, workers int) outcome {
	return outcomeOf(t, func(r *reader) (int64, int, error) { return r.scanner.scan(trace, workers) })
}

// startIncremental starts a sequence whose timestamps count from the packet before, as those of Perfetto's SDK do.
func startIncremental(sequence int) []byte {
	clocks := m(1, m(1, 6, 2, 1000), 1, m(1, 64, 2, 1000, 3, 1))
	return join(start(sequence, "a"), pkt(10, sequence, 6, clocks, 59, m(58, 64)))
}

// mixedTrace has track events of many kinds between samples, losses and large packets.
func mixedTrace(random *rand.Rand, size int) []byte {
	trace := join(startIncremental(1), startIncremental(2))
	for sequence := 1; len(trace) < size; {
		time := random.IntN(1 << random.IntN(40))
		event := m(9, 1, 11, random.Uint64()>>random.IntN(64))
		next := pkt(8, time, 13, 2, 11, event, 10, sequence)
		switch n := random.IntN(10000); {
		case n == 0:
			next = pkt(1, strings.Repeat("e", random.IntN(2*scanBuffer)), 10, sequence)
		case n < 5:
			next = pkt(10, sequence, 42, 1)
		case n < 10:
			next = pkt(8, time, 10, sequence, 13, 1)
		case n < 15:
			next = deflated(join(next, next, perfSample(sequence, time, 7, 2)))
		case n < 50:
			next = startIncremental(sequence)
		case n < 200:
			sequence = 1 + random.IntN(3)
		case n < 400:
			next = perfSample(sequence, time, 7, 1)
		case n < 600:
			next = pkt(13, 2, 11, join(event, m(56, 2)), 10, sequence)
		case n < 700:
			next = pkt(11, join(event, m(1, time)), 10, sequence)
		case n < 800:
			next = pkt(8, time, 11, event, 10, sequence, 58, 6)
		case n < 900:
			next = pkt(8, time, 13, 2, 11, event, 10, sequence, 98, 1)
		case n < 1000:
			next = pkt(13, 2, 11, event, 10, sequence)
		case n < 1200:
			next = pkt(8, time, 11, event, 10, sequence)
		case n < 1300:
			next = m(2, "no packet")
		case n < 1400:
			next = m(1, richEvent())
		}
		trace = append(trace, next...)
	}
	return trace
}

func TestScanningEqualsDecoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trace := mixedTrace(random, 12*scanBuffer)
	if o := decodedOutcome(t, trace); len(o.Samples) < 500 {
		t.Fatalf("%d samples: %s", len(o.Samples), o.Err)
	}
	half := mixedTrace(random, 3*scanBuffer)
	malformed := m(1, []byte{0x40})
	for name, trace := range map[string][]byte{
		"whole":             trace,
		"cut":               trace[:len(trace)-3],
		"cut large packet":  join(half, pkt(1, strings.Repeat("e", 3*scanBuffer))[:2*scanBuffer]),
		"malformed packets": join(half, malformed, half, malformed),
		"two faults":        join(half, malformed, bytes.Repeat(pkt(10, 1), scanBuffer/4), []byte{0x0f, 0}),
		"no field":          join(half, []byte{0x0f, 0}, half),
	} {
		want := decodedOutcome(t, trace)
		for workers := 1; workers <= maxWorkers; workers++ {
			equal(t, fmt.Sprint(name, " with workers: ", workers), want, scannedOutcome(t, bytes.NewReader(trace), workers))
		}
	}
}

func TestReadErrorEndsAllWorkers(t *testing.T) {
	trace := bytes.NewReader(bytes.Repeat(pkt(10, 1), scanBuffer))
	failing := io.MultiReader(trace, iotest.ErrReader(errors.New("the disk failed")))
	equal(t, "outcome", outcome{Err: "the disk failed"}, scannedOutcome(t, failing, maxWorkers))
}

func FuzzSkim(f *testing.F) {
	f.Add(richEvent())
	s := newSkimmer()
	f.Fuzz(func(t *testing.T, data []byte) { skimmedAlike(t, s, data) })
}

func FuzzScan(f *testing.F) {
	f.Add(join(pkt(8, 5, 13, 2, 11, m(9, 1), 10, 1), pkt(8, 7, 13, 2, 11, m(9, 2), 10, 1), pkt(10, 1, 42, 1), pkt(8, 9, 10, 1, 58, 6)))
	f.Fuzz(func(t *testing.T, packets []byte) {
		trace := join(startIncremental(1), packets, perfSample(1, 1, 7, 1))
		equal(t, "outcome", decodedOutcome(t, trace), scannedOutcome(t, bytes.NewReader(trace), 1))
	})
}
