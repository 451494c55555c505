package compression_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/testenv"
)

func unpackCabinet(data []byte) ([]byte, error) {
	content, err := compression.Cabinet.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, 1<<20))
}

func TestCabinet(t *testing.T) {
	whole := testenv.Read(t, "windows/cabinet/ledger.pd_")
	if got, err := unpackCabinet(whole); err != nil || !bytes.Equal(got, testenv.Read(t, "windows/x86_64/ledger.pdb")) {
		t.Errorf("it holds %d other bytes: %v", len(got), err)
	}
	changed := func(at int, value byte) []byte { return slices.Concat(whole[:at], []byte{value}, whole[at+1:]) }
	for want, data := range map[string][]byte{
		"cut off": whole[:len(whole)-1], "checksum": changed(200, ^whole[200]), "one whole file": changed(28, 2), "LZX": changed(42, 3),
	} {
		if _, err := unpackCabinet(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func FuzzCabinet(f *testing.F) {
	whole := testenv.Read(f, "windows/cabinet/ledger.pd_")
	f.Add(whole)
	first := int(whole[36]) // the place of the first block, which then has no checksum
	f.Add(slices.Concat(whole[:first], make([]byte, 4), whole[first+4:]))
	f.Fuzz(func(t *testing.T, data []byte) {
		const deflateRatio = 1032
		if content, _ := unpackCabinet(data); len(content) > deflateRatio*len(data) {
			t.Errorf("%d bytes grew to %d", len(data), len(content))
		}
	})
}
