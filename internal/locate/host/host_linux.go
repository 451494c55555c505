package host

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// Environment returns the host name, release and kernel build ID that a capture made now would have.
func Environment() symbol.Environment {
	const gnuBuildID = 3
	var names unix.Utsname
	if unix.Uname(&names) != nil {
		return symbol.Environment{}
	}
	notes, _ := os.ReadFile("/sys/kernel/notes") // a container may hide it
	return symbol.Environment{
		Hostname:  unix.ByteSliceToString(names.Nodename[:]),
		OSRelease: unix.ByteSliceToString(names.Release[:]),
		Kernel:    symbol.Kernel{BuildID: symbol.BuildIDOf(object.FindNote(notes, 4, cpu.IsBigEndian, "GNU", gnuBuildID))},
	}
}

// processSince returns the process with a PID if it has run since the given time.
func processSince(pid int, since time.Time) (Process, bool) {
	dir := "/proc/" + strconv.Itoa(pid)
	began, ok := startTime(dir)
	if !ok || began.After(since) {
		return Process{}, false
	}
	status, err := os.ReadFile(dir + "/status")
	if err != nil {
		return Process{}, false
	}
	process := Process{Root: dir + "/root", InnerPID: pid, Began: began}
	for line := range strings.Lines(string(status)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "NStgid:" {
			process.InnerPID, _ = strconv.Atoi(fields[len(fields)-1]) // the innermost namespace is last
		}
	}
	// Links of another user's process cannot be followed. Its PID namespace then gives a container
	// away, and the search that fails there tells the user to run as root.
	process.OwnMounts = process.InnerPID != pid
	if mounts, known := differs(dir+"/ns/mnt", "/proc/self/ns/mnt"); known {
		root, _ := differs(process.Root, "/")
		process.OwnMounts = mounts || root
	}
	return process, true
}

// startTime returns when a live process began, rounded down to a clock tick.
func startTime(dir string) (time.Time, bool) {
	const (
		tick       = 10 * time.Millisecond // USER_HZ, the same on every architecture that Go runs on
		startField = 22 - 3                // counted from the state, which follows the name
	)
	stat, err := os.ReadFile(dir + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) <= startField || fields[0] == "Z" {
		return time.Time{}, false
	}
	ticks, err := strconv.ParseInt(fields[startField], 10, 64)
	now := time.Now()
	var uptime unix.Timespec
	if err != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	return now.Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), true
}

func differs(a, b string) (different, known bool) {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return false, false
	}
	return !os.SameFile(first, second), true
}

// InodeAt describes a local file's inode.
func InodeAt(path string) Inode {
	const getVersion = 0x80007601 | unix.SizeofLong<<16 // FS_IOC_GETVERSION
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return Inode{}
	}
	defer file.Close()
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return Inode{}
	}
	version, _ := unix.IoctlGetUint32(int(file.Fd()), getVersion) // not every file system has one
	device := uint64(unix.Major(stat.Dev))<<32 | uint64(unix.Minor(stat.Dev))
	return Inode{Device: device, Number: stat.Ino, Generation: uint64(version), Changed: time.Unix(stat.Ctim.Unix())}
}
