package archive

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/object"
)

const (
	maxEntries = 1 << 20 // files and links in one archive
	maxName    = 4096    // bytes in a name or a link's target, as PATH_MAX
	maxNames   = 1 << 26 // bytes in the names that a listing keeps
	maxLinks   = 8       // links that are followed in a row
	// patience is how far a tar archive that merely lies in a folder is read for a first symbol file.
	patience = 4 << 20
)

var (
	errTooMany   = fmt.Errorf("it has more than %d files, or more than %d MiB of names", maxEntries, maxNames>>20)
	errAbandoned = errors.New("the archive starts with no symbol file")
)

type format int

const (
	unknown format = iota
	debFormat
	rpmFormat
	zipFormat
	tarFormat
	compressedFormat // a tar archive or a single file
)

func formatOf(head []byte) format {
	const ustarAt = 257
	switch {
	case bytes.HasPrefix(head, []byte(arMagic+"debian-binary")):
		return debFormat
	case bytes.HasPrefix(head, []byte(rpmMagic)):
		return rpmFormat
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return zipFormat
	case len(head) > ustarAt && bytes.HasPrefix(head[ustarAt:], []byte("ustar")):
		return tarFormat
	case compression.Detect(head) != compression.None:
		return compressedFormat
	}
	return unknown
}

// A scanner makes the listing of an archive, in one pass.
type scanner struct {
	*Archive
	ctx     context.Context
	file    *os.File
	listing Listing

	entries   int
	nameBytes int
	links     []link
	head      [object.HeadSize]byte
}

// scan returns a listing also with an error, which is then its damage.
func (a *Archive) scan(ctx context.Context, complete bool) (*Listing, error) {
	s := &scanner{Archive: a, ctx: ctx, listing: Listing{Complete: complete}}
	err := s.scanFile()
	var system *fs.PathError
	switch {
	case errors.Is(err, errAbandoned):
		s.listing.Abandoned = true
	case errors.As(err, &system) && system.Path == a.path:
		s.listing.Damage = system.Err.Error()
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF): // the members before the cut are sound
		s.listing.Damage = "the archive is cut off"
	case err != nil: // a wrong checksum does not say which member is damaged
		s.listing.Damage = err.Error()
		s.listing.Members = nil
	}
	s.resolveNames()
	listing := s.listing
	return &listing, err
}

func (s *scanner) scanFile() (err error) {
	s.file, err = s.open()
	if err != nil {
		return err
	}
	defer s.file.Close()
	n, _ := s.file.ReadAt(s.head[:], 0) // a short file is judged by what it has
	whole := extent{Size: s.stamp.Size, Method: compression.Detect(s.head[:n])}
	switch format := formatOf(s.head[:n]); {
	case format == debFormat:
		return s.scanDeb()
	case format == rpmFormat:
		return s.scanRPM()
	case !s.listing.Complete, isKernelFile(s.path) && format == compressedFormat:
		return nil
	case format == zipFormat:
		return s.scanZip()
	case format == tarFormat:
		return s.scanTar(extent{Size: s.stamp.Size}, s.given || promisesSymbols(s.path))
	case format == compressedFormat:
		return s.scanCompressed(whole)
	case compression.IsCabinet(s.head[:n]) && hasEnding(s.path, ".pd_"):
		return s.scanCompressed(extent{Size: s.stamp.Size, Method: compression.Cabinet})
	case bytes.HasPrefix(s.head[:n], []byte("7z\xbc\xaf")):
		return errors.New("it is a 7z archive, which profsym does not read; use zip or tar")
	case HasName(s.path) && len(s.set.options.Identify(s.path, s.head[:n])) == 0:
		return errors.New("it is named like an archive or a compressed file, but does not begin like one")
	}
	return nil
}

// scanCompressed lists a compressed tar archive, or else the one file that was compressed.
func (s *scanner) scanCompressed(whole extent) error {
	stream, err := whole.open(s.file)
	if err != nil {
		return err
	}
	defer stream.Close()
	content := bufio.NewReaderSize(s.bounded(s.ctx, stream, whole.Size), object.HeadSize)
	head, _ := content.Peek(object.HeadSize) // a failure comes again at the next read
	if formatOf(head) == tarFormat {
		return s.scanTar(whole, s.given || promisesSymbols(s.path))
	}
	name, _ := compression.TrimEnding(filepath.Base(s.path))
	if whole.Method == compression.Cabinet {
		name = strings.TrimSuffix(name, "_") + "b"
	}
	member := Member{Name: cleanName(name), Size: unknownSize, Own: whole}
	wanted, err := s.identify(&member, content)
	if wanted {
		s.listing.Members = []Member{member}
	}
	return err
}

func (s *scanner) announce() { s.set.options.Progress("listing " + filepath.Base(s.path)) }

// count keeps an archive's entries, and the names that are kept of them, within their limits.
func (s *scanner) count(entries int, names ...string) error {
	s.entries += entries
	for _, name := range names {
		if len(name) > maxName {
			return fmt.Errorf("a name in it is longer than %d bytes", maxName)
		}
		s.nameBytes += len(name)
	}
	if s.entries > maxEntries || s.nameBytes > maxNames {
		return errTooMany
	}
	return s.ctx.Err()
}

// noteUnreadable makes the first member that cannot be read the listing's damage.
func (s *scanner) noteUnreadable(name string, why error) {
	if s.listing.Damage == "" {
		s.listing.Damage = fmt.Sprintf("its member %.200q cannot be read: %v", name, why)
	}
}

func (s *scanner) addMember(member Member) error {
	s.listing.Members = append(s.listing.Members, member)
	return s.count(0, member.Name)
}

// addStreamed lists a file of the payload, if it may be a symbol file. It leaves any other's content unread.
func (s *scanner) addStreamed(name string, offset, size int64, content io.Reader) error {
	member := Member{Name: cleanName(name), Offset: offset, Size: size}
	sum := crc32.NewIEEE()
	rest := &io.LimitedReader{R: io.TeeReader(content, sum), N: size}
	wanted, err := s.identify(&member, rest)
	if err != nil || !wanted {
		return err
	}
	if s.listing.InBlocks {
		return s.addMember(member)
	}
	if _, err := io.CopyN(io.Discard, rest, rest.N); err != nil {
		return err
	}
	member.CRC = sum.Sum32()
	return s.addMember(member)
}

// growth returns the bound on what so many compressed bytes may grow to.
func (a *Archive) growth(packed int64) *limit.Growth {
	return &limit.Growth{Max: a.set.options.MaxDecompressed, Free: limit.Streamed, Packed: packed}
}

// bounded returns decompressed content that fails once it passes the limits or the context ends.
func (a *Archive) bounded(ctx context.Context, content io.Reader, packed int64) io.Reader {
	return interruptible{ctx, a.growth(packed).Content(content)}
}
