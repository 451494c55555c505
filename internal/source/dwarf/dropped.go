package dwarf

// GNU ld and lld move all code that they drop to address 0, where extent.holds finds it out. gold moves
// the dropped section there, and leaves each function at its offset in it, on top of live code.

// droppedReach is more than the size of any dropped section. Code that begins above it needs no check.
const droppedReach = 4 << 20

func (d *Data) mayOverlap() bool { return d.links.InsideFunction != nil && d.code.low < droppedReach }

// dropped reports whether the extent of a function, or of several, cuts through a live function.
// A live one ends with a function, but may begin inside: gcc leaves out patchable entries, Go some prologues.
func (d *Data) dropped(e extent) bool {
	inside := d.links.InsideFunction
	return d.mayOverlap() && (inside(e.high) || inside(e.low) && !inside(e.high-1))
}

// droppedSequences returns the numbers of a line program's sequences that are of dropped code.
// Only its end may give one away, so this takes a run of its own. They follow the one at the start of their section.
func (d *Data) droppedSequences(m *lineMachine, t *lineTable) map[int]bool {
	if !d.mayOverlap() {
		return nil
	}
	dropped := map[int]bool{}
	m.start(t)
	for sequence, start := 0, nothingWanted; m.program.Len() > 0; {
		rows, endsSequence := m.nextRows()
		if len(rows) > 1 {
			start = min(start, rows[1].address)
		}
		if endsSequence {
			if !d.code.holds(start) || len(dropped) > 0 && d.dropped(extent{start, rows[len(rows)-1].address}) {
				dropped[sequence] = true
			}
			sequence, start = sequence+1, nothingWanted
		}
	}
	return dropped
}
