package otlp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/text"
)

// maxMessage bounds one message. A Collector takes 20 MiB unless it is told otherwise.
const maxMessage = 1 << 30

var (
	errTooLarge = fmt.Errorf("it has more than %d bytes", maxMessage)
	errCutOff   = errors.New("it is cut off")
)

// An encoding is how one message lies in a file.
type encoding struct {
	framing      framing
	json, isZstd bool
}

// A stream is a file of messages, which may be read more than once.
type stream struct {
	content         io.ReaderAt
	size            int64
	maxDecompressed int64
}

// each visits the messages as protobuf, which is valid during the call. If the file ends inside one, the error is errCutOff.
func (s *stream) each(ctx context.Context, visit func(data []byte, e encoding) error) error {
	const headSize = 4096
	in := bufio.NewReaderSize(io.NewSectionReader(s.content, 0, s.size), 64<<10)
	head, _ := in.Peek(headSize) // a failure comes again at the first read
	r := messageReader{in: in, framing: framingOf(head), left: s.size, growth: limit.Growth{Max: s.maxDecompressed, Free: limit.InMemory}}
	defer r.close()
	for number := 1; ctx.Err() == nil; number++ {
		data, e, err := r.next()
		if err == io.EOF { //nolint:errorlint // a reader's end is this very value
			return nil
		}
		if err == nil {
			err = visit(data, e)
		}
		if err != nil && r.framing != bare {
			err = fmt.Errorf("message %d: %w", number, err)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

type messageReader struct {
	in      *bufio.Reader
	framing framing
	left    int64 // of the file, for the framings of protobuf

	window  io.LimitedReader // what the JSON decoder may still read for one message
	decoder *json.Decoder

	growth   limit.Growth
	inflated int64 // by all frames so far
	zstd     *zstd.Decoder

	raw        json.RawMessage
	plain      bytes.Buffer
	transcoded []byte
}

func (r *messageReader) close() {
	if r.zstd != nil {
		r.zstd.Close()
	}
}

func (r *messageReader) next() (data []byte, e encoding, err error) {
	e.framing = r.framing
	switch r.framing {
	case jsonLines:
		e.json = true
		data, err = r.nextJSON()
	case lengthPrefixed:
		data, err = r.nextPrefixed(&e)
	case bare, notOTLP:
		if r.left == 0 {
			return nil, e, io.EOF
		}
		data, err = r.read(r.left)
	}
	if err != nil || !e.json {
		return data, e, err
	}
	r.transcoded, err = fromJSON(r.transcoded[:0], data)
	return r.transcoded, e, err
}

// nextJSON does not go by lines, so it also reads a request that was indented.
func (r *messageReader) nextJSON() ([]byte, error) {
	if r.decoder == nil {
		r.window.R = text.Reader(r.in)
		r.decoder = json.NewDecoder(&r.window)
	}
	r.window.N = maxMessage
	err := r.decoder.Decode(&r.raw)
	switch {
	case err != nil && r.window.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutOff
	}
	return r.raw, err
}

func (r *messageReader) nextPrefixed(e *encoding) ([]byte, error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	prefix, err := r.read(lengthSize)
	if err != nil {
		return nil, err
	}
	data, err := r.read(int64(binary.BigEndian.Uint32(prefix)))
	e.isZstd = compression.Detect(data) == compression.Zstd
	if err == nil && e.isZstd {
		data, err = r.inflate(data)
	}
	e.json = bytes.HasPrefix(data, []byte("{")) // in protobuf that would start a group
	if err == nil && e.json && !json.Valid(data) {
		err = errors.New("it is not valid JSON")
	}
	return data, err
}

func (r *messageReader) read(size int64) ([]byte, error) {
	switch {
	case size > maxMessage:
		return nil, errTooLarge
	case size > r.left:
		return nil, errCutOff
	case size > int64(cap(r.raw)):
		r.raw = make([]byte, size)
	}
	r.left -= size
	if _, err := io.ReadFull(r.in, r.raw[:size]); err != nil {
		return nil, fmt.Errorf("reading it: %w", err)
	}
	return r.raw[:size], nil
}

func (r *messageReader) inflate(frame []byte) (_ []byte, err error) {
	if r.zstd == nil {
		r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limit.Window))
		if err != nil {
			return nil, err
		}
	}
	if err := r.zstd.Reset(bytes.NewReader(frame)); err != nil {
		return nil, err
	}
	r.growth.Packed += int64(len(frame))
	r.plain.Reset()
	size, err := r.plain.ReadFrom(io.LimitReader(r.zstd, min(r.growth.Limit()-r.inflated, maxMessage)+1))
	r.inflated += size
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading zstd data: %w", err)
	case size > maxMessage:
		return nil, errTooLarge
	}
	return r.plain.Bytes(), r.growth.Check(uint64(r.inflated))
}

// A messageWriter writes messages as a stream had them.
type messageWriter struct {
	w            io.Writer
	zstd         *zstd.Encoder
	text, packed []byte
}

func (w *messageWriter) write(data []byte, e encoding) (err error) {
	if e.json {
		w.text = appendJSON(w.text[:0], dataKind, data)
		if e.framing == jsonLines {
			w.text = append(w.text, '\n')
		}
		data = w.text
	}
	if len(data) > maxMessage {
		return fmt.Errorf("an OTLP message would have more than %d bytes; select fewer samples, or write pprof", maxMessage)
	}
	if e.isZstd {
		if w.zstd == nil {
			w.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
			if err != nil {
				return err
			}
		}
		w.packed = w.zstd.EncodeAll(data, w.packed[:0])
		data = w.packed
	}
	if e.framing == lengthPrefixed {
		if _, err := w.w.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data)))); err != nil {
			return err
		}
	}
	_, err = w.w.Write(data)
	return err
}
