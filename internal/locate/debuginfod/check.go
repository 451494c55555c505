package debuginfod

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/locate/fetch"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// maxChecked bounds how much of each compressed section is decompressed to check a download.
const maxChecked = 16 << 20

// A wrongFileError describes a file that is not the one asked for.
type wrongFileError struct {
	outcome symbol.Outcome
	what    string
}

func (e *wrongFileError) Error() string { return "the server sent " + e.what }

// WrongFile returns the error of a check for a download that is not the file asked for.
func WrongFile(outcome symbol.Outcome, what string) error { return &wrongFileError{outcome, what} }

func checkHead(head []byte) error {
	if _, err := object.Parse("", head, object.Options{}); errors.Is(err, object.ErrNotObject) {
		return &wrongFileError{symbol.ParseError, "something that is not an ELF or Mach-O file"}
	}
	return nil
}

// check judges a file as an artifact of a build. It reads DWARF only in a new download.
func check(path string, id symbol.BuildID, kind cache.Kind, isNew bool) (fetch.Quality, error) {
	file, err := object.Open(path, object.Options{BuildID: id})
	if err != nil {
		return 0, &wrongFileError{symbol.ParseError, "a file that cannot be read: " + err.Error()}
	}
	defer file.Close()
	// A dwz file holds only what other files share, which may be nothing but strings.
	isSupplement := len(file.Segments) == 0 && !file.HasSymtab && file.Section(".debug_str") != nil
	switch {
	case file.BuildID == "":
		return 0, &wrongFileError{symbol.BuildIDMismatch, "a file without a build ID"}
	case !id.Matches(file.BuildID):
		return 0, &wrongFileError{symbol.BuildIDMismatch, "a file whose build ID is " + string(file.BuildID)}
	case kind == cache.Executable && file.DebugOnly:
		return fetch.Stripped, nil
	case kind == cache.Executable:
		return fetch.Complete, nil
	case file.HasDWARF() || isSupplement:
		if isNew && mmap.Guard(func() error { return checkDWARF(file) }) != nil {
			return fetch.Damaged, nil
		}
		return fetch.Complete, nil
	case file.HasSymtab:
		return fetch.NamesOnly, nil
	}
	return fetch.Stripped, nil
}

// checkDWARF finds the damage that shows without decoding: a section that does not decompress, a broken
// chain of units, or no abbreviations. What it misses is left to [Client.Reject].
func checkDWARF(file *object.File) error {
	var order binary.ByteOrder = binary.LittleEndian
	if file.BigEndian {
		order = binary.BigEndian
	}
	for _, name := range []string{".debug_info", ".debug_line", ".debug_abbrev", ".debug_str"} {
		section := file.Section(name)
		data, err := section.Prefix(maxChecked)
		switch {
		case err != nil:
			return err
		case len(data) == 0:
		case name == ".debug_abbrev" && len(bytes.TrimLeft(data, "\x00")) == 0:
			return errors.New("no abbreviations")
		case (name == ".debug_info" || name == ".debug_line") && !unitsAreSound(data, section.Len(), order):
			return errors.New("a broken unit header")
		}
	}
	return nil
}

// unitsAreSound follows unit_length and version through the start of a section (DWARF 5, sections 7.4 and 7.5.1).
func unitsAreSound(data []byte, sectionSize uint64, order binary.ByteOrder) bool {
	const longestHeader = 4 + 8 + 2
	for offset := uint64(0); offset+longestHeader <= uint64(len(data)); {
		length := uint64(order.Uint32(data[offset:]))
		if length == 0 && offset > 0 { // linkers pad between units
			offset += 4
			continue
		}
		offset += 4
		if length == 0xffffffff { // the 64-bit format
			length = order.Uint64(data[offset:])
			offset += 8
		}
		version := order.Uint16(data[offset:])
		if version < 2 || version > 5 || length > sectionSize-offset {
			return false
		}
		offset += length
	}
	return true
}
