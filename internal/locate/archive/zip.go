package archive

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/profsym/profsym/internal/base/compression"
)

// scanZip reads the start of each member. One that cannot be read is the listing's damage, and spoils no other.
func (s *scanner) scanZip() error {
	s.announce()
	directory, err := zip.NewReader(s.file, s.stamp.Size)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("the directory at the zip archive's end is cut off or damaged")
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	if err := s.count(len(directory.File)); err != nil {
		return err
	}
	growth := s.growth(s.stamp.Size)
	var total uint64 // members may overlap, so they are bounded together
	for _, file := range directory.File {
		// Source code and resources can be most of an archive's files.
		if file.Mode().IsDir() || hasEnding(file.Name, ".class", ".java", ".go", ".py", ".js", ".c", ".h", ".xml", ".png", ".html") {
			continue
		}
		read, err := s.addZipEntry(file)
		if isSystemFailure(err) || errors.Is(err, errTooMany) || s.ctx.Err() != nil {
			return err
		}
		if err != nil {
			s.noteUnreadable(file.Name, err)
		}
		total += uint64(read)
		if err := growth.Check(total); err != nil {
			return err
		}
	}
	return nil
}

// addZipEntry returns how many bytes it has decompressed.
func (s *scanner) addZipEntry(file *zip.File) (read int64, err error) {
	own, err := zipExtent(file)
	if err != nil {
		return 0, err
	}
	member := Member{Name: cleanName(file.Name), Size: int64(file.UncompressedSize64), CRC: file.CRC32, Own: own}
	if member.Size < 0 || own.Size < 0 || own.Size > s.stamp.Size {
		return 0, zip.ErrFormat
	}
	stream, err := own.open(s.file)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	content := &counter{Reader: io.LimitReader(s.bounded(s.ctx, stream, own.Size), member.Size)}
	if file.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, maxName))
		if err == nil {
			err = s.addSymlink(file.Name, string(target))
		}
		return content.offset, err
	}
	wanted, err := s.identify(&member, content)
	if wanted {
		err = s.addMember(member)
	}
	return content.offset, err
}

func zipExtent(file *zip.File) (extent, error) {
	const encrypted = 1 // APPNOTE 4.4.4; the methods are in 4.4.5
	methods := map[uint16]compression.Method{
		zip.Store: compression.None, zip.Deflate: compression.Deflate, 12: compression.Bzip2, 93: compression.Zstd, 95: compression.XZ,
	}
	method, known := methods[file.Method]
	switch {
	case file.Flags&encrypted != 0:
		return extent{}, errors.New("it is encrypted")
	case !known:
		return extent{}, fmt.Errorf("it is compressed with method %d, which profsym does not read", file.Method)
	}
	offset, err := file.DataOffset()
	return extent{Offset: offset, Size: int64(file.CompressedSize64), Method: method}, err
}
