package browsertest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/pprof/profile"
)

func TestPage(t *testing.T) {
	heap := flat(map[string]int64{"main;grow;malloc": 1_048_500})
	heap.SampleType[0] = &profile.ValueType{Type: "inuse_space", Unit: "bytes"}
	heap.DefaultSampleType = "inuse_space"
	heap.DropFrames = "("
	many := map[string]int64{}
	for i := range 450 {
		many[fmt.Sprint("f", i)] = int64(i + 1)
	}
	browser := startBrowser(t)
	for _, c := range []struct {
		name    string
		profile *profile.Profile
		test    func(tab)
	}{
		{"names are text", example(), namesAreText},
		{"zoom", example(), zoom},
		{"bottom up", example(), bottomUp},
		{"bottom up joins inlined copies", twoThreads(), bottomUpJoinsInlinedCopies},
		{"sample type", example(), sampleType},
		{"keyboard", example(), keyboard},
		{"keys after controls", example(), keysAfterControls},
		{"colours", example(), colours},
		{"address", example(), address},
		{"back", example(), back},
		{"table", twoThreads(), table},
		{"long table", flat(many), longTable},
		{"threads", twoThreads(), threads},
		{"search", example(), search},
		{"search is for text", flat(map[string]int64{"Vec::operator+": 1, "Vec::operator[]": 9, "[unknown]": 10, "now": 80}), searchIsForText},
		{"slow expression", flat(map[string]int64{strings.Repeat("long_name", 20): 1, "spin_lock": 1}), slowExpression},
		{"hidden matches", flat(map[string]int64{"a;wide": 60_000, "b;match": 39_999, "a;c;match": 1}), hiddenMatches},
		{"reset after scrolling", deep(200), resetAfterScrolling},
		{"deep", deep(20_000), deepStack},
		{"small window", twoThreads(), smallWindow},
		{"short names", example(), shortNames},
		{"heap", heap, heapProfile},
		{"difference", difference(), changes},
		{"empty", newStacker().Profile, empty},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(open(browser, t, c.profile)) })
	}
}

func namesAreText(b tab) {
	b.expectAt(3, 70, markup+" app 25.0% 25 total 0.00% 0 self")
	b.click("#summary")
	b.expect(`$("report").innerText.split("\n").slice(0, 2)`, "95% of frames have names,libz.so: "+markup)
	b.click("#functions")
	b.expect(`$("list").innerText.includes("<img onerror")`, "true")
	b.expect(`[document.images.length, document.title]`, "0,"+title+" · flame graph")
	b.expect(`performance.getEntriesByType("resource").length`, "0")
}

func zoom(b tab) {
	b.expectAt(3, 30, outerParse)
	b.expectAt(4, 80, read)
	b.do(chromedp.MouseClickXY(b.point(3, 30)))
	b.expectAt(4, 80, hash)
	b.expectAt(3, 99, outerParse)
	b.click("#reset")
	b.expectAt(4, 80, read)
	b.expectAt(4, 90, "")
	b.expectAt(3, 97, "[libz.so] no symbol · libz.so 5.0% 5 total 5.0% 5 self 5.0% 5 +0x40")
}

func bottomUp(b tab) {
	b.click("#bottom-up")
	b.expectAt(1, 20, "parse app 40.0% 40 self 40.0% 40 /src/parse.c:11")
	b.expectAt(1, 50, "read kernel 25.0% 25 self")
	b.expectAt(2, 75, "parse app 20.0% 20 through this caller 20.0% 20 /src/parse.c:12")
}

func bottomUpJoinsInlinedCopies(b tab) {
	b.click("#bottom-up")
	b.expectAt(1, 1, "copy partly inlined · app 50.0% 50 self 50.0% 50 /src/copy.c:2")
}

func sampleType(b tab) {
	// The stacks hold 265 addresses, 5 without a name and 65 without a line. By cpu these are 22, 1 and 9 ms.
	b.expect(words("#total, #summary"), "100 samples|98.1% of frames have names and 75.5% have lines, weighted by samples")
	b.do(chromedp.MouseClickXY(b.point(3, 30)))
	b.do(chromedp.SendKeys(chromedp.CSS("#column"), kb.ArrowDown))
	b.expect(words("#total, #summary"), "10.0 ms cpu|95.5% of frames have names and 59.1% have lines, weighted by cpu")
	b.expectAt(4, 20, "parse app 10.0% 1.00 ms total 10.0% 1.00 ms self 10.0% 1.00 ms /src/parse.c:11")
	b.click("#reset")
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
	b.do(press("f"))
	b.expect(words("#chosen-name"), "read")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
	b.expect(words("#chosen-name"), "parse")
	b.do(press("b"))
	b.expect(`$("bottom-up").ariaPressed`, "true")
}

func keysAfterControls(b tab) {
	b.click("#theme")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + kb.ArrowDown + kb.Enter))
	b.expectAt(4, 80, hash)
	for _, control := range []string{"#column", "#top-down", "#theme", "#summary"} {
		b.do(chromedp.Focus(chromedp.CSS(control)), chromedp.KeyEvent(kb.Escape))
		b.expectAt(4, 80, read)
		b.do(chromedp.MouseClickXY(b.point(3, 30)))
		b.do(chromedp.Focus(chromedp.CSS(control)), press("/"))
		b.expect(`document.activeElement.id`, "search")
	}
}

func colours(b tab) {
	seen := map[string]bool{}
	for range 2 {
		seen[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
		for _, colour := range []string{b.colourAt(3, 30), b.colourAt(4, 50), b.colourAt(4, 70), b.colourAt(3, 90), b.colourAt(3, 97)} {
			seen[colour] = true
		}
		b.click("#theme")
	}
	if len(seen) != 12 {
		b.Errorf("the background and five kinds of frame in two themes have only the colours %v", seen)
	}
}

const controls = `[$("column").value, $("total").textContent, $("bottom-up").ariaPressed, $("search").value, $("matched").textContent]`

func address(b tab) {
	b.do(chromedp.SendKeys(chromedp.CSS("#column"), kb.ArrowDown))
	b.click("#bottom-up")
	b.do(chromedp.MouseClickXY(b.point(1, 30)))
	b.click("#expression")
	b.search("^dr|&#%")
	b.visit(b.eval("location.href"))
	b.await(controls, "cpu,10.0 ms cpu,true,^dr|&#%,60.0% matched")
	b.expectAt(1, 99, "draw JIT code 60.0% 6.00 ms self")

	b.visit(b.eval(`location.href.split("#")[0]`) + "#type=none&zoom=99.x&sort=constructor&function=-1&direction=up&view=3")
	b.expect(controls, "samples,100 samples,false,,")
	b.expectAt(4, 80, read)
}

func back(b tab) {
	b.do(chromedp.MouseClickXY(b.point(3, 30)))
	b.do(chromedp.SendKeys(chromedp.CSS("#column"), kb.ArrowDown))
	page := b.eval("location.href")
	b.do(chromedp.Navigate("about:blank"))
	b.eval("history.back()")
	b.awaitPage(page)
	b.await(controls, "cpu,10.0 ms cpu,false,,")
	b.eval("history.back()")
	b.await(controls, "samples,100 samples,false,,")
	b.expectAt(4, 80, hash)
	b.eval("history.back()")
	b.await(`$("reset").disabled`, "true")
	b.expectAt(4, 80, read)
}

func table(b tab) {
	b.click("#functions")
	b.expect(words("#list tbody tr:nth-child(-n+2)"), "50 50.0% 60 60.0% copy app|40 40.0% 40 40.0% zip app")
	names := words("#list .function")
	b.click(`[data-sort="total"]`)
	b.expect(names, "run|copy|zip|load|save|fault")
	b.click(`[data-sort="name"]`)
	b.click(`[data-sort="name"]`)
	b.expect(names, "zip|save|run|load|fault|copy")
	b.click("#list tbody tr:last-child")
	b.visit(b.eval("location.href"))
	b.expect(words("#chosen-name, #callers tr, #callees tr"), "copy|30 30.0% load|30 30.0% save|10 10.0% fault")
	b.expect(words("#lines tr"), "50 50.0% copy.c:2|10 10.0% copy.c:3")
	b.click("#callers tr:last-child")
	b.expect(words("#chosen-name, #callers tr, #callees tr"), "save|30 30.0% run|30 30.0% copy")
	b.search("A")
	b.expect(names, "save|load|fault")
}

func longTable(b tab) {
	b.click("#functions")
	b.click("#list .wide button")
	b.click("#list .wide button")
	b.expect(`$("list").tBodies[0].rows.length`, "450")
	b.expect(words("#list tr:last-child .function"), "f0")
}

func threads(b tab) {
	b.expectAt(2, 50, "run app 70.0% 70 total 0.00% 0 self")
	b.click("#threads")
	b.expectAt(1, 50, "run app 100.0% 100 total 0.00% 0 self")
	b.click("#bottom-up")
	b.expectAt(3, 10, "run app 30.0% 30 through this caller")
	b.expectAt(4, 10, "")
}

func search(b tab) {
	plain := b.colourAt(3, 30)
	// parse calls itself, and its samples count once.
	for query, want := range map[string]string{"PARSE": "60.0% matched", "[libz": "5.0% matched", "<img": "25.0% matched", "none": "no match"} {
		b.do(press("/"), chromedp.KeyEvent(query))
		b.expect(words("#matched"), want)
		if b.colourAt(3, 30) == plain {
			b.Errorf("searching for %s changes no colour", query)
		}
		b.do(chromedp.KeyEvent(kb.Escape))
	}
	b.expect(words("#matched"), "")
}

func searchIsForText(b tab) {
	b.search("Vec::operator+")
	b.expect(words("#matched"), "1.0% matched")
	b.search("[unknown]")
	b.expect(words("#matched"), "10.0% matched")
	b.click("#expression")
	b.await(words("#matched"), "100.0% matched")
	b.search("operator[")
	b.expect(`[$("matched").textContent, $("search").ariaInvalid]`, "bad expression,true")
	b.search("^operator")
	b.await(`[$("matched").textContent, $("search").ariaInvalid]`, "no match,false")
}

func slowExpression(b tab) {
	b.search(`(\w+_?)+lock`)
	b.click("#expression")
	b.await(words("#matched"), "too slow")
	b.search(`lock$`)
	b.await(words("#matched"), "50.0% matched")
}

func hiddenMatches(b tab) {
	const (
		outside = "match app 40.0% 39,999 total 40.0% 39,999 self"
		thin    = "match app <0.01% 1 total <0.01% 1 self"
	)
	b.do(chromedp.MouseClickXY(b.point(2, 30)))
	b.search("match" + kb.Enter)
	b.expectTooltip(outside)
	b.do(press("n"))
	b.expectTooltip(thin)
	b.expectAt(3, 50, thin)
	b.do(press("N"))
	b.expectTooltip(outside)

	b.click("#bottom-up")
	b.search("c" + kb.Enter)
	b.do(press("n"))
	b.expectTooltip("c app <0.01% 1 through this caller")
}

func resetAfterScrolling(b tab) {
	b.search("leaf" + kb.Enter + kb.Enter)
	b.expect(`$("graph").scrollTop > 3000`, "true")
	b.click("#reset")
	b.expect(`$("graph").scrollTop`, "0")
	if b.colourAt(1, 50) == "0,0,0,0" {
		b.Error("nothing is painted")
	}
}

func deepStack(b tab) {
	b.search("leaf" + kb.Enter)
	b.expectTooltip("leaf app 100.0% 1 total 100.0% 1 self")
	b.expect(`$("graph").scrollTop > 399000 && $("canvas").height < innerHeight`, "true")
}

func smallWindow(b tab) {
	b.do(chromedp.EmulateViewport(667, 320))
	b.expect(`[$("graph").clientHeight >= 200, document.documentElement.scrollWidth]`, "true,667")
	b.click("#summary")
	b.expect(`$("graph").clientHeight >= 140`, "true")
}

func shortNames(b tab) {
	for name, want := range map[string]string{
		"crc_run.constprop.0": "crc_run.con…", "crc_run.lto_priv.0": "crc_run.lto…", "runtime.mallocgc": "mallocgc", "llvm::Value::getName": "getName",
		"__memcmp_avx2_movbe": "memcmp_avx2…",
	} {
		b.expect(fmt.Sprintf(`fitName({ measureText: (text) => ({ width: 10 * text.length }) }, %q, 120)`, name), want)
	}
}

func heapProfile(b tab) {
	b.expect(words("#total"), "1.00 MiB inuse_space")
	b.expect(`[1_047_000, 1023, 10_235].map((size) => shown.numbers.size(size)).join("|")`, "1,022 KiB|1,023 B|10.0 KiB")
	b.expect(`["is not a regular expression", "frames of allocators"].map((note) => $("left-out").innerText.includes(note))`, "true,true")
}

func changes(b tab) {
	b.expect(words("#total"), "+20 samples, +20.0% of the base’s 100")
	b.expectAt(2, 20, "grew app +40.0% +40 total, 40 → 80 +40.0% +40 self, 40 → 80 +40.0% +40 /src/grew.c:1")
	b.expectAt(2, 95, "gone app −20.0% −20 total, 20 → 0 −20.0% −20 self, 20 → 0")
	for percent, want := range map[float64]string{20: "1", 70: "0", 95: "-1"} {
		b.expect(fmt.Sprintf(`{ const [red, , blue] = [%s]; Math.sign(red - blue) }`, b.colourAt(2, percent)), want)
	}
	b.expect(`{
		const pen = $("canvas").getContext("2d"), texts = [];
		pen.fillText = (text) => texts.push(text);
		graph.paint();
		texts.join(" ")
	}`, "all +20.0% main +20.0% grew +40.0% same gone −20.0%")
	b.expect(words("#legend li:first-child"), "gone")
	b.click("#functions")
	b.expect(words("#legend li:first-child"), "native")
	b.expect(words("#list tbody tr:nth-child(-n+2)"), "+40 +40.0% +40 +40.0% grew app|−20 −20.0% −20 −20.0% gone app")
}

func empty(b tab) {
	b.do(chromedp.KeyEvent(kb.ArrowDown+kb.ArrowLeft+kb.Enter+kb.Backspace), press("f"), press("b"))
	b.search("x" + kb.Enter)
	b.expect(`[$("empty").hidden, $("total").textContent]`, "false,0 samples")
}

// BenchmarkPage times the page's reactions, painting included, on a tree of more than 100,000 nodes.
func BenchmarkPage(b *testing.B) {
	s := newStacker()
	random := rand.New(rand.NewPCG(1, 0))
	stacks := [][]string{nil}
	for range 20_000 {
		callers := stacks[random.IntN(len(stacks))]
		stack := append([]string(nil), callers[:min(len(callers), 40)]...)
		for range 1 + random.IntN(6) {
			step := random.IntN(1 + random.IntN(5000))
			stack = append(stack, fmt.Sprintf("step%04d@%d|push%d@1", step, 1+random.IntN(4), step%997))
		}
		stacks = append(stacks, stack)
		s.add("app", stack, 1, 250_000)
	}
	page := open(startBrowser(b), b, s.Profile)
	b.Log(page.eval("profile.size"), "nodes")
	for _, c := range []struct{ name, script string }{
		{"zoom", `zoomTo(state.zoom ? shown.root : graph.rows[6][0], false)`},
		{"direction", `PAGE_KEYS.b()`},
		{"search", `change({ search: state.search === "step01" ? "step02" : "step01" }, false)`},
		{"table", `change({ view: "functions", function: "9", search: "", sort: state.sort === "self" ? "total" : "self" }, false)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				page.eval(c.script + `; $("canvas").getContext("2d").getImageData(0, 0, 1, 1)`)
			}
		})
	}
}
