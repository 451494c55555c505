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
)

const (
	defaultTimeout = 90 * time.Second
	defaultMaxTime = 30 * time.Minute // elfutils has none, which would let a trickle go on for days
	defaultMissAge = 10 * time.Minute
	defaultRetries = 2
	maxRetries     = 10
)

// settings are what elfutils' variables ask for; see debuginfod-client-config(7). A time of 0 is no limit.
type settings struct {
	timeout       time.Duration // for each progressStep
	maxTime       time.Duration // for a whole file
	maxSize       int64
	retries       int64
	headers       http.Header
	elfutilsCache string // may be empty
	missAge       time.Duration
}

// patience returns how much waiting for nothing a server may cause.
func (s *settings) patience() time.Duration { return cmp.Or(s.timeout, defaultMaxTime) }

func readSettings(getenv func(string) string) (settings, error) {
	s := settings{
		timeout:       seconds(getenv("DEBUGINFOD_TIMEOUT"), defaultTimeout),
		maxTime:       seconds(getenv("DEBUGINFOD_MAXTIME"), defaultMaxTime),
		maxSize:       cmp.Or(number(getenv("DEBUGINFOD_MAXSIZE"), 0), limit.Decompressed),
		retries:       min(number(getenv("DEBUGINFOD_RETRY_LIMIT"), defaultRetries), maxRetries),
		headers:       http.Header{"User-Agent": {"profsym"}},
		elfutilsCache: elfutilsCache(getenv),
		missAge:       defaultMissAge,
	}
	if s.elfutilsCache != "" {
		control, _ := os.ReadFile(filepath.Join(s.elfutilsCache, "cache_miss_s")) // there may be none
		s.missAge = seconds(string(control), defaultMissAge)
	}
	if s.maxSize != limit.Decompressed {
		s.headers.Set("X-Debuginfod-Maxsize", strconv.FormatInt(s.maxSize, 10))
	}
	if path := getenv("DEBUGINFOD_HEADERS_FILE"); path != "" {
		if err := readHeaders(path, s.headers); err != nil {
			return s, fmt.Errorf("DEBUGINFOD_HEADERS_FILE: %w", err)
		}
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
		if http.CanonicalHeaderKey(name) == "User-Agent" {
			headers.Del(name)
		}
		headers.Add(name, strings.TrimSpace(value))
	}
	return lines.Err()
}
