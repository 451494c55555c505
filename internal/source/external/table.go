package external

import (
	"context"
	"sync"

	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/symbol"
)

// Table returns the tool's [source.Table] for a local file, which the caller has checked so that no tool searches.
func (t *Tool) Table(path string, id symbol.BuildID) source.Table {
	return &table{tool: t, binary: symbol.Binary{Name: path, BuildID: id}}
}

type table struct {
	tool   *Tool
	binary symbol.Binary

	mu       sync.Mutex
	attempts []symbol.Attempt // of the last lookup
}

func (t *table) request(addresses ...uint64) symbol.Request {
	request := symbol.Request{Binary: t.binary, Addresses: make([]symbol.Address, len(addresses))}
	for i, address := range addresses {
		request.Addresses[i].Value = address
	}
	return request
}

func (t *table) Lookup(ctx context.Context, addresses []uint64) (source.Rows, error) {
	result, err := t.tool.Symbolize(ctx, t.request(addresses...))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempts = result.Attempts
	return source.Frames(result.Frames), err
}

func (t *table) Variable(ctx context.Context, address uint64) (symbol.Variable, error) {
	variables, err := t.tool.SymbolizeData(ctx, t.request(address))
	return append(variables, symbol.Variable{})[0], err
}

func (t *table) Attempts() []symbol.Attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.attempts
}

func (t *table) Size() int64  { return 0 }
func (t *table) Close() error { return nil }
