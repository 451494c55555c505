//go:build !linux

package host

import (
	"time"

	"github.com/profsym/profsym/symbol"
)

// Environment is empty: only Linux makes the captures that need it.
func Environment() symbol.Environment { return symbol.Environment{} }

func processSince(int, time.Time) (Process, bool) { return Process{}, false }
