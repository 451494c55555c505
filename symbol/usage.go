package symbol

// Usage is the part of a profile's frames that lies in one binary. A frame here is one entry of a stack,
// whatever is inlined there, and counts with the weight of its sample.
type Usage struct {
	Binary                   Binary // zero for addresses outside every mapping
	Frames, Named, WithLines float64
	Addressless              float64 // frames that the recorder gave no address, so that nothing can add to them
	Attempts                 []Attempt
}
