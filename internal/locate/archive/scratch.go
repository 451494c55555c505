package archive

import (
	"math"
	"os"
	"sync"

	"github.com/profsym/profsym/internal/locate/cache"
)

// A scratch is the temporary folder for the members that the cache does not take.
type scratch struct {
	mu      sync.Mutex
	folder  string // empty until it is needed
	holders int
	flushed bool // the last holder removes the folder
}

// existing returns the folder, laid out as a cache. Its Dir is empty if there is none.
func (s *scratch) existing() cache.Cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cache.Cache{Dir: s.folder, MaxSize: math.MaxInt64}
}

func (s *scratch) create() (_ cache.Cache, err error) {
	s.mu.Lock()
	if s.folder == "" {
		s.folder, err = os.MkdirTemp("", "profsym-")
	}
	s.mu.Unlock()
	return s.existing(), err
}

// hold keeps the folder in place until release is called.
func (s *scratch) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holders--
		_ = s.removeIfDue() // the flush that asked for it has returned
	}
}

func (s *scratch) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushed = true
	return s.removeIfDue()
}

func (s *scratch) removeIfDue() error {
	if !s.flushed || s.holders > 0 {
		return nil
	}
	folder := s.folder
	s.folder = ""
	s.flushed = false
	return os.RemoveAll(folder)
}
