package formats_test

import (
	"strings"
	"testing"

	"github.com/profsym/profsym/formats"
)

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff\r\n<!DOCTYPE html>\r\n<title>Sign in</title>":           "an HTML page",
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\n":   "git lfs pull",
		"\x04\x22\x4d\x18\x64\x40\xa7":                                  "lz4",
		"\x7fELF\x02\x01\x01\x00":                                       "a binary",
		"ffffffff81000000 T _text\n":                                    "--kallsyms",
		"MODULE Linux x86_64 0123456789ABCDEF0123456789ABCDEF0 app\r\n": "Breakpad",
	} {
		if _, err := formats.Read(t.Context(), "x", strings.NewReader(content), formats.ReadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
