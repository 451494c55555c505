package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/profsym/profsym/internal/base/binread"
)

const (
	magicLittle = "PERFILE2"
	magicBig    = "2ELIFREP"
	magicFirst  = "PERFFILE" // before Linux 3.4

	// PipeHeaderSize is the size of the pipe form's header: all that [IsPipe] needs.
	PipeHeaderSize = 16
	fileHeaderSize = 104
	sectionRefSize = 16 // struct perf_file_section
)

// Recognize reports whether a file that starts with head is a perf.data file.
func Recognize(head []byte) bool {
	return bytes.HasPrefix(head, []byte(magicLittle)) || bytes.HasPrefix(head, []byte(magicBig)) ||
		bytes.HasPrefix(head, []byte(magicFirst))
}

// IsPipe reports whether a capture that starts with head has the pipe form, which can be read as a stream.
func IsPipe(head []byte) bool {
	_, size, err := readMagic(head)
	return err == nil && size == PipeHeaderSize
}

func readMagic(head []byte) (big bool, headerSize uint64, err error) {
	if !Recognize(head) {
		return false, 0, errors.New("not a perf.data file")
	}
	big = bytes.HasPrefix(head, []byte(magicBig))
	c := binread.At(head, uint64(len(magicLittle)), big)
	headerSize = c.U64()
	if bytes.HasPrefix(head, []byte(magicFirst)) && headerSize > 0xffff {
		return true, bits.ReverseBytes64(headerSize), nil // this magic is the same in both byte orders
	}
	if c.Failed() {
		return false, 0, fmt.Errorf("header: %w", c.Err())
	}
	return big, headerSize, nil
}

// readHeader reads all of a file but its records, and returns where those lie.
func (info *Info) readHeader(file []byte) (start, end uint64, err error) {
	big, headerSize, err := readMagic(file)
	if err != nil {
		return 0, 0, err
	}
	info.BigEndian = big
	fileSize := uint64(len(file))
	if headerSize == PipeHeaderSize {
		return PipeHeaderSize, fileSize, nil
	}
	c := binread.At(file, PipeHeaderSize, big)
	attrSize := c.U64()
	attrs := section(&c, file, big)
	start, size := c.U64(), c.U64()
	c.Skip(sectionRefSize) // event types, long unused
	var features [4]uint64
	if headerSize >= fileHeaderSize {
		features = readFeatureBits(&c, big)
	}
	if c.Failed() || attrs.Failed() || start > fileSize {
		return 0, 0, fmt.Errorf("header: %w", binread.ErrTruncated)
	}
	if err := info.readAttrs(attrs, attrSize, file); err != nil {
		return 0, 0, fmt.Errorf("header: %w", err)
	}
	info.Gaps.PartOfFolder = features[0]&(1<<featureFolder) != 0 // a killed perf sets the bit, but writes no section
	switch {
	case size == 0:
		info.Gaps.Unfinished = true
		return start, fileSize, nil
	case size > fileSize-start:
		info.Gaps.Cut = true
		return start, fileSize, nil
	}
	info.readFeatures(features, binread.At(file, start+size, big), file)
	return start, start + size, nil
}

// section reads a struct perf_file_section and returns a cursor on what it refers to.
func section(c *binread.Cursor, file []byte, big bool) binread.Cursor {
	at := binread.At(file, c.U64(), big)
	size := c.U64()
	if c.Failed() {
		at.Fail()
	}
	return at.Sub(size)
}

func readFeatureBits(c *binread.Cursor, big bool) (features [4]uint64) {
	for i := range features {
		features[i] = c.U64()
	}
	// The bitmap is made of C longs. Every perf writes the host name, which shows where the low half is.
	if big && features[0]&(1<<featureHostname) == 0 && features[0]>>32&(1<<featureHostname) != 0 {
		for i := range features {
			features[i] = bits.RotateLeft64(features[i], 32)
		}
	}
	return features
}

func (info *Info) readAttrs(attrs binread.Cursor, attrSize uint64, file []byte) error {
	if attrSize < firstAttrSize+sectionRefSize {
		return fmt.Errorf("impossible size %d of an event's attributes", attrSize)
	}
	room := len(file) // lists of IDs may overlap, so only this bounds their sum
	for uint64(attrs.Len()) >= attrSize {
		event, err := parseEvent(attrs.Bytes(attrSize-sectionRefSize), info.BigEndian)
		if err != nil {
			return err
		}
		ids := section(&attrs, file, info.BigEndian)
		room -= ids.Len()
		if ids.Failed() || room < 0 {
			return fmt.Errorf("the IDs of event %d lie outside the file", len(info.Events))
		}
		if err := info.add(event, ids); err != nil {
			return err
		}
	}
	return nil
}

func (info *Info) readFeatures(features [4]uint64, table binread.Cursor, file []byte) {
	for feature := range uint64(64 * len(features)) {
		if features[feature/64]>>(feature%64)&1 == 0 {
			continue
		}
		content := section(&table, file, info.BigEndian)
		if content.Failed() {
			info.Gaps.BadFeatures++
		} else {
			info.readFeature(feature, content.Rest())
		}
	}
}
