package profsym_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/base/testenv"
)

func TestBundlesShareCachedDownloads(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	var downloads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/debuginfo") {
			http.NotFound(w, r)
			return
		}
		downloads.Add(1)
		http.ServeFile(w, r, testenv.Path("demo/symbols/raytrace.debug"))
	}))
	defer server.Close()
	options := profsym.Options{DebuginfodURLs: []string{server.URL}, CacheDir: t.TempDir(), Sysroot: t.TempDir()}
	for range 2 {
		s, err := profsym.New(options)
		if err != nil {
			t.Fatal(err)
		}
		result, err := s.Bundle(t.Context(), io.Discard, testenv.Path("demo/perf.data"))
		if err != nil || result.LineCoverage < 99 || len(result.Notes) > 0 || downloads.Load() != 1 {
			t.Errorf("got %+v and %v after %d downloads", result, err, downloads.Load())
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}
