package external

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/text"
)

// A pool bounds a tool's processes, and keeps those that are idle for later requests.
type pool struct {
	path    string
	size    int
	silence time.Duration
	slots   *semaphore.Weighted

	mu    sync.Mutex
	users int
	idle  []*process // the longest idle first
}

func newPool(path string, size int) *pool {
	return &pool{path: path, size: size, silence: maxSilence, slots: semaphore.NewWeighted(int64(size))}
}

// enter waits for the right to use one process at a time.
func (p *pool) enter(ctx context.Context) error {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users++
	return nil
}

func (p *pool) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	p.slots.Release(1)
}

// take returns an idle process that was started with these arguments, or else a new one.
func (p *pool) take(args []string) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.idle, func(q *process) bool { return slices.Equal(q.command.Args[1:], args) }); i >= 0 {
		found := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return found, nil
	}
	for len(p.idle)+p.users > p.size {
		p.idle[0].stop()
		p.idle = p.idle[1:]
	}
	return start(p.path, args)
}

func (p *pool) put(q *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, q)
}

func (p *pool) flush() {
	_ = p.slots.Acquire(context.Background(), int64(p.size)) // it fails only when the context ends
	defer p.slots.Release(int64(p.size))
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, q := range p.idle {
		q.stop()
	}
	p.idle = nil
}

type process struct {
	command    *exec.Cmd
	input      io.WriteCloser
	output     io.ReadCloser
	lines      lines
	complaints head
}

func start(path string, args []string) (*process, error) {
	p := &process{command: exec.Command(path, args...)}
	p.command.Env = append(os.Environ(), "DEBUGINFOD_URLS=", insideTool+"=1")
	p.command.Stderr = &p.complaints
	p.command.WaitDelay = 100 * time.Millisecond // a script's child may keep the pipe open
	var err error
	if p.input, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	if p.output, err = p.command.StdoutPipe(); err != nil {
		return nil, err
	}
	p.lines.scanner = bufio.NewScanner(p.output)
	p.lines.scanner.Buffer(nil, 16*limit.Line) // one line holds all the frames of an address
	return p, p.command.Start()
}

// interrupt makes reading and writing fail at once. Any goroutine may call it.
func (p *process) interrupt() {
	_ = p.command.Process.Kill() // it may have ended already
	p.input.Close()
	p.output.Close()
}

func (p *process) stop() {
	p.interrupt()
	_ = p.command.Wait() // the state says how it ended
}

// lastWords describes how a stopped process ended.
func (p *process) lastWords() string {
	words := p.command.ProcessState.String()
	if line, _, _ := strings.Cut(strings.TrimSpace(string(p.complaints)), "\n"); line != "" {
		words += ": " + text.Printable(line)
	}
	return words
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const size = 300
	*h = append(*h, p[:min(len(p), size-len(*h))]...)
	return len(p), nil
}

var (
	errEnded   = errors.New("it ended")
	errEndless = errors.New("it gave an answer without end")
)

// lines is a tool's output, with one line of lookahead.
type lines struct {
	scanner *bufio.Scanner
	again   bool
}

func (l *lines) next() (string, error) {
	if !l.again && !l.scanner.Scan() {
		if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return "", errEndless
		}
		return "", errEnded
	}
	l.again = false
	return l.scanner.Text(), nil
}

func (l *lines) unread() { l.again = true }

// A refusal is a tool's orderly word that it cannot read a binary.
type refusal struct{ message string }

func (r *refusal) Error() string { return text.Printable(r.message) }

func unexpected(line string) error {
	return fmt.Errorf("it gave the unexpected answer %.80q", line)
}
