package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// A Debian package is an ar archive of debian-binary, control.tar and data.tar; see deb(5).
const (
	arMagic      = "!<arch>\n"
	arHeaderSize = 60
)

func (s *scanner) scanDeb() error {
	const maxParts = 16
	offset := int64(len(arMagic))
	for range maxParts {
		var header [arHeaderSize]byte
		if _, err := s.file.ReadAt(header[:], offset); err != nil {
			return err
		}
		name := strings.TrimRight(string(header[:16]), " /")
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || size < 0 || string(header[58:]) != "`\n" {
			return fmt.Errorf("the ar header at offset %d is damaged", offset)
		}
		part := detectExtent(s.file, offset+arHeaderSize, min(size, s.stamp.Size-offset-arHeaderSize))
		switch {
		case strings.HasPrefix(name, "control.tar"):
			s.listing.Declared = s.readBuildIDs(part)
		case !strings.HasPrefix(name, "data.tar"):
		case !s.listing.Complete:
			s.listing.Payload = part
			return nil
		case part.Method == compression.None && name != "data.tar":
			return fmt.Errorf("its %q is damaged, or compressed in a way that profsym does not read", name)
		default:
			return s.scanTar(part, true)
		}
		offset += arHeaderSize + size + size%2
	}
	return errors.New("the package has no data.tar")
}

// readBuildIDs returns the Build-Ids field of the control file. If that cannot be read, the package is simply listed.
func (s *scanner) readBuildIDs(control extent) []symbol.BuildID {
	stream, err := control.open(s.file)
	if err != nil {
		return nil
	}
	defer stream.Close()
	files := tar.NewReader(io.LimitReader(stream, limit.InMemory))
	for {
		header, err := files.Next()
		if err != nil {
			return nil
		}
		if cleanName(header.Name) != "control" {
			continue
		}
		text, err := io.ReadAll(io.LimitReader(files, limit.Line))
		if err != nil || header.Size > limit.Line {
			return nil
		}
		return parseBuildIDs(string(text))
	}
}

func parseBuildIDs(control string) (ids []symbol.BuildID) {
	inField := false
	for line := range strings.Lines(control) {
		if line[0] != ' ' && line[0] != '\t' { // else it continues a field
			var field string
			field, line, _ = strings.Cut(line, ":")
			inField = strings.EqualFold(field, "Build-Ids")
		}
		if inField {
			for word := range strings.FieldsSeq(line) {
				ids = append(ids, symbol.ParseBuildID(word))
			}
		}
	}
	return ids
}
