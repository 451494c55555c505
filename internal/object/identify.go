package object

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/symbol"
)

// HeadSize is how much of a file's start is read to identify it.
const HeadSize = 4096

// Identify returns the IDs of a file, those of every slice, and none if it is no object file.
// The buffer has HeadSize bytes.
func Identify(path string, buffer []byte) []symbol.BuildID {
	return IdentifyHead(path, ReadHead(path, buffer))
}

// ReadHead returns the start of a regular file, or nothing if it cannot be read.
func ReadHead(path string, buffer []byte) []byte {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	n, _ := io.ReadFull(file, buffer) // a short file is judged by what it has
	return buffer[:n]
}

// IdentifyHead is [Identify] for a file whose start has been read. Most files tell within that, and are not mapped.
func IdentifyHead(path string, head []byte) []symbol.BuildID {
	f := File{data: head}
	if isMachO(head) {
		return machOBuildIDs(path)
	}
	if !HasMagic(head) {
		return nil
	}
	if bytes.HasPrefix(head, []byte(elfMagic)) {
		header, err := f.parseELFHeader()
		if err == nil && f.parseProgramHeaders(header) == nil && f.BuildID.Unique() != "" {
			return f.IDs()
		}
	}
	whole, err := Open(path, Options{})
	if err != nil {
		return nil
	}
	defer whole.Close()
	return whole.IDs()
}

// HasMagic reports whether a file that begins with these four or more bytes may be an object file.
func HasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(elfMagic)) || isMachO(head) || bytes.HasPrefix(head, []byte(dosMagic))
}

// ID returns the ID that the linker gave the file and its debug files, unless other builds share it.
func (f *File) ID() symbol.BuildID { return cmp.Or(f.BuildID.Unique(), f.GoBuildID.Unique()) }

// IDs returns each ID by which a profile may name the file, the best first.
func (f *File) IDs() []symbol.BuildID {
	ids := []symbol.BuildID{f.BuildID.Unique(), f.GoBuildID.Unique()}
	if f.ID() == "" {
		ids = append(ids, f.htlhash())
	}
	return slices.DeleteFunc(ids, func(id symbol.BuildID) bool { return id == "" })
}

// htlhash is OpenTelemetry's hash of a file's head, tail and length. Stripping changes it.
func (f *File) htlhash() (id symbol.BuildID) {
	size := min(len(f.data), 4096)
	_ = mmap.Guard(func() error { // a file that cannot be read has no ID
		input := slices.Concat(f.data[:size], f.data[len(f.data)-size:])
		sum := sha256.Sum256(binary.BigEndian.AppendUint64(input, uint64(len(f.data))))
		id = symbol.BuildIDOf(sum[:16])
		return nil
	})
	return id
}

// SameCode reports whether two files without IDs hold one build: their sections lie at the same
// addresses and, where both have the code, that is equal. Call it under mmap.Guard.
func (f *File) SameCode(other *File) bool {
	loaded := func(file *File) []*Section {
		return slices.DeleteFunc(slices.Clone(file.Sections), func(s *Section) bool { return !s.Allocated })
	}
	return len(loaded(f)) > 0 && slices.EqualFunc(loaded(f), loaded(other), func(a, b *Section) bool {
		haveCode := a.Executable && !f.DebugOnly && !other.DebugOnly
		return a.Addr == b.Addr && a.Size == b.Size && (!haveCode || bytes.Equal(a.raw, b.raw))
	})
}

// HashCode returns a checksum of .text, or "" if the file is nil or has none that can be read.
func (f *File) HashCode() (hash string) {
	if f == nil || f.DebugOnly {
		return ""
	}
	at := slices.IndexFunc(f.Sections, func(s *Section) bool { return s.Name == ".text" })
	if at < 0 {
		return ""
	}
	code := f.Sections[at].raw
	_ = mmap.Guard(func() error {
		hash = fmt.Sprintf("%x-%x", len(code), crc32.ChecksumIEEE(code))
		return nil
	})
	return hash
}

// HashDebugInfo returns a hash of the sections that give names and lines, as they are stored.
// That of a file that cannot be read equals no other.
func (f *File) HashDebugInfo() (hash string) {
	err := mmap.Guard(func() error {
		hash = f.hashDebugInfo()
		return nil
	})
	if err != nil {
		return rand.Text()
	}
	return hash
}

func (f *File) hashDebugInfo() string {
	const step = 16 << 20
	hash := sha256.New()
	for _, s := range f.Sections {
		isSymbolTable := slices.Contains([]string{".symtab", ".strtab", ".dynsym", ".dynstr"}, s.Name)
		if !isSymbolTable && !isLookupSection(s.Name) && !strings.HasPrefix(s.Name, ".gnu_debugalt") {
			continue
		}
		hash.Write(binary.AppendUvarint([]byte(s.Name), uint64(len(s.raw))))
		for part := range slices.Chunk(s.raw, step) {
			hash.Write(part)
			if s.mapped {
				mmap.Release(part)
			}
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Clone parses the file again, for a caller that will place or relocate its sections.
// The clone is closed by itself, and before f.
func (f *File) Clone() (*File, error) {
	clone, err := Parse(f.Path, f.data, f.options)
	if err != nil {
		return nil, err
	}
	clone.Info = f.Info
	clone.region = &mmap.Region{} // the bytes are not its own memory
	return clone, nil
}
