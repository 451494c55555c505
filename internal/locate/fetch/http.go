package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	userAgent    = "profsym"
	maxRedirects = 10
)

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			OnProxyConnectResponse: checkProxy,
			MaxIdleConnsPerHost:    parallelDownloads,
			IdleConnTimeout:        time.Minute,
		},
		CheckRedirect: checkRedirect,
	}
}

func checkProxy(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return refusal("the proxy answered " + statusText(response.StatusCode))
	}
	return nil
}

// checkRedirect lets headers go only to the server that they were meant for. Any of them may be a secret.
func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0].URL
	switch {
	case len(before) > maxRedirects:
		return refusal("too many redirects")
	case before[len(before)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return refusal("the server redirects to an unencrypted address")
	case next.URL.Scheme != first.Scheme || next.URL.Host != first.Host:
		next.Header = http.Header{"User-Agent": {userAgent}}
	}
	return nil
}

func newRequest(ctx context.Context, base url.URL, path string, headers http.Header) *http.Request {
	request := &http.Request{Method: http.MethodGet, URL: &base, Header: http.Header{"User-Agent": {userAgent}}}
	for name, values := range headers {
		request.Header[name] = values
	}
	if base.User != nil && request.Header.Get("Authorization") == "" {
		password, _ := base.User.Password()
		request.SetBasicAuth(base.User.Username(), password)
	}
	request.URL.User = nil
	request.URL.Path += path
	return request.WithContext(ctx)
}

// checkStatus returns why a response has no file, or nil.
func checkStatus(response *http.Response, maxSize int64) error {
	status := response.StatusCode
	if status == http.StatusOK {
		return nil
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can serve again
	answered := "the server answered " + statusText(status)
	switch {
	case status == http.StatusNotFound, status == http.StatusGone:
		return ErrNotFound
	case status == http.StatusNotAcceptable, status == http.StatusRequestEntityTooLarge:
		return tooLarge(maxSize)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable,
		status == http.StatusBadGateway, status == http.StatusGatewayTimeout: // what a proxy says while its server restarts
		wait := retryAfter(response.Header)
		if wait > 0 {
			answered += fmt.Sprintf(", and asked to wait %v", wait.Round(time.Second))
		}
		return busyError{errors.New(answered), wait}
	case status >= http.StatusInternalServerError:
		return temporaryError{errors.New(answered)}
	}
	return errors.New(answered)
}

// retryAfter reads Retry-After, which is seconds or a date (RFC 9110, section 10.2.3).
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock need not agree with ours
	if err != nil {
		now = time.Now()
	}
	return max(date.Sub(now), 0)
}
