package dwarf

import (
	"cmp"
	stddwarf "debug/dwarf"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/symtab"
)

func openFile(t *testing.T, name string) *object.File {
	t.Helper()
	file, err := object.Open(name, object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// open returns the DWARF of a file under testdata/dwarf, linked to the other files of its folder.
func open(t *testing.T, name string) *Data {
	t.Helper()
	name = testenv.Path("dwarf/" + name)
	var supplement *object.File
	var splitFiles []*object.File
	neighbours, _ := filepath.Glob(filepath.Join(filepath.Dir(name), "*"))
	for _, neighbour := range neighbours {
		switch {
		case strings.HasSuffix(neighbour, "shared.debug"):
			supplement = openFile(t, neighbour)
		case strings.HasSuffix(neighbour, ".dwo"), strings.HasSuffix(neighbour, ".dwp"):
			splitFiles = append(splitFiles, openFile(t, neighbour))
		}
	}
	file := openFile(t, name)
	links := Links{
		Supplement: func() *object.File { return supplement },
		Split:      func(_, _ string, accept func(*object.File) bool) { _ = slices.ContainsFunc(splitFiles, accept) },
		Qualify:    true,
	}
	if file.Section(".note.gnu.gold-version") != nil {
		symbols := symtab.Code(file)
		links.InsideFunction = func(address uint64) bool {
			s, ok := symbols.Find(address)
			return ok && s.Size > 0 && s.Addr < address
		}
	}
	return New(file, links)
}

func lookup(t *testing.T, d *Data, addresses []uint64) []source.Row {
	t.Helper()
	rows, err := d.Lookup(t.Context(), addresses)
	if err != nil || d.Problem() != nil {
		t.Fatal(err, d.Problem())
	}
	return rows
}

func everyAddress(d *Data) []uint64 {
	var addresses []uint64
	for address := d.code.low; address < d.code.high; address++ {
		addresses = append(addresses, address)
	}
	return addresses
}

func hex(t *testing.T, digits string) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return number
}

func text(file *string) string {
	if file == nil {
		return "-"
	}
	return *file
}

// describe writes a row as testdata/dwarf/expect.py does, but without the outermost name, which is the symbol's.
func describe(row source.Row) string {
	var described string
	at := row.Position
	for scope := row.Scope; scope != nil; scope = scope.Caller {
		switch {
		case scope.Caller == nil:
		case scope.Function.LinkageName != "":
			described += scope.Function.LinkageName
		default:
			described += scope.Function.Name
		}
		described += fmt.Sprintf(" %s %d %d %d %d\t", text(at.File), at.Line, at.Column, at.Discriminator, scope.Function.Line)
		at = scope.Call
	}
	if described == "" {
		return fmt.Sprintf(" %s %d %d %d 0", text(at.File), at.Line, at.Column, at.Discriminator)
	}
	return strings.TrimSuffix(described, "\t")
}

func TestFramesAreThoseOfLLVMSymbolizer(t *testing.T) {
	forms, err := os.ReadDir(testenv.Path("dwarf/forms"))
	if err != nil {
		t.Fatal(err)
	}
	for _, form := range forms {
		name := form.Name()
		switch name {
		case "symtab", "mini", "gcc-lto-dwo": // they lack DWARF, or its names
			continue
		case "gcc-strict-2": // it has one range for an inlined call, so tools differ in the rest of the call
			continue
		}
		t.Run(name, func(t *testing.T) {
			program := "forms/" + name + "/orchard"
			if strings.HasPrefix(name, "link") {
				program += ".debug"
			}
			if twin, err := os.ReadFile(testenv.Path("dwarf/forms/" + name + "/twin")); err == nil {
				name = strings.TrimSpace(string(twin))
			}
			var addresses []uint64
			var want []string
			for line := range strings.Lines(string(testenv.Read(t, "dwarf/forms/"+name+"/frames"))) {
				frames := strings.Split(strings.TrimSpace(line), "\t")
				outermost := &frames[len(frames)-1]
				*outermost = (*outermost)[strings.IndexByte(*outermost, ' '):]
				from, to, _ := strings.Cut(frames[0], " ")
				for address := hex(t, from); address < hex(t, to); address++ {
					addresses = append(addresses, address)
					want = append(want, strings.Join(frames[1:], "\t"))
				}
			}
			d := open(t, program)
			rows := lookup(t, d, addresses)
			for i, row := range rows {
				if got := describe(row); got != want[i] {
					t.Fatalf("%#x:\n got %s\nwant %s", addresses[i], got, want[i])
				}
			}
			again, err := d.LookupAgain(t.Context(), addresses)
			if err != nil || !reflect.DeepEqual(again, rows) {
				t.Errorf("LookupAgain differs from Lookup (error %v)", err)
			}
		})
	}
}

func TestLinesAreThoseOfDebugDWARF(t *testing.T) {
	for _, name := range []string{"cellar", "cellar-lto", "still.so", "twins-gcc-4.so"} {
		reference, err := testenv.ELF(t, testenv.Read(t, "dwarf/names/built/"+name)).DWARF()
		if err != nil {
			t.Fatal(err)
		}
		d := open(t, "names/built/"+name)
		addresses := everyAddress(d)
		rows := lookup(t, d, addresses)
		compared := 0
		for _, r := range referenceRows(t, reference) {
			for i := spans.Search(addresses, r.Address); i < len(addresses) && addresses[i] < r.end; i++ {
				compared++
				got := rows[i].Position
				if path.Base(text(got.File)) != path.Base(r.File.Name) || int(got.Line) != r.Line || int(got.Column) != r.Column {
					t.Fatalf("%s %#x: %s, want %s:%d:%d", name, addresses[i], describe(rows[i]), r.File.Name, r.Line, r.Column)
				}
			}
		}
		if compared == 0 {
			t.Errorf("%s has no rows", name)
		}
	}
}

type referenceRow struct {
	stddwarf.LineEntry
	end uint64
}

func referenceRows(t *testing.T, data *stddwarf.Data) []referenceRow {
	var rows []referenceRow
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if err != nil {
			t.Fatal(err)
		}
		if unit == nil {
			return rows
		}
		lines, _ := data.LineReader(unit)
		var previous, next stddwarf.LineEntry
		for lines != nil && lines.Next(&next) == nil {
			if previous.Address != 0 && !previous.EndSequence {
				rows = append(rows, referenceRow{previous, next.Address})
			}
			previous = next
		}
	}
}

// The sources give each function's name in a comment on its line.
func TestQualifiedNames(t *testing.T) {
	for binary, sourceName := range map[string]string{
		"cellar": "cellar.cc", "cellar-types": "cellar.cc", "cellar-lto": "cellar.cc", "cellar-split": "cellar.cc",
		"cellar-dwz": "cellar.cc", "still.so": "still.rs",
	} {
		d := open(t, "names/built/"+binary)
		names := map[int][]string{}
		for _, row := range lookup(t, d, everyAddress(d)) {
			if row.Scope != nil && path.Base(text(row.File)) == sourceName {
				function := row.Scope.Function
				names[int(row.Line)] = append(names[int(row.Line)], cmp.Or(function.Qualified, function.Name))
			}
		}
		for i, line := range strings.Split(string(testenv.Read(t, "dwarf/names/"+sourceName)), "\n") {
			_, want, named := strings.Cut(line, " // ")
			if named && !strings.HasPrefix(want, "namespace") && !slices.Contains(names[i+1], want) {
				t.Errorf("%s, line %d: %q, want %q", binary, i+1, slices.Compact(names[i+1]), want)
			}
		}
	}
}

// Views tell functions apart by their declarations.
func TestCopiesOfAFunctionHaveOneDeclaration(t *testing.T) {
	for _, form := range []string{"gcc-5", "clang-5", "gcc-lto", "clang-lto", "dwz", "clang-dwo-5"} {
		d := open(t, "forms/"+form+"/orchard")
		found := map[string]bool{}
		for _, row := range lookup(t, d, everyAddress(d)) {
			for scope := row.Scope; scope != nil; scope = scope.Caller {
				if f := scope.Function; f.Name == "add" || f.Name == "heaviest" {
					found[fmt.Sprintf("%s %s:%d", f.Name, path.Base(text(f.File)), f.Line)] = true
				}
			}
		}
		// heaviest is declared in the header and defined outside its class.
		if want := map[string]bool{"add orchard.h:23": true, "heaviest orchard.cc:16": true}; !reflect.DeepEqual(found, want) {
			t.Errorf("%s: %v, want %v", form, found, want)
		}
	}
}

func TestCallSites(t *testing.T) {
	for name, elsewhere := range map[string]CallSite{"gcc": CallAbsent, "gcc-4": CallAbsent, "lld": CallUnlisted} {
		d := open(t, "names/built/twins-"+name+".so")
		addresses := []uint64{0}
		want := []CallSite{CallUnknown}
		for _, digits := range strings.Fields(string(testenv.Read(t, "dwarf/names/built/twins-"+name+".returns"))) {
			addresses = append(addresses, hex(t, digits)-1, hex(t, digits))
			want = append(want, elsewhere, CallFound)
		}
		got, err := d.CallSites(t.Context(), addresses)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %x are %v (error %v), want %v", name, addresses, got, err, want)
		}
	}
}

func TestSizeIsNearWhatTheHeapRetains(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	file := openFile(t, testenv.Path("dwarf/forms/rust/orchard"))
	all := make([]*Data, 50)
	var estimate int64
	before := heap()
	for i := range all {
		all[i] = New(file, Links{})
		if _, err := all[i].LookupAgain(t.Context(), everyAddress(all[i])); err != nil {
			t.Fatal(err)
		}
		estimate += all[i].Size()
	}
	retained := heap() - before
	runtime.KeepAlive(all)
	if estimate < retained*2/3 || estimate > retained*3/2 {
		t.Errorf("Size gives %d bytes, and the heap grew by %d", estimate, retained)
	}
}
