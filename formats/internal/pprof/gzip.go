package pprof

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/profsym/profsym/internal/work"
)

const (
	gzipLevel  = 1
	gzipPiece  = 256 << 10 // fixed, so that the output does not depend on the number of cores
	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
)

// writeGzip deflates pieces of data side by side. They form one gzip member, since some readers
// of profiles stop after the first.
func writeGzip(ctx context.Context, w io.Writer, data []byte) error {
	pieces := make([]bytes.Buffer, len(data)/gzipPiece+1)
	deflaters := make([]*flate.Writer, work.Workers(len(pieces)))
	err := work.Each(ctx, len(pieces), len(deflaters), func(worker, i int) (err error) {
		if deflaters[worker] == nil {
			if deflaters[worker], err = flate.NewWriter(nil, gzipLevel); err != nil {
				return err
			}
		}
		deflater := deflaters[worker]
		deflater.Reset(&pieces[i])
		if _, err := deflater.Write(data[i*gzipPiece : min((i+1)*gzipPiece, len(data))]); err != nil {
			return err
		}
		if i < len(pieces)-1 {
			return deflater.Flush() // ends on a byte, without ending the stream
		}
		return deflater.Close()
	})
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, gzipHeader); err != nil {
		return err
	}
	for i := range pieces {
		if _, err := pieces[i].WriteTo(w); err != nil {
			return err
		}
	}
	return binary.Write(w, binary.LittleEndian, []uint32{crc32.ChecksumIEEE(data), uint32(len(data))})
}
