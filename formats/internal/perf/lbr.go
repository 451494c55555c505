package perf

import (
	"slices"

	"github.com/profsym/profsym/formats/internal/perf/perfdata"
)

// With --call-graph lbr the processor's last branch records hold the calls in user space that have
// not returned. Each has the address of the call instruction itself, which needs no moving back.

// branchStacks turns those records into user frames.
type branchStacks struct {
	frames []uint64 // reused for each sample
	stacks int64
	full   int64 // stacks that filled all records, so that their outer callers were overwritten
}

// split returns the kernel's part of a sample's callchain, and its user frames. Of the callchain's
// user part only the first address is true, since the code need not keep frame pointers.
func (b *branchStacks) split(sample *keptSample, depth int) (kernel perfdata.Words, user []uint64) {
	kernel = sample.callchain.Before(perfdata.ContextUser).Before(perfdata.ContextDeferred)
	b.frames = sample.callchain.AppendTo(b.frames[:0])
	recorded := b.frames[kernel.Len():]
	var leaf uint64
	switch {
	case sample.mode == perfdata.ModeUser && sample.hasIP && sample.ip != 0 && sample.ip < upperHalf:
		// With a precise event the records are those of the sampled address, and the callchain is of a later moment.
		kernel = perfdata.Words{}
		leaf = sample.ip
	case len(recorded) > 1 && recorded[0] == perfdata.ContextUser && recorded[1] < perfdata.ContextLowest:
		leaf = recorded[1]
	case len(recorded) > 0 && sample.branches.Len() > 0: // deferred: the last call's target is at least in the right function
		_, leaf = sample.branches.At(0)
	default: // a kernel thread or a guest, whose records are left over from another task
		return sample.callchain, nil
	}
	b.frames = append(b.frames[:0], leaf)
	for i := range sample.branches.Len() {
		from, _ := sample.branches.At(i)
		b.frames = append(b.frames, from)
	}
	b.frames = slices.DeleteFunc(b.frames, func(address uint64) bool { return address == 0 || address >= upperHalf })
	b.stacks++
	if sample.branches.Len() >= depth {
		b.full++
	}
	return kernel, b.frames
}

func (b *branchStacks) addNotes(n *noteList) {
	all := truncations{stacks: b.stacks}
	all.note(n, b.full, "cut-stacks-lbr", "the processor keeps only the innermost calls for --call-graph lbr",
		"record with --call-graph fp or --call-graph dwarf for whole stacks")
}
