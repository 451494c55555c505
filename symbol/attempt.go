package symbol

// An Attempt records one file that was tried for a binary, and what came of it.
type Attempt struct {
	Path    string // a file, a searched folder or a URL
	Outcome Outcome
	Role    Role
	Detail  string // what was wrong, where Outcome does not say it all; for OK, why it is unverified
	Remedy  string // what the user can do about it, where the source knows better than Outcome

	// Unverified marks a file that was used although nothing proves that it is the recorded one.
	Unverified bool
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
	RoleKallsyms   Role = "kallsyms" // kallsyms or System.map
	RoleJIT        Role = "jit"      // a perf map or jitdump
	RoleTool       Role = "tool"     // an external symbolizer
)
