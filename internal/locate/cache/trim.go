package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// downloadGrace is how long a download or an unpacked member is safe from the trimming that a write sets off.
// Whoever asked for it, in this process or another, has yet to open it.
const downloadGrace = time.Minute

// An Entry is a file in the cache.
type Entry struct {
	Path string
	Kind Kind
	Size int64
	Used time.Time
}

// Entries lists the cache, the least recently used first.
func (c Cache) Entries() []Entry {
	if c.Dir == "" {
		return nil
	}
	var entries []Entry
	listed := map[string]bool{}
	for _, row := range kinds[:unfinished] {
		if !listed[row.folder] {
			listed[row.folder] = true
			entries = append(entries, c.entriesIn(row.folder)...)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Used.Compare(b.Used) })
	return entries
}

func (c Cache) entriesIn(folder string) []Entry {
	var entries []Entry
	files, _ := os.ReadDir(filepath.Join(c.Dir, folder)) // it may not exist yet
	for _, file := range files {
		kind, ours := kindOf(folder, file.Name())
		if !ours || !file.Type().IsRegular() {
			continue
		}
		if info, err := file.Info(); err == nil {
			entries = append(entries, Entry{filepath.Join(c.Dir, folder, file.Name()), kind, info.Size(), info.ModTime()})
		}
	}
	return entries
}

// Limit returns the size above which files are evicted.
func (c Cache) Limit() int64 { return cmp.Or(c.MaxSize, DefaultSize) }

// Trim removes old marks and what killed processes left behind. If the rest is over the limit, it evicts
// the least recently used files; the newest stays whatever its size. It lists the whole cache, and
// spares no download, so it is for the end of a run: [Cache.Write] trims by itself.
func (c Cache) Trim() { c.trim(0) }

func (c Cache) trim(grace time.Duration) {
	entries := c.Entries()
	if len(entries) == 0 {
		return
	}
	var files []Entry
	var counts [len(kinds)]int
	for _, e := range entries {
		counts[e.Kind]++
	}
	remaining := len(entries)
	for _, e := range entries {
		row := kinds[e.Kind]
		switch {
		case row.lifetime == 0:
			files = append(files, e)
		case time.Since(e.Used) > row.lifetime, row.maxCount > 0 && counts[e.Kind] > row.maxCount:
			_ = os.Remove(e.Path)
			counts[e.Kind]--
			remaining--
		}
	}
	c.resetUsage(c.evict(files, grace), remaining)
}

// evict makes room if the files are over the limit, and returns the size to count from.
func (c Cache) evict(files []Entry, grace time.Duration) int64 {
	var total int64
	for _, e := range files {
		total += e.Size
	}
	if total <= c.Limit() {
		return total
	}
	target := c.Limit() - c.Limit()/10 // so that the next write does not have to list the cache again
	for _, e := range files[:len(files)-1] {
		if total <= target {
			break
		}
		if (e.Kind.IsDownload() || e.Kind == Member) && time.Since(e.Used).Abs() < grace {
			continue
		}
		if remove(e.Path) == nil {
			total -= e.Size
		}
	}
	return min(total, target) // what could not be removed must not set off a listing at each write
}

// Clean removes every entry.
func (c Cache) Clean() error {
	var errs []error
	for _, e := range c.Entries() {
		errs = append(errs, remove(e.Path))
	}
	return errors.Join(append(errs, c.removeUsage())...)
}

// remove removes a file that another process may have removed first.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
