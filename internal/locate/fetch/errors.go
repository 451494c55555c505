package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// The errors that a [Failure] may wrap, besides those of a request's checks.
var (
	ErrNotFound   = errors.New("the server does not have it")
	ErrStalled    = errors.New("the server sent less than 100 KB within the timeout")
	ErrTooLong    = errors.New("the download took too long")
	ErrTooLarge   = errors.New("the file is too large")
	ErrBusy       = errors.New("the server is busy")
	ErrOverloaded = errors.New("not asked: too many other files are waiting for servers")
	ErrStorage    = errors.New("the download cannot be stored")
)

// A temporaryError may not happen again.
type temporaryError struct{ error }

// A busyError is an answer of 429, 502, 503 or 504.
type busyError struct {
	error
	retryAfter time.Duration // 0 if the server did not say
}

func (e busyError) Unwrap() error { return ErrBusy }

// A refusal is our own reason not to go on with a request.
type refusal string

func (e refusal) Error() string { return string(e) }

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: it has more than %d bytes", ErrTooLarge, limit)
}

func storageError(err error) error { return fmt.Errorf("%w: %w", ErrStorage, err) }

func statusText(status int) string { return fmt.Sprintf("%d %s", status, http.StatusText(status)) }

// networkError puts an error of net/http into fixed words. Its own may quote a URL, a Location header
// or any other bytes from the server, and those may repeat the secrets of the request.
func networkError(err error) error {
	if ours, ok := errors.AsType[refusal](err); ok {
		return ours
	}
	return temporaryError{errors.New(describe(err))}
}

func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host name cannot be resolved"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the server's TLS certificate is signed by an unknown authority"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the server's TLS certificate has expired or is not valid for it"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		return operation.Err.Error() // the name of a TLS alert
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return "the server speaks http, not https"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed the connection before the end"
	}
	return "the server gave no valid HTTP answer, or redirects to an invalid address"
}
