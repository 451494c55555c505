package perfetto

import (
	"fmt"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/limit"
)

// losses counts what a trace should have held and does not, and what could not be used.
type losses struct {
	tail       int64 // bytes
	lost       int64
	skipped    int64
	undefined  int64
	malformed  int64
	cutStacks  int64
	cutDumps   int64
	unmeasured int64
}

func (l *losses) notes() (notes []model.Note) {
	add := func(count int64, code, text, remedy string) {
		if count > 0 {
			notes = append(notes, model.Note{Code: code, Text: fmt.Sprintf("%s: %d", text, count), Remedy: remedy, Count: count})
		}
	}
	add(l.tail, "truncated-input", "the trace ends inside a packet, which was dropped; its bytes", "")
	add(l.lost, "lost-samples", "records that the kernel lost while recording",
		"record with a larger ring_buffer_pages or a lower frequency")
	add(l.skipped, "skipped-samples", "samples that the recorder did not unwind", "record with a lower frequency")
	add(l.undefined, "undefined-stacks", "samples left out because the trace lacks the interned data of their stacks",
		"record with a larger buffer, or set incremental_state_config.clear_period_ms")
	add(l.malformed, "malformed-packets", "malformed messages that were passed over", "")
	add(l.cutStacks, "cut-stacks", fmt.Sprintf("stacks cut to their innermost %d frames", limit.StackDepth), "")
	add(l.cutDumps, "incomplete-heap-dumps", "heap dumps that are incomplete",
		"record with a larger shmem_size_bytes, sampling interval or buffer")
	add(l.unmeasured, "too-many-counters", fmt.Sprintf("counters past the first %d, whose weights were left out", maxMeasures), "")
	return notes
}
