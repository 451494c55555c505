package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/profsym/profsym/internal/base/text"
)

// A console is standard error: messages, and on a terminal one line of progress below them.
type console struct {
	file           *os.File
	verbose, quiet bool

	mu      sync.Mutex
	status  string
	timer   *time.Timer // set while a redraw is due
	showing bool
	muted   bool // no progress: it is not a terminal, or the terminal is taken
}

const (
	// progressDelay keeps a short run from flickering.
	progressDelay = 300 * time.Millisecond
	redrawEvery   = 100 * time.Millisecond
)

func newConsole(file *os.File) *console {
	return &console{file: file, muted: !isTerminal(file) || os.Getenv("TERM") == "dumb"}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// terminalWidth returns a terminal's columns, and 0 for any other file.
func terminalWidth(file *os.File) int {
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// progress replaces the line of progress.
func (c *console) progress(status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
	if c.muted || c.quiet || c.timer != nil {
		return
	}
	delay := progressDelay
	if c.showing {
		delay = redrawEvery
	}
	c.timer = time.AfterFunc(delay, c.draw)
}

func (c *console) draw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = nil
	if c.status == "" || c.muted {
		return
	}
	line := []rune(text.Printable(c.status) + " ...")
	if width := terminalWidth(c.file); width > 1 {
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprint(c.file, "\r\x1b[K", string(line))
	c.showing = true
}

// write takes the line of progress away and prints lines in its place.
func (c *console) write(lines ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.showing {
		fmt.Fprint(c.file, "\r\x1b[K")
	}
	c.showing = false
	c.status = ""
	for _, line := range lines {
		fmt.Fprintln(c.file, text.Printable(line))
	}
}

func (c *console) clear() { c.write() }

// close ends progress for good.
func (c *console) close() {
	c.mu.Lock()
	c.muted = true
	c.mu.Unlock()
	c.clear()
}

// say prints what --quiet suppresses.
func (c *console) say(lines ...string) {
	if !c.quiet {
		c.write(lines...)
	}
}

func (c *console) notify(message string) { c.say("profsym: " + message) }

func (c *console) fail(err error) { c.write("profsym: " + strings.ReplaceAll(err.Error(), "\n", "; ")) }
