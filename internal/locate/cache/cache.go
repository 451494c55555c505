// Package cache lays out the folder of indexes and downloads, and keeps it within its size.
// Everything in it is disposable: a failure here only costs speed.
package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/symbol"
)

// DefaultSize is the size above which files are evicted.
const DefaultSize = 10 << 30

// A Cache is a folder and its size limit. Without a folder, nothing is kept.
type Cache struct {
	Dir     string
	MaxSize int64
}

// The only subfolders that are ever listed or emptied, as the folder may be one that holds more.
const (
	indexes   = "index"
	downloads = "debuginfod"
)

// IndexPath returns where the index of a build is kept.
func (c Cache) IndexPath(id symbol.BuildID) string {
	return filepath.Join(c.Dir, indexes, key(id)+".index")
}

// key is the part of an ID that survives every recorder's cutting and padding.
func key(id symbol.BuildID) string {
	const digits = 32
	return (string(symbol.ParseBuildID(string(id))) + strings.Repeat("0", digits))[:digits]
}

// Meet records that a build was met, and reports whether it had been before.
func (c Cache) Meet(id symbol.BuildID) bool {
	mark := filepath.Join(c.Dir, indexes, key(id)+".seen")
	if _, err := os.Stat(mark); err == nil {
		return true
	}
	if os.MkdirAll(filepath.Dir(mark), 0o755) == nil {
		_ = os.WriteFile(mark, nil, 0o644)
	}
	return false
}

// Forget undoes Meet.
func (c Cache) Forget(id symbol.BuildID) {
	_ = os.Remove(filepath.Join(c.Dir, indexes, key(id)+".seen"))
}

// Touch marks a file as just used.
func Touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// An Entry is a file in the cache.
type Entry struct {
	Path     string
	Size     int64
	Used     time.Time
	Download bool
}

// IsIndex reports whether the entry is an index, and not a download or a mark.
func (e Entry) IsIndex() bool { return !e.Download && strings.HasSuffix(e.Path, ".index") }

// Entries lists the cache, the least recently used first.
func (c Cache) Entries() []Entry {
	var entries []Entry
	for _, folder := range []string{indexes, downloads} {
		_ = filepath.WalkDir(filepath.Join(c.Dir, folder), func(path string, file fs.DirEntry, err error) error {
			if err != nil || !file.Type().IsRegular() || c.Dir == "" {
				return nil
			}
			ours := folder == downloads || slices.Contains([]string{".index", ".seen", ".tmp"}, filepath.Ext(path))
			if info, err := file.Info(); err == nil && ours {
				entries = append(entries, Entry{path, info.Size(), info.ModTime(), folder == downloads})
			}
			return nil
		})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Used.Compare(b.Used) })
	return entries
}

// lifetime returns how long a mark or an unfinished file is kept, or 0 for an index or a download.
func (e Entry) lifetime() time.Duration {
	switch extension := filepath.Ext(e.Path); {
	case extension == ".tmp":
		return time.Hour
	case strings.HasPrefix(extension, ".miss-"):
		return 24 * time.Hour
	case extension == ".seen":
		return 30 * 24 * time.Hour
	}
	return 0
}

// Trim removes old marks and what killed processes left behind, and evicts the least recently used
// files until the rest fit. The newest stays whatever its size.
func (c Cache) Trim() {
	var files []Entry
	var total int64
	for _, e := range c.Entries() {
		if e.lifetime() == 0 {
			files, total = append(files, e), total+e.Size
		} else if time.Since(e.Used) > e.lifetime() {
			_ = os.Remove(e.Path)
		}
	}
	for ; len(files) > 1 && total > c.MaxSize; files = files[1:] {
		if os.Remove(files[0].Path) == nil {
			total -= files[0].Size
		}
	}
}

// Clean removes every entry.
func (c Cache) Clean() error {
	var errs []error
	for _, e := range c.Entries() {
		if err := os.Remove(e.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		if e.Download {
			_ = os.Remove(filepath.Dir(e.Path)) // once it is empty
		}
	}
	return errors.Join(errs...)
}
