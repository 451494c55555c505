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

// entries returns one entry for each site of which more is known than the trace says.
func (e *enricher) entries(options model.WriteOptions) []symbolEntry {
	type answer struct {
		lines            wire.Message
		fresh, ambiguous bool
	}
	answers := make([]answer, len(e.symbols.sites.values))
	names := model.NewNames(options, symbol.DemangleLLVM)
	asGiven := func(frame *symbol.Frame) string { return frame.LinkageName }
	for i, origin := range e.symbols.origins {
		l := &e.profile.Locations[i]
		if !l.Resolved || l.Mapping == model.NoMapping || len(l.Frames) == 0 {
			continue
		}
		lines := encodeLines(names.Frames(l), names.Of, origin.name)
		a := &answers[origin.site]
		a.ambiguous = a.ambiguous || a.lines != nil && !bytes.Equal(a.lines, lines)
		a.fresh = a.fresh || !bytes.Equal(lines, encodeLines(e.symbols.givenFor(i), asGiven, ""))
		a.lines = lines
	}
	var entries []symbolEntry
	var ambiguous int64
	for id, a := range answers {
		if a.ambiguous {
			ambiguous++
		} else if a.fresh {
			entries = append(entries, symbolEntry{e.symbols.sites.values[id], a.lines})
		}
	}
	if ambiguous > 0 {
		options.LeftOut(model.Note{
			Code: "ambiguous-addresses", Count: ambiguous, Remedy: "write another format to keep their symbols",
			Text: fmt.Sprintf("addresses left without symbols because they mean different code in mappings that a trace cannot tell apart: %d", ambiguous),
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
