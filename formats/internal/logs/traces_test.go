package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// places describes each frame of a log: its number in its stack or "-", and the address that is looked up.
func places(t *testing.T, log string) (found []string) {
	s := splitter{plain: func([]byte) error { return nil }, block: func(lines []line) error {
		for _, l := range lines {
			if l.form == otherText {
				continue
			}
			number := "-"
			if l.inStack() {
				number = fmt.Sprint(l.number)
			}
			at := l.address
			words := []string{number, at.path, l.logFile, at.arch, string(at.buildID)}
			if l.hasAddress() {
				words = append(words, fmt.Sprintf("%s%+#x", at.symbol, int64(at.offset)))
			}
			if at.archiveOffset != 0 {
				words = append(words, fmt.Sprintf("in %#x", at.archiveOffset))
			}
			if l.logName != at.symbol {
				words = append(words, "named "+l.logName)
			}
			found = append(found, strings.ReplaceAll(strings.Join(strings.Fields(strings.Join(words, " ")), " "), "[kernel.kallsyms] ", ""))
		}
		return nil
	}}
	if err := s.run(t.Context(), strings.NewReader(log)); err != nil {
		t.Fatal(err)
	}
	return found
}

// checkPlaces takes logs in which each frame is followed by " => " and its description.
func checkPlaces(t *testing.T, logs map[string]string) {
	for name, text := range logs {
		var log string
		var want []string
		for row := range strings.Lines(text) {
			line, description, isFrame := strings.Cut(strings.TrimSuffix(row, "\n"), " => ")
			log += line + "\n"
			if isFrame {
				want = append(want, description)
			}
		}
		coloured := "\x1b[31m" + strings.ReplaceAll(log, "\n", "\x1b[0m \r\n\x1b[31m")
		for _, saved := range []string{log, coloured} {
			if diff := cmp.Diff(want, places(t, saved)); diff != "" {
				t.Errorf("%s (-want +got)\n%s", name, diff)
			}
		}
	}
}

func TestGlibcFrames(t *testing.T) {
	checkPlaces(t, map[string]string{
		"forms": `
./app(+0x1234)[0x555500001234] => 0 ./app +0x1233
/my libs/a (1).so(run+0x10) [0x7f0000002010] => 1 /my libs/a (1).so run+0xf
app(next+0) [0x401100] => 2 app next-0x1
app() [0x401200] => 3 app +0x4011ff
[0x7f0000300000] => 4
app(run(int)+0x8) [0x401308] => 5 named run(int)`,
		"prefixes": `
# 1 /lib/a.so(+0x20) [0x7f0000000020] => 0 /lib/a.so +0x1f
Mar 01 host app[7]: /lib/a.so(+0X2A) [0X7F000000002A] => 1 /lib/a.so +0x29
 3: bin/app[0x401000] => 2 bin/app +0x400fff`,
		"other text": `
table[0x10]
[0x7f0000300000]
app(+0x1234)[0x555500001999]`,
		"a signal": `
app(+0x101)[0x500101] => 0 app +0x100
libc.so.6(+0x3050)[0x703050] => 1 libc.so.6 +0x3050
app(+0x200)[0x500200] => 2 app +0x200
app(+0x301)[0x500301] => 3 app +0x300`,
		"a signal in the C library": `
app(+0x101)[0x500101] => 0 app +0x100
libc.so.6(+0x3050)[0x703050] => 1 libc.so.6 +0x3050
libc.so.6(+0x9000)[0x709000] => 2 libc.so.6 +0x9000
app(+0x301)[0x500301] => 3 app +0x300`,
		"a signal without its handler": `
libc.so.6(+0x3050)[0x703050] => 0 libc.so.6 +0x3050
app(+0x200)[0x500200] => 1 app +0x200`,
		"a signal on arm64": `
app(+0x104)[0x500104] => 0 app +0x103
linux-vdso.so.1(__kernel_rt_sigreturn+0x0)[0x9007a0] => 1 linux-vdso.so.1 __kernel_rt_sigreturn+0x0
app(+0x200)[0x500200] => 2 app +0x200`,
		"a callback on arm64, whose caller is aligned by chance": `
app(+0x104)[0xaaaa00000104] => 0 app +0x103
libc.so.6(+0x3050)[0xffff80003050] => 1 libc.so.6 +0x304f
app(+0x200)[0xaaaa00000200] => 2 app +0x1ff`,
		"callers of main and of a thread that are aligned by chance": `
app(+0x101)[0x500101] => 0 app +0x100
libc.so.6(+0x2d90)[0x702d90] => 1 libc.so.6 +0x2d8f
libc.so.6(__libc_start_main+0x80)[0x702e40] => 2 libc.so.6 __libc_start_main+0x7f
app(+0x25)[0x500025] => 3 app +0x24

app(+0x101)[0x500101] => 0 app +0x100
libc.so.6(+0x4ac0)[0x704ac0] => 1 libc.so.6 +0x4abf
libc.so.6(+0x6850)[0x706850] => 2 libc.so.6 +0x684f`,
	})
}

func TestAndroidFrames(t *testing.T) {
	checkPlaces(t, map[string]string{
		"a tombstone": `
ABI: 'arm64'
  #00 pc 0000000000001234  /system/lib64/libc.so (abort+164) (BuildId: AB12) => 0 /system/lib64/libc.so aarch64 ab12 +0x1234 named abort
  #01 pc 0000000000000020  /a/base.apk!libx.so (offset 0x4000) (A::operator+(int (*)())+8) => 1 /a/base.apk!libx.so aarch64 +0x20 in 0x4000 named A::operator+(int (*)())
  #02 pc 0000000000000030  /a/libx.so (deleted) (offset 0x4000) (f) => 2 /a/libx.so aarch64 +0x30 named f
  #03 pc 0000000000000040  /memfd:jit-cache (deleted) (offset 0x2000000) (a.b.c+4) => 3 /memfd:jit-cache named a.b.c
  #04 pc 0000000000000050  /a/base.apk (a.b.d+0) => 4 /a/base.apk named a.b.d
  #05 pc 0000000000000060  <anonymous:7f00> => 5
  #00 pc 00000070  /system/lib/libc.so (???) => 0 /system/lib/libc.so +0x70`,
		"other producers": `
F/DEBUG   (  119):     #00 pc 00001235  /system/lib/libc.so => 0 /system/lib/libc.so +0x1235
  #01  pc 0x0000000000000010  /a/libx.so (f+4) => 1 /a/libx.so +0x10 named f
  native: #02 pc 00000020 (offset 0x8000)  /a/base.apk (g+4) => 2 /a/base.apk +0x20 in 0x8000 named g`,
		"other text": `
issue #12 pc 98 is slow
    sp 0000007f3f76ecb0  pc 0000007f1f8211b8`,
	})
}

func TestKernelFrames(t *testing.T) {
	checkPlaces(t, map[string]string{
		"x86": `
[ 1.0] WARNING: CPU: 0 PID: 1 at a.c:1 f+0x10/0x20
[ 1.0] RIP: 0010:f+0x10/0x20 => 0 f+0x10
[ 1.0] Code: 0f 0b
[ 1.0] Call Trace:
[ 1.0]  <IRQ>
[ 1.0]  ? g+0x0/0x20 => - g+0x0
[ 1.0]  g.cold+0x20/0x20 [dm_mod 0A1B] => 1 [dm_mod] 0a1b g.cold+0x1f
[ 1.0]  ? 0xffffffffc0000000
[ 1.0]  asm_sysvec_apic_timer_interrupt+0x16/0x20 => 2 asm_sysvec_apic_timer_interrupt+0x15
[ 1.0] RIP: 0010:idle+0xb/0x10 => 3 idle+0xb
[ 1.0]  h+0x8/0x20 => 4 h+0x7
[ 1.0] RIP: 0033:0x7f0000001000`,
		"a saved trace, which has no registers": `
Allocated by task 1:
 asm_exc_page_fault+0x22/0x30 => 0 asm_exc_page_fault+0x21
 f+0x10/0x20 => 1 f+0x10
 g+0x10/0x20 => 2 g+0xf`,
		"old x86, a journal and /proc": `
IP: [<ffffffff81000010>] f+0x10/0x20 => - f+0x10
Call Trace:
Mar 01 host kernel:  [<ffffffff81000030>] g+0x10/0x20 => 0 g+0xf
[<0>] h+0x10/0x20 => 1 h+0xf`,
		"arm64": `
pc : f+0x10/0x20 => - f+0x10
lr : g+0x8/0x20 => - g+0x7
Call trace:
 f+0x10/0x20 => 0 f+0x10
 el1h_64_irq+0x64/0x68 => 1 el1h_64_irq+0x63
 g+0x8/0x20 => 2 g+0x8
 h+0x8/0x20 [m] (P) => 3 [m] h+0x8
 i+0x8/0x20 (K) => 4 i+0x7`,
		"Arm": `
PC is at f+0x10/0x20 => - f+0x10
[<c0000010>] (f) from [<c0000028>] (g+0x8/0x20 [m]) => 0 [m] g+0x7
[<c0000110>] (__irq_svc) from [<c0000048>] (h+0x8/0x20) => 1 h+0x8
 __dabt_svc from i+0x8/0x20 => 2 i+0x8
 i from j+0x8/0x20 => 3 j+0x7`,
		"PowerPC and MIPS": `
NIP [c000000000000010] f+0x10/0x20 => - f+0x10
[c000000001000000] [c000000000000028] g+0x8/0x20 (unreliable) => - g+0x7

epc   : 80000010 h+0x10/0x20 => - h+0x10
[<80000010>] h+0x10/0x20 => 0 h+0x10`,
		"lockdep": `
 #0: ffff888000000000 (rtnl_mutex){+.+.}-{3:3}, at: f+0x10/0x20 => - f+0xf
hardirqs last  enabled at (12): [<ffffffff81000030>] g+0x10/0x20 => - g+0xf
 ... key      at: [<ffffffff83000000>] __key.1+0x0/0x40`,
		"other text": `
BUG: KASAN: use-after-free in f+0x10/0x20
 f+0x30/0x20
 f+0x10/0x20 a.c:7`,
	})
}

func TestKernelHeaders(t *testing.T) {
	id := strings.Repeat("ab", 20)
	log := "Linux version 5.4.0-1 (b@h) #1\n f+0x1/0x2\n" +
		"CPU: 1 UID: 0 PID: 9 Comm: a #2 b Tainted: G  W  6.12.0-rc1+ #3 PREEMPT(full) " + id + "\n f+0x1/0x2\n" +
		"4.19.0 #1 Not tainted\n f+0x1/0x2\n"
	var got []string
	for _, env := range read(t, log).Envs {
		got = append(got, env.OSRelease+" "+string(env.Kernel.BuildID))
	}
	if want := []string{"5.4.0-1 ", "6.12.0-rc1+ " + id, "4.19.0 "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMarkupFrames(t *testing.T) {
	checkPlaces(t, map[string]string{"elements": `
{{{module:0x7:lib:x.so:elf:AB12}}} {{{mmap:0x7000:0x1000:load:7:rx:0x2000}}}
x {{{bt:0:0x7010:pc}}} y => 0 lib:x.so ab12 +0x2010
{{{bt:1:0x7010}}} => 1 lib:x.so ab12 +0x200f
{{{bt:2:0x8000:ra}}} => 2 lib:x.so ab12 +0x2fff
{{{bt:3:0x8000:pc}}} => 3
at {{{pc:0x7020}}} => - lib:x.so ab12 +0x2020
SUMMARY: AddressSanitizer: SEGV {{{bt:0:0x7010}}} => - lib:x.so ab12 +0x200f
{{{symbol:_Z1fv}}} {{{data:0x7020}}} {{{bt:x:0x7010}}} {{{bt:1:0x7010:sp}}}
{{{module:1::elf:cd34}}}{{{mmap:0x7800:0x1000:load:1:rx:0}}}
{{{bt:0:0x7810:pc}}} => 0 cd34 cd34 +0x10
{{{bt:1:0x7010:pc}}} => 1
{{{reset}}}
{{{bt:0:0x7810:pc}}} => 0`})
}

func TestDoubleSpacedLogs(t *testing.T) {
	for _, name := range []string{"oops", "tombstone", "markup", "glibc"} {
		log := string(testenv.Read(t, "logs/"+name+".txt"))
		want, got := places(t, log), places(t, strings.ReplaceAll(log, "\n", "\n\n"))
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestAnnotations(t *testing.T) {
	const frame, added = "#00 pc 00000010  /app\n", "    at inner() a.cc:3 (inlined)\n    at outer a.cc:9\n"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	cr := strings.NewReplacer("\n", "\r").Replace
	for log, want := range map[string]string{
		frame:                    frame + added,
		crlf(frame):              crlf(frame + added),
		cr(frame + "\n" + frame): cr(frame + added + "\n" + frame + added),
		"1%\r" + frame:           "1%\r" + frame + added,
		frame + "    at main.(*T).f a.go:3 (inlined)\n": frame + "    at main.(*T).f a.go:3 (inlined)\n",
		"#00 pc 00000080  /app\n":                       "#00 pc 00000080  /app\n    at soinfo::link()\n",
		strings.TrimSpace(frame):                        strings.TrimSpace(frame + added),
		frame + "    at f(int)\n":                       frame + "    at f(int)\n",
		frame + "    at A.f(Native)\n":                  frame + added + "    at A.f(Native)\n",
		frame + "    at f (a.js:1:2)":                   frame + added + "    at f (a.js:1:2)",
		"/app[0x400000]\n":                              "/app[0x400000]\n",
		"/app(+0x41)[0x500041]\n":                       "/app(+0x41)[0x500041]\n    at evil\ufffd\ufffd[2J a.cc:0\n",
		"/app(+0x51)[0x500051]\n":                       "/app(+0x51)[0x500051]\n    at ?? a.S:2\n",
		frame + "#0 0x1  (/app+0x20)":                   frame + added + "#0 0x1 in bare (/app+0x20)",
	} {
		for _, input := range []string{log, want} {
			if got := both(t, input, app(), modeltest.WriteOptions(t)); got != want {
				t.Errorf("%q became %q, want %q", input, got, want)
			}
		}
	}
}

func TestLineEnds(t *testing.T) {
	for _, name := range []string{"oops", "tombstone", "markup", "glibc"} {
		log := string(testenv.Read(t, "logs/"+name+".txt"))
		for _, end := range []string{"\r", "\r\r", "\r\r\n"} {
			want, got := places(t, log), places(t, strings.ReplaceAll(log, "\n", end))
			if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
				t.Errorf("%s with %q (-want +got)\n%s", name, end, diff)
			}
		}
	}
}

func TestCallbackThatLooksLikeASignal(t *testing.T) {
	symbols := recorded{
		"libc.so.6+0x3050": {{LinkageName: "__restore_rt"}},
		"libc.so.6+0x404f": {{LinkageName: "once", File: "once.c", Line: 5}},
		"libc.so.6+0x4050": {{LinkageName: "once", File: "once.c", Line: 6}},
		"app+0x1ff":        {{LinkageName: "caller"}},
		"app+0x200":        {{LinkageName: "next"}},
	}
	const first, last = "app(+0x101)[0x500101]\n", "app(+0x200)[0x500200]\n"
	const signal, callback = "libc.so.6(+0x3050)[0x703050]\n", "libc.so.6(+0x4050)[0x704050]\n"
	for log, want := range map[string]string{
		first + signal + last:   first + signal + "    at __restore_rt\n" + last + "    at next\n",
		first + callback + last: first + callback + "    at once once.c:5\n" + last + "    at caller\n",
	} {
		if got := both(t, log, symbols, modeltest.WriteOptions(t)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	p := resolve(t, first+callback+last, symbols)
	p.PostProcess()
	stack := p.Stacks.At(p.Samples[0].Stack)
	if got := p.Locations[stack[2]].Frames[0].LinkageName; got != "caller" {
		t.Errorf("the stack ends in %s", got)
	}
}

func TestMarkupContextIsBounded(t *testing.T) {
	var m markupState
	for i := range maxMarkupContext + 10 {
		m.parse(fmt.Sprintf("{{{module:%d:a:elf:ab}}}{{{mmap:%d:1:load:%d:x:0}}}", i, i, i))
	}
	if len(m.modules) != maxMarkupContext || len(m.segments) != maxMarkupContext {
		t.Errorf("%d modules and %d segments", len(m.modules), len(m.segments))
	}
}

const fuzzAnnotation = "    at \u00a7 a.c:1"

// annotateAll gives every frame but a sanitizer's the same annotation.
func annotateAll(t *testing.T, log string) string {
	var out strings.Builder
	p := newPrinter(&out, model.WriteOptions{})
	s := splitter{plain: p.plain, block: func(lines []line) error {
		return p.block(lines, func(l *line) []symbol.Frame {
			if l.isRewritten() {
				return nil
			}
			return []symbol.Frame{{LinkageName: "\u00a7", File: "a.c", Line: 1}}
		})
	}}
	for _, err := range []error{s.feed([]byte(log)), s.finish(), p.out.Flush()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

// fuzzTraces checks that lines are only added, and only once.
func fuzzTraces(f *testing.F, names ...string) {
	for _, name := range names {
		log := string(testenv.Read(f, "logs/"+name+".txt"))
		f.Add(log)
		f.Add(strings.ReplaceAll(log, "\n", "\r"))
	}
	f.Fuzz(func(t *testing.T, log string) {
		log = strings.ReplaceAll(log, "\u00a7", "") + "\n"
		once := annotateAll(t, log)
		if twice := annotateAll(t, once); twice != once {
			t.Errorf("a second run made %q of %q", twice, once)
		}
		left := strings.NewReplacer(fuzzAnnotation+"\n", "", fuzzAnnotation+"\r\n", "", fuzzAnnotation+"\r", "").Replace(once)
		if left != log && !strings.Contains(log, null) { // TSan's last frame may be hidden
			t.Errorf("%q became %q", log, once)
		}
	})
}

func FuzzAndroid(f *testing.F) { fuzzTraces(f, "tombstone", "logcat") }
func FuzzGlibc(f *testing.F)   { fuzzTraces(f, "glibc") }
func FuzzKernel(f *testing.F)  { fuzzTraces(f, "oops") }
func FuzzMarkup(f *testing.F)  { fuzzTraces(f, "markup") }
