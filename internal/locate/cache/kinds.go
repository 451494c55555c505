package cache

import (
	"path/filepath"
	"strings"
	"time"
)

// A Kind is a kind of entry. Its files are named FOLDER/KEY.EXTENSION.
type Kind int

// The kinds of entry.
const (
	Index      Kind = iota
	Seen            // a mark: the build was used once
	Failed          // a mark: indexing the build did not finish
	Hash            // a mark: what a file's content hashed to
	Pair            // the build that another identity belongs to
	Debuginfo       // from a debuginfod server; the key is the whole build ID
	Executable      // likewise
	PDB             // from a symbol server; the key is the GUID and the age
	Listing         // what an archive holds
	Member          // a file that was unpacked from an archive
	Miss            // a mark: a server has nothing, or nothing better, at a URL
	Damaged         // a mark: a download turned out to be damaged
	unfinished      // a file that is being written, or that a killed process left
)

const day = 24 * time.Hour

func fixedKey(key string) bool { return len(key) == keyDigits && buildIDKey(key) }

func buildIDKey(key string) bool {
	return key != "" && len(key)%2 == 0 && strings.Trim(key, "0123456789abcdef") == ""
}

// isUnfinished tells the temporary names that [Cache.Create] makes.
func isUnfinished(name string) bool {
	matches, _ := filepath.Match(".profsym-"+strings.Repeat("[A-Z2-7]", 12)+".tmp", name) // the pattern is sound
	return matches
}

// kinds describes every file that is ours. No other is listed or removed, as the folder may hold more.
var kinds = [...]struct {
	folder, extension string
	key               func(string) bool
	lifetime          time.Duration // if 0, the entry counts towards the size limit and stays until it is evicted
	maxCount          int           // if not 0, the oldest beyond this number are removed
	download          bool
}{
	Index:      {folder: "index", extension: "index", key: fixedKey},
	Seen:       {folder: "index", extension: "seen", key: fixedKey, lifetime: 30 * day},
	Failed:     {folder: "index", extension: "failed", key: fixedKey, lifetime: 30 * day},
	Hash:       {folder: "index", extension: "hash", key: fixedKey, lifetime: 30 * day},
	Pair:       {folder: "index", extension: "pair", key: fixedKey},
	Debuginfo:  {folder: "debuginfod", extension: "debuginfo", key: buildIDKey, download: true},
	Executable: {folder: "debuginfod", extension: "executable", key: buildIDKey, download: true},
	PDB:        {folder: "symstore", extension: "pdb", key: buildIDKey, download: true},
	Listing:    {folder: "archives", extension: "listing", key: fixedKey, lifetime: 30 * day},
	Member:     {folder: "archives", extension: "member", key: fixedKey},
	Miss:       {folder: "servers", extension: "miss", key: fixedKey, lifetime: day, maxCount: 10_000},
	Damaged:    {folder: "servers", extension: "damaged", key: fixedKey, lifetime: 30 * day},
	unfinished: {lifetime: time.Hour},
}

// kindOf recognizes a file in one of the cache's folders.
func kindOf(folder, name string) (kind Kind, ours bool) {
	key, extension, _ := strings.Cut(name, ".")
	for kind := range unfinished {
		row := kinds[kind]
		if row.folder == folder && row.extension == extension && row.key(key) {
			return kind, true
		}
	}
	return unfinished, isUnfinished(name)
}

// Has reports whether a path is named like an entry of this kind.
func (k Kind) Has(path string) bool {
	kind, ours := kindOf(filepath.Base(filepath.Dir(path)), filepath.Base(path))
	return ours && kind == k
}

// IsDownload reports whether entries of this kind come from a server.
func (k Kind) IsDownload() bool { return kinds[k].download }

// Lifetime returns how long a mark of this kind is kept.
func (k Kind) Lifetime() time.Duration { return kinds[k].lifetime }
