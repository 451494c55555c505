// Package cache lays out the folder of indexes and downloads, and keeps it within its size.
// Everything in it is disposable: a failure here only costs speed. Processes may share one folder.
package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/profsym/profsym/symbol"
)

// DefaultSize is the size above which files are evicted.
const DefaultSize = 10 << 30

// A Cache is a folder and its size limit. Without a folder, nothing is kept. It is safe for concurrent use.
type Cache struct {
	Dir     string
	MaxSize int64 // 0 means DefaultSize
}

const keyDigits = 32

// HashKey returns a key that stands for any strings.
func HashKey(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:keyDigits]
}

// Path returns where an entry is kept. The key comes from [symbol.BuildID.Key] or [HashKey], unless the kind says otherwise.
func (c Cache) Path(key string, kind Kind) string {
	return filepath.Join(c.Dir, kinds[kind].folder, key+"."+kinds[kind].extension)
}

// Mark writes an empty entry, or renews it.
func (c Cache) Mark(key string, kind Kind) error {
	return c.Write(c.Path(key, kind), func(io.Writer) error { return nil })
}

// Marked reports whether a mark exists and is within its kind's lifetime.
func (c Cache) Marked(key string, kind Kind) bool {
	age, exists := c.Age(key, kind)
	return exists && age < kinds[kind].lifetime
}

// Age returns how long ago an entry was written or touched.
func (c Cache) Age(key string, kind Kind) (age time.Duration, exists bool) {
	if c.Dir == "" {
		return 0, false
	}
	info, err := os.Stat(c.Path(key, kind))
	if err != nil {
		return 0, false
	}
	return time.Since(info.ModTime()).Abs(), true
}

// Remove removes an entry, if there is one.
func (c Cache) Remove(key string, kind Kind) {
	if c.Dir != "" {
		_ = os.Remove(c.Path(key, kind))
	}
}

// Meet records that a build was used, and reports whether it had been before.
func (c Cache) Meet(id symbol.BuildID) bool {
	if c.Marked(id.Key(), Seen) {
		return true
	}
	_ = c.Mark(id.Key(), Seen)
	return false
}
