package native

import (
	"context"
	"slices"
	"strings"
	"unsafe"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// Frames returns the frames of each address, with strings that outlive the image.
// They are copied in address order, in which neighbours share most of theirs.
func (im *Image) Frames(ctx context.Context, addresses []uint64) ([][]symbol.Frame, error) {
	b, err := im.Lookup(ctx, addresses)
	if err != nil {
		return nil, err
	}
	const chunk = 1024
	distinct := make([][]symbol.Frame, len(b.addresses))
	chunks := (len(distinct) + chunk - 1) / chunk
	copiers := make([]copier, parallel.Workers(chunks))
	err = parallel.Each(ctx, chunks, len(copiers), func(worker, job int) error {
		copiers[worker].copyFrames(distinct[job*chunk:min((job+1)*chunk, len(distinct))], b, job*chunk)
		return nil
	})
	all := make([][]symbol.Frame, len(addresses))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		im.record(locate.Failure(im.Layout().Path, symbol.RoleObject, err))
		return all, nil
	}
	for i, place := range b.places {
		all[i] = distinct[place]
	}
	return all, nil
}

// A copier copies views, each once.
type copier struct {
	copies map[*byte]string
	views  []symbol.Frame
	ends   []int
}

// copyFrames fills lists with the frames of a batch's distinct addresses from a place on, in one allocation.
func (c *copier) copyFrames(lists [][]symbol.Frame, b *Batch, first int) {
	c.views, c.ends = c.views[:0], c.ends[:0]
	for i := range lists {
		c.views = b.appendFramesAt(c.views, first+i)
		c.ends = append(c.ends, len(c.views))
	}
	for i := range c.views {
		f := &c.views[i]
		f.LinkageName, f.Function, f.File, f.StartFile = c.copy(f.LinkageName), c.copy(f.Function), c.copy(f.File), c.copy(f.StartFile)
		f.QualifiedName = c.copy(f.QualifiedName)
	}
	frames, start := slices.Clone(c.views), 0
	for i, end := range c.ends {
		if end > start {
			lists[i], start = frames[start:end:end], end
		}
	}
}

func (c *copier) copy(view string) string {
	if view == "" {
		return ""
	}
	own := c.copies[unsafe.StringData(view)]
	if len(own) != len(view) {
		if c.copies == nil {
			c.copies = map[*byte]string{}
		}
		own = strings.Clone(view)
		c.copies[unsafe.StringData(view)] = own
	}
	return own
}
