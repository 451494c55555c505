package proguard

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func parse(t *testing.T, text string) *Map {
	t.Helper()
	m, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func retraced(r *Retracer, name string, line int) string {
	frames, _ := r.Retrace(symbol.Frame{LinkageName: name, File: "SourceFile", Line: line})
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s(%s:%d)", strings.ReplaceAll(f.LinkageName, "com.example.shop.", ""), f.File, f.Line))
	}
	return strings.Join(parts, " ")
}

func TestRetrace(t *testing.T) {
	clean := string(testenv.Read(t, "android/mapping.txt")) + `Old -> c:
    5:9:void first() -> a
    5:9:void second(int) -> a
    void plain() -> b
    1:9:void squeezed():20:22 -> c
    1:4:void reversed():9:6 -> e
    1:1:void get():7:7 -> d
    2:2:void get(int):9:9 -> d
`
	saved := "\ufeff" + strings.NewReplacer("\n", " \r\n\r\n", "    ", "\t").Replace(clean)
	for _, text := range []string{clean, saved} {
		r := NewRetracer(parse(t, text))
		for _, c := range []struct {
			name string
			line int
			want string
		}{
			{"a.a.a", 2, "Price.cents(Price.java:21) Cart.total(Cart.kt:41)"},
			{"a.a.a", 6, "Cart.total(Cart.kt:44)"},
			{"a.a.a", 0, "Cart.total(:0)"},
			{"a.a.a", 99, "Cart.total(:0)"},
			{"long a.a.a(a.c, int)", 0, "Cart.total(:0)"},
			{"a.a.b", 4, "Cart.remove(Cart.kt:16)"},
			{"a.a.b", 0, "Cart.add | Cart.remove(:0)"},
			{"a.a.toString", 7, "Cart.toString(SourceFile:7)"},
			{"a.b.a", 0, "Checkout.pay(:0)"},
			{"a.b.a", 3, "Checkout.pay(:33)"},
			{"c.a", 6, "Old.first | Old.second(:0)"},
			{"c.b", 6, "Old.plain(:6)"},
			{"c.c", 6, "Old.squeezed(:0)"},
			{"c.d", 0, "Old.get(:0)"},
			{"c.e", 2, "Old.reversed(:0)"},
			{"a.z.a", 1, ""},
			{"main", 1, ""},
		} {
			if got := retraced(r, c.name, c.line); got != c.want {
				t.Errorf("%s at line %d: got %q, want %q", c.name, c.line, got, c.want)
			}
		}
	}
}

// ReTrace guesses a file from the class, so only methods and lines are compared.
func TestSameAsReTrace(t *testing.T) {
	frame := regexp.MustCompile(`at (\S+)\(.*:(\d+)\)`)
	r := NewRetracer(parse(t, string(testenv.Read(t, "android/proguard.txt"))))
	var got, want []string
	for _, thrown := range frame.FindAllStringSubmatch(string(testenv.Read(t, "android/thrown.txt")), -1) {
		line, _ := strconv.Atoi(thrown[2])
		frames, _ := r.Retrace(symbol.Frame{LinkageName: thrown[1], Line: line})
		for _, f := range frames {
			got = append(got, fmt.Sprint(f.LinkageName, ":", f.Line))
		}
	}
	for _, retraced := range frame.FindAllStringSubmatch(string(testenv.Read(t, "android/retraced.txt")), -1) {
		want = append(want, retraced[1]+":"+retraced[2])
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMapsThatDisagree(t *testing.T) {
	one, other := parse(t, "A -> a:\n 1:1:void f():5 -> a"), parse(t, "B -> a:\n 1:1:void g():6 -> a")
	for want, got := range map[string]string{
		"A.f | B.g(:0)":               retraced(NewRetracer(one, other), "a.a", 1),
		"A.run | B.run(SourceFile:1)": retraced(NewRetracer(one, other), "a.run", 1),
		"A.f(:5)":                     retraced(NewRetracer(one, one), "a.a", 1),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"# only a comment":                "no class",
		"void f() -> a":                   "line 1 ",
		"A -> a:\n\n void f() ->":         "line 3 ",
		"A -> a:\n 1:x:void f() -> a":     "line 2 ",
		"A -> a:\n 1:2:void f():-1 -> a":  "line 2 ",
		"A -> a:\n void f(int -> a":       "line 2 ",
		"A -> a:\n void f() -> a\nB -> b": "line 3 ",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRetrace(f *testing.F) {
	f.Add(string(testenv.Read(f, "android/mapping.txt")), 2)
	f.Add(string(testenv.Read(f, "android/proguard.txt")), 1035)
	f.Fuzz(func(t *testing.T, text string, line int) {
		m, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		r := NewRetracer(m)
		for class := range m.Classes() {
			for _, method := range class.Methods {
				frames, _ := r.Retrace(symbol.Frame{LinkageName: class.Obfuscated + "." + method.Obfuscated, Line: max(line, 0)})
				for _, frame := range frames {
					if frame.LinkageName == "" || frame.Line < 0 {
						t.Errorf("%+v gives %+v", method, frame)
					}
				}
			}
		}
	})
}
