package userspace

import (
	"context"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// Visit calls visit with the index and the frames of each address, in order, until it returns false.
//
// Nothing is copied or allocated for a frame. The slice is reused for the next address, and its strings
// are views of the mapped files: they are valid until Close, and reading one after that crashes the
// program. Use strings.Clone on what is to be kept longer.
func (b *Binary) Visit(ctx context.Context, addresses []uint64, visit func(index int, frames []symbol.Frame) bool) error {
	answers, err := b.Lookup(ctx, addresses)
	if err != nil {
		return err
	}
	return answers.Visit(0, len(addresses), visit)
}

// Answers is a batch that has been looked up. It is safe for concurrent use until its binary is closed.
type Answers struct {
	batch  *native.Batch
	others map[int][]symbol.Frame // what the fallbacks say, by index
}

// Lookup is the first half of [Binary.Visit], for a caller that visits parts of a batch side by side.
func (b *Binary) Lookup(ctx context.Context, addresses []uint64) (*Answers, error) {
	batch, err := b.image.Lookup(ctx, addresses)
	if err != nil {
		return nil, err
	}
	answers, fallbacks := &Answers{batch: batch}, b.fallbacks()
	if len(fallbacks) == 0 {
		return answers, nil
	}
	var lacking []uint64
	var places []int
	err = mmap.Guard(func() error {
		for i, address := range addresses {
			if !batch.HasLines(i) {
				lacking, places = append(lacking, address), append(places, i)
			}
		}
		return nil
	})
	if err != nil || len(lacking) == 0 {
		return answers, err
	}
	result, err := fallbacks.Symbolize(ctx, b.request(lacking))
	answers.others = map[int][]symbol.Frame{}
	for i, frames := range result.Frames {
		if len(frames) > 0 {
			answers.others[places[i]] = frames
		}
	}
	return answers, err
}

// Visit is [Binary.Visit] for the addresses with the indexes from from up to to.
func (a *Answers) Visit(from, to int, visit func(index int, frames []symbol.Frame) bool) error {
	return mmap.Guard(func() error {
		frames := make([]symbol.Frame, 0, 32)
		for i := from; i < to; i++ {
			if (i-from)%native.PrefetchSize == 0 {
				a.batch.Prefetch(i, to)
			}
			frames = a.batch.AppendFrames(frames[:0], i)
			if other := a.others[i]; other != nil {
				frames = append(frames[:0], symbol.Better(frames, other)...)
			}
			if !visit(i, frames) {
				break
			}
		}
		return nil
	})
}
