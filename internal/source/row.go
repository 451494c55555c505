package source

// A Row is what a source says of an address. It is zero where that is nothing.
type Row struct {
	Position
	Scope *Scope // the innermost; nil outside every function
}

// A Position is a place in source code. File is nil if it is unknown.
type Position struct {
	File                        *string
	Line, Column, Discriminator uint32
}

// A Scope is the code of a function, or of one inlined call.
type Scope struct {
	Function *Function
	Caller   *Scope   // nil unless it is inlined
	Call     Position // where in Caller
	Start    uint64   // without a Caller: the start of its first range
}

// A Function is a function in the source.
type Function struct {
	LinkageName, Name string
	Qualified         string  // Name with its namespaces and classes, where there is no LinkageName to tell them
	File              *string // where it is declared
	Line              uint32
	Disambiguator     uint32 // as in [symbol.Frame]
}
