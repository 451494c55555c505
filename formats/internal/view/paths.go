package view

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
)

// Pruned reports whether any stack lost frames to drop_frames, or those of an allocator.
func (t *Table) Pruned() bool {
	return slices.ContainsFunc(t.stacks.dropped, func(count int32) bool { return count > 0 })
}

// ShortFiles returns [ShortPaths] of the frames' files.
func (t *Table) ShortFiles() map[string]string {
	files := make([]string, len(t.Frames))
	for id := range t.Frames {
		files[id] = t.Frames[id].File
	}
	return ShortPaths(files)
}

// AppendStack appends the frames of a sample's stack, outermost first. An empty stack is one unknown frame.
func (t *Table) AppendStack(path []FrameID, id model.StackID) []FrameID {
	stack := t.stacks.at(id)
	if len(stack) == 0 {
		return append(path, t.noStack...)
	}
	for i := len(stack) - 1; i >= 0; i-- {
		path = append(path, t.byLocation[stack[i]]...)
	}
	return path
}

// EachPath visits the distinct stacks as a view shows them, from the command to the leaf, in sorted
// order and with their samples. Both slices are reused.
func (t *Table) EachPath(ctx context.Context, visit func(path []FrameID, samples []*model.Sample) error) error {
	type keyed struct {
		key    string // the path in big-endian words, which sorts several times as fast as a slice
		sample *model.Sample
	}
	all := make([]keyed, len(t.stacks.profile.Samples))
	var path []FrameID
	var key []byte
	for i := range all {
		if err := ctx.Err(); err != nil {
			return err
		}
		sample := &t.stacks.profile.Samples[i]
		path = append(path[:0], t.byTask[sample.Task]...)
		path = t.AppendStack(path, sample.Stack)
		key = key[:0]
		for _, id := range path {
			key = binary.BigEndian.AppendUint32(key, uint32(id))
		}
		all[i] = keyed{string(key), sample}
	}
	slices.SortFunc(all, func(a, b keyed) int { return strings.Compare(a.key, b.key) })

	var samples []*model.Sample
	for i, s := range all {
		samples = append(samples, s.sample)
		if i+1 < len(all) && all[i+1].key == s.key {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		path = path[:0]
		key = append(key[:0], s.key...)
		for at := 0; at < len(key); at += 4 {
			path = append(path, FrameID(binary.BigEndian.Uint32(key[at:])))
		}
		if err := visit(path, samples); err != nil {
			return err
		}
		samples = samples[:0]
	}
	return nil
}
