package input

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/profsym/profsym/internal/base/limit"
)

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// content reads an input by offset, and then as a stream, which must agree.
func content(data []byte, maxSize int64) ([]byte, error) {
	in, err := From(bytes.NewReader(data), maxSize)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	file, size, err := in.File()
	if err != nil {
		return nil, err
	}
	byOffset, _ := io.ReadAll(io.NewSectionReader(file, 0, size))
	if streamed, _ := io.ReadAll(in); !bytes.Equal(streamed, byOffset) {
		return nil, errors.New("the stream differs from the file")
	}
	return byOffset, nil
}

func TestCompressionIsRemoved(t *testing.T) {
	plain := bytes.Repeat([]byte("samples "), 20000)
	encoder, _ := zstd.NewWriter(nil)
	for name, data := range map[string][]byte{"plain": plain, "gzip": gzipped(t, plain), "gzip in zstd": encoder.EncodeAll(gzipped(t, plain), nil)} {
		if got, err := content(data, int64(len(plain))); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestBadCompression(t *testing.T) {
	whole := gzipped(t, make([]byte, 1<<20))
	if _, err := content(whole, 1<<20-1); !errors.As(err, new(*limit.SizeError)) {
		t.Errorf("past the limit: %v", err)
	}
	nested := whole
	for range limit.Nesting {
		nested = gzipped(t, nested)
	}
	for want, data := range map[string][]byte{"the gzip data is cut off": whole[:len(whole)/2], "times over": nested} {
		if _, err := content(data, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEarlyHeadDoesNotWaitForMore(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	go func() { _, _ = io.WriteString(w, "starting\n") }()
	in, err := From(r, 0)
	if err != nil {
		t.Fatal(err)
	}
	if head := in.EarlyHead(); string(head) != "starting\n" {
		t.Errorf("got %q", head)
	}
}
