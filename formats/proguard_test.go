package formats

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/symbol"
)

func TestOnlyTheAppsJavaFramesAreRenamedAndOnlyOnce(t *testing.T) {
	in := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}}
	in.Function = []*profile.Function{{ID: 1, Name: "a.a"}}
	for i, file := range []string{
		"/data/app/com.example.shop-1/oat/arm64/base.odex", "/data/user/0/com.example.shop/code.dex", "/memfd:jit-cache (deleted)",
		"/data/app/com.example.shop-1/base.apk!/lib/x86/libshop.so", "/data/app/~~x/com.example.webview-1/base.apk",
	} {
		id := uint64(i + 1)
		in.Mapping = append(in.Mapping, &profile.Mapping{ID: id, File: file, Start: id << 12, Limit: (id + 1) << 12})
		in.Location = append(in.Location, &profile.Location{ID: id, Mapping: in.Mapping[i], Address: id<<12 + 8, Line: []profile.Line{{Function: in.Function[0], Line: 1}}})
	}
	in.Sample = []*profile.Sample{{Location: in.Location, Value: []int64{1}}}
	var data, out bytes.Buffer
	if err := in.Write(&data); err != nil {
		t.Fatal(err)
	}
	p, err := Read(t.Context(), "app", &data, ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	m, err := ReadProguardMap("map", "com.example.shop", strings.NewReader("b -> a:\n void f() -> a\nTwice -> b:"))
	if err != nil {
		t.Fatal(err)
	}
	p.SetProguardMaps(m)
	for range 2 {
		if err := p.Resolve(make([]symbol.Result, len(p.Requests()))); err != nil {
			t.Fatal(err)
		}
	}
	// Nothing names the process, which has loaded two apps, so its JIT code may be either's.
	const want = "a.a;a.a;a.a;b.f;b.f 1\n"
	if err := p.Write(t.Context(), &out, WriteOptions{Format: Folded}); err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
}
