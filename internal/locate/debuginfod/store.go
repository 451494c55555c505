package debuginfod

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A store keeps downloads as ID.ARTIFACT, and misses as empty files beside them. Where the cache
// may not or cannot be written, a temporary folder takes its place.
type store struct {
	cache string // may be empty

	mu        sync.Mutex
	temporary string // empty until it is needed
}

func newStore(cacheDir string) store {
	if cacheDir == "" {
		return store{}
	}
	return store{cache: filepath.Join(cacheDir, "debuginfod")}
}

func (k key) fileName() string { return string(k.id) + "." + k.artifact }

func (k key) missName(s *server) string { return k.fileName() + ".miss-" + s.identity }

// paths returns where a file of this name may be.
func (s *store) paths(name string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var paths []string
	for _, folder := range [...]string{s.cache, s.temporary} {
		if folder != "" {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// find returns the path of a sound copy of a file, or "". The cache of elfutils is only read.
func (s *store) find(k key, elfutilsCache string) string {
	for _, path := range s.paths(k.fileName()) {
		if verify(path, k.id) == nil {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // it only puts off eviction
			return path
		}
	}
	if path := filepath.Join(elfutilsCache, string(k.id), k.artifact); elfutilsCache != "" && verify(path, k.id) == nil {
		return path
	}
	return ""
}

// A wrongFileError tells of a file that is not the one asked for.
type wrongFileError struct {
	outcome symbol.Outcome
	what    string
}

func (e *wrongFileError) Error() string { return "the server sent " + e.what }

func verify(path string, id symbol.BuildID) error {
	file, err := object.Open(path, object.Options{BuildID: id})
	if err != nil {
		return &wrongFileError{symbol.ParseError, "a file that cannot be read: " + err.Error()}
	}
	defer file.Close()
	switch {
	case file.BuildID == "":
		return &wrongFileError{symbol.BuildIDMismatch, "a file without a build ID"}
	case !id.Matches(file.BuildID):
		return &wrongFileError{symbol.BuildIDMismatch, "a file whose build ID is " + string(file.BuildID)}
	}
	return nil
}

// create returns a new file, to be renamed within its folder once it is whole.
func (s *store) create() (*os.File, error) {
	const pattern = "partial-*.tmp" // the cache removes what a killed process leaves under such a name
	if s.cache != "" && os.MkdirAll(s.cache, 0o700) == nil {
		if file, err := os.CreateTemp(s.cache, pattern); err == nil {
			return file, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.temporary == "" {
		var err error
		if s.temporary, err = os.MkdirTemp("", "profsym-debuginfod-"); err != nil {
			return nil, err
		}
	}
	return os.CreateTemp(s.temporary, pattern)
}

func (s *store) missed(k key, from *server, maxAge time.Duration) bool {
	for _, path := range s.paths(k.missName(from)) {
		if info, err := os.Stat(path); err == nil {
			if time.Since(info.ModTime()).Abs() < maxAge {
				return true
			}
			os.Remove(path)
		}
	}
	return false
}

// noteMiss remembers a miss if it can; otherwise the server is asked again.
func (s *store) noteMiss(k key, from *server) {
	file, err := s.create()
	if err != nil {
		return
	}
	file.Close()
	if os.Rename(file.Name(), filepath.Join(filepath.Dir(file.Name()), k.missName(from))) != nil {
		os.Remove(file.Name())
	}
}

func (s *store) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	folder := s.temporary
	s.temporary = ""
	return os.RemoveAll(folder)
}
