package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestTrimAndClean(t *testing.T) {
	const day = 24 * time.Hour
	c := Cache{Dir: t.TempDir(), MaxSize: 100}
	files := map[string]struct {
		size    int
		age     time.Duration
		trimmed bool
	}{
		"index/old.index":               {60, 3 * day, true},
		"debuginfod/old.debuginfo":      {60, 2 * day, true},
		"index/larger-than-all.index":   {200, time.Hour, false},
		"index/.killed.tmp":             {10, 2 * time.Hour, true},
		"debuginfod/partial-1.tmp":      {10, 2 * time.Hour, true},
		"debuginfod/partial-2.tmp":      {500, time.Minute, false},
		"debuginfod/a.debuginfo.miss-1": {0, 2 * day, true},
		"debuginfod/b.debuginfo.miss-1": {0, 0, false},
		"index/a.seen":                  {0, 40 * day, true},
		"index/b.seen":                  {0, 20 * day, false},
	}
	for name, f := range files {
		path := testenv.Write(t, filepath.Join(c.Dir, name), make([]byte, f.size))
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-f.age)); err != nil {
			t.Fatal(err)
		}
	}
	notOurs := []string{testenv.Write(t, filepath.Join(c.Dir, "notes.tmp"), nil), testenv.Write(t, filepath.Join(c.Dir, "index/home.html"), nil)}
	c.Trim()
	for name, f := range files {
		if _, err := os.Stat(filepath.Join(c.Dir, name)); (err != nil) != f.trimmed {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := c.Clean(); err != nil || len(c.Entries()) > 0 {
		t.Errorf("cleaning left %v, %v", c.Entries(), err)
	}
	for _, path := range notOurs {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
