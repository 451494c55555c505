// Package limit holds the bounds that keep a hostile file from using up memory or time.
// Each is far above real use; docs/limits.md lists them for users.
package limit

const (
	// Decompressed is the default bound on what one compressed file or section may grow to.
	Decompressed = 16 << 30
	// Window bounds the history that a compressed stream may demand. The compressors' highest levels use this much.
	Window = 128 << 20
	// Line bounds one line of a text file.
	Line = 1 << 20
	// StackDepth bounds the frames of one sample.
	StackDepth = 1 << 16
	// Nesting bounds containers within containers.
	Nesting = 8
	// EntryDepth bounds the nesting of debug entries, and so the frames inlined at one address.
	EntryDepth = 1024
)
