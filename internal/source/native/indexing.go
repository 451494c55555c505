package native

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/index"
	"github.com/profsym/profsym/symbol"
)

// WriteIndex writes an index. It looks up every address at which an answer changes,
// so the index cannot differ from a lookup. The table must have DWARF.
func (t *Table) WriteIndex(ctx context.Context, out io.Writer, header index.Header) error {
	return mmap.Guard(func() error {
		w := index.NewWriter(out)
		err := t.dwarf.Sweep(ctx, t.code().AppendBounds(nil), func(addresses []uint64, found []source.Row) {
			r := rows{addresses, found, t.code().FindAll(addresses)}
			t.matchSymbols(&r)
			w.Add(r.addresses, r.rows, r.symbols)
		})
		if err := cmp.Or(err, t.Incomplete()); err != nil {
			return err
		}
		return w.Finish(ctx, header)
	})
}

// Incomplete returns why the answers so far fall short of what the build's debug info holds, or nil.
func (t *Table) Incomplete() error {
	lacking := t.related.lacking()
	switch {
	case t.Damaged():
		return fmt.Errorf("its debug info is damaged: %w", t.dwarf.Problem())
	case lacking != "":
		return fmt.Errorf("its debug info is incomplete without %s", lacking)
	}
	return nil
}

// discardIndex gives up an index that turned out damaged, so that it is rebuilt.
func (t *Table) discardIndex(cause error) {
	if t.indexDamaged.Swap(true) {
		return
	}
	_ = os.Remove(t.index.Layout.Path) // a cache that cannot be changed only costs speed
	if t.dwarf == nil {
		attempt := locate.Failure(t.index.Layout.Path, symbol.RoleIndex, cause)
		attempt.Remedy = "run again: the damaged index is removed, and the debug file will be searched for"
		t.related.record(attempt)
	}
}
