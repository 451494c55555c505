package symbol

// Usage is the part of a profile's frames that lies in one binary. A frame here is one entry of a stack,
// whatever is inlined there, and counts with the weight of its sample.
type Usage struct {
	Binary                   Binary // zero for addresses outside every mapping
	Nameless                 bool   // a mapping holds the addresses, but the profile does not name its file
	Frames, Named, WithLines float64
	Addressless              float64   // frames that the recorder gave no address, so that nothing can add to them
	Stubs                    float64   // frames without lines in PLT stubs and start-up code, which have no source to show
	LacksInlining            bool      // some frames have only the recorder's lines, which leave out inlined calls
	Runtimes                 []Runtime // what made the code, where the profile shows it
	Attempts                 []Attempt
}

// A Runtime is the implementation of a language, to which advice can be fitted.
type Runtime string

// The runtimes.
const (
	RuntimeGo     Runtime = "Go"
	RuntimeJava   Runtime = "Java"
	RuntimeNode   Runtime = "Node.js"
	RuntimePython Runtime = "Python"
	RuntimeDotNet Runtime = ".NET"
)
