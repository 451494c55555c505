package symbol_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// PROFSYM_TEST_GO may list the go commands of other releases, separated as in PATH.
func TestGoPlaceholderIDsCountAsNone(t *testing.T) {
	commands := filepath.SplitList(os.Getenv("PROFSYM_TEST_GO"))
	if len(commands) == 0 {
		commands = []string{testenv.Tool(t, "go")}
	}
	for _, goCommand := range commands {
		for _, target := range [][]string{{"GOOS=linux"}, {"GOOS=darwin", "GOARCH=arm64"}} {
			for flags, unique := range map[string]bool{"-buildid=redacted -B gobuildid": false, "-buildid=": false, "-B gobuildid": true} {
				program := filepath.Join(t.TempDir(), "tally")
				build := exec.Command(goCommand, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w "+flags, "-o", program)
				build.Dir = testenv.Path("golang/tally")
				build.Env = append(append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOROOT=", "GOWORK=off"), target...)
				if said, err := build.CombinedOutput(); err != nil {
					t.Fatalf("%v: %v\n%s", build, err, said)
				}
				file, err := object.Open(program, object.Options{})
				if err != nil {
					t.Fatal(err)
				}
				if got := file.ID(); (got != "") != unique {
					t.Errorf("%s %v %s: Unique(%q) = %q", goCommand, target, flags, file.BuildID, got)
				}
				file.Close()
			}
		}
	}
}

func TestPlaceholderIDsAsRecordersCutAndPadThem(t *testing.T) {
	const whole symbol.BuildID = "498919aff001d8366249403a2544fba2d833084f"
	for _, id := range []symbol.BuildID{whole, whole[:32], whole[:32] + "00000000", whole + "0000"} {
		if got := id.Unique(); got != "" {
			t.Errorf("Unique(%q) = %q", id, got)
		}
	}
	if other := whole[:38] + "50"; other.Unique() != other {
		t.Errorf("Unique(%q) is none", other)
	}
}
