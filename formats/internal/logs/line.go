package logs

import (
	"github.com/profsym/profsym/symbol"
)

// A form is a way in which a log gives a place in code.
type form int

const (
	otherText form = iota

	// A sanitizer's lines are rewritten.
	pcFrame     // #1 0x55a5f  (/bin/app+0x1a5f) (BuildId: 98e1)
	threadFrame // #1 <null> <null> (app+0x1a5f) (BuildId: 98e1)
	summary     // SUMMARY: AddressSanitizer: heap-use-after-free (/bin/app+0x1a5f) (BuildId: 98e1)

	// All others stay, and are followed by annotations.
	glibcFrame   // /bin/app(main+0x1d)[0x55a5f]
	androidFrame // #01 pc 00001a5f  /system/bin/app (main+29) (BuildId: 98e1)
	kernelFrame  // ? seq_read+0x1d/0x90 [module]
	markupFrame  // {{{bt:1:0x55a5f:ra}}}
	annotation   // at main app.c:7, from an earlier run
)

// A line is a line of a log.
type line struct {
	text string // with its end
	form form

	number     int  // its place in its stack, from 0
	outside    bool // it has an address but belongs to no stack, as a register does
	noCall     bool // a signal's trampoline, or the frame that the signal interrupted
	trampoline bool // the former, by its look alone
	mayRestore bool // it is where the C library's __restore_rt could be
	annotated  bool // an annotation follows it already

	address address      // zero if the line has none, or has its source position already
	given   symbol.Frame // what a sanitizer's line says already
	logName string       // the function that any other line names, for the views of a log whose files are missing
	logFile string       // where that function is, if no symbol file can serve it; it shows the app of a Java method

	sanitizerParts
}

func (l *line) hasAddress() bool { return l.address.path != "" }
func (l *line) isRewritten() bool {
	return l.form == pcFrame || l.form == threadFrame || l.form == summary
}

func (l *line) inStack() bool {
	return l.form != otherText && l.form != summary && l.form != annotation && !l.outside
}

// movedBack returns a frame that was taken to make no call, with the address that it has if it made one after all.
func (l line) movedBack() *line {
	l.address.offset--
	return &l
}

// An address is a place in a binary. A return address has been moved back into its call.
type address struct {
	module
	base
	offset uint64
}

// A module is a binary on one machine.
type module struct {
	machine
	kind    symbol.Kind
	path    string
	buildID symbol.BuildID
}

// A machine is what a log says of where it was written.
type machine struct {
	arch, release string
	kernelID      symbol.BuildID
}

// A base is what an offset counts from. The zero value makes it a link-time address.
type base struct {
	symbol        string
	start, size   uint64 // as symbol.Mapping's Start and SymbolSize
	archiveOffset uint64 // where the binary begins in an APK
}

func (m module) binary() symbol.Binary {
	return symbol.Binary{Kind: m.kind, Name: m.path, BuildID: m.buildID}
}

func (m machine) environment() symbol.Environment {
	return symbol.Environment{Arch: m.arch, OSRelease: m.release, Kernel: symbol.Kernel{BuildID: m.kernelID}, FromLog: true}
}

func (b base) mapping() symbol.Mapping {
	if b.symbol == "" {
		return symbol.Mapping{Space: symbol.LinkTime, Offset: b.archiveOffset, StartOffset: b.archiveOffset}
	}
	return symbol.Mapping{Space: symbol.SymbolOffset, Symbol: b.symbol, Start: b.start, SymbolSize: b.size}
}
