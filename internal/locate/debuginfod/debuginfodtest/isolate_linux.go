package debuginfodtest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/profsym/profsym/internal/base/testenv"
)

// outerNetwork is the variable in which a test's second run is told the network namespace of its first.
const outerNetwork = "PROFSYM_TEST_OUTER_NETWORK"

// Isolate runs a top-level test again, as root of new user, network and mount namespaces. It returns true
// in that run. In the first run it reports the other's result and returns false, and the test should return.
func Isolate(t *testing.T) bool {
	t.Helper()
	if isolated() {
		if err := raiseLoopback(); err != nil {
			testenv.Missing(t, "no loopback in a network namespace: "+err.Error())
		}
		return true
	}
	outer, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		testenv.Missing(t, "no network namespaces: "+err.Error())
	}
	command := exec.Command(os.Args[0], "-test.v", "-test.timeout=10m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	command.Env = append(os.Environ(), outerNetwork+"="+outer)
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := command.CombinedOutput()
	_, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err != nil && !ran:
		testenv.Missing(t, "no network namespaces: "+err.Error())
	case err != nil:
		t.Errorf("%v\n%s", err, output)
	case !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")):
		testenv.Missing(t, strings.TrimSpace(string(output)))
	}
	return false
}

func isolated() bool {
	own, err := os.Readlink("/proc/self/ns/net")
	return err == nil && os.Getenv(outerNetwork) != "" && os.Getenv(outerNetwork) != own
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
