//go:build linux

package main

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/collector/internal/profilestest"
	"github.com/profsym/profsym/internal/object"
)

// The shape of the fleet. A message is five seconds of a host with eight busy cores, at 20 Hz.
const (
	hosts             = 200
	binaries          = 50
	modules           = 5 // among the binaries
	programsOnHost    = 6
	messagesOfHost    = 5
	samplesInMessage  = 800
	stacksInBinary    = 2000
	framesInStack     = 24 // at most, in one binary
	kernelShare       = 0.3
	hostsForEachCeph  = 2
	largestOtherDebug = 20 << 20
)

// A binary has the stacks that can be sampled in it, leaf first.
type binary struct {
	name   string
	stacks [][]profilestest.Frame
}

// pick returns a stack. A few are hot, and most are rare.
func (b *binary) pick(random *rand.Rand) []profilestest.Frame {
	const skew = 1.2
	return b.stacks[rand.NewZipf(random, skew, 1, uint64(len(b.stacks)-1)).Uint64()]
}

type fleet struct {
	vmlinux, ceph     *binary
	modules, programs []*binary
}

// readFleet takes vmlinux, its largest modules, ceph-osd, python3.11d and other debug files from the unpacked packages.
func readFleet(root string) (*fleet, error) {
	debug := filepath.Join(root, "usr/lib/debug")
	kernels := largestFirst(debug + "/boot/vmlinux-*")
	modulePaths := largestFirst(debug + "/lib/modules/*/kernel/fs/*/*.ko")
	others := slices.DeleteFunc(largestFirst(debug+"/.build-id/*/*.debug"), func(path string) bool { return sizeOf(path) > largestOtherDebug })
	const otherCount = binaries - modules - 3
	if len(kernels) == 0 || len(modulePaths) < modules || len(others) < otherCount {
		return nil, fmt.Errorf("%s lacks the packages of the kernel, ceph-osd or python3.11-dbg: run the main benchmark first, which unpacks them", root)
	}
	var all []*binary
	named := []string{filepath.Join(root, "usr/bin/ceph-osd"), filepath.Join(root, "usr/bin/python3.11d")}
	for i, path := range slices.Concat(kernels[:1], modulePaths[:modules], named, others[:otherCount]) {
		b, err := readBinary(path, debug, rand.New(rand.NewPCG(1, uint64(i))))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, b)
	}
	return &fleet{vmlinux: all[0], modules: all[1 : 1+modules], ceph: all[1+modules], programs: all[2+modules:]}, nil
}

func largestFirst(pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(sizeOf(b), sizeOf(a)) })
	return paths
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// readBinary grows a call tree: each stack shares some outer frames with an earlier one, and has new addresses below.
func readBinary(path, debugFolder string, random *rand.Rand) (*binary, error) {
	id, text, functions, err := readCode(path, debugFolder)
	if err != nil {
		return nil, err
	}
	model := profilestest.Frame{Mapping: profilestest.Mapping{Name: filepath.Base(path), BuildID: id, HTLHash: id[:32]}}
	var base uint64
	if strings.HasSuffix(path, ".ko") || strings.HasPrefix(model.Mapping.Name, "vmlinux") {
		model.Type, base = "kernel", text.Addr
		model.Mapping.Name, _, _ = strings.Cut(strings.TrimSuffix(model.Mapping.Name, ".ko"), "-")
	} else {
		model.Mapping.Start, model.Mapping.Limit = text.Addr, text.Addr+text.Size
	}
	b := &binary{name: model.Mapping.Name}
	for range stacksInBinary {
		var outer []profilestest.Frame
		if len(b.stacks) > 0 {
			outer = b.stacks[random.IntN(len(b.stacks))]
			outer = outer[len(outer)-min(len(outer), framesInStack/2+random.IntN(framesInStack/2-4)):]
		}
		var stack []profilestest.Frame
		for range max(1+random.IntN(4), framesInStack/2-len(outer)) {
			function := functions[random.IntN(len(functions))]
			frame := model
			frame.Address = function.Value - base + random.Uint64N(function.Size)
			if frame.Type == "kernel" {
				frame.Function = function.Name // from kallsyms
			}
			stack = append(stack, frame)
		}
		b.stacks = append(b.stacks, append(stack, outer...))
	}
	return b, nil
}

// readCode returns a binary's build ID, its .text and the functions there.
func readCode(path, debugFolder string) (id string, text *elf.Section, functions []elf.Symbol, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", nil, nil, err
	}
	defer file.Close()
	ids := object.Identify(path, make([]byte, object.HeadSize))
	if len(ids) == 0 {
		return "", nil, nil, errors.New("it has no build ID")
	}
	id = string(ids[0])
	if file.Section(".symtab") == nil {
		return readCode(filepath.Join(debugFolder, ".build-id", id[:2], id[2:]+".debug"), debugFolder)
	}
	text = file.Section(".text")
	symbols, err := file.Symbols()
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && int(s.Section) < len(file.Sections) && file.Sections[s.Section] == text {
			functions = append(functions, s)
		}
	}
	if err == nil && len(functions) == 0 {
		err = errors.New("it has no functions")
	}
	return id, text, functions, err
}

// message returns one of a host's messages. The host's first program takes half of its samples.
func (f *fleet) message(host, number int) pprofile.Profiles {
	const threads, cores = 16, 8
	random := rand.New(rand.NewPCG(uint64(host), uint64(number)))
	b := profilestest.NewBuilder()
	for i := range programsOnHost {
		program, samples := f.programs[(host+7*i)%len(f.programs)], samplesInMessage/2/(programsOnHost-1)
		if i == 0 {
			samples = samplesInMessage / 2
		}
		if i == 0 && host%hostsForEachCeph == 0 {
			program = f.ceph
		}
		b.Process(1000+i, "/usr/bin/"+program.name)
		for range samples {
			stack := program.pick(random)
			if random.Float64() < kernelShare {
				kernel := f.vmlinux
				if random.Float64() < kernelShare {
					kernel = f.modules[host%modules]
				}
				stack = slices.Concat(kernel.pick(random), stack)
			}
			b.Sample(1.7e18+random.Uint64N(5e9), stack...).AttributeIndices().Append(
				b.Attribute("thread.name", program.name),
				b.Attribute("thread.id", strconv.Itoa(1000*i+random.IntN(threads))),
				b.Attribute("cpu.logical_number", strconv.Itoa(random.IntN(cores))))
		}
	}
	return b.Profiles
}

// A workload is the fleet's messages, encoded, with the hosts taking turns.
type workload struct {
	messages          [][]byte
	primers           [][]byte // one for each binary, with all its stacks; they warm a processor
	bytes             int
	locations, fewest int // in all messages, and in the smallest
}

func (f *fleet) workload() (*workload, error) {
	w := &workload{}
	for _, binary := range slices.Concat([]*binary{f.vmlinux, f.ceph}, f.modules, f.programs) {
		b := profilestest.NewBuilder().Process(1, binary.name)
		for _, stack := range binary.stacks {
			b.Sample(1, stack...)
		}
		encoded, err := new(pprofile.ProtoMarshaler).MarshalProfiles(b.Profiles)
		if err != nil {
			return nil, err
		}
		w.primers = append(w.primers, encoded)
	}
	for i := range hosts * messagesOfHost {
		message := f.message(i%hosts, i/hosts)
		encoded, err := new(pprofile.ProtoMarshaler).MarshalProfiles(message)
		if err != nil {
			return nil, err
		}
		locations := message.Dictionary().LocationTable().Len() - 1
		w.messages = append(w.messages, encoded)
		w.bytes += len(encoded)
		w.locations += locations
		w.fewest = min(cmp.Or(w.fewest, locations), locations)
	}
	return w, nil
}
