package kernel

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/symbol"
)

// A machine is the one that profsym runs on.
type machine struct {
	kallsyms string
	env      func() symbol.Environment
	recorded func(symbol.Environment) bool
	booted   func() time.Time // zero if unknown
}

func thisMachine() machine {
	return machine{kallsyms: "/proc/kallsyms", env: sync.OnceValue(host.Environment), recorded: host.Recorded, booted: sync.OnceValue(bootTime)}
}

func bootTime() time.Time {
	stat, _ := os.ReadFile("/proc/stat") // other systems have none
	for line := range strings.Lines(string(stat)) {
		if number, ok := strings.CutPrefix(line, "btime "); ok {
			if seconds, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64); err == nil {
				return time.Unix(seconds, 0)
			}
		}
	}
	return time.Time{}
}

// hasBuild reports whether build IDs prove that the machine runs the recorded kernel.
func (m machine) hasBuild(env symbol.Environment) bool {
	return env.Kernel.BuildID.Matches(m.env().Kernel.BuildID)
}

// hasOtherBuild reports whether they prove that it does not.
func (m machine) hasOtherBuild(env symbol.Environment) bool {
	return env.Kernel.BuildID != "" && m.env().Kernel.BuildID != "" && !m.hasBuild(env)
}

// inBoot tells what host names and clocks say of whether a recording was made here since the last boot.
func (m machine) inBoot(env symbol.Environment) (yes, no bool) {
	if env.Hostname != "" && env.Hostname != m.env().Hostname {
		return false, true
	}
	when := env.Start
	if when.IsZero() {
		when = env.End
	}
	if when.IsZero() || m.booted().IsZero() {
		return false, false
	}
	before := when.Before(m.booted())
	return !before && m.recorded(env), before
}
