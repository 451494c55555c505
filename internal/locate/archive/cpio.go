package archive

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The file types in st_mode.
const (
	kindMask    = 0o170000
	kindRegular = 0o100000
	kindSymlink = 0o120000
)

type cpioEntry struct {
	name   string
	kind   uint64
	inode  uint64
	size   int64
	linked bool // it is one of several hard links, of which only the last has the content
}

// A cpioReader reads the "new ASCII" format, and rpm's stripped one (07070X), which serves rpm 6 and files over 4 GiB.
type cpioReader struct {
	content   *counter
	fileTable func() ([]cpioEntry, error)
	files     []cpioEntry
}

func (s *scanner) scanCpio(content *counter, tags rpmTags) error {
	r := cpioReader{content: content, fileTable: func() ([]cpioEntry, error) { return s.readFileTable(tags) }}
	earlierLinks := map[uint64][]string{}
	for {
		entry, err := r.next()
		if err != nil || entry.name == "TRAILER!!!" {
			return err
		}
		if err := s.count(1); err != nil {
			return err
		}
		body := &io.LimitedReader{R: content, N: entry.size}
		if err := s.addCpioEntry(entry, content.offset, body, earlierLinks); err != nil {
			return err
		}
		if err := content.skip(body.N); err != nil {
			return err
		}
	}
}

func (s *scanner) addCpioEntry(entry cpioEntry, offset int64, body io.Reader, earlierLinks map[uint64][]string) error {
	switch {
	case entry.kind == kindSymlink:
		target, err := io.ReadAll(io.LimitReader(body, maxName))
		if err != nil {
			return err
		}
		return s.addSymlink(entry.name, string(target))
	case entry.kind != kindRegular:
		return nil
	case entry.linked && entry.size == 0:
		earlierLinks[entry.inode] = append(earlierLinks[entry.inode], entry.name)
		return s.count(0, entry.name)
	}
	for _, name := range earlierLinks[entry.inode] {
		if err := s.addLink(name, entry.name); err != nil {
			return err
		}
	}
	delete(earlierLinks, entry.inode)
	return s.addStreamed(entry.name, offset, entry.size, body)
}

// next reads up to the content of the next entry.
func (r *cpioReader) next() (entry cpioEntry, err error) {
	if err := r.align(); err != nil {
		return entry, err
	}
	magic, err := r.read(6)
	switch {
	case err != nil:
	case magic == "070701", magic == "070702":
		entry, err = r.nextFull()
	case magic == "07070X":
		entry, err = r.nextStripped()
	case r.content.offset == int64(len(magic)):
		err = errors.New("its payload is damaged, or compressed in a way that profsym does not read")
	default:
		err = r.damaged()
	}
	if err != nil {
		return entry, err
	}
	return entry, r.align()
}

func (r *cpioReader) nextFull() (cpioEntry, error) {
	const inode, mode, links, fileSize, nameSize, count = 0, 1, 4, 6, 11, 13
	fields, err := r.readFields(count)
	if err != nil {
		return cpioEntry{}, err
	}
	if fields[nameSize] > maxName {
		return cpioEntry{}, r.damaged()
	}
	name, err := r.read(int(fields[nameSize]))
	return cpioEntry{
		name: strings.TrimRight(name, "\x00"), kind: fields[mode] & kindMask, inode: fields[inode],
		size: int64(fields[fileSize]), linked: fields[links] > 1,
	}, err
}

func (r *cpioReader) nextStripped() (cpioEntry, error) {
	fields, err := r.readFields(1)
	if err == nil && r.files == nil {
		r.files, err = r.fileTable()
	}
	if err != nil {
		return cpioEntry{}, err
	}
	if fields[0] >= uint64(len(r.files)) {
		return cpioEntry{}, r.damaged()
	}
	return r.files[fields[0]], nil
}

// readFields reads numbers of eight hexadecimal digits.
func (r *cpioReader) readFields(count int) ([]uint64, error) {
	digits, err := r.read(8 * count)
	if err != nil {
		return nil, err
	}
	raw, err := hex.DecodeString(digits)
	if err != nil {
		return nil, r.damaged()
	}
	fields := make([]uint64, count)
	for i := range fields {
		fields[i] = uint64(binary.BigEndian.Uint32(raw[4*i:]))
	}
	return fields, nil
}

func (r *cpioReader) read(size int) (string, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(r.content, data)
	return string(data), err
}

func (r *cpioReader) align() error {
	_, err := r.read(int(-r.content.offset & 3))
	return err
}

func (r *cpioReader) damaged() error {
	return fmt.Errorf("the cpio header before offset %d of its payload is damaged", r.content.offset)
}
