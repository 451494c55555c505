package perfetto

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// An enricher writes a trace's own bytes, then symbols for its frames.
type enricher struct {
	trace   io.ReaderAt
	size    int64 // without a cut-off packet, which would swallow what is appended
	profile *model.Profile
	symbols *symbols
	filter  model.Filter
}

func (e *enricher) write(w io.Writer, options model.WriteOptions) error {
	if f := e.filter; len(f.PIDs)+len(f.TIDs)+len(f.Comms)+len(f.Times) > 0 {
		options.LeftOut(model.Note{
			Code: "filter-ignored", Text: "the trace keeps every packet; the filter chose only which samples got symbols",
			Remedy: "write another format to leave samples out",
		})
	}
	if err := e.copy(options.Context, w); err != nil {
		return err
	}
	packets := newPacketWriter(w)
	writeSymbols(packets, e.symbols.modules.values, e.entries(options))
	writeDeobfuscation(packets, &e.profile.Java, options.LeftOut)
	return packets.Flush()
}

func (e *enricher) copy(ctx context.Context, w io.Writer) error {
	buffer := make([]byte, min(e.size, 1<<20))
	for at := int64(0); at < e.size; at += int64(len(buffer)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		block := buffer[:min(int64(len(buffer)), e.size-at)]
		if n, err := e.trace.ReadAt(block, at); n < len(block) {
			if errors.Is(err, io.EOF) {
				return errors.New("the trace became shorter after it was read")
			}
			return err
		}
		if _, err := w.Write(block); err != nil {
			return err
		}
	}
	return nil
}

// An answer is what one site's entry is to say.
type answer struct {
	frames   []symbol.Frame
	location int // one of those that it serves
	found    bool
}

// answers returns, by site, the new frames that hold for all its locations.
func (e *enricher) answers(names *model.Names) []answer {
	used := make([]bool, len(e.profile.Locations))
	for i := range e.profile.Samples {
		for _, id := range e.profile.Stacks.At(e.profile.Samples[i].Stack) {
			used[id] = true
		}
	}
	answers := make([]answer, len(e.symbols.sites.values))
	for i, from := range e.symbols.origins {
		l := &e.profile.Locations[i]
		if obfuscated, rewritten := e.profile.Java.Obfuscated[model.LocationID(i)]; rewritten {
			l = &obfuscated // the trace processor applies the map itself
		}
		if !l.Resolved || !used[i] && !l.Wanted || l.Mapping == model.NoMapping || len(l.Frames) == 0 {
			continue
		}
		// In Chrome's stacks an address that is both leaf and caller counts as a caller.
		a := &answers[from.site]
		wasReturn := e.symbols.origins[a.location].isReturn
		switch {
		case !a.found, from.isReturn && !wasReturn:
			*a = answer{frames: names.Frames(l), location: i, found: true}
		case from.isReturn == wasReturn:
			a.frames = commonFrames(a.frames, names.Frames(l))
			a.location = i
		}
	}
	return answers
}

// commonFrames returns the outer frames on which two answers agree. The innermost may lack its position.
func commonFrames(a, b []symbol.Frame) []symbol.Frame {
	for depth := 1; depth <= min(len(a), len(b)); depth++ {
		at := len(a) - depth
		ours, theirs := &a[at], &b[len(b)-depth]
		switch {
		case ours.LinkageName != theirs.LinkageName:
			return a[at+1:]
		case ours.File != theirs.File || ours.Line != theirs.Line:
			return append([]symbol.Frame{{LinkageName: ours.LinkageName}}, a[at+1:]...)
		}
	}
	return a[max(0, len(a)-len(b)):]
}

// entries returns one entry for each site of which more is known than the trace says.
func (e *enricher) entries(options model.WriteOptions) []symbolEntry {
	names := model.NewNames(options, symbol.DemangleLLVM)
	asGiven := func(frame *symbol.Frame) string { return frame.LinkageName }
	var entries []symbolEntry
	var ambiguous int64
	for id, a := range e.answers(names) {
		if !a.found {
			continue
		}
		lines := encodeLines(a.frames, names.Of, e.symbols.origins[a.location].name)
		if len(lines) == 0 {
			ambiguous++
		} else if !bytes.Equal(lines, encodeLines(e.symbols.givenFor(a.location), asGiven, "")) {
			entries = append(entries, symbolEntry{e.symbols.sites.values[id], lines})
		}
	}
	if ambiguous > 0 {
		options.LeftOut(model.Note{
			Code: "ambiguous-addresses", Count: ambiguous, Remedy: "write another format to keep their symbols",
			Text: fmt.Sprintf("addresses left without symbols because each means different functions in frames that a trace cannot tell apart: %d", ambiguous),
		})
	}
	return entries
}

// A packetWriter writes packets. Flush reports the first error.
type packetWriter struct {
	*bufio.Writer
	err error
}

func newPacketWriter(w io.Writer) *packetWriter {
	return &packetWriter{Writer: bufio.NewWriterSize(w, scanBuffer)}
}

func (w *packetWriter) write(packet wire.Message) {
	_, _ = w.Write(wire.Message(w.AvailableBuffer()).Header(tracePacket, len(packet)))
	_, w.err = w.Write(packet)
}
