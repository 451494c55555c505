package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	// maxFailures is how many files may fail, with no download between them, before a server is left alone.
	maxFailures = 3
	// A request that brings no file wastes the time that it takes beyond this part of the timeout.
	fairShare = 90
	// A server is left alone for restFactor times as long as it wasted, within these bounds.
	restFactor = 10
	minRest    = 30 * time.Second
	maxRest    = 10 * time.Minute
	// maxRetryAfter keeps one wrong header from ending the use of a server for good.
	maxRetryAfter = time.Hour

	// Requests that bring no file are paced: missBurst at once, then one in each missInterval.
	missBurst    = 1000
	missInterval = 50 * time.Millisecond
)

// A server is one URL, and how it has behaved.
type server struct {
	base     *url.URL // nil if the URL is not valid
	name     string   // the URL without user info and query, for messages
	identity string   // whatever in the URL may choose among stores; never shown
	announce sync.Once

	mu          sync.Mutex
	pausedUntil time.Time // it said that it is busy
	paidUntil   time.Time // when all the misses so far will have had their missInterval
	failures    int
	wasted      time.Duration
	restsUntil  time.Time
	restReason  error
}

func newServer(index int, address string) *server {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	// An "@" after the host is a password that has ended the host early.
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") {
		return &server{name: fmt.Sprintf("(server URL %d)", index+1)} // there is no telling which part is a secret
	}
	base.Path = strings.TrimRight(base.Path, "/")
	base.RawPath = ""
	name := (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String()
	return &server{base: base, name: name, identity: name + " " + base.User.Username() + " " + base.RawQuery}
}

// awaitTurn waits until the server may be asked, or returns why it is not to be.
func (s *server) awaitTurn(ctx context.Context) error {
	if s.base == nil {
		return errors.New("not a valid http or https URL")
	}
	for ctx.Err() == nil {
		wait, err := s.untilTurn()
		if err != nil || wait <= 0 {
			return err
		}
		sleep(ctx, wait)
	}
	return ctx.Err()
}

func (s *server) untilTurn() (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.restsUntil) {
		return 0, s.restReason
	}
	return max(time.Until(s.pausedUntil), time.Until(s.paidUntil.Add(-missBurst*missInterval))), nil
}

// pause holds back every request to a busy server.
func (s *server) pause(duration time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if longer := duration - max(time.Until(s.pausedUntil), 0); longer > 0 {
		s.wasted += longer
		s.pausedUntil = time.Now().Add(duration)
	}
}

// recordRequest counts what one request has cost.
func (s *server) recordRequest(err error, took, patience time.Duration) {
	if err == nil || errors.Is(err, ErrStorage) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasted += max(0, took-patience/fairShare)
	s.paidUntil = time.Now().Add(max(time.Until(s.paidUntil), 0) + missInterval)
}

// recordOutcome takes note of how the last try for a file ended, so that a bad server costs one wait
// and not one for each binary.
func (s *server) recordOutcome(err error, patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.failures = 0
		s.wasted = 0
		return
	case errors.Is(err, ErrStorage):
		return
	case !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrTooLarge):
		s.failures++
	}
	rest := min(max(restFactor*s.wasted, minRest), maxRest)
	busy, _ := errors.AsType[busyError](err)
	switch {
	case busy.retryAfter > 0:
		s.rest(max(min(busy.retryAfter, maxRetryAfter), rest), fmt.Errorf("not asked, after %w", err))
	case errors.Is(err, ErrStalled):
		s.rest(rest, errors.New("not asked, after an earlier request timed out"))
	case s.failures >= maxFailures:
		s.rest(rest, fmt.Errorf("not asked, after %d requests failed; the last: %s", maxFailures, err.Error()))
	case s.wasted >= patience:
		s.rest(rest, fmt.Errorf("not asked, after more than %v of waiting brought no file", patience))
	}
}

func (s *server) rest(duration time.Duration, reason error) {
	if duration > time.Until(s.restsUntil) {
		s.restsUntil = time.Now().Add(duration)
		s.restReason = reason
	}
	s.failures = 0
	s.wasted = 0
}
