package symbol

// An Attempt records one file that was tried for a binary, and what came of it.
type Attempt struct {
	Path    string  `json:"path"` // a file, a searched folder or a URL
	Outcome Outcome `json:"outcome"`
	Role    Role    `json:"role,omitempty"`
	Detail  string  `json:"detail,omitempty"` // what was wrong, where Outcome does not say it all; or why it is unverified
	Remedy  string  `json:"remedy,omitempty"` // what the user can do about it, where the source knows better than Outcome

	// Unverified marks a file that was used although nothing proves that it is the recorded one.
	Unverified bool `json:"unverified,omitempty"`
}

// Outcome is what came of an [Attempt]. Its values appear in JSON reports.
type Outcome string

// The outcomes.
const (
	OK              Outcome = "ok"
	FileNotFound    Outcome = "file not found"
	BuildIDMismatch Outcome = "build ID mismatch" // also any other proof that the file is of another build or boot
	ParseError      Outcome = "parse error"
	NotInIndex      Outcome = "build ID not in the index"
	NoDebugInfo     Outcome = "no debug info" // the right file, but without lines
	Unavailable     Outcome = "unavailable"   // a file that may not be read, or a server or tool that failed
)

// Used reports whether the attempt found a file that belongs to the binary.
func (a Attempt) Used() bool { return a.Outcome == OK || a.Outcome == NoDebugInfo }

// Role is what the file of an [Attempt] was wanted for. Its values appear in JSON reports.
type Role string

// The roles.
const (
	RoleObject     Role = "object"     // a binary or its debug file, vmlinux and modules too
	RoleSupplement Role = "supplement" // a dwz, .dwo or .dwp file that a debug file refers to
	RoleBreakpad   Role = "breakpad"
	RolePDB        Role = "pdb"
	RoleGSYM       Role = "gsym"
	RoleKallsyms   Role = "kallsyms" // kallsyms or System.map
	RoleJIT        Role = "jit"      // a perf map or jitdump
	RoleIndex      Role = "index"    // an index in the cache
	RoleTool       Role = "tool"     // an external symbolizer
)

// A Note tells the user what was skipped, lost or guessed in reading or writing a profile.
type Note struct {
	Code   string `json:"code"`             // stable, for scripts: "lost-samples", "cut-stacks", "truncated-input"
	Text   string `json:"text"`             // a whole statement with its figures
	Remedy string `json:"remedy,omitempty"` // what the user can do, if anything
	Count  int64  `json:"count,omitempty"`  // the figure that Text gives, where there is one
}
