package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pprofile"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// The test program stands in for the distribution, which spares linking it again.
const (
	asDistribution = "PROFSYM_TEST_DISTRIBUTION" // if set, the program runs main
	poolVariable   = "PROFSYM_TEST_POOL"         // the addresses behind pool:///, in place of a name in the DNS
	commandPath    = "PROFSYM_TEST_COMMAND"      // profsym, built by the first run
)

func TestMain(m *testing.M) {
	if os.Getenv(asDistribution) != "" {
		var state resolver.State
		for address := range strings.FieldsSeq(os.Getenv(poolVariable)) {
			state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
		}
		pool := manual.NewBuilderWithScheme("pool")
		pool.InitialState(state)
		resolver.Register(pool)
		main()
	}
	os.Exit(m.Run())
}

// repositoryPath returns the absolute path of a file of the repository.
func repositoryPath(name string) string {
	path, _ := filepath.Abs(filepath.Join("..", "..", "..", name))
	return path
}

// buildCommand builds profsym for a test and the programs that it starts.
func buildCommand(t *testing.T) {
	t.Helper()
	if os.Getenv(commandPath) != "" {
		return
	}
	path := filepath.Join(t.TempDir(), "profsym")
	if output, err := exec.Command("go", "build", "-C", repositoryPath("."), "-o", path, "./cmd/profsym").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv(commandPath, path)
}

// profsym runs the command with no symbols other than those that the arguments name.
func profsym(t *testing.T, arguments ...string) {
	t.Helper()
	command := exec.Command(os.Getenv(commandPath), append(arguments, "--no-cache", "--no-debuginfod", "--sysroot", t.TempDir())...)
	command.Env = []string{"HOME=" + t.TempDir()}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("profsym %v: %v\n%s", arguments, err, output)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// distribution returns a command that runs in a folder of its own.
func distribution(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), self, arguments...)
	command.Env = []string{asDistribution + "=1"}
	command.Dir = t.TempDir()
	return command
}

// start returns once the distribution listens on the addresses. Its log is shown if the test fails.
func start(t *testing.T, command *exec.Cmd, addresses ...string) {
	t.Helper()
	var log bytes.Buffer
	command.Stderr = &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Wait() // the test's context has killed it
		if t.Failed() {
			t.Log(log.String())
		}
	})
	for _, address := range addresses {
		eventually(t, "a listener on "+address, func() bool {
			connection, err := net.Dial("tcp", address)
			return err == nil && connection.Close() == nil
		})
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("waited in vain for " + what)
		}
	}
}

// post sends a message over HTTP, and returns the status.
func post(t *testing.T, address string, profiles pprofile.Profiles) int {
	t.Helper()
	body, err := new(pprofile.ProtoMarshaler).MarshalProfiles(profiles)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Post("http://"+address+"/v1development/profiles", "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// readMessages reads JSON lines, length-prefixed protobuf or a bare request with the Collector's own decoders.
func readMessages(t *testing.T, path string) (messages []pprofile.Profiles) {
	t.Helper()
	rest, err := os.ReadFile(path)
	for err == nil && len(rest) > 0 {
		var decoder pprofile.Unmarshaler = new(pprofile.ProtoUnmarshaler)
		var encoded []byte
		switch rest[0] {
		case '{':
			decoder = new(pprofile.JSONUnmarshaler)
			encoded, rest, _ = bytes.Cut(rest, []byte("\n"))
		case 0:
			end := 4 + binary.BigEndian.Uint32(rest)
			encoded, rest = rest[4:end], rest[end:]
		default:
			encoded, rest = rest, nil
		}
		var message pprofile.Profiles
		message, err = decoder.UnmarshalProfiles(encoded)
		messages = append(messages, message)
	}
	if err != nil || len(messages) == 0 {
		t.Fatalf("%s has %d messages: %v", path, len(messages), err)
	}
	return messages
}
