package flamegraph

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/model/modeltest"
)

func write(t *testing.T, p *model.Profile, options model.WriteOptions) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, p, options); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestEachStackKeepsItsWeight(t *testing.T) {
	for seed := range uint64(50) {
		p, want := modeltest.RandomStacks(seed)
		_, rest, _ := bytes.Cut(write(t, p, modeltest.WriteOptions(t)), []byte(`type="application/json">`))
		content, _, _ := bytes.Cut(rest, []byte("</script>"))
		var d data
		if err := json.Unmarshal(content, &d); err != nil {
			t.Fatal(err)
		}
		got := map[string][2]int64{}
		var names []string
		for numbers := d.Paths; len(numbers) > 0; numbers = numbers[2:] {
			names = names[:numbers[0]]
			for _, frame := range numbers[2:][:numbers[1]] {
				names = append(names, d.Strings[d.Functions[d.Frames[frame][0]][0]])
			}
			numbers = numbers[2+numbers[1]:]
			key := strings.Join(names, ";")
			got[key] = [2]int64{got[key][0] + numbers[0], got[key][1] + numbers[1]}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	p := modeltest.LargeStacks(200_000)
	for b.Loop() {
		if err := Write(io.Discard, p, modeltest.WriteOptions(b)); err != nil {
			b.Fatal(err)
		}
	}
}
