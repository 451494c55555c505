package debuginfod

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/locate/fetch"
)

const (
	defaultTimeout = 90 * time.Second
	defaultMaxTime = 30 * time.Minute // elfutils has none, which would let a trickle go on for days
	defaultMissAge = 10 * time.Minute
	defaultRetries = 2
	maxRetries     = 10
)

// settings are what elfutils' variables ask for; see debuginfod-client-config(7).
type settings struct {
	fetch.Settings
	elfutilsCache string // may be empty
}

// Limits returns the limits on a download, which hold for symbol servers too. It has no headers, which may be secrets.
func Limits(getenv func(string) string) fetch.Settings {
	return fetch.Settings{
		Timeout: seconds(getenv("DEBUGINFOD_TIMEOUT"), defaultTimeout),
		MaxTime: seconds(getenv("DEBUGINFOD_MAXTIME"), defaultMaxTime),
		MaxSize: cmp.Or(number(getenv("DEBUGINFOD_MAXSIZE"), 0), limit.Decompressed),
		Retries: min(number(getenv("DEBUGINFOD_RETRY_LIMIT"), defaultRetries), maxRetries),
		MissAge: defaultMissAge,
	}
}

// readSettings fails only over the file of headers, and returns the other settings even then.
func readSettings(getenv func(string) string) (settings, error) {
	s := settings{Settings: Limits(getenv), elfutilsCache: elfutilsCache(getenv)}
	s.Headers = http.Header{}
	s.SizeHeader = "X-Debuginfod-Size"
	if s.elfutilsCache != "" {
		control, _ := os.ReadFile(filepath.Join(s.elfutilsCache, "cache_miss_s")) // there may be none
		s.MissAge = seconds(string(control), defaultMissAge)
	}
	if s.MaxSize != limit.Decompressed {
		s.Headers.Set("X-Debuginfod-Maxsize", strconv.FormatInt(s.MaxSize, 10))
	}
	if path := getenv("DEBUGINFOD_HEADERS_FILE"); path != "" {
		return s, readHeaders(path, s.Headers)
	}
	return s, nil
}

func number(value string, unset int64) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return unset
	}
	return max(n, 0)
}

func seconds(value string, unset time.Duration) time.Duration {
	const year = 365 * 24 * 3600
	n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil {
		return unset
	}
	return time.Duration(min(max(n, 0), year) * float64(time.Second))
}

func elfutilsCache(getenv func(string) string) string {
	if path := getenv("DEBUGINFOD_CACHE_PATH"); path != "" {
		return path
	}
	caches := getenv("XDG_CACHE_HOME")
	if home := getenv("HOME"); home != "" {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old
		}
		caches = cmp.Or(caches, filepath.Join(home, ".cache"))
	}
	if caches == "" {
		return ""
	}
	return filepath.Join(caches, "debuginfod_client")
}

// readHeaders adds the file's headers. An error never quotes a line, which may hold a secret.
func readHeaders(path string, headers http.Header) error {
	file, err := os.Open(path) // the user's own, and may be a pipe
	if err != nil {
		return err
	}
	defer file.Close()
	lines := text.Lines(file)
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || name == "" || strings.ContainsAny(name, " \t") {
			return fmt.Errorf("line %d is not of the form Name: value", n)
		}
		headers.Add(name, strings.TrimSpace(value))
	}
	return lines.Err()
}
