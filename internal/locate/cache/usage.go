package cache

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// usage is the record, in a file of its own, that tells a writer when to list the cache. It is shared by
// all processes, and updated without a lock: a lost update only puts off the next listing, which corrects it.
type usage struct {
	Magic      [8]byte
	Size       int64 // of the entries that count towards the limit
	WritesLeft int64 // until the next listing
	Listed     int64 // Unix time
}

const (
	usageName  = "profsym-usage"
	usageMagic = "profsym1"
	// The cache is listed at least this often while it is written to, so that marks expire.
	listingInterval = time.Hour
	minWrites       = 1000
)

// openUsage reads the record. A file that holds anything else is not ours, and is never written or removed.
func (c Cache) openUsage() (*os.File, usage, error) {
	var u usage
	file, err := os.OpenFile(filepath.Join(c.Dir, usageName), os.O_RDWR, 0)
	if err != nil {
		return nil, u, err
	}
	err = binary.Read(io.NewSectionReader(file, 0, int64(binary.Size(u))), binary.LittleEndian, &u)
	if err != nil || string(u.Magic[:]) != usageMagic {
		file.Close()
		return nil, u, errors.New("not a record of the cache's usage")
	}
	return file, u, nil
}

// store writes the record and closes its file.
func (u usage) store(file *os.File) error {
	return errors.Join(binary.Write(io.NewOffsetWriter(file, 0), binary.LittleEndian, u), file.Close())
}

// added counts a new entry, and trims the cache if that is due. Between two listings lie writes in
// proportion to the cache's entries or its size, so a write takes amortized constant time.
func (c Cache) added(size int64) {
	file, u, err := c.openUsage()
	if err == nil {
		u.Size += size
		u.WritesLeft--
		err = u.store(file)
	}
	if err != nil || u.Size > c.Limit() || u.WritesLeft < 0 || time.Since(time.Unix(u.Listed, 0)).Abs() > listingInterval {
		c.trim(downloadGrace)
	}
}

// resetUsage records what a listing found.
func (c Cache) resetUsage(size int64, entries int) {
	file, _, err := c.openUsage()
	if err != nil {
		file, err = c.createUsage()
	}
	if err == nil {
		u := usage{[8]byte([]byte(usageMagic)), size, int64(max(minWrites, entries/2)), time.Now().Unix()}
		_ = u.store(file) // without it, each write lists the cache
	}
}

func (c Cache) createUsage() (*os.File, error) {
	folder, err := os.Stat(c.Dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.Dir, usageName)
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Remove(path) // a crash or a full disk left it empty
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		inherit(file, folder, folder.Mode()&0o666)
	}
	return file, err
}

func (c Cache) removeUsage() error {
	file, _, err := c.openUsage()
	if err != nil {
		return nil // there is none of ours
	}
	file.Close()
	return remove(file.Name())
}
