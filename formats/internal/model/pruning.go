package model

// Pruning holds pprof's drop_frames and keep_frames: regular expressions that match whole function names.
// A view drops a frame that matches the first but not the second, and all that it called.
type Pruning struct {
	DropFrames, KeepFrames string
}
