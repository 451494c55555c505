//go:build !linux

package debuginfodtest

import (
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
)

// Isolate ends the test, since only Linux has the namespaces that it needs.
func Isolate(t *testing.T) bool {
	testenv.Missing(t, "network namespaces need Linux")
	return false
}

func isolated() bool { return false }
