package compression

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

// severalBlocks returns the data of a package, which xz has compressed in blocks of 8 KiB.
func severalBlocks(t testing.TB) []byte {
	const magic = "\xfd7zXZ"
	_, rest, _ := bytes.Cut(testenv.Read(t, "archives/linux-image-dbg.deb"), []byte(magic))
	return append([]byte(magic), rest...)
}

func blocksOf(data []byte) *Blocks {
	return XZBlocks(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func wholeXZ(data []byte) ([]byte, error) {
	stream, err := XZ.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(stream)
}

func TestBlocksGiveAnyRange(t *testing.T) {
	data := severalBlocks(t)
	whole, err := wholeXZ(data)
	blocks := blocksOf(data)
	if err != nil || blocks == nil || blocks.Size() != int64(len(whole)) {
		t.Fatalf("got %+v, %v", blocks, err)
	}
	edges := []int64{0, 1, 8191, 8192, 8193, 20000, blocks.Size()}
	for i, from := range edges {
		for _, to := range edges[i:] {
			got, err := io.ReadAll(blocks.NewReader(from, to-from))
			if err != nil || !bytes.Equal(got, whole[from:to]) {
				t.Errorf("from %d to %d: %d bytes, %v", from, to, len(got), err)
			}
		}
	}
}

func TestDamageSpoilsOnlyItsBlock(t *testing.T) {
	data := severalBlocks(t)
	data[100] ^= 1
	if _, err := io.ReadAll(blocksOf(data).NewReader(0, 10)); err == nil {
		t.Error("a damaged block was read")
	}
	if _, err := io.ReadAll(blocksOf(data).NewReader(8192, 10)); err != nil {
		t.Error(err)
	}
}

func TestSkip(t *testing.T) {
	data := severalBlocks(t)
	whole, _ := wholeXZ(data)
	for _, n := range []int{0, 1, 8182, 8183, 30000, len(whole) - 10, len(whole)} {
		r := blocksOf(data).NewReader(0, int64(len(whole)))
		_, headErr := io.ReadFull(r, make([]byte, 10))
		r.Skip(int64(n))
		got, err := io.ReadAll(r)
		if headErr != nil || err != nil || !bytes.Equal(got, whole[min(10+n, len(whole)):]) {
			t.Errorf("after %d: %d bytes, %v", n, len(got), err)
		}
	}
	data[100] ^= 1
	r := blocksOf(data).NewReader(0, int64(len(whole)))
	r.Skip(8192)
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, whole[8192:]) {
		t.Errorf("after a damaged block: %d bytes, %v", len(got), err)
	}
}

func TestStreamsWithoutUsableBlocks(t *testing.T) {
	data := severalBlocks(t)
	for name, stream := range map[string][]byte{
		"one block": testenv.Read(t, "archives/raytrace.debug.xz"), "two streams": slices.Concat(data, data), "cut off": data[:len(data)-1], "empty": nil,
	} {
		if blocksOf(stream) != nil {
			t.Errorf("%s: it has blocks", name)
		}
	}
}

// FuzzXZBlocks checks that the blocks of a stream, where they can be read, hold what the whole stream does.
func FuzzXZBlocks(f *testing.F) {
	f.Add(severalBlocks(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		blocks := blocksOf(data)
		if blocks == nil || blocks.Size() > 1<<20 {
			return
		}
		got, err := io.ReadAll(blocks.NewReader(0, blocks.Size()))
		if err != nil {
			return
		}
		if want, _ := wholeXZ(data); !bytes.Equal(got, want) { // the footer's checksum is of no use to the blocks
			t.Errorf("the blocks have %d bytes, and the stream has %d others", len(got), len(want))
		}
	})
}
