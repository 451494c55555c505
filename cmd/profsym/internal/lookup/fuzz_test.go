package lookup

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/testenv"
	"github.com/profsym/profsym/userspace"
)

// FuzzRequests checks what a waiting caller relies on: one answer for each line.
func FuzzRequests(f *testing.F) {
	s, err := profsym.New(profsym.Options{Sysroot: f.TempDir()})
	if err != nil {
		f.Fatal(err)
	}
	defer s.Close()
	// Whatever a request names, only the fixture is opened.
	open := func(ctx context.Context, _ userspace.Target) (*userspace.Binary, error) {
		return s.OpenBinary(ctx, userspace.Target{Path: testenv.Path("dwarf/forms/gcc-5/orchard")})
	}
	f.Add("-output-style=JSON -a", "orchard 0x690\r\nDATA \"a b\" 0x4010\n\nFRAME BUILDID:abcd 12\nCODE a:x86_64 0x680 x")
	f.Add("--obj a -pi --adjust-vma=0x10 --relative-address --verbose", "\ufeff0x6a0\n1700\n")
	f.Fuzz(func(t *testing.T, flags, requests string) {
		for _, tool := range []Tool{LLVMSymbolizer, Addr2line} {
			set := pflag.NewFlagSet("lookup", pflag.ContinueOnError)
			set.SetOutput(io.Discard)
			options := Define(set, tool)
			if Parse(set, strings.Fields(flags)) != nil {
				continue
			}
			var out bytes.Buffer
			server := NewServer(options, open, func(string) {})
			err := server.Serve(t.Context(), &out, strings.NewReader(requests), nil)
			if server.Close(t.Context()); err != nil || options.style != "JSON" {
				continue
			}
			unanswered := 0
			for range strings.Lines(requests) {
				unanswered++
			}
			for answer := range bytes.Lines(out.Bytes()) {
				if unanswered--; !json.Valid(answer) {
					t.Errorf("%q is not JSON", answer)
				}
			}
			if unanswered != 0 {
				t.Errorf("%q got the answers %q", requests, &out)
			}
		}
	})
}
