package binaries

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/base/filestamp"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/spool"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// stampAt returns the stamp of the file at a path, or zero if there is none. A member has its archive's.
func (s *Store) stampAt(path string) filestamp.Stamp {
	path, _, _ = archive.Split(path)
	found := filestamp.Read(path)
	// Each use touches a download or an unpacked member, and none is written in place.
	if s.downloads != "" && strings.HasPrefix(path, s.downloads) || cache.Member.Has(path) || cache.PDB.Has(path) {
		found.Modified, found.Changed = 0, 0
	}
	return found
}

// An openFile is an object file, and the scratch file that it was decompressed into, if any.
type openFile struct {
	*object.File
	scratch *mmap.Region
	stamp   filestamp.Stamp
}

// Size counts a share for the mapping itself, since a process may have only so many.
func (f *openFile) Size() int64 { return 64<<10 + f.File.Size() }

func (f *openFile) Close() error { return errors.Join(f.File.Close(), f.scratch.Close()) }

// Open is a [locate.Opener] whose files last as long as the lease. They are shared, so nobody may change them.
func (l *Lease) Open(ctx context.Context, path, arch string, id symbol.BuildID) (*object.File, error) {
	s := l.store
	found := l.watch(path)
	options := object.Options{MaxDecompressed: s.Finder.Config().MaxDecompressed}
	borrow := func() (*object.File, error) {
		key := Key{Kind: "file", Name: fmt.Sprint(path, found, options)}
		file, err := Borrow(ctx, l, key, func(ctx context.Context, _ *Lease) (*openFile, error) {
			opened := &openFile{stamp: found}
			err := s.Finder.WithFile(ctx, path, func(local string) (err error) {
				opened.File, opened.scratch, err = open(ctx, path, local, options)
				return err
			})
			return opened, err
		})
		if err != nil {
			return nil, err
		}
		return file.File, nil
	}
	// Only a Mach-O file has slices to choose among. All others are one entry, whoever asks.
	file, err := borrow()
	if err == nil && !file.MachO || errors.Is(err, fs.ErrNotExist) || arch == "" && id == "" {
		return file, err
	}
	options.Arch, options.BuildID = arch, id
	return borrow()
}

// stampOf returns the stamp that a lent file had when it was opened.
func (s *Store) stampOf(file *object.File) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.files[file].value.(*openFile).stamp)
}

// watch returns the stamp at a path. If the lease is an entry's, a change there makes the entry stale.
func (l *Lease) watch(path string) filestamp.Stamp {
	found := l.store.stampAt(path)
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.watched = append(l.watched, watchedPath{path, found})
	return found
}

// forgetAbsent stops watching the paths at which there was no file.
func (l *Lease) forgetAbsent() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.watched = slices.DeleteFunc(l.watched, func(w watchedPath) bool { return w.stamp == filestamp.Stamp{} })
}

// open opens the local file that has the content of a path, or of a member's label.
func open(ctx context.Context, path, local string, options object.Options) (*object.File, *mmap.Region, error) {
	if _, compressed := compression.TrimEnding(path); !compressed {
		file, err := object.Open(local, options)
		if err == nil && local != path {
			file.Path = path
			file.Info = nil // nothing else can open that path
		}
		return file, &mmap.Region{}, err
	}
	scratch, err := decompress(ctx, local, options.MaxDecompressed)
	if err != nil {
		return nil, nil, err
	}
	file, err := object.Parse(path, scratch.Data, options)
	if err != nil {
		return nil, nil, errors.Join(err, scratch.Close())
	}
	return file, scratch, nil
}

// decompress goes through a scratch file, so that a large one costs no more memory than a plain one would.
func decompress(ctx context.Context, path string, maxSize int64) (*mmap.Region, error) {
	file, info, err := mmap.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	source := bufio.NewReaderSize(file, 64<<10)
	head, _ := source.Peek(compression.MagicSize) // a failure comes again at the first read
	method := compression.Detect(head)
	if method == compression.None {
		return mmap.Map(file, info.Size())
	}
	stream, err := method.NewReader(source)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	growth := limit.Growth{Max: maxSize, Free: limit.Streamed, Packed: info.Size()}
	content := bufio.NewReader(growth.Content(stream))
	if head, err := content.Peek(4); err == nil && !object.HasMagic(head) {
		return nil, object.ErrNotObject
	}
	scratch, err := spool.Create()
	if err != nil {
		return nil, fmt.Errorf("no scratch file to decompress it into: %s", err.Error()) // not to be taken for the file's own absence
	}
	defer scratch.Close()
	size, err := io.Copy(scratch, content)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return mmap.Map(scratch.File, size)
}
