package archive

import (
	"archive/tar"
	"errors"
	"io"
)

// scanPayload calls scan with the content of the stream that the members lie in, and then checks the stream's end.
func (s *scanner) scanPayload(payload extent, inParallel bool, scan func(*counter) error) error {
	s.announce()
	s.listing.Payload = payload
	var stream io.ReadCloser
	var err error
	content := &counter{}
	if blocks := payload.blocks(s.file); inParallel && blocks != nil {
		content.blocks = blocks.NewReader(0, blocks.Size())
		stream = content.blocks
		s.listing.InBlocks = true
	} else {
		stream, err = payload.open(s.file)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	content.Reader = interruptible{s.ctx, stream}
	if payload.Method != "" {
		content.Reader = s.bounded(s.ctx, stream, payload.Size)
	}
	if err := scan(content); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content) // the checksum comes last
	return err
}

// scanTar lists a tar archive. Unless it is thorough, it gives up on one that starts with no symbol file.
func (s *scanner) scanTar(payload extent, thorough bool) error {
	return s.scanPayload(payload, thorough, func(content *counter) error {
		files := tar.NewReader(content)
		for {
			header, err := files.Next()
			if err == io.EOF {
				return nil
			}
			if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
				return err
			}
			end := content.offset + header.Size
			if err := s.addTarEntry(header, content.offset, files); err != nil {
				return err
			}
			if !thorough && len(s.listing.Members) == 0 && end > patience {
				return errAbandoned
			}
		}
	})
}

func (s *scanner) addTarEntry(header *tar.Header, offset int64, content io.Reader) error {
	if err := s.count(1); err != nil {
		return err
	}
	sparse := header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.major"] != "" || header.PAXRecords["GNU.sparse.size"] != ""
	switch {
	case header.Typeflag == tar.TypeSymlink:
		return s.addSymlink(header.Name, header.Linkname)
	case header.Typeflag == tar.TypeLink:
		return s.addLink(header.Name, header.Linkname)
	case sparse: // it is not one run of the payload
		n, _ := io.ReadFull(content, s.head[:]) // a failure comes again at the next entry
		if needsWholeFile(s.head[:n]) {
			s.noteUnreadable(header.Name, errors.New("it is stored as a sparse file; pack it without --sparse"))
		}
	case header.Typeflag == tar.TypeReg:
		return s.addStreamed(header.Name, offset, header.Size, content)
	}
	return nil
}
