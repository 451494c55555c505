package debuginfod

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

const (
	// progressStep is what a server must send within each timeout.
	progressStep = 100 << 10
	maxRedirects = 10
)

var (
	errNotFound = errors.New("the server does not have it")
	errStalled  = errors.New("the server sent less than 100 KB within the timeout")
	errTooLong  = errors.New("the download took too long")
)

// A passingError may not happen again.
type passingError struct{ error }

type sizeError struct{ limit int64 }

func (e *sizeError) Error() string { return fmt.Sprintf("the file has more than %d bytes", e.limit) }

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: parallelDownloads, IdleConnTimeout: time.Minute},
		CheckRedirect: checkRedirect,
	}
}

// checkRedirect lets headers go only to the server that they were meant for. Any of them may be a secret.
func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0].URL
	switch {
	case len(before) > maxRedirects:
		return errors.New("too many redirects")
	case first.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("the server redirects to an unencrypted address")
	case next.URL.Scheme != first.Scheme || next.URL.Host != first.Host:
		next.Header = http.Header{"User-Agent": {"profsym"}}
	}
	return nil
}

// A download is the getting of one file from one server.
type download struct {
	*Client
	settings settings
	server   *server
	key      key
	name     string
}

// run makes one request, and stores the answer if it is the right file.
func (d *download) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if d.settings.maxTime > 0 {
		defer time.AfterFunc(d.settings.maxTime, func() { cancel(errTooLong) }).Stop()
	}
	advanced := func() {}
	if d.settings.timeout > 0 {
		watchdog := time.AfterFunc(d.settings.timeout, func() { cancel(errStalled) })
		defer watchdog.Stop()
		advanced = func() { watchdog.Reset(d.settings.timeout) }
	}
	path, err := d.get(ctx, advanced)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return path, err
}

func (d *download) get(ctx context.Context, advanced func()) (string, error) {
	address := *d.server.base
	address.Path += d.key.urlPath()
	request := &http.Request{Method: http.MethodGet, URL: &address, Header: d.settings.headers.Clone()}
	if password, _ := address.User.Password(); address.User != nil && request.Header.Get("Authorization") == "" {
		request.SetBasicAuth(address.User.Username(), password)
	}
	address.User = nil
	response, err := d.http.Do(request.WithContext(ctx))
	if err != nil {
		var withURL *url.Error
		if errors.As(err, &withURL) {
			err = withURL.Err // the URL's query may be a secret
		}
		return "", &passingError{err}
	}
	defer response.Body.Close()
	total := number(response.Header.Get("X-Debuginfod-Size"), max(response.ContentLength, 0))
	switch status := response.StatusCode; {
	case status == http.StatusNotFound, status == http.StatusGone:
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can serve again
		return "", errNotFound
	case status == http.StatusNotAcceptable, status == http.StatusOK && total > d.settings.maxSize:
		return "", &sizeError{d.settings.maxSize}
	case status != http.StatusOK:
		err := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
		if status >= http.StatusInternalServerError {
			err = &passingError{err}
		}
		return "", err
	}
	return d.save(response.Body, total, advanced)
}

func (d *download) save(body io.Reader, total int64, advanced func()) (string, error) {
	content := bufio.NewReader(body)
	if head, err := content.Peek(8); err == nil { // a login page need not be read to its end
		if _, err := object.Parse("", head, object.Options{}); errors.Is(err, object.ErrNotObject) {
			return "", &wrongFileError{symbol.ParseError, "something that is not an ELF or Mach-O file"}
		}
	}
	file, err := d.store.create()
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := d.copy(file, content, total, advanced); err != nil {
		return "", err
	}
	// After a crash the name must not stand for a file with holes, which its build ID would not reveal.
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if err := verify(file.Name(), d.key.id); err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(file.Name()), d.key.fileName())
	if err := os.Rename(file.Name(), path); err != nil {
		return "", err
	}
	return path, nil
}

func (d *download) copy(file *os.File, content io.Reader, total int64, advanced func()) error {
	var done int64
	defer func() { d.options.Progress(d.name, done, done) }()
	for {
		n, err := io.CopyN(file, content, progressStep)
		var local *os.PathError
		switch done += n; {
		case done > d.settings.maxSize:
			return &sizeError{d.settings.maxSize}
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &local):
			return err
		case err != nil:
			return &passingError{fmt.Errorf("the download broke off: %w", err)}
		}
		if advanced(); done > total {
			total = 0
		}
		if done != total {
			d.options.Progress(d.name, done, total)
		}
	}
}
