package model

// Pruning holds pprof's drop_frames and keep_frames: regular expressions that match whole function names.
// A view drops a frame that matches the first but not the second, and all that it called.
type Pruning struct {
	DropFrames, KeepFrames string
}

// AllocatorFrames matches the names that only an allocator's functions have: its entry points, and inner functions with a prefix.
const AllocatorFrames = `(__libc_|__GI___libc_|je_|_rjem_|_rjem_je_|tc_|mi_|scudo_)?` +
	`(malloc|calloc|realloc|reallocarray|memalign|posix_memalign|aligned_alloc|valloc|pvalloc|mallocx|rallocx|xallocx|smallocx_\w+)` +
	`|operator new(\[\])?|tc_new(array)?(_aligned)?(_nothrow)?|tcmalloc::.*|TCMallocInternal\w+|MallocHook::\w+` +
	`|(_rjem_)?je_(` + jemallocInnerNames + `)|(__rustc::)?__(rust|rdl|rg)_(alloc|alloc_zeroed|realloc)`

// JemallocInnerFrames matches the functions that lie between jemalloc's entry points and its profiler, and that
// a tail call can leave outermost. A program may have functions of these names too.
const JemallocInnerFrames = `(_rjem_)?(je_)?(` + jemallocInnerNames + `)`

const jemallocInnerNames = `prof_(backtrace(_impl)?|tctx_create|alloc_prep)|malloc_default|imalloc(_body|_fastpath)?|fallback_impl|fallbackNewImpl`

// JemallocDropFrames is the drop_frames of jemalloc's profiles, for pprof, which can go by nothing but a name.
// The views have a stricter rule, and apply that instead.
const JemallocDropFrames = AllocatorFrames + `|` + JemallocInnerFrames
