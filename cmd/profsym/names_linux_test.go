package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/profsym/profsym/internal/base/testenv"
)

func TestKernelAndJITFilesStayInTheSysroot(t *testing.T) {
	t.Parallel()
	kernel, jit := kernelScenes(t)[0].files, jitScenes(t)
	for _, c := range []struct {
		input, content []byte
		place, name    string
	}{
		{kernel["input"], kernel["boot/vmlinux-6.1.0-demo"], "boot/vmlinux-6.1.0-demo", "pick_next_task"},
		{kernel["input"], testenv.Read(t, "kernel/vmlinux.syms"), "boot/System.map-6.1.0-demo", "pick_next_task"},
		{jit[0].files["input"], jit[0].files["perf-7.map"], "tmp/perf-7.map", "compute"},
		{jit[1].files["input"], jit[1].files["jit-7.dump"], "opt/demo/jit-7.dump", "compute"},
	} {
		for makeFile, found := range map[string]bool{"ln -s /inside": true, "ln -s $PWD/outside": false, "ln -s ../../outside": false, "ln -s ../../../outside": false, "mkfifo": false} {
			folder := files{"input": c.input, "outside": c.content, "root/inside": c.content}.folder(t)
			o := uncapped(t, folder, fmt.Sprintf("mkdir -p root/%s; %s root/%s; profsym input --sysroot root --os-release 6.1.0-demo -f folded", path.Dir(c.place), makeFile, c.place))
			if o.fault != "" || o.status != 0 || strings.Contains(o.stdout, c.name) != found {
				t.Errorf("%s %s: status %d %s\n%.200s%s", makeFile, c.place, o.status, o.fault, o.stdout, o.stderr)
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	const evil = "a\x1b]0;b\a\r\b\x7f\u009b\u202e\xff\u2028z"
	const lines = evil + "\nforged"
	frame := "    #0 0x201513  (/opt/demo/a+0x1000)\n"
	for name, f := range map[string]files{
		"pprof":      {"input": profileNaming(t, lines, lines, 1)},
		"perf.data":  {"input": captureOfGeneratedCode("\x1b\nforged"), "perf-7.map": []byte("1000 80 " + evil)},
		"a mapping":  {"input": bytes.Replace(captureOfGeneratedCode("node"), []byte("//anon\x00"), []byte("/\x1b\n\r\a\b\x00"), 1)},
		"a log":      {"input": []byte(strings.Replace(frame, "demo", "d\a\b\x7f\u009bo", 1))},
		"its own":    {lines: profileNaming(t, "f", "", 1)},
		"in a table": {"input": kernelScenes(t)[0].files["input"], "kallsyms": []byte("ffffffff81000000 T _text\nffffffff81000010 T " + evil + "\nffffffff81000100 T _etext\n")},
	} {
		folder, flags := f.folder(t), " -v -s . --sysroot ."
		if f["kallsyms"] != nil {
			flags += " --kallsyms kallsyms"
		}
		for _, form := range []string{"[ai]* -f top", "[ai]* -f folded", "[ai]* -f perf-script", "inspect [ai]*", "inspect [ai]* --json", "[ai]* -o out --report -"} {
			o := uncapped(t, folder, "profsym "+form+flags)
			shown := o.stdout + o.stderr
			unsafe := func(r rune) bool {
				return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl)
			}
			if o.fault != "" || o.status != 0 && !strings.Contains(form, "perf-script") || !utf8.ValidString(shown) || strings.ContainsFunc(shown, unsafe) || strings.Contains(shown, "\nforged") {
				t.Errorf("%s, %s: status %d %s\n%.1000q", name, form, o.status, o.fault, shown)
			}
			if strings.HasSuffix(form, "json") && !json.Valid([]byte(o.stdout)) {
				t.Errorf("%s: no JSON: %q", name, o.stdout)
			}
		}
	}
}
