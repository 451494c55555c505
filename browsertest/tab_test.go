// Package browsertest drives the flame graph's page in headless Chromium.
package browsertest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/base/testenv"
)

const (
	markup = `</script><img onerror=document.title=1 src=x><!--{{data}}/*script*/`
	title  = `<img src=x>`
)

// A tab is a page in headless Chromium.
type tab struct {
	testing.TB
	ctx context.Context
}

func startBrowser(t testing.TB) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("disable-quic", true),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

// writePage converts a profile as a user of the library would, and returns the page's address.
func writePage(t testing.TB, p *profile.Profile) string {
	var input, page bytes.Buffer
	if err := p.WriteUncompressed(&input); err != nil {
		t.Fatal(err)
	}
	read, err := formats.Read(t.Context(), title, &input, formats.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	report := append([]string{"95% of frames have names"}, slices.Repeat([]string{"libz.so: " + markup}, 3)...)
	if err := read.Write(t.Context(), &page, formats.WriteOptions{Format: formats.Flamegraph, Coverage: report}); err != nil {
		t.Fatal(err)
	}
	path := testenv.Write(t, filepath.Join(t.TempDir(), "page.html"), page.Bytes())
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}

func open(browser context.Context, t testing.TB, p *profile.Profile) tab {
	b := tab{t, browser}
	b.do(chromedp.EmulateViewport(1200, 700), chromedp.Navigate(writePage(t, p)))
	b.watchErrors()
	t.Cleanup(func() { b.expect("failures", "") })
	return b
}

func (b tab) watchErrors() {
	b.eval(`window.failures ??= []; addEventListener("error", (e) => failures.push(e.message))`)
}

// visit loads an address afresh, as someone would who was sent it.
func (b tab) visit(address string) {
	b.Helper()
	b.expect("failures", "")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	b.watchErrors()
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) eval(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("String((0, eval)(%q))", script)))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return result
}

func (b tab) expect(script, want string) {
	b.Helper()
	if got := b.eval(script); got != want {
		b.Errorf("%s is %q, want %q", script, got, want)
	}
}

// await is expect for what the page does in its own time.
func (b tab) await(script, want string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); b.eval(script) != want && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	b.expect(script, want)
}

// words is a script for the text that the elements of a CSS selector show, with "|" between them.
func words(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.trim().split(/\s+/).join(" ")).join("|")`, selector)
}

func (b tab) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// search replaces the text in the search field.
func (b tab) search(text string) {
	b.Helper()
	b.eval(`$("search").select()`)
	b.do(chromedp.Focus(chromedp.CSS("#search")), chromedp.KeyEvent(text))
}

// press sends a shortcut. KeyEvent would also type its character, although the page cancels the key.
func press(key string) chromedp.Action[chromedp.Void] {
	return func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: key})
		return chromedp.Void{}, err
	}
}

// point returns the middle of a row at a percentage of the graph's width.
func (b tab) point(row int, percent float64) (x, y float64) {
	var left, top, width float64
	if _, err := fmt.Sscan(b.eval(`{ const r = $("sheet").getBoundingClientRect(); [r.left, r.top, r.width].join(" ") }`), &left, &top, &width); err != nil {
		b.Fatal(err)
	}
	return left + width*percent/100, top + 20*float64(row) + 10
}

// expectAt points at a place and checks the words of the tooltip.
func (b tab) expectAt(row int, percent float64, want string) {
	b.Helper()
	x, y := b.point(row, percent)
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.expectTooltip(want)
}

func (b tab) expectTooltip(want string) {
	b.Helper()
	b.expect(`$("tooltip").hidden ? "" : $("tooltip").innerText.trim().split(/\s+/).join(" ")`, want)
}

func (b tab) colourAt(row int, percent float64) string {
	return b.eval(fmt.Sprintf(`$("canvas").getContext("2d").getImageData($("canvas").width * %f / 100, %d * 20 + 1, 1, 1).data`, percent, row))
}

// awaitPage waits until the page at an address has loaded. Scripts may fail while it does.
func (b tab) awaitPage(address string) {
	b.Helper()
	loaded := chromedp.Evaluate[bool](fmt.Sprintf(`location.href === %q && document.readyState === "complete"`, address))
	for b.ctx.Err() == nil {
		if done, _ := chromedp.Run(b.ctx, loaded); done {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	b.watchErrors()
}
