package archive

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/profsym/profsym/internal/base/atomicfile"
	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/locate/cache"
)

// WithFile calls use with the path of a local file that has the content of a path or label.
// A member's file may be removed once use returns, so use must open or map it.
func (s *Set) WithFile(ctx context.Context, label string, use func(local string) error) error {
	archive, name, isMember := Split(label)
	if !isMember {
		return use(label)
	}
	a := s.At(archive)
	listing := a.List(ctx)
	at, found := listing.byName[name]
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !found {
		return &fs.PathError{Op: "open", Path: label, Err: fs.ErrNotExist}
	}
	defer s.scratch.hold()()
	err := a.withMember(ctx, listing, listing.Members[at], use)
	if errors.Is(err, fs.ErrNotExist) { // another process has trimmed the cache before use could open the file
		return a.withMember(ctx, listing, listing.Members[at], use)
	}
	return err
}

func (a *Archive) withMember(ctx context.Context, listing *Listing, m Member, use func(local string) error) error {
	local, err := a.unpack(ctx, listing, m)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("unpacking it: %s", err.Error()) // a missing folder must not pass for the member's own absence
	}
	return use(local)
}

// keyOf is the same for all names of a member.
func (a *Archive) keyOf(m Member) string {
	return cache.HashKey(a.key, fmt.Sprint(m.Offset, m.Own, m.Size, m.CRC))
}

// unpacked returns the local file of a member, or "" if it has none yet.
func (a *Archive) unpacked(m Member) string {
	for _, store := range []cache.Cache{a.set.options.Cache, a.set.scratch.existing()} {
		if store.Dir == "" {
			continue
		}
		local := store.Path(a.keyOf(m), cache.Member)
		info, err := os.Stat(local)
		if err == nil && (info.Size() == m.Size || m.Size == unknownSize) {
			return local
		}
	}
	return ""
}

// unpack returns the local file of a member: in the cache or, if that cannot take it, in the scratch folder.
func (a *Archive) unpack(ctx context.Context, listing *Listing, m Member) (string, error) {
	if err := a.lock(ctx); err != nil {
		return "", err
	}
	defer a.unlock()
	if local := a.unpacked(m); local != "" {
		cache.Touch(local)
		return local, nil
	}
	a.set.options.Progress("unpacking " + path.Base(m.Name) + " from " + filepath.Base(a.path))
	if store := a.set.options.Cache; store.Dir != "" && m.Size <= store.Limit() {
		local, err := a.unpackInto(ctx, store, listing, m)
		if !isSystemFailure(err) {
			return local, err
		}
	}
	store, err := a.set.scratch.create()
	if err != nil {
		return "", fmt.Errorf("neither the cache nor TMPDIR can be written: %w", err)
	}
	return a.unpackInto(ctx, store, listing, m)
}

func (a *Archive) unpackInto(ctx context.Context, store cache.Cache, listing *Listing, m Member) (string, error) {
	file, err := store.Create(store.Path(a.keyOf(m), cache.Member))
	if err != nil {
		return "", err
	}
	defer file.Discard()
	sum := crc32.NewIEEE()
	err = atomicfile.Buffered(file, func(w io.Writer) error { return a.copyMember(ctx, io.MultiWriter(w, sum), listing, m) })
	switch {
	case errors.Is(err, io.EOF):
		return "", errors.New("it is cut off")
	case err != nil:
		return "", err
	case m.Size != unknownSize && !listing.InBlocks && sum.Sum32() != m.CRC:
		return "", errors.New("its checksum is wrong, so the archive is damaged")
	}
	return file.Path(), file.Commit()
}

// copyMember writes a member's content, and decompresses no more of the archive than its format demands.
func (a *Archive) copyMember(ctx context.Context, w io.Writer, listing *Listing, m Member) error {
	file, err := a.open()
	if err != nil {
		return err
	}
	defer file.Close()
	payload := listing.Payload
	var stream io.ReadCloser
	switch blocks := payload.blocks(file); {
	case payload.Size == 0:
		stream, err = m.Own.open(file)
	case payload.Method == compression.None:
		stream, err = extent{Offset: payload.Offset + m.Offset, Size: m.Size}.open(file)
	case blocks != nil:
		stream = blocks.NewReader(m.Offset, m.Size)
	default:
		return a.copyFromCursor(ctx, w, listing, m)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	content := a.bounded(ctx, stream, a.stamp.Size)
	if m.Size == unknownSize {
		_, err = io.Copy(w, content)
	} else {
		_, err = io.CopyN(w, content, m.Size)
	}
	return err
}
