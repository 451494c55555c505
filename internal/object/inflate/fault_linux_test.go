package inflate

import (
	"bytes"
	"compress/zlib"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/testenv"
)

func TestSourceShrinks(t *testing.T) {
	data := sample(3, 1<<20)
	packed := compress(data, zlib.BestSpeed)
	eachLoop(t, func(t *testing.T, portable bool) {
		path := testenv.Write(t, filepath.Join(t.TempDir(), "section"), packed)
		region, _, err := mmap.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer region.Close()
		if err := os.Truncate(path, int64(len(packed)*3/4&^(os.Getpagesize()-1))); err != nil {
			t.Fatal(err)
		}
		d := New(make([]byte, len(data)), region.Data)
		d.portable = portable
		err = mmap.Guard(func() error {
			_, err := d.Fill(len(data))
			return err
		})
		if !errors.Is(err, mmap.ErrShrunk) {
			t.Errorf("got %v, want %v", err, mmap.ErrShrunk)
		}
	})
}

// beforeHole returns memory that is followed by a page which cannot be touched.
func beforeHole(t *testing.T, size int) []byte {
	page := os.Getpagesize()
	end := (size + page - 1) &^ (page - 1)
	region, err := mmap.Allocate(uint64(end + page))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { region.Close() })
	if err := unix.Mprotect(region.Data[end:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return region.Data[end-size : end]
}

func TestStaysWithinBuffers(t *testing.T) {
	eachLoop(t, func(t *testing.T, portable bool) {
		for seed := range uint64(30) {
			data := append(sample(seed, 50_000), make([]byte, seed*29)...)
			packed := compress(data, zlib.DefaultCompression)
			for _, cut := range []int{4, 100 + int(seed)} { // the checksum alone, and some of the data
				src, dst := beforeHole(t, len(packed)-cut), beforeHole(t, len(data))
				copy(src, packed)
				d := New(dst, src)
				d.portable = portable
				var filled int
				err := mmap.Guard(func() (err error) {
					filled, err = d.Fill(len(dst))
					return err
				})
				if cut == 4 && err != nil || cut > 4 && !errors.Is(err, errCutOff) || !bytes.HasPrefix(data, dst[:filled]) {
					t.Fatalf("seed %d, %d bytes cut: wrong bytes or %v", seed, cut, err)
				}
			}
		}
	})
}
