package fetch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/profsym/profsym/internal/locate/cache"
)

const (
	// progressStep is what a server must send within each timeout.
	progressStep = 100 << 10
	// The first pause after each kind of failure. It doubles with every try.
	failurePause = 100 * time.Millisecond
	busyPause    = 250 * time.Millisecond
	busyRetries  = 6
)

// A download is the getting of one file from one URL.
type download struct {
	Request
	client  *Client
	server  *server
	urlPath string
	best    candidate // replaced if the server's file is better

	bypassCache bool // the cache has failed to take the file
	failures    int64
	busyAnswers int64
}

// run asks until the server gives an answer that asking again would not change, or the limits are reached.
func (d *download) run(ctx context.Context) error {
	var deadline time.Time
	for {
		if err := d.server.awaitTurn(ctx); err != nil {
			return err
		}
		d.server.announce.Do(func() { d.client.options.Announce(d.server.name) })
		start := time.Now()
		if deadline.IsZero() {
			deadline = start.Add(d.Settings.maxPause())
		}
		err := d.try(ctx)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		d.server.recordRequest(err, time.Since(start), d.Settings.patience())
		if !d.prepareRetry(ctx, err, time.Until(deadline)) {
			d.server.recordOutcome(err, d.Settings.patience())
			return err
		}
	}
}

// prepareRetry reports whether to ask again after an error, and arranges the pause before that.
func (d *download) prepareRetry(ctx context.Context, err error, timeLeft time.Duration) bool {
	if errors.Is(err, ErrStorage) && !d.bypassCache {
		d.bypassCache = true
		return true
	}
	if busy, ok := errors.AsType[busyError](err); ok {
		pause := max(busyPause<<d.busyAnswers, busy.retryAfter)
		d.busyAnswers++
		retry := d.Settings.Retries > 0 && d.busyAnswers <= busyRetries && pause <= timeLeft
		if retry {
			d.server.pause(pause)
		}
		return retry
	}
	if _, ok := errors.AsType[temporaryError](err); ok {
		pause := failurePause << d.failures
		d.failures++
		if d.failures > d.Settings.Retries || pause > timeLeft {
			return false
		}
		sleep(ctx, pause)
		return true
	}
	return false
}

// try makes one request within the time limits.
func (d *download) try(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if d.Settings.MaxTime > 0 {
		defer time.AfterFunc(d.Settings.MaxTime, func() { cancel(ErrTooLong) }).Stop()
	}
	advanced := func() {}
	if d.Settings.Timeout > 0 {
		watchdog := time.AfterFunc(d.Settings.Timeout, func() { cancel(ErrStalled) })
		defer watchdog.Stop()
		advanced = func() { watchdog.Reset(d.Settings.Timeout) }
	}
	err := d.get(ctx, advanced)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (d *download) get(ctx context.Context, advanced func()) error {
	d.client.requests.Add(1)
	response, err := d.client.http.Do(newRequest(ctx, *d.server.base, d.urlPath, d.Settings.Headers))
	if err != nil {
		return networkError(err)
	}
	defer response.Body.Close()
	if err := checkStatus(response, d.Settings.MaxSize); err != nil {
		return err
	}
	announced, _ := strconv.ParseInt(response.Header.Get(d.Settings.SizeHeader), 10, 64) // 0 if there is none
	total := max(announced, response.ContentLength, 0)
	if total > d.Settings.MaxSize {
		return tooLarge(d.Settings.MaxSize)
	}
	body := bufio.NewReader(response.Body)
	head, err := body.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return networkError(err)
	}
	if err := d.CheckHead(head); err != nil {
		return err
	}
	var content io.Reader = body
	if d.Unpack != nil {
		content, err = d.Unpack(head, body)
		if err != nil {
			return err
		}
	}
	file, err := d.client.store.create(d.entry(), d.bypassCache)
	if err != nil {
		return storageError(err)
	}
	defer file.Discard()
	if err := d.copy(file, content, total, advanced); err != nil {
		return err
	}
	return d.keepIfBetter(file)
}

func (d *download) copy(file io.Writer, content io.Reader, total int64, advanced func()) error {
	var done int64
	defer func() { d.client.options.Progress(d.Name, done, done) }()
	for {
		n, err := io.CopyN(storageWriter{file}, content, progressStep)
		done += n
		d.client.bytes.Add(n)
		switch {
		case done > d.Settings.MaxSize:
			return tooLarge(d.Settings.MaxSize)
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, ErrStorage):
			return err
		case err != nil:
			return networkError(err)
		}
		advanced()
		if done > total {
			total = 0
		}
		if done != total {
			d.client.options.Progress(d.Name, done, total)
		}
	}
}

// A storageWriter tells the disk's errors apart from the network's.
type storageWriter struct{ file io.Writer }

func (w storageWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		err = storageError(err)
	}
	return n, err
}

func (d *download) keepIfBetter(file *cache.File) error {
	// After a crash the name must not stand for a file with holes, which its build ID would not reveal.
	if err := file.Sync(); err != nil {
		return storageError(err)
	}
	quality, err := d.client.judge(d.Request, file.Name(), true)
	if err != nil {
		return err
	}
	if quality < Complete { // it must not replace what another process has fetched meanwhile
		d.best = d.client.kept(d.Request)
	}
	if quality > d.best.quality {
		if err := d.client.store.commit(file); err != nil {
			return storageError(err)
		}
		d.best = candidate{file.Path(), quality}
	}
	if quality == Complete {
		d.client.store.unmark(hasDamagedCopy(d.Request))
	}
	d.client.downloads.Add(1)
	return nil
}

// sleep returns early if the context ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
