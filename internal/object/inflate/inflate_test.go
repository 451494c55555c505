package inflate

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"debug/elf"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	klauspost "github.com/klauspost/compress/zlib"
)

// eachLoop runs a test with the portable loop and, where there is one, with the assembly.
func eachLoop(t *testing.T, test func(t *testing.T, portable bool)) {
	t.Run("portable", func(t *testing.T) { test(t, true) })
	if hasAssembly() {
		t.Run("assembly", func(t *testing.T) { test(t, false) })
	}
}

func compress(data []byte, level int) []byte {
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&packed, level)
	_, _ = w.Write(data[:len(data)/2])
	_ = w.Flush() // an empty stored block
	_, _ = w.Write(data[len(data)/2:])
	_ = w.Close()
	return packed.Bytes()
}

// sample returns literals and matches whose frequencies fall off steeply, so that the rare ones get the longest codes.
func sample(seed uint64, size int) []byte {
	r := rand.New(rand.NewPCG(seed, 1))
	skewed := func(most int) int { return min(most, int(r.ExpFloat64()*float64(1+seed%5*7))) }
	data := []byte{0}
	for len(data) < size {
		if r.IntN(3) > 0 {
			data = append(data, byte(skewed(255)))
			continue
		}
		distance, length := 1+r.IntN(min(len(data), 1<<min(15, skewed(15)+int(seed%3)*6))), 3+skewed(300)
		if r.IntN(200) == 0 {
			length = r.IntN(600)
		}
		for range length {
			data = append(data, data[len(data)-distance])
		}
	}
	return data[:size]
}

// decode fills a buffer in steps. It fails the test if reported bytes change or anything around the buffer does.
func decode(t *testing.T, packed []byte, size, step int, portable bool) ([]byte, error) {
	const fence = 512
	memory := bytes.Repeat([]byte{0xa5}, size+2*fence)
	dst := memory[fence : fence+size : fence+size]
	d := New(dst, packed)
	d.portable = portable
	var reported []byte
	var err error
	for first := true; err == nil && (first || len(reported) < size); first = false {
		goal := min(size, len(reported)+step)
		var filled int
		filled, err = d.Fill(goal)
		if err == nil && filled < goal || d.Consumed() > len(packed) {
			t.Fatalf("Fill(%d) = %d, having consumed %d of %d", goal, filled, d.Consumed(), len(packed))
		}
		reported = append(reported, dst[len(reported):filled]...)
	}
	if !bytes.HasPrefix(dst, reported) {
		t.Fatal("bytes changed after they were reported")
	}
	if bytes.Count(memory[:fence], []byte{0xa5})+bytes.Count(memory[fence+size:], []byte{0xa5}) != 2*fence {
		t.Fatal("wrote outside the buffer")
	}
	return reported, err
}

func TestRoundTrip(t *testing.T) {
	inputs := [][]byte{{}, []byte("a"), []byte("abcabcabcabd"), make([]byte, 200_000)}
	for seed := range uint64(15) {
		inputs = append(inputs, sample(seed, 40_000+int(seed)*9001))
	}
	for period := 1; period < 70; period += 1 + period/8 {
		inputs = append(inputs, bytes.Repeat(sample(4, period), 50_000/period))
	}
	for i, data := range inputs {
		for _, level := range []int{zlib.NoCompression, zlib.BestSpeed, zlib.DefaultCompression, zlib.HuffmanOnly} {
			packed := compress(data, level)
			for _, portable := range []bool{true, false} {
				for _, step := range []int{1, 4099, len(data)} {
					if got, err := decode(t, packed, len(data), step, portable); err != nil || !bytes.Equal(got, data) {
						t.Fatalf("input %d, level %d, step %d, portable %v: wrong bytes or %v", i, level, step, portable, err)
					}
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	data := sample(1, 100_000)
	packed := compress(data, zlib.DefaultCompression)
	var early bytes.Buffer // its first match lies in a dictionary that the header does not mention
	early.WriteString("\x78\x9c")
	w, _ := flate.NewWriterDict(&early, flate.DefaultCompression, data)
	_, _ = w.Write(data[len(data)-20_000:])
	_, _ = w.Write(data)
	_ = w.Close()
	eachLoop(t, func(t *testing.T, portable bool) {
		for _, c := range []struct {
			packed []byte
			size   int
			want   error
		}{
			{packed, len(data) - 1, errTooLong},
			{packed, len(data) + 1, errTooShort},
			{packed[:len(packed)*3/4], len(data), errCutOff},
			{nil, 1, errCutOff},
			{compress(data, zlib.NoCompression), len(data) - 1, errTooLong},
			{early.Bytes(), len(data) + 20_000, errDistance},
		} {
			if _, err := decode(t, c.packed, c.size, c.size, portable); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		}
	})
}

// compare checks that both loops accept just what the standard library does, and give its bytes.
func compare(t *testing.T, packed []byte) {
	const most = 1 << 20
	var want []byte
	r, wantErr := zlib.NewReader(bytes.NewReader(packed))
	if wantErr == nil && packed[1]&0x20 != 0 {
		return // the library takes an empty dictionary for none
	}
	if wantErr == nil {
		want, wantErr = io.ReadAll(io.LimitReader(r, most))
		if len(want) == most {
			return
		}
		// The checksum is neither needed nor read.
		if _, err := io.Copy(io.Discard, flate.NewReader(bytes.NewReader(packed[2:]))); err == nil {
			wantErr = nil
		}
	}
	for _, portable := range []bool{true, false} {
		got, err := decode(t, packed, len(want), 10_000, portable)
		if wantErr == nil && (err != nil || !bytes.Equal(got, want)) {
			t.Fatalf("portable %v: wrong bytes or %v", portable, err)
		}
		// The library reads ahead, so that it may miss the end of a stream without a checksum.
		if wantErr != nil && err == nil && !errors.Is(wantErr, io.ErrUnexpectedEOF) {
			t.Fatalf("portable %v: accepted a stream with the fault %v", portable, wantErr)
		}
		// With room to spare, it is the fast loop that meets a fault.
		got, err = decode(t, packed, len(want)+4096, most, portable)
		if n := min(len(got), len(want)); err == nil || !bytes.Equal(got[:n], want[:n]) {
			t.Fatalf("portable %v: wrong bytes or no error in a buffer that is too large", portable)
		}
	}
}

// afterWindow puts blocks behind 32 KiB of output, where the assembly loop takes over.
func afterWindow(blocks []byte) []byte {
	packed := append([]byte("\x78\x9c\x00\x00\x80\xff\x7f"), sample(2, maxDistance)...)
	return append(append(packed, blocks...), make([]byte, 2*inputMargin)...)
}

func TestDamagedStreams(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(10) {
		packed := compress(sample(seed, 70_000), zlib.DefaultCompression)
		for i := range 20 {
			damaged := bytes.Clone(packed)
			damaged[r.IntN([]int{80, len(damaged)}[i%2])] ^= 1 << r.IntN(8)
			compare(t, damaged)
		}
	}
	// Noise under the fixed code soon holds a length or a distance that does not exist.
	for range 100 {
		noise := make([]byte, 300)
		for i := range noise {
			noise[i] = byte(r.Uint32())
		}
		noise[0] = noise[0]&^7 | 2
		compare(t, afterWindow(noise))
	}
}

func FuzzDecoder(f *testing.F) {
	for seed, level := range []int{zlib.NoCompression, zlib.BestSpeed, zlib.BestCompression, zlib.HuffmanOnly} {
		f.Add(compress(sample(uint64(seed), 1500), level))
	}
	f.Add(compress([]byte("abcabcabcabd"), zlib.DefaultCompression))
	window := afterWindow(nil)[:7+maxDistance]
	f.Fuzz(func(t *testing.T, packed []byte) {
		compare(t, packed)
		if len(packed) > 2 {
			compare(t, bytes.Join([][]byte{window, packed[2:], make([]byte, 2*inputMargin)}, nil))
		}
	})
}

// BenchmarkSection reports how many times as fast as klauspost/compress each loop is. It reads the
// compressed .debug_info of the file that PROFSYM_BENCH_FILE names, or else made-up data.
func BenchmarkSection(b *testing.B) {
	const step = 256 << 10
	packed, size := benchmarkInput(b)
	var library, portable, best time.Duration
	var buffers [3][]byte
	for i := range buffers {
		buffers[i] = bytes.Repeat([]byte{1}, size) // written, so that no page fault is timed
	}
	for b.Loop() {
		r, err := klauspost.NewReader(bytes.NewReader(packed))
		slow, fast := New(buffers[1], packed), New(buffers[2], packed)
		slow.portable = true
		// Taking turns gives all three the same share of a busy machine.
		for from := 0; from < size && err == nil; from += step {
			to := min(size, from+step)
			timed := func(total *time.Duration, fill func(int) (int, error)) {
				start := time.Now()
				_, failure := fill(to)
				*total, err = *total+time.Since(start), errors.Join(err, failure)
			}
			timed(&library, func(to int) (int, error) { return io.ReadFull(r, buffers[0][from:to]) })
			timed(&portable, slow.Fill)
			timed(&best, fast.Fill)
		}
		if err != nil || !bytes.Equal(buffers[0], buffers[1]) || !bytes.Equal(buffers[0], buffers[2]) {
			b.Fatal("wrong bytes or", err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N)*float64(size)/1e6/best.Seconds(), "MB/s")
	b.ReportMetric(float64(library)/float64(best), "x-library")
	b.ReportMetric(float64(library)/float64(portable), "x-library-portable")
}

func benchmarkInput(b *testing.B) (packed []byte, size int) {
	const compressionHeader = 24
	path := os.Getenv("PROFSYM_BENCH_FILE")
	if path == "" {
		return compress(sample(1, 8<<20), zlib.DefaultCompression), 8 << 20
	}
	data, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		b.Fatal(err)
	}
	section := file.Section(".debug_info")
	if section == nil || section.Flags&elf.SHF_COMPRESSED == 0 {
		b.Fatalf("%s has no compressed .debug_info", path)
	}
	return data[section.Offset+compressionHeader : section.Offset+section.FileSize], int(section.Size)
}
