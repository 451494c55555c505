package fetch

import (
	"crypto/sha256"
	"io"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate/cache"
)

// Damage is remembered by content, so that the same bytes are known from any server or cache. A second
// mark says that a file has a damaged copy at all, which spares every other file from being hashed.

func hasDamagedCopy(r Request) entry {
	return entry{cache.HashKey(r.Paths[0]), cache.Damaged}
}

func damagedContent(path string) (entry, error) {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return entry{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return entry{cache.HashKey(string(hash.Sum(nil))), cache.Damaged}, err
}

// Reject records that the copy at a path is damaged. From then on Fetch looks for other bytes, and
// returns these only if there are none better.
func (c *Client) Reject(r Request, path string) {
	if content, err := damagedContent(path); err == nil {
		c.store.mark(content)
		c.store.mark(hasDamagedCopy(r))
	}
}

// judge is the request's Check, corrected by what is known of the file.
func (c *Client) judge(r Request, path string, isNew bool) (Quality, error) {
	quality, err := r.Check(path, isNew)
	switch {
	case err != nil:
		return 0, err
	case quality == Damaged && isNew: // a later, quicker check would not see it
		c.Reject(r, path)
	case quality == Complete && c.store.marked(hasDamagedCopy(r), cache.Damaged.Lifetime()):
		content, err := damagedContent(path)
		if err != nil || c.store.marked(content, cache.Damaged.Lifetime()) {
			return Damaged, nil
		}
	}
	return quality, nil
}
