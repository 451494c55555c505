package fetch

import (
	"errors"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/profsym/profsym/internal/locate/cache"
)

// maxMarks bounds the marks that are kept in memory.
const maxMarks = 10_000

// An entry names a file or a mark in the cache.
type entry struct {
	key  string
	kind cache.Kind
}

// A store keeps downloads and marks in the cache. Where that fails, downloads go to a temporary folder
// and marks stay in memory.
type store struct {
	cache cache.Cache

	mu        sync.Mutex
	temporary cache.Cache // has no folder until one is needed
	marks     map[entry]time.Time
	added     bool // there were downloads since the last flush
	trimDue   bool

	// Holds are numbered in the order in which they began.
	nextHold int
	holds    map[int]bool   // those not yet released
	inUse    map[string]int // for each path that was handed out, nextHold at that time
	retired  map[string]int // for each temporary folder that was flushed, nextHold at that time
	touched  time.Time      // when inUse was last touched
}

func newStore(c cache.Cache) *store {
	return &store{cache: c, marks: map[entry]time.Time{}, holds: map[int]bool{}, inUse: map[string]int{}, retired: map[string]int{}}
}

// paths returns where an entry may be.
func (s *store) paths(e entry) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var paths []string
	for _, c := range []cache.Cache{s.cache, s.temporary} {
		if c.Dir != "" {
			paths = append(paths, c.Path(e.key, e.kind))
		}
	}
	return paths
}

func (s *store) create(e entry, bypassCache bool) (*cache.File, error) {
	if !bypassCache {
		if file, err := s.cache.Create(s.cache.Path(e.key, e.kind)); err == nil {
			return file, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.temporary.Dir); err != nil { // the system may also have cleared it away
		s.temporary.Dir, err = os.MkdirTemp("", "profsym-downloads-")
		if err != nil {
			return nil, err
		}
	}
	return s.temporary.Create(s.temporary.Path(e.key, e.kind))
}

// commit keeps a download. That may trim the cache, which spares only the downloads that were just used.
func (s *store) commit(file *cache.File) error {
	s.mu.Lock()
	s.added = true
	s.inUse[file.Path()] = s.nextHold
	if time.Since(s.touched) > time.Second {
		s.touched = time.Now()
		for path := range s.inUse {
			cache.Touch(path)
		}
	}
	s.mu.Unlock()
	cache.Touch(file.Name())
	return file.Commit()
}

// use records that a path is being handed out.
func (s *store) use(path string) {
	cache.Touch(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holds) > 0 {
		s.inUse[path] = s.nextHold
	}
}

func (s *store) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	number := s.nextHold
	s.nextHold++
	s.holds[number] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holds, number)
		if number < s.oldestHold() {
			_ = s.removeUnheld() // the flush that asked for it has returned
		}
	}
}

func (s *store) oldestHold() int {
	oldest := s.nextHold
	for number := range s.holds {
		oldest = min(oldest, number)
	}
	return oldest
}

func (s *store) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.temporary.Dir != "" {
		s.retired[s.temporary.Dir] = s.nextHold
		s.temporary.Dir = ""
	}
	clear(s.marks)
	s.trimDue = s.trimDue || s.added
	s.added = false
	return s.removeUnheld()
}

// removeUnheld does as much of the flushes so far as the holds allow. The caller has the lock.
func (s *store) removeUnheld() error {
	oldest := s.oldestHold()
	maps.DeleteFunc(s.inUse, func(_ string, at int) bool { return at <= oldest })
	var errs []error
	for folder, at := range s.retired {
		if at <= oldest {
			errs = append(errs, os.RemoveAll(folder))
			delete(s.retired, folder)
		}
	}
	if s.trimDue && len(s.holds) == 0 {
		s.trimDue = false
		s.cache.Trim()
	}
	return errors.Join(errs...)
}

func (s *store) mark(e entry) {
	if s.cache.Mark(e.key, e.kind) == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.marks) >= maxMarks {
		clear(s.marks) // it only costs asking again
	}
	s.marks[e] = time.Now()
}

func (s *store) marked(e entry, maxAge time.Duration) bool {
	if age, exists := s.cache.Age(e.key, e.kind); exists && age < maxAge {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	made, exists := s.marks[e]
	return exists && time.Since(made) < maxAge
}

func (s *store) unmark(e entry) {
	s.cache.Remove(e.key, e.kind)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.marks, e)
}
