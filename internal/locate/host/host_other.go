//go:build !linux

package host

import (
	"math"
	"time"

	"github.com/profsym/profsym/symbol"
)

// Environment is empty: only Linux makes the captures that need it.
func Environment() symbol.Environment { return symbol.Environment{} }

func processSince(int, time.Time) (Process, bool) { return Process{}, false }

// FreeMemory returns how many more bytes this process may take. These systems page instead of refusing.
func FreeMemory() int64 { return math.MaxInt64 }

// InodeAt knows nothing: only Linux makes the captures that need it.
func InodeAt(string) Inode { return Inode{} }
