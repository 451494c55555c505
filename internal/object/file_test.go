package object_test

import (
	"encoding/hex"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
)

func TestGoBuildID(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the test's own program is neither ELF nor Mach-O")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	printed, err := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), "tool", "buildid", self).Output()
	if err != nil {
		t.Fatal(err)
	}
	file, err := object.Open(self, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	want := hex.EncodeToString([]byte(strings.TrimSpace(string(printed))))
	if want == "" || string(file.GoBuildID) != want {
		t.Errorf("got %q, want %q", file.GoBuildID, want)
	}
}

func TestSizeGrowsByWhatIsDecompressed(t *testing.T) {
	file, err := object.Open(testenv.Path("dwarf/forms/zlib/orchard"), object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	before := file.Size()
	if _, err := file.Section(".debug_info").Data(); err != nil {
		t.Fatal(err)
	}
	want := testenv.ELF(t, file.Bytes()).Section(".debug_info").Size
	if got := file.Size() - before; got != int64(want) {
		t.Errorf("it grew by %d bytes, want %d", got, want)
	}
}
