package debuginfod

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// maxFailures is how many requests may fail, with no download between them, before a server is given up.
	maxFailures = 3
	// restTime is how long a server that was given up is left alone.
	restTime = 10 * time.Minute
	// A request that brings no file wastes the time that it takes beyond this part of the timeout.
	fairShare = 90
)

// A server is one URL, and how it has behaved.
type server struct {
	base     *url.URL // nil if the URL is not valid
	name     string   // the URL without credentials, for messages
	identity string   // safe in a file name
	announce sync.Once

	mu       sync.Mutex
	failures int
	wasted   time.Duration
	givenUp  time.Time
	reason   string
}

func newServer(index int, address string) *server {
	if !strings.Contains(address, "://") {
		address = "http://" + address // as elfutils reads it
	}
	// A URL that does not parse is not shown, since there is no telling which part is a password.
	s := &server{name: fmt.Sprintf("(debuginfod URL %d)", index+1)}
	base, err := url.Parse(address)
	if err == nil && base.Host != "" && (base.Scheme == "http" || base.Scheme == "https") && !strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") {
		base.Path, base.RawPath = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/buildid"), ""
		s.base, s.name = base, (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String()
	}
	sum := sha256.Sum256([]byte(s.name))
	s.identity = hex.EncodeToString(sum[:8])
	return s
}

// usable returns why the server is not to be asked, or nil.
func (s *server) usable() error {
	if s.base == nil {
		return errors.New("not a valid http or https URL")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reason != "" && time.Since(s.givenUp) < restTime {
		return errors.New("not asked, after " + s.reason)
	}
	return nil
}

// record takes note of how a request ended, so that a bad server costs one wait and not one for each binary.
func (s *server) record(err error, took, patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tooLarge *sizeError
	var local *os.PathError
	switch {
	case err == nil:
		s.failures, s.wasted = 0, 0
		return
	case errors.As(err, &local):
		return
	case !errors.Is(err, errNotFound) && !errors.As(err, &tooLarge):
		s.failures++
	}
	switch s.wasted += max(0, took-patience/fairShare); {
	case errors.Is(err, errStalled):
		s.reason = "an earlier request timed out"
	case s.failures >= maxFailures:
		s.reason = fmt.Sprintf("%d requests failed; the last: %v", maxFailures, err)
	case s.wasted >= patience:
		s.reason = fmt.Sprintf("more than %v of waiting brought no file", patience)
	default:
		return
	}
	s.failures, s.wasted, s.givenUp = 0, 0, time.Now()
}
