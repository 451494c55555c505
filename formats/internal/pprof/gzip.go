package pprof

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"github.com/profsym/profsym/internal/base/parallel"
)

const (
	gzipLevel      = 1
	gzipPiece      = 128 << 10 // fixed, so that the output does not depend on the number of cores
	piecesInFlight = 6         // for each worker
	gzipHeader     = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	lastBlock      = "\x01\x00\x00\xff\xff" // an empty one that ends a deflate stream
)

// A piece makes a part of the output, in scratch memory if it needs any. Pieces are made in parallel.
type piece func(scratch *[]byte) []byte

// piecesOf cuts up data that is ready.
func piecesOf(data []byte) (pieces []piece) {
	for part := range slices.Chunk(data, gzipPiece) {
		pieces = append(pieces, func(*[]byte) []byte { return part })
	}
	return pieces
}

// writeGzip makes and deflates a few pieces at a time, so that the whole is never in memory.
// They form one gzip member, since some readers of profiles stop after the first.
func writeGzip(ctx context.Context, w io.Writer, pieces []piece) error {
	deflaters := make([]*flate.Writer, parallel.Workers(len(pieces)))
	slots := make([]struct {
		scratch, plain []byte
		deflated       bytes.Buffer
	}, piecesInFlight*len(deflaters))
	var checksum, size uint32
	if _, err := io.WriteString(w, gzipHeader); err != nil {
		return err
	}
	for len(pieces) > 0 {
		count := min(len(pieces), len(slots))
		err := parallel.Each(ctx, count, len(deflaters), func(worker, i int) error {
			slots[i].plain = pieces[i](&slots[i].scratch)
			slots[i].deflated.Grow(len(slots[i].plain) / 2)
			return deflate(&deflaters[worker], &slots[i].deflated, slots[i].plain)
		})
		for i := 0; i < count && err == nil; i++ {
			checksum = crc32.Update(checksum, crc32.IEEETable, slots[i].plain)
			size += uint32(len(slots[i].plain))
			_, err = slots[i].deflated.WriteTo(w)
		}
		if err != nil {
			return err
		}
		pieces = pieces[count:]
	}
	le := binary.LittleEndian
	_, err := w.Write(le.AppendUint32(le.AppendUint32([]byte(lastBlock), checksum), size))
	return err
}

// deflate writes blocks that end on a byte, without ending the stream. It makes the deflater if that is nil.
func deflate(deflater **flate.Writer, w io.Writer, data []byte) (err error) {
	if *deflater == nil {
		*deflater, err = flate.NewWriter(nil, gzipLevel)
		if err != nil {
			return err
		}
	}
	(*deflater).Reset(w)
	if _, err := (*deflater).Write(data); err != nil {
		return err
	}
	return (*deflater).Flush()
}
