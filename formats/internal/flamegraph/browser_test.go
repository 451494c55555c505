package flamegraph

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
)

const markup = `</script><img onerror=document.title=1 src=x><!--{{data}}/*script*/`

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
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func open(browser context.Context, t testing.TB, p *model.Profile) tab {
	options := modeltest.WriteOptions(t)
	options.Title, options.Coverage = markup, []string{"95% of frames have names", "libz.so: " + markup}
	var page strings.Builder
	if err := Write(&page, p, options); err != nil {
		t.Fatal(err)
	}
	path := testenv.Write(t, filepath.Join(t.TempDir(), "page.html"), []byte(page.String()))
	b := tab{t, browser}
	b.do(chromedp.EmulateViewport(1200, 700), chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()))
	b.eval(`window.failures = []; addEventListener("error", (e) => failures.push(e.message))`)
	t.Cleanup(func() { b.expect("failures", "") })
	return b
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

// example is drawn, by samples, as
//
//	row 1  app     0 to 100%
//	row 2  main    0 to 100%
//	row 3  parse   0 to 60%                       markup 60 to 85%   draw (JIT) 85 to 95%   unknown 95 to 100%
//	row 4  parse   0 to 40%, hash (inlined) to 60%   read (kernel) 60 to 85%
func example() *model.Profile {
	s := modeltest.NewStacker()
	s.Add("app", []string{"main@5", "parse@10", "parse@11"}, 40, 1e6)
	s.Add("app", []string{"main@5", "parse@12+hash@3"}, 20, 1e6)
	s.Add("app", []string{"main@6", markup, "k:read"}, 25, 1e6)
	s.Add("app", []string{"main@6", "j:draw"}, 10, 6e6)
	s.Add("app", []string{"main@6", "?"}, 5, 1e6)
	return s.Profile
}

const (
	outerParse = "parse app 60.0% 60 total 0.00% 0 self 40.0% 40 /src/parse.c:10 20.0% 20 /src/parse.c:12"
	hash       = "hash inlined · app 20.0% 20 total 20.0% 20 self 20.0% 20 /src/hash.c:3"
	read       = "read kernel 25.0% 25 total 25.0% 25 self"
)

func TestPage(t *testing.T) {
	browser := startBrowser(t)
	for _, c := range []struct {
		name string
		test func(tab)
	}{
		{"names are text", namesAreText}, {"zoom", zoom}, {"search", search}, {"bottom up", bottomUp},
		{"sample type", sampleType}, {"keyboard", keyboard}, {"colours", colours},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(open(browser, t, example())) })
	}
	t.Run("empty", func(t *testing.T) {
		b := open(browser, t, model.NewBuilder().Profile)
		b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowLeft + kb.Enter + "b/x"))
		b.expect(`[$("empty").hidden, $("total").textContent]`, "false,0 samples")
	})
	t.Run("deep", func(t *testing.T) {
		s := modeltest.NewStacker()
		s.Add("", append(strings.Fields(strings.Repeat("recurse ", 20_000)), "leaf"), 1)
		b := open(browser, t, s.Profile)
		b.do(press("/"), chromedp.KeyEvent("leaf"+kb.Enter))
		b.expectTooltip("leaf app 100.0% 1 total 100.0% 1 self")
		b.expect(`$("graph").scrollTop > 399000 && $("canvas").height < innerHeight`, "true")
	})
}

func namesAreText(b tab) {
	b.expectAt(3, 70, markup+" app 25.0% 25 total 0.00% 0 self")
	b.expect(`[document.images.length, document.title]`, "0,"+markup+" · flame graph")
	b.expect(`$("coverage").innerText`, "95% of frames have names\nlibz.so: "+markup)
	b.expect(`performance.getEntriesByType("resource").length`, "0")
}

func zoom(b tab) {
	b.expectAt(3, 30, outerParse)
	b.expectAt(4, 80, read)
	b.do(chromedp.MouseClickXY(b.point(3, 30)))
	b.expectAt(4, 80, hash)
	b.expectAt(3, 99, outerParse)
	b.do(chromedp.Click(chromedp.CSS("#reset")))
	b.expectAt(4, 80, read)
	b.expectAt(4, 90, "")
}

func search(b tab) {
	plain := b.colourAt(3, 30)
	// parse calls itself, and its samples count once.
	for query, want := range map[string]string{"PARSE": "60.0%", "^(hash|draw)$": "30.0%", "[libz": "5.0%", "<img": "25.0%", "none": "0.00%"} {
		b.do(press("/"), chromedp.KeyEvent(query))
		b.expect(`$("matched").textContent`, want+" matched")
		if b.colourAt(3, 30) == plain {
			b.Errorf("searching for %s changes no colour", query)
		}
		b.do(chromedp.KeyEvent(kb.Escape))
	}
	b.expect(`$("matched").textContent`, "")
}

func bottomUp(b tab) {
	b.do(chromedp.Click(chromedp.CSS("#bottom-up")))
	b.expectAt(1, 20, "parse app 40.0% 40 self 40.0% 40 /src/parse.c:11")
	b.expectAt(1, 50, "read kernel 25.0% 25 self")
	b.expectAt(2, 75, "parse app 20.0% 20 through this caller 20.0% 20 /src/parse.c:12")
}

func sampleType(b tab) {
	b.expect(`$("total").textContent`, "100 samples")
	b.do(chromedp.SendKeys(chromedp.CSS("#column"), kb.ArrowDown))
	b.expect(`$("total").textContent`, "10.0 ms cpu")
	b.expectAt(3, 30, "draw JIT code 60.0% 6.00 ms total 60.0% 6.00 ms self")
}

func keyboard(b tab) {
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + kb.ArrowDown))
	b.expectTooltip(outerParse)
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowRight + kb.ArrowRight))
	b.expectTooltip(read)
	b.expect(`$("spoken").textContent`, "read, 25.0%")
	b.do(chromedp.KeyEvent(kb.ArrowLeft + kb.ArrowUp + kb.Enter))
	b.expectAt(4, 80, hash)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.expectAt(4, 80, read)
	b.do(chromedp.KeyEvent("b"))
	b.expect(`$("bottom-up").ariaPressed`, "true")
}

func colours(b tab) {
	seen := map[string]bool{}
	for range 2 {
		seen[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
		for _, colour := range []string{b.colourAt(3, 30), b.colourAt(4, 50), b.colourAt(4, 70), b.colourAt(3, 90), b.colourAt(3, 97)} {
			seen[colour] = true
		}
		b.do(chromedp.Click(chromedp.CSS("#theme")))
	}
	if len(seen) != 12 {
		b.Errorf("the background and five kinds of frame in two themes have only the colours %v", seen)
	}
}

// BenchmarkPage times the page's reactions, painting included, on a tree of more than 100,000 nodes.
func BenchmarkPage(b *testing.B) {
	page := open(startBrowser(b), b, modeltest.LargeStacks(20_000))
	b.Log(page.eval("profile.size"), "nodes")
	for _, c := range []struct{ name, script string }{
		{"top-down", `show(0, false)`},
		{"zoom", `zoom(graph.zoomed === view.root ? graph.rows[6][0] : view.root)`},
		{"search", `$("search").value = "step0.1"; search()`},
		{"bottom-up", `show(0, true)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				page.eval(c.script + `; $("canvas").getContext("2d").getImageData(0, 0, 1, 1)`)
			}
		})
	}
}
