package cache

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/profsym/profsym/internal/base/atomicfile"
)

// Write makes the entry at a path from [Cache.Path], atomically, and trims the cache if that is due.
func (c Cache) Write(path string, write func(io.Writer) error) error {
	file, err := c.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := atomicfile.Buffered(file, write); err != nil {
		return err
	}
	return file.Commit()
}

// A File is an entry that is being written under a temporary name.
type File struct {
	*os.File
	cache Cache
	path  string
}

// Create is [Cache.Write] for a caller that reads the file before it decides to keep it.
//
// A cache folder that does not exist is made private. Whatever is put into a folder gets that folder's
// permissions and group, whatever the umask, so a cache is shared by making its folder beforehand.
func (c Cache) Create(path string) (*File, error) {
	if c.Dir == "" {
		return nil, errors.New("there is no cache folder")
	}
	folder, err := c.makeFolder(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	temporary := filepath.Join(filepath.Dir(path), ".profsym-"+rand.Text()[:12]+".tmp")
	file, err := os.OpenFile(temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	mode := folder.Mode() & 0o666
	if folder.Mode()&fs.ModeSticky != 0 { // its users may not replace each other's files
		mode &^= 0o022
	}
	inherit(file, folder, mode)
	return &File{file, c, path}, nil
}

// makeFolder makes one of the cache's subfolders, unless it exists, and describes it.
func (c Cache) makeFolder(path string) (fs.FileInfo, error) {
	if info, err := os.Stat(path); err == nil {
		return info, nil
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	parent, err := os.Stat(c.Dir)
	if err != nil {
		return nil, err
	}
	err = os.Mkdir(path, 0o700)
	if err == nil {
		inheritFolder(path, parent)
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.Stat(path)
}

// Commit gives the file its name, and trims the cache if that is due. A link at that name is replaced, not followed.
func (f *File) Commit() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), f.path); err != nil {
		return err
	}
	f.cache.added(info.Size())
	return nil
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Path returns the name that the file has once it is committed.
func (f *File) Path() string { return f.path }
