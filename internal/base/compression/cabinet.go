package compression

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
)

// IsCabinet reports whether a file that begins with head is a Microsoft cabinet. [Detect] passes these over,
// as only a symbol store uses one to compress a single file.
func IsCabinet(head []byte) bool { return bytes.HasPrefix(head, []byte("MSCF\x00\x00\x00\x00")) }

// A cabinet reads the one file in a cabinet. The names of structures are those of [MS-CAB] and [MS-MCI].
type cabinet struct {
	source   *bufio.Reader
	isStored bool
	blocks   int // that are still to come
	reserved int // bytes in each block's header

	packed   []byte
	inflater io.ReadCloser
	history  []byte // what has been unpacked last; it ends with unread
	unread   []byte
}

func newCabinet(r io.Reader) (*cabinet, error) {
	const hasNeighbours, hasReserve, methodMask, methodMSZIP = 3, 4, 0xf, 1
	c := &cabinet{source: bufio.NewReader(r), inflater: flate.NewReader(nil)}
	var header struct { // CFHEADER
		_                     [26]byte
		Folders, Files, Flags uint16
		_                     [4]byte
	}
	var reserve struct {
		Header       uint16
		Folder, Data uint8
	}
	var folder struct { // CFFOLDER
		Start          uint32
		Blocks, Method uint16
	}
	err := binary.Read(c.source, binary.LittleEndian, &header)
	at := binary.Size(header) + binary.Size(folder)
	if err == nil && header.Flags&hasReserve != 0 {
		err = errors.Join(binary.Read(c.source, binary.LittleEndian, &reserve), c.skip(int(reserve.Header)))
		at += binary.Size(reserve) + int(reserve.Header)
	}
	switch {
	case errors.Join(err, binary.Read(c.source, binary.LittleEndian, &folder)) != nil:
		return nil, io.ErrUnexpectedEOF
	case header.Folders != 1 || header.Files != 1 || header.Flags&hasNeighbours != 0:
		return nil, errors.New("it is not one whole file; unpack it with cabextract")
	case folder.Method&methodMask > methodMSZIP:
		return nil, errors.New("it is compressed with LZX or Quantum, and only MSZIP is read; unpack it with cabextract")
	}
	c.isStored = folder.Method&methodMask != methodMSZIP
	c.blocks = int(folder.Blocks)
	c.reserved = int(reserve.Data)
	return c, c.skip(int(folder.Start) - at)
}

func (c *cabinet) skip(size int) error {
	_, err := c.source.Discard(size)
	return unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *cabinet) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.blocks == 0 {
			return 0, io.EOF
		}
		if err := c.readBlock(); err != nil {
			return 0, unexpected(err)
		}
		c.blocks--
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// readBlock reads a CFDATA. Each is a deflate stream of its own, which may refer to the content before it.
func (c *cabinet) readBlock() error {
	const window = 32 << 10
	var header [8]byte
	if _, err := io.ReadFull(c.source, header[:]); err != nil {
		return err
	}
	sum := binary.LittleEndian.Uint32(header[:])
	packedSize := int(binary.LittleEndian.Uint16(header[4:]))
	size := int(binary.LittleEndian.Uint16(header[6:]))
	c.packed = append(c.packed[:0], make([]byte, c.reserved+packedSize)...)
	if _, err := io.ReadFull(c.source, c.packed); err != nil {
		return err
	}
	data := c.packed[c.reserved:]
	if sum != 0 && c.reserved == 0 && sum != cabinetChecksum(data)^cabinetChecksum(header[4:]) {
		return errors.New("a checksum is wrong")
	}
	if c.isStored {
		c.unread = data
		return nil
	}
	deflated, isMSZIP := bytes.CutPrefix(data, []byte("CK"))
	if !isMSZIP {
		return errors.New("a block is damaged")
	}
	before := c.history[max(len(c.history)-window, 0):]
	if err := c.inflater.(flate.Resetter).Reset(bytes.NewReader(deflated), before); err != nil {
		return err
	}
	c.history = append(append(c.history[:0], before...), make([]byte, size)...)
	block := c.history[len(before):]
	if _, err := io.ReadFull(c.inflater, block); err != nil {
		return err
	}
	c.unread = block
	return nil
}

// cabinetChecksum is the XOR of little-endian words. What is left over is big-endian.
func cabinetChecksum(data []byte) (sum uint32) {
	for ; len(data) >= 4; data = data[4:] {
		sum ^= binary.LittleEndian.Uint32(data)
	}
	for i, b := range data {
		sum ^= uint32(b) << (8 * (len(data) - 1 - i))
	}
	return sum
}
