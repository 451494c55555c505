package lookup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/base/testenv"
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
	f.Add("-output-style=JSON -pa", "orchard 0x690\xff\nDATA \"a b\" \norchard 0x690")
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
			server.Close()
			if err != nil || options.style != "JSON" {
				continue
			}
			asked := len(slices.Collect(strings.Lines(requests)))
			if countValues(t, out.String()) != asked || !options.pretty && strings.Count(out.String(), "\n") != asked {
				t.Errorf("%q got the answers %q", requests, &out)
			}
		}
	})
}

// countValues counts JSON values, which pretty printing spreads over lines.
func countValues(t *testing.T, answers string) int {
	decoder := json.NewDecoder(strings.NewReader(answers))
	for count := 0; ; count++ {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return count
		} else if err != nil {
			t.Fatalf("%q is not JSON: %v", answers, err)
		}
	}
}
