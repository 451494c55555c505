// Package host decides whether this machine's live state says anything about a capture.
package host

import (
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/profsym/profsym/symbol"
)

// A Process is a recorded process that still runs.
type Process struct {
	Root      string    // the folder that shows its file system: /proc/PID/root
	InnerPID  int       // the PID that it sees as its own
	OwnMounts bool      // it has another mount namespace or root than ours
	Began     time.Time // when it started, or up to a clock tick earlier
}

// An Inode is a local file's, with the numbers that perf records. What is unknown is zero.
type Inode struct {
	Device, Number, Generation uint64
	Changed                    time.Time // its ctime, which no program can set back
}

// DeletedMark is what the kernel appends to the path of a file that was deleted or replaced.
const DeletedMark = " (deleted)"

// DeletedFile returns a path by which to read a deleted file that the process has mapped at a range, or "".
// Only root may read any but the program.
func (p Process) DeletedFile(name string, start, limit uint64) string {
	dir, deleted := path.Dir(p.Root), strings.TrimSuffix(name, DeletedMark)+DeletedMark
	for _, link := range []string{dir + "/exe", fmt.Sprintf("%s/map_files/%x-%x", dir, start, limit)} {
		if target, err := os.Readlink(link); err == nil && target == deleted {
			return link
		}
	}
	return ""
}

// Recorded reports whether this machine made the capture, with the kernel that runs now.
// The machine may have been restarted since.
func Recorded(env symbol.Environment) bool {
	if env.Hostname == "" {
		return false
	}
	own := Environment()
	if env.Hostname != own.Hostname || env.OSRelease != own.OSRelease {
		return false
	}
	return env.Kernel.BuildID == "" || own.Kernel.BuildID == "" || env.Kernel.BuildID.Matches(own.Kernel.BuildID)
}

// FindProcess returns the process that had a PID in a capture of this machine, if it still runs.
// One that began after the recording has merely inherited the number, so a capture that tells
// neither its start nor its end has no processes.
func FindProcess(env symbol.Environment, pid int) (Process, bool) {
	latest := env.End
	if latest.IsZero() {
		latest = env.Start
	}
	if pid <= 0 || latest.IsZero() || !Recorded(env) {
		return Process{}, false
	}
	return processSince(pid, latest)
}
