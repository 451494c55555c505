package dwarf

// With --gc-sections, GNU ld and lld give all dropped code address 0, which extent.holds detects. gold gives
// the dropped section that address, and leaves each function at its offset in it, on top of live code.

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
// A sequence may show that only by its end address, so the program runs once just for this.
// Dropped sequences come after the one at the start of their section, which is at address 0.
func (d *Data) droppedSequences(m *lineMachine, t *lineTable) map[int]bool {
	if !d.mayOverlap() {
		return nil
	}
	dropped := map[int]bool{}
	m.start(t)
	sequence := 0
	start := nothingWanted // the highest address
	for m.program.Len() > 0 {
		rows, endsSequence := m.nextRows()
		if len(rows) > 1 {
			start = min(start, rows[1].address)
		}
		if endsSequence {
			if !d.code.holds(start) || len(dropped) > 0 && d.dropped(extent{start, rows[len(rows)-1].address}) {
				dropped[sequence] = true
			}
			sequence++
			start = nothingWanted
		}
	}
	return dropped
}
