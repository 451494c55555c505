// Package debuginfodtest runs elfutils' debuginfod for tests. It listens on every interface, and old
// versions cannot be told otherwise, so it runs only in a network namespace that has nothing but loopback.
package debuginfodtest

import (
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

// Start serves the files in a folder until the test ends, and returns the URL once the server
// has debug info for these builds. The test must have called [Isolate].
func Start(t *testing.T, folder string, ids ...symbol.BuildID) string {
	t.Helper()
	if !isolated() {
		t.Fatal("debuginfod would be reachable from other machines: call Isolate first")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()
	server := exec.Command(testenv.Tool(t, "debuginfod"), "--port", port, "--database", ":memory:", "--scan-file-dir", folder)
	server.Env = []string{"HOME=" + t.TempDir()} // without DEBUGINFOD_URLS it asks no other server
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	url := "http://127.0.0.1:" + port
	await(t, url+"/metrics")
	for _, id := range ids {
		await(t, url+"/buildid/"+string(id)+"/debuginfo")
	}
	return url
}

func await(t *testing.T, url string) {
	t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		response, err := http.Get(url)
		if err != nil {
			continue
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return
		}
	}
	t.Fatalf("debuginfod did not serve %s", url)
}
