package perfetto

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

const (
	maxPath    = 4096 // PATH_MAX
	maxBuildID = 256

	kernelName        = "[kernel.kallsyms]"
	lowestKernelStart = 1 << 30 // of 32-bit kernels with the least room for programs
)

// A mapping is a Mapping message in the model's terms.
type mapping struct {
	id     model.MappingID
	module int32 // index into symbols.modules
}

// A locationKey tells locations apart. Its texts are indexes into reader.texts.
type locationKey struct {
	mapping          mapping
	relPC            uint64
	name, file, line int32
	fixed            bool
	isReturn         bool // relPC is a return address that the producer has not moved back
}

// noMapping is that of frames without an address.
func noMapping() mapping { return mapping{id: model.NoMapping, module: undefined} }

// internStack adds r.stack, which is root first as in traces.
func (r *reader) internStack() model.StackID {
	slices.Reverse(r.stack)
	if len(r.stack) > limit.StackDepth {
		r.stack = r.stack[:limit.StackDepth]
		r.losses.cutStacks++
	}
	return r.profile.Stacks.Intern(r.stack)
}

func (r *reader) inlineStack(data []byte) (model.StackID, bool) {
	r.stack = r.stack[:0]
	f := wire.Walk(data)
	for f.Next() {
		if f.Number == inlineFrames {
			m := wire.Decode(f.Bytes())
			r.stack = append(r.stack, r.location(locationKey{
				mapping: noMapping(), name: r.texts.id(m.Text(lineFunction)), file: r.texts.id(m.Text(lineFile)), line: int32(m.Int(lineNumber)),
			}))
		}
	}
	return r.internStack(), r.check(f.Whole())
}

func (r *reader) resolveFrame(t *tables, data []byte) model.LocationID {
	m := wire.Decode(data)
	name, hasName := r.text(t, internedNames, m.Uint(frameName))
	file, hasFile := r.text(t, internedSources, m.Uint(frameSource))
	mapping, hasMapping := r.mapping(t, m.Uint(frameMapping))
	if !hasName || !hasFile || !hasMapping {
		return undefined
	}
	kind := m.Uint(frameKind)
	return r.location(locationKey{
		mapping: mapping, relPC: m.Uint(frameRelPC), name: name, file: file, line: int32(m.Int(frameLine)),
		fixed: kind == kindInterpreted || kind == kindJIT, // their code is not in the mapped file
	})
}

// wantSite has an unsymbolized source location symbolized.
func (r *reader) wantSite(t *tables, id uint64) {
	e := t.find(internedSites, id)
	if e == nil || e.decoded {
		return
	}
	m := wire.Decode(e.data)
	if mapping, ok := r.mapping(t, m.Uint(siteMapping)); ok {
		location := r.location(locationKey{mapping: mapping, relPC: m.Uint(siteRelPC)})
		r.profile.Locations[location].Wanted = true
		*e = entry{decoded: true}
	}
}

func (r *reader) location(key locationKey) model.LocationID {
	if key.mapping.id == model.NoMapping && key.name != 0 {
		key.relPC = 0 // it means nothing
	}
	id := model.LocationID(r.locations.id(key))
	if int(id) < len(r.profile.Locations) {
		return id
	}
	l := model.Location{Mapping: key.mapping.id, Address: key.relPC, Fixed: key.fixed || key.relPC == 0}
	if l.Mapping == model.NoMapping {
		l.Fixed = true
	} else if m := &r.profile.Mappings[l.Mapping]; m.Binary.Kind.InKernel() && !l.Fixed {
		if l.Address < m.Start {
			l.Address += m.Start
		}
		l.Fixed = m.Start == 0 && l.Address < lowestKernelStart
	}
	if key.isReturn {
		l.Address--
	}
	if key.name != 0 || key.file != 0 || key.line != 0 {
		l.Frames = []symbol.Frame{{LinkageName: r.texts.values[key.name], File: r.texts.values[key.file], Line: max(0, int(key.line))}}
	}
	r.symbols.addLocation(site{key.mapping.module, key.relPC}, r.texts.values[key.name], key.isReturn)
	return r.profile.NewLocation(l)
}

// moveCallersBack returns a stack of Chrome's sampler with its return addresses moved into their calls.
// Perfetto's own unwinders do that themselves; their mappings have an extent, and Chrome's have none.
func (r *reader) moveCallersBack(id model.StackID) model.StackID {
	if moved, known := r.movedBack[id]; known {
		return moved
	}
	r.stack = append(r.stack[:0], r.profile.Stacks.At(id)...)
	for i := 1; i < len(r.stack); i++ {
		if l := &r.profile.Locations[r.stack[i]]; !l.Fixed && r.profile.Mappings[l.Mapping].Space == symbol.ModuleOffset {
			key := r.locations.values[r.stack[i]]
			key.isReturn = true
			r.stack[i] = r.location(key)
		}
	}
	moved := r.profile.Stacks.Intern(r.stack)
	put(&r.movedBack, id, moved)
	return moved
}

func (r *reader) mapping(t *tables, id uint64) (mapping, bool) {
	if id == 0 {
		return noMapping(), true
	}
	e := t.find(internedMappings, id)
	if e != nil && !e.decoded {
		*e = entry{decoded: true, mapping: r.resolveMapping(t, e.data)}
	}
	if e == nil || e.mapping == nil {
		return mapping{}, false
	}
	return *e.mapping, true
}

func (r *reader) resolveMapping(t *tables, data []byte) *mapping {
	m := wire.Decode(data)
	path := r.path(t, data)
	text, ok := r.text(t, internedBuildIDs, m.Uint(mappingBuildID))
	rawID := r.texts.values[text]
	if !ok || !r.check(len(path) <= maxPath && len(rawID) <= maxBuildID) {
		return nil
	}
	result := &mapping{id: model.NoMapping, module: r.symbols.modules.id(module{t.machine.id, path, rawID})}
	if path == "" && rawID == "" {
		return result
	}
	described := model.Mapping{
		Env:    t.machine.env,
		Binary: symbol.Binary{Name: path, BuildID: buildID(rawID)},
		Mapping: symbol.Mapping{
			Space: symbol.RelativePC, Start: m.Uint(mappingStart), Limit: m.Uint(mappingEnd),
			Offset: m.Uint(mappingExactOffset), StartOffset: m.Uint(mappingStartOffset), LoadBias: m.Uint(mappingLoadBias),
		},
	}
	if strings.HasPrefix(path, "/[") { // [vdso] and its like are no paths
		described.Binary.Name = path[1:]
	}
	isKernel := describeKernel(&described, &r.profile.Envs[described.Env].Kernel)
	switch {
	case isKernel:
	case described.Limit == 0:
		described.Mapping = symbol.Mapping{Space: symbol.ModuleOffset}
	case described.LoadBias == noCorrection:
		described.Mapping = symbol.Mapping{Space: symbol.LinkTime}
	}
	result.id = r.profile.Mapping(described)
	return result
}

// path returns a mapping's name in the trace processor's form, which ModuleSymbols must repeat.
func (r *reader) path(t *tables, data []byte) string {
	parts, _ := wire.Repeated(nil, data, mappingPath)
	var path strings.Builder
	for _, id := range parts {
		text, ok := r.text(t, internedPathParts, id)
		if !ok || path.Len() > maxPath+1 {
			break
		}
		part := r.texts.values[text]
		path.WriteByte('/')
		path.WriteString(part[:min(len(part), maxPath+1)])
	}
	if strings.HasPrefix(path.String(), "//") {
		return path.String()[1:]
	}
	return path.String()
}

// describeKernel completes a mapping of kernel code, and what it tells of the kernel. It reports whether it was one.
func describeKernel(m *model.Mapping, kernel *symbol.Kernel) bool {
	anchor, isImage := strings.CutPrefix(m.Binary.Name, kernelName)
	switch {
	case m.Binary.Name == "/kernel":
		m.Binary.Kind = symbol.KernelImage
		m.Binary.Name = kernelName
	case isImage:
		m.Binary.Kind = symbol.KernelImage
		if anchor != "" && m.Start != 0 {
			kernel.Anchor = anchor
			kernel.AnchorAddress = m.Start
		}
	case isKernelModule(m.Binary.Name, m.Start):
		m.Binary.Kind = symbol.KernelModule
	default:
		return false
	}
	if m.Binary.Kind == symbol.KernelImage && m.Binary.BuildID != "" {
		kernel.BuildID = m.Binary.BuildID
	}
	m.Mapping = symbol.Mapping{Space: symbol.RunTime, Start: m.Start, Limit: m.Limit}
	return true
}

func isKernelModule(name string, start uint64) bool {
	if strings.HasPrefix(name, "[") { // perf's name for a module whose file it did not find
		return start >= 1<<63 && name != "[vsyscall]" && name != "[bpf]"
	}
	return start >= lowestKernelStart && model.IsModuleFile(name)
}

// listModules tells each kernel which modules the trace shows it to have.
func (r *reader) listModules() {
	for _, m := range r.profile.Mappings {
		if kernel := &r.profile.Envs[m.Env].Kernel; m.Binary.Kind == symbol.KernelModule && m.Limit > m.Start {
			kernel.Modules = append(kernel.Modules, symbol.Module{Name: m.Binary.Name, BuildID: m.Binary.BuildID, Start: m.Start, Size: m.Limit - m.Start})
		}
	}
}
