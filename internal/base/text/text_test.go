package text

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/limit"
)

func TestLinesAsPeopleSaveThem(t *testing.T) {
	for _, saved := range []string{"a\nb\n", "a\r\nb", "\xef\xbb\xbfa\nb", "\xff\xfea\x00\r\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00b"} {
		var got []string
		for lines := Lines(strings.NewReader(saved)); lines.Scan(); {
			got = append(got, lines.Text())
		}
		if !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q: got %q", saved, got)
		}
	}
	if lines := Lines(strings.NewReader(strings.Repeat("x", limit.Line+1))); lines.Scan() || lines.Err() == nil {
		t.Error("an endless line was read")
	}
}

func TestPrintable(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length {
			around := func(middle string) string { return strings.Repeat("~", at) + middle + strings.Repeat(" ", length-at-1) }
			for b := range 256 {
				name := around(string([]byte{byte(b)}))
				want := name
				if b < ' ' || b > '~' {
					want = around("\ufffd")
				}
				if got := Printable(name); got != want || IsPlain(name) != (name == want) {
					t.Fatalf("%q: got %q, want %q", name, got, want)
				}
			}
		}
	}
	if got := Printable("größe\u202e\u009b\u2028"); got != "größe\ufffd\ufffd\ufffd" {
		t.Errorf("got %q", got)
	}
}

func TestReaderWaitsForNoMoreThanALine(t *testing.T) {
	for _, sent := range []string{"\n", "\xef\xbb\xbf\n", "\xff\xfe\n\x00", "\xfe\xff\x00\n"} {
		r, w := io.Pipe()
		go func() { _, _ = io.WriteString(w, sent) }()
		got := make([]byte, 16)
		n, err := Reader(r).Read(got)
		if string(got[:n]) != "\n" || err != nil {
			t.Errorf("%q: got %q, %v", sent, got[:n], err)
		}
		w.Close()
	}
}
