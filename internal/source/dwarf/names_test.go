package dwarf

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/source"
)

// Each function is inlined twice.
const lookAlikes = `volatile int sink;
#define INLINE __attribute__((always_inline))
static inline INLINE void put(int) { sink = 1; } static inline INLINE void put(long) { sink = 2; }
int main() {
  auto f = []() INLINE { sink = 3; };
  auto g = []() INLINE { sink = 4; };
  put(1); put(1L); f(); g();
  put(1); put(1L); f(); g();
}
`

func TestFunctionsWithoutLinkageNamesAreToldApart(t *testing.T) {
	for compiler, flag := range map[string]string{"g++": "-g1", "clang-22": "-gline-tables-only"} {
		t.Run(compiler, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "program")
			text := testenv.Write(t, program+".cc", []byte(lookAlikes))
			if out, err := exec.Command(testenv.Tool(t, compiler), "-O1", flag, text, "-o", program).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			d := New(openFile(t, program), Links{Qualify: true})
			found := map[string]map[uint32]bool{"put": {}, "operator()": {}}
			err := d.Sweep(t.Context(), nil, func(_ []uint64, rows []source.Row) {
				for _, row := range rows {
					if row.Scope != nil && row.Scope.Caller != nil {
						found[row.Scope.Function.Name][row.Scope.Function.Disambiguator] = true
					}
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			for name, disambiguators := range found {
				if len(disambiguators) != 2 || disambiguators[0] {
					t.Errorf("the two functions named %s have the disambiguators %v", name, disambiguators)
				}
			}
		})
	}
}
