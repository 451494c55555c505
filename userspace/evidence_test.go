package userspace_test

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
)

func shop(t testing.TB, name string) []byte { return testenv.Read(t, "evidence/"+name) }

// shopRequest has the callers of a build, without its ID. Want has their functions, by llvm-objdump.
func shopRequest(t testing.TB, name string) (request symbol.Request, want []string) {
	request = symbol.Request{Binary: symbol.Binary{Name: "/srv/shop"}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	for line := range strings.Lines(string(shop(t, name+".returns"))) {
		address, function, _ := strings.Cut(strings.TrimSpace(line), " ")
		request.Addresses = append(request.Addresses, symbol.Address{Value: hex(t, address) - 1, Caller: true})
		want = append(want, function)
	}
	return request, want
}

func namesOf(result symbol.Result) (names []string) {
	for _, frames := range result.Frames {
		names = append(names, append(frames, symbol.Frame{})[0].LinkageName)
	}
	return names
}

func isUnverified(result symbol.Result) bool {
	return slices.ContainsFunc(result.Attempts, func(a symbol.Attempt) bool { return a.Unverified })
}

func TestReturnAddressesChooseTheRelease(t *testing.T) {
	for _, ending := range []string{"", ".debug"} {
		_, options := world(t, files{"first/1.0/shop" + ending: shop(t, "shop-1"+ending), "first/2.0/shop" + ending: shop(t, "shop-2"+ending)})
		for _, release := range []string{"shop-1", "shop-2"} {
			request, want := shopRequest(t, release)
			if result := symbolize(t, options, request); !slices.Equal(namesOf(result), want) || isUnverified(result) {
				t.Errorf("%s%s: %q, %+v", release, ending, namesOf(result), result.Attempts)
			}
		}
		request, want := shopRequest(t, "shop-2")
		request.Addresses = request.Addresses[len(want)-1:] // one that fits beats one that does not, however few there are
		if result := symbolize(t, options, request); namesOf(result)[0] != "_start" || !isUnverified(result) {
			t.Errorf("one caller: %q, %+v", namesOf(result), result.Attempts)
		}
	}
}

func TestAnotherBuildIsRefusedWhereverItLies(t *testing.T) {
	request, _ := shopRequest(t, "shop-1")
	for place, name := range map[string]string{"first/shop": "shop-2", "first/shop.debug": "shop-2.debug", "root/srv/shop": "shop-2"} {
		_, options := world(t, files{place: shop(t, name)})
		result := symbolize(t, options, request)
		wantNothing(t, result.Frames)
		wantAttempt(t, result.Attempts, place, symbol.BuildIDMismatch)
	}
}

func TestBuildsThatFitEquallyNameOnlyWhatTheyAgreeOn(t *testing.T) {
	folder, options := world(t, files{"first/1.0/shop": shop(t, "shop-1"), "first/2.0/shop": shop(t, "shop-2")})
	symbols, err := testenv.ELF(t, shop(t, "shop-2")).Symbols()
	check(t, err)
	request := symbol.Request{Binary: symbol.Binary{Name: "/srv/shop"}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	for _, name := range []string{"first", "audit"} {
		for _, s := range symbols {
			if s.Name == name {
				request.Addresses = append(request.Addresses, symbol.Address{Value: s.Value})
			}
		}
	}
	result := symbolize(t, options, request)
	if a := wantAttempt(t, result.Attempts, "1.0/shop", symbol.OK); !slices.Equal(namesOf(result), []string{"first", ""}) || !strings.Contains(a.Detail, "2.0") || a.Remedy == "" {
		t.Errorf("%q, %+v", namesOf(result), result.Attempts)
	}
	// The file that ran settles it, although it has no names.
	stripped := bytes.ReplaceAll(shop(t, "shop-2"), []byte(".debug_"), []byte(".other_"))
	testenv.Write(t, filepath.Join(folder, "root/srv/shop"), stripped)
	if result := symbolize(t, options, request); !slices.Equal(namesOf(result), []string{"first", "audit"}) || !symbol.HasLines(result.Frames[1]) || isUnverified(result) {
		t.Errorf("with the file that ran: %q, %+v", namesOf(result), result.Attempts)
	}
}

func TestACopyWithoutAnIDIsToldByItsCode(t *testing.T) {
	request, want := shopRequest(t, "aarch64")
	_, options := world(t, files{"root/srv/shop": testenv.WithSection(t, shop(t, "aarch64"), ".symtab", nil), "first/any/shop": shop(t, "aarch64")})
	if result := symbolize(t, options, request); !slices.Equal(namesOf(result), want) {
		t.Errorf("%q, %+v", namesOf(result), result.Attempts)
	}
}

func htlhash(data []byte) symbol.BuildID {
	size := min(len(data), 4096)
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(data[:size], data[len(data)-size:]), uint64(len(data))))
	return symbol.BuildIDOf(sum[:16])
}

func TestTheDebugLinkOfAnHtlhashIsFollowedWhereverTheFilesLie(t *testing.T) {
	deployed, debug := testenv.Read(t, "dwarf/forms/link-no-id/orchard"), testenv.Read(t, "dwarf/forms/link-no-id/orchard.debug")
	symbols, err := testenv.ELF(t, debug).Symbols()
	check(t, err)
	function := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 })]
	request := symbol.Request{
		Binary: symbol.Binary{Name: "orchard", BuildID: htlhash(deployed)}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}},
		Addresses: []symbol.Address{{Value: function.Value}},
	}
	for deployedAt, debugAt := range map[string]string{
		"first/orchard": "first/orchard.debug", "first/1.0/orchard": "first/1.0/orchard.debug", "first/renamed": "first/orchard.debug",
		"first/bin/orchard": "first/debug/orchard.debug", "second/orchard": "first/orchard.debug",
	} {
		_, options := world(t, files{deployedAt: deployed, debugAt: debug})
		result := symbolize(t, options, request)
		if frames := result.Frames[0]; !symbol.HasLines(frames) || frames[len(frames)-1].LinkageName != function.Name || isUnverified(result) {
			t.Errorf("%s and %s: %v, %+v", deployedAt, debugAt, frames, result.Attempts)
		}
	}
}

func TestAFileIsFoundByItsHtlhash(t *testing.T) {
	data := shop(t, "aarch64")
	request, want := shopRequest(t, "aarch64")
	request.Binary.BuildID = htlhash(data)
	_, options := world(t, files{"first/any/name": data, "first/shop": shop(t, "riscv64")})
	if result := symbolize(t, options, request); !slices.Equal(namesOf(result), want) || isUnverified(result) {
		t.Errorf("%q, %+v", namesOf(result), result.Attempts)
	}
}

func TestASingleFileServesAMappingWithoutAName(t *testing.T) {
	request, want := shopRequest(t, "shop-1")
	request.Binary.Name = ""
	options := search.Options{SymbolPaths: []string{testenv.Path("evidence/shop-1")}}
	if result := symbolize(t, options, request); !slices.Equal(namesOf(result), want) {
		t.Errorf("%q, %+v", namesOf(result), result.Attempts)
	}
}

// changeHeaders adds to p_offset and p_vaddr of each segment of a 64-bit file, and to sh_addr of each loaded section.
func changeHeaders(t *testing.T, data []byte, offset, address uint64) []byte {
	file, order := testenv.ELF(t, data), binary.LittleEndian
	data = slices.Clone(data)
	for i, p := range file.Progs {
		header := data[order.Uint64(data[32:])+56*uint64(i):]
		order.PutUint64(header[8:], p.Off+offset)
		order.PutUint64(header[16:], p.Vaddr+address)
	}
	for i, s := range file.Sections {
		if s.Addr != 0 {
			order.PutUint64(data[order.Uint64(data[40:])+64*uint64(i)+16:], s.Addr+address)
		}
	}
	return data
}

func TestLayoutComesFromTheFileThatRan(t *testing.T) {
	const start = 0x7000_0000
	stripped := separated.read(t, "orchard")
	for name, c := range map[string]struct {
		ran    []byte
		offset uint64
	}{
		"its code moved in the file, as by patchelf": {changeHeaders(t, stripped, 0x100, 0), 0x100},
		"it moved in memory, as by prelink":          {changeHeaders(t, stripped, 0, 0x30_0000_0000), 0},
	} {
		t.Run(name, func(t *testing.T) {
			_, options := world(t, files{"root/srv/orchard": c.ran, "first/orchard": whole.read(t, "orchard")})
			request := whole.request(t, whole.buildID(t))
			request.Mappings[0] = symbol.Mapping{Start: start, Limit: start + 0x1000, Offset: c.offset}
			request.Addresses = slices.Clone(request.Addresses)
			for i := range request.Addresses {
				request.Addresses[i].Value += start
			}
			whole.compare(t, symbolize(t, options, request).Frames)
		})
	}
}

// One symbolizer serves random requests while its files are replaced. Each answer must be that of a fresh one.
func TestNoOrderOfRequestsChangesAnAnswer(t *testing.T) {
	builds := []string{"shop-1", "shop-2", "aarch64", "riscv64"}
	contents := append(slices.Clone(builds), "shop-1.debug", "shop-2.debug", "")
	ids := map[string]symbol.BuildID{}
	for _, name := range builds[:2] {
		note, err := testenv.ELF(t, shop(t, name)).Section(".note.gnu.build-id").Data()
		check(t, err)
		ids[name] = symbol.BuildIDOf(note[16:])
	}
	named := 0
	for seed, limit := range []int64{1 << 30, 1 << 30, 300 << 10, 1} {
		random := rand.New(rand.NewPCG(uint64(seed), 13))
		recorded := filepath.Join(t.TempDir(), "shop")
		places := []string{recorded, filepath.Join(t.TempDir(), "shop"), filepath.Join(t.TempDir(), "shop.debug")}
		options := search.Options{SymbolPaths: []string{filepath.Dir(places[1]), filepath.Dir(places[2])}}
		fresh := options
		options.MemoryLimit = limit
		s := newSymbolizer(t, options)
		replace := func(place string) {
			if content := contents[random.IntN(len(contents))]; content == "" {
				testenv.Write(t, place, nil)
			} else {
				check(t, os.Rename(testenv.Write(t, filepath.Join(t.TempDir(), "new"), shop(t, content)), place))
			}
		}
		for _, place := range places {
			replace(place)
		}
		for step := range 150 {
			if random.IntN(5) == 0 {
				replace(places[random.IntN(len(places))])
			}
			build := builds[random.IntN(len(builds))]
			request, _ := shopRequest(t, build)
			request.Addresses = request.Addresses[random.IntN(len(request.Addresses)):]
			request.Binary.Name = recorded
			request.Binary.BuildID = []symbol.BuildID{"", ids[build]}[random.IntN(2)]
			request.Env = []symbol.Environment{{}, {Hostname: "another"}, host.Environment()}[random.IntN(3)]
			request.Env.Arch = []string{"", "x86_64", "aarch64"}[random.IntN(3)]
			got, err := s.Symbolize(t.Context(), request)
			check(t, err)
			if diff := cmp.Diff(symbolize(t, fresh, request).Frames, got.Frames); diff != "" {
				t.Fatal(fmt.Sprint("seed ", seed, ", step ", step), diff)
			}
			if slices.ContainsFunc(got.Frames, symbol.HasName) {
				named++
			}
		}
		check(t, s.Flush())
	}
	if named < 100 {
		t.Errorf("only %d requests got names", named)
	}
}

func TestRowsChooseAmongDebugFilesWithoutCallSites(t *testing.T) {
	_, options := world(t, files{"first/1.0/shop.debug": shop(t, "plain-1.debug"), "first/2.0/shop.debug": shop(t, "plain-2.debug")})
	for _, release := range []string{"plain-1", "plain-2"} {
		request, want := shopRequest(t, release)
		if result := symbolize(t, options, request); !slices.Equal(namesOf(result), want) || !isUnverified(result) {
			t.Errorf("%s: %q, %+v", release, namesOf(result), result.Attempts)
		}
	}
}

func TestADebugFileWithoutAnyIDIsUnverified(t *testing.T) {
	request, want := shopRequest(t, "aarch64")
	_, options := world(t, files{"root/srv/shop": shop(t, "aarch64"), "first/shop.debug": shop(t, "aarch64.debug")})
	result := symbolize(t, options, request)
	if !slices.Equal(namesOf(result), want) || !wantAttempt(t, result.Attempts, "shop.debug", symbol.OK).Unverified {
		t.Errorf("%q, %+v", namesOf(result), result.Attempts)
	}
}

func TestSamplesWithinInstructionsRefuseABuild(t *testing.T) {
	request := symbol.Request{Binary: symbol.Binary{Name: "/srv/shop"}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	for address := range strings.FieldsSeq(string(shop(t, "shop-1.instructions"))) {
		request.Addresses = append(request.Addresses, symbol.Address{Value: hex(t, address), Leaf: true})
	}
	_, options := world(t, files{"first/1.0/shop": shop(t, "shop-1"), "first/2.0/shop": shop(t, "shop-2")})
	result := symbolize(t, options, request)
	wantAttempt(t, result.Attempts, "1.0/shop", symbol.OK)
	if a := wantAttempt(t, result.Attempts, "2.0/shop", symbol.BuildIDMismatch); !strings.Contains(a.Detail, "within an instruction") {
		t.Errorf("%+v", a)
	}
}
