package breakpad

import (
	"testing"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

func FuzzSymbolFile(f *testing.F) {
	f.Add([]byte("MODULE Linux x86_64 00 a\nFILE 0 a.c\nINLINE_ORIGIN 0 g\nFUNC 10 8 0 f\nINLINE 0 3 0 0 10 4\n10 8 5 0\nPUBLIC 3000 0 p\nSTACK CFI INIT 3000 20 x\n"), uint64(0x12))
	f.Add(testenv.Read(f, "breakpad/walk-bfd.sym"), uint64(0x1020))
	f.Fuzz(func(t *testing.T, data []byte, value uint64) {
		file := &symbolFile{data: data}
		if file.read(t.Context()) != nil {
			return
		}
		var addresses []uint64
		for space := range symbol.RelativePC + 1 {
			for _, value := range []uint64{value, value + 1, 0x3010, 1<<64 - 1} {
				if address, ok := file.LinkAddress(&symbol.Mapping{Space: space, Limit: 0x5000}, value); ok {
					addresses = append(addresses, address)
				}
			}
		}
		addresses = spans.Sort(addresses)
		if rows, err := file.Lookup(t.Context(), addresses); err == nil && len(rows.(source.Frames)) != len(addresses) {
			t.Errorf("%d addresses have the answers %v", len(addresses), rows)
		}
	})
}
