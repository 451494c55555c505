package compression

import (
	"bytes"
	"encoding/hex"
	"io"
	"strings"
	"testing"
)

func content(data []byte) (string, error) {
	r, err := Detect(data).NewReader(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	defer r.Close()
	plain, err := io.ReadAll(r)
	return string(plain), err
}

func TestMethods(t *testing.T) {
	// Each is "samples" as the tool of that name writes it.
	for tool, c := range map[string]struct {
		method Method
		hex    string
	}{
		"gzip":  {Gzip, "1f8b08000000000000032b4ecc2dc8492d06007757921907000000"},
		"xz":    {XZ, "fd377a585a000004e6d6b4460200210116000000742fe5a301000673616d706c65730000cb4e181e8cbba90b00011f07162eb8731fb6f37d010000000004595a"},
		"bzip2": {Bzip2, "425a683931415926535908d41948000002818022064800200030c00861a108530bb9229c2848046a0ca400"},
		"zstd":  {Zstd, "28b52ffd045839000073616d706c65737c490ab2"},
		"pzstd": {Zstd, "502a4d18040000001400000028b52ffd045839000073616d706c65737c490ab2"},
	} {
		data, _ := hex.DecodeString(c.hex)
		if got, err := content(append(data, data...)); Detect(data) != c.method || got != "samplessamples" || err != nil {
			t.Errorf("%s: two streams gave %q, %v", tool, got, err)
		}
		if _, err := content(data[:len(data)-3]); err == nil || !strings.Contains(err.Error(), "the "+string(c.method)+" data is cut off") {
			t.Errorf("%s: a cut stream gave %v", tool, err)
		}
	}
}

func TestLZ4IsRefusedByName(t *testing.T) {
	if _, err := content([]byte("\x04\x22\x4d\x18")); err == nil || !strings.Contains(err.Error(), "lz4 -d") {
		t.Errorf("got %v", err)
	}
}

func TestPlainContent(t *testing.T) {
	// The last is a protobuf that is also a valid zlib header.
	for _, head := range []string{"", "\x1f", "PERFILE2", "BZh is a name", "\x48\x89\x01\x12"} {
		if method := Detect([]byte(head)); method != None {
			t.Errorf("%q: got %s", head, method)
		}
	}
}
