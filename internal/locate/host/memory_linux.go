package host

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// FreeMemory returns how many more bytes this process may take: the least that the machine,
// its control groups and its resource limits leave.
func FreeMemory() int64 {
	free := int64(math.MaxInt64)
	if available, ok := readNumber("/proc/meminfo", "MemAvailable:"); ok {
		free = available << 10
	}
	for resource, field := range map[int]string{unix.RLIMIT_DATA: "VmData:", unix.RLIMIT_AS: "VmSize:"} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < math.MaxInt64 {
			used, _ := readNumber("/proc/self/status", field)
			free = min(free, int64(limit.Cur)-used<<10)
		}
	}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		if group, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			free = min(free, freeInGroups("/sys/fs/cgroup", group, "memory.max", "anon "))
		} else if _, group, ok := strings.Cut(strings.TrimSpace(line), ":memory:"); ok { // version 1
			free = min(free, freeInGroups("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", "total_rss "))
		}
	}
	return free
}

// freeInGroups goes from a control group up to the root. The page cache does not count as used.
func freeInGroups(root, group, limitFile, usedField string) int64 {
	free := int64(math.MaxInt64)
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		if limit, ok := readNumber(path.Join(root, group, limitFile), ""); ok {
			used, _ := readNumber(path.Join(root, group, "memory.stat"), usedField)
			free = min(free, limit-used)
		}
		if group == "/" {
			return free
		}
	}
}

// readNumber returns the number after a prefix, on the first line of a file that has it.
func readNumber(file, prefix string) (int64, bool) {
	content, _ := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(rest), " kB"), 10, 64)
			return number, err == nil
		}
	}
	return 0, false
}
