package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// An RPM package is a lead, a signature header, the main header, and a compressed cpio archive.
const (
	rpmMagic       = "\xed\xab\xee\xdb"
	rpmLeadSize    = 96
	rpmHeaderMagic = "\x8e\xad\xe8\x01"
	rpmEntrySize   = 16        // of a header's start, and of each entry of its index
	maxRPMHeader   = 256 << 20 // rpm's HEADER_DATA_MAX
)

// The tags of rpmtag.h, less their prefix RPMTAG_.
const (
	tagFileSizes     = 1028
	tagFileModes     = 1030
	tagFileInodes    = 1096
	tagDirIndexes    = 1116
	tagBaseNames     = 1117
	tagDirNames      = 1118
	tagLongFileSizes = 5008
)

// An rpmHeader is where a header's index and data lie in the file.
type rpmHeader struct{ index, data, end int64 }

func (s *scanner) scanRPM() error {
	signature, err := s.readRPMHeader(rpmLeadSize)
	if err != nil {
		return err
	}
	main, err := s.readRPMHeader((signature.end + 7) &^ 7)
	if err != nil {
		return err
	}
	tags, err := s.readRPMTags(main)
	if err != nil {
		return err
	}
	s.listing.Declared = tags.debugIDs()
	s.listing.Payload = detectExtent(s.file, main.end, s.stamp.Size-main.end)
	if !s.listing.Complete {
		return nil
	}
	return s.scanPayload(s.listing.Payload, true, func(content *counter) error { return s.scanCpio(content, tags) })
}

func (s *scanner) readRPMHeader(offset int64) (rpmHeader, error) {
	var start [rpmEntrySize]byte
	if _, err := s.file.ReadAt(start[:], offset); err != nil {
		return rpmHeader{}, err
	}
	h := rpmHeader{index: offset + rpmEntrySize}
	h.data = h.index + rpmEntrySize*int64(binary.BigEndian.Uint32(start[8:]))
	h.end = h.data + int64(binary.BigEndian.Uint32(start[12:]))
	switch {
	case string(start[:4]) != rpmHeaderMagic, h.end-offset > maxRPMHeader:
		return h, fmt.Errorf("the RPM header at offset %d is damaged", offset)
	case h.end > s.stamp.Size:
		return h, io.ErrUnexpectedEOF
	}
	return h, nil
}

// rpmTags has a header's index and data.
type rpmTags struct{ index, data []byte }

func (s *scanner) readRPMTags(h rpmHeader) (rpmTags, error) {
	raw := make([]byte, h.end-h.index)
	_, err := s.file.ReadAt(raw, h.index)
	return rpmTags{index: raw[:h.data-h.index], data: raw[h.data-h.index:]}, err
}

// find returns the data from a tag's value on, and how many values it has.
func (t rpmTags) find(tag uint32) (data []byte, count int) {
	for entry := t.index; len(entry) >= rpmEntrySize; entry = entry[rpmEntrySize:] {
		offset := binary.BigEndian.Uint32(entry[8:])
		if binary.BigEndian.Uint32(entry) == tag && int64(offset) <= int64(len(t.data)) {
			return t.data[offset:], int(min(binary.BigEndian.Uint32(entry[12:]), maxEntries))
		}
	}
	return nil, 0
}

func (t rpmTags) numbers(tag uint32, width int) (values []uint64) {
	data, count := t.find(tag)
	for i := range min(count, len(data)/width) {
		var value uint64
		for _, b := range data[i*width:][:width] {
			value = value<<8 | uint64(b)
		}
		values = append(values, value)
	}
	return values
}

func (t rpmTags) strings(tag uint32) []string {
	data, count := t.find(tag)
	values := strings.SplitN(string(data), "\x00", count+1)
	return values[:len(values)-1]
}

// debugIDs returns the build IDs that a debuginfo package has links for, as /usr/lib/debug/.build-id/ab/cdef.debug.
func (t rpmTags) debugIDs() (ids []symbol.BuildID) {
	folders := t.strings(tagDirNames)
	folderOf := t.numbers(tagDirIndexes, 4)
	for i, name := range t.strings(tagBaseNames) {
		if i >= len(folderOf) || folderOf[i] >= uint64(len(folders)) {
			return nil
		}
		first, isLink := strings.CutPrefix(folders[folderOf[i]], "/usr/lib/debug/.build-id/")
		rest, isDebug := strings.CutSuffix(name, ".debug")
		if isLink && isDebug && len(first) == len("ab/") {
			ids = append(ids, symbol.ParseBuildID(first[:2]+rest))
		}
	}
	return ids
}

// readFileTable returns the files as the main header lists them, for a payload whose entries have only an index.
func (s *scanner) readFileTable(tags rpmTags) ([]cpioEntry, error) {
	names := tags.strings(tagBaseNames)
	folders := tags.strings(tagDirNames)
	folderOf := tags.numbers(tagDirIndexes, 4)
	modes := tags.numbers(tagFileModes, 2)
	inodes := tags.numbers(tagFileInodes, 4)
	sizes := tags.numbers(tagLongFileSizes, 8)
	if sizes == nil {
		sizes = tags.numbers(tagFileSizes, 4)
	}
	errTable := errors.New("the table of files in the RPM header is damaged")
	if min(len(folderOf), len(modes), len(inodes), len(sizes)) < len(names) {
		return nil, errTable
	}
	files := make([]cpioEntry, len(names))
	lastLink := map[uint64]int{}
	for i, name := range names {
		if folderOf[i] >= uint64(len(folders)) || int64(sizes[i]) < 0 {
			return nil, errTable
		}
		if err := s.count(0, folders[folderOf[i]], name); err != nil {
			return nil, err
		}
		files[i] = cpioEntry{name: folders[folderOf[i]] + name, kind: modes[i] & kindMask, inode: inodes[i]}
		if files[i].kind == kindRegular || files[i].kind == kindSymlink {
			files[i].size = int64(sizes[i])
		}
		if files[i].kind != kindRegular {
			continue
		}
		if earlier, linked := lastLink[inodes[i]]; linked {
			files[earlier].size = 0
			files[earlier].linked = true
			files[i].linked = true
		}
		lastLink[inodes[i]] = i
	}
	return files, nil
}
