package cache

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
)

func keyOf(n int) string { return HashKey(strconv.Itoa(n)) }

// plant writes a file behind the cache's back.
func plant(t *testing.T, path string, size int, age time.Duration) string {
	t.Helper()
	testenv.Write(t, path, make([]byte, size))
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
		t.Fatal(err)
	}
	return path
}

func put(t *testing.T, c Cache, path string, size int) string {
	t.Helper()
	err := c.Write(path, func(w io.Writer) error {
		_, err := w.Write(make([]byte, size))
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func totalSize(c Cache) (total int64) {
	for _, e := range c.Entries() {
		total += e.Size
	}
	return total
}

func TestTrimAndCleanTouchOnlyOurFiles(t *testing.T) {
	c := Cache{Dir: t.TempDir(), MaxSize: 100}
	in := func(name string) string { return filepath.Join(c.Dir, name) }
	stays := map[string]bool{
		plant(t, c.Path(keyOf(0), Index), 60, 3*day):                       false,
		plant(t, c.Path(keyOf(0), Pair), 1, 3*day):                         false,
		plant(t, c.Path("abcd", Debuginfo), 60, 2*day):                     false,
		plant(t, c.Path(keyOf(1), Index), 200, time.Hour):                  true,
		plant(t, in("index/.profsym-AAAAAAAAAAAA.tmp"), 10, 2*time.Hour):   false,
		plant(t, in("debuginfod/.profsym-AAAAAAAAAAAA.tmp"), 500, day/100): true,
		plant(t, c.Path(keyOf(0), Miss), 0, 2*day):                         false,
		plant(t, c.Path(keyOf(1), Miss), 0, 0):                             true,
		plant(t, c.Path(keyOf(0), Seen), 0, 40*day):                        false,
		plant(t, c.Path(keyOf(0), Failed), 0, 40*day):                      false,
		plant(t, c.Path(keyOf(0), Hash), 32, 20*day):                       true,
	}
	var others []string
	for _, name := range []string{
		"notes.tmp", ".profsym-AAAAAAAAAAAA.tmp", usageName, "index/search.index", "index/notes.tmp", "index/abcd.debuginfo",
		"index/" + keyOf(0) + ".index.bak", "index/sub/" + keyOf(0) + ".index", "debuginfod/debuginfod.sqlite", "debuginfod/abcd/debuginfo",
	} {
		others = append(others, plant(t, in(name), 1000, 100*day))
	}
	c.Trim()
	for path, want := range stays {
		if exists(path) != want {
			t.Errorf("%s: kept is not %v", path, want)
		}
	}
	if err := c.Clean(); err != nil {
		t.Error(err)
	}
	for path := range stays {
		if exists(path) {
			t.Errorf("cleaning left %s", path)
		}
	}
	for _, path := range others {
		if data, err := os.ReadFile(path); string(data) != string(make([]byte, 1000)) {
			t.Errorf("%s was changed: %v", path, err)
		}
	}
}

func TestWritesKeepTheLimitAndSeldomList(t *testing.T) {
	c := Cache{Dir: t.TempDir(), MaxSize: 2000}
	expired := plant(t, c.Path(keyOf(0), Seen), 0, 40*day)
	listings := 0
	for i := range 600 {
		put(t, c, c.Path(keyOf(i), Index), 10)
		if !exists(expired) {
			listings++
			plant(t, expired, 0, 40*day)
		}
		if i%7 == 0 && totalSize(c) > c.MaxSize {
			t.Fatalf("%d bytes after %d writes", totalSize(c), i+1)
		}
	}
	// The first write lists. The cache is full after 200, and a tenth of it is 20 entries.
	if listings < 2 || listings > 1+400/20 {
		t.Errorf("%d listings", listings)
	}
}

func TestFreshDownloadsOutlastAWrite(t *testing.T) {
	c := Cache{Dir: t.TempDir(), MaxSize: 10}
	old := plant(t, c.Path("01", Debuginfo), 20, time.Hour)
	fresh := plant(t, c.Path("02", Debuginfo), 20, time.Second)
	put(t, c, c.Path("03", Debuginfo), 20)
	if exists(old) || !exists(fresh) {
		t.Errorf("the cache has %v", c.Entries())
	}
	c.Trim()
	if exists(fresh) {
		t.Errorf("after Trim, the cache has %v", c.Entries())
	}
}

func TestMissesAreBoundedInNumber(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	limit := kinds[Miss].maxCount
	first := plant(t, c.Path(keyOf(0), Miss), 0, time.Hour)
	for i := range limit + 50 {
		if err := os.Link(first, c.Path(keyOf(i+1), Miss)); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Mark(keyOf(-1), Miss); err != nil || len(c.Entries()) != limit || !c.Marked(keyOf(-1), Miss) {
		t.Errorf("%d entries, %v", len(c.Entries()), err)
	}
}

func TestFailedWriteLeavesTheOldEntry(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	path := put(t, c, c.Path(keyOf(0), Index), 5)
	err := c.Write(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return io.ErrClosedPipe
	})
	if !errors.Is(err, io.ErrClosedPipe) || totalSize(c) != 5 {
		t.Errorf("%v, %v", err, c.Entries())
	}
}

func TestWritersShareACache(t *testing.T) {
	c := Cache{Dir: filepath.Join(t.TempDir(), "new"), MaxSize: 500}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 100 {
				put(t, c, c.Path(keyOf(i), Index), 10)
			}
		})
	}
	group.Wait()
	for _, e := range c.Entries() {
		if e.Kind != Index || e.Size != 10 {
			t.Errorf("%+v", e)
		}
	}
}
