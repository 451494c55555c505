package binaries

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/source"
	"github.com/profsym/profsym/internal/source/external"
	"github.com/profsym/profsym/symbol"
)

// ProgramOptions has the fields of userspace.Options.
type ProgramOptions struct {
	PathFor       func(symbol.Binary) string
	DSYMHints     []string
	DSYMHintsFor  func(symbol.Binary) []string
	DefaultArch   string
	ExternalTools []string
}

// Programs answers requests about programs and libraries from a store. It is safe for concurrent use.
type Programs struct {
	Store   *Store
	options ProgramOptions
	tools   []*external.Tool
}

// NewPrograms fails only for an external tool that is missing or of an unknown kind.
func NewPrograms(store *Store, options ProgramOptions) (*Programs, error) {
	p := &Programs{Store: store, options: options}
	for _, path := range options.ExternalTools {
		tool, err := external.New(path, external.Options{DefaultArch: options.DefaultArch, DSYMHints: options.DSYMHints})
		if err != nil {
			return nil, err
		}
		p.tools = append(p.tools, tool)
	}
	return p, nil
}

// A Handle is embedded in a symbolizer so that [ProgramsOf] finds its Programs. It exports nothing.
type Handle struct{ owned *Programs }

// NewHandle returns the handle of p.
func NewHandle(p *Programs) Handle { return Handle{p} }

func (h Handle) programs() *Programs { return h.owned }

// ProgramsOf returns the Programs behind a symbolizer or the first member of a chain that has any, or nil.
func ProgramsOf(s symbol.Symbolizer) *Programs {
	switch s := s.(type) {
	case interface{ programs() *Programs }:
		return s.programs()
	case interface{ Unwrap() symbol.Symbolizer }:
		return ProgramsOf(s.Unwrap())
	case symbol.Chain:
		for _, member := range s {
			if p := ProgramsOf(member); p != nil {
				return p
			}
		}
	}
	return nil
}

// Flush ends the external tools and flushes the store.
func (p *Programs) Flush() error {
	for _, tool := range p.tools {
		_ = tool.Flush() // it cannot fail
	}
	return p.Store.Flush()
}

// OpenTarget opens the binary in a local file, or the one with an ID.
func (p *Programs) OpenTarget(ctx context.Context, path string, id symbol.BuildID, arch string) (*Binary, error) {
	query := locate.Query{BuildID: id, Arch: cmp.Or(arch, p.options.DefaultArch), DSYMHints: p.hints(symbol.Binary{Name: path, BuildID: id})}
	if path != "" {
		query.Paths = []string{path}
	}
	return p.open(ctx, Query{Query: query})
}

// open borrows a binary, with the external tools as its last sources.
func (p *Programs) open(ctx context.Context, query Query) (*Binary, error) {
	b, err := p.Store.Open(ctx, query)
	if err != nil || b.files.Debug == nil || b.files.Debug.Info == nil {
		return b, err
	}
	for _, tool := range p.tools {
		b.own = append(b.own, &table{Table: tool.Table(b.files.Debug.Path, b.files.Debug.BuildID)})
	}
	return b, nil
}

// A Choice is the builds that a request may be about: mostly one, and several where the evidence cannot tell them apart.
type Choice struct {
	binaries []*Binary
	lease    *Lease // of the namesakes; nil if the request has an ID
	refused  []symbol.Attempt
	doubt    string // why the choice is unverified, if it is
	tied     bool   // several builds fit equally
}

// Close gives the binaries back.
func (c *Choice) Close() {
	for _, b := range c.binaries {
		b.Close()
	}
	if c.lease != nil {
		c.lease.Close()
	}
}

// Sole returns the one binary that was chosen and that has a layout, or nil.
func (c *Choice) Sole() *Binary {
	if len(c.binaries) != 1 || c.binaries[0].layout == nil {
		return nil
	}
	return c.binaries[0]
}

// Attempts returns all that has been tried. The files in use carry the choice's doubt.
func (c *Choice) Attempts() []symbol.Attempt {
	attempts := slices.Clone(c.refused)
	for _, b := range c.binaries {
		detail := c.doubt
		for _, a := range b.Attempts() {
			switch {
			case a.Used() && b.unplaced:
				a.Outcome, a.Detail = symbol.Unavailable, "neither it nor the profile says where the binary's addresses count from"
				a.Remedy = "give the binary too, even stripped, with --symbol-path"
			case a.Used() && a.Role != symbol.RoleTool && c.doubt != "":
				a.Unverified, a.Detail = true, detail
				if c.tied && detail != "" {
					a.Remedy = "give only the build that ran with --symbol-path; a profile with build IDs, as from perf record --buildid-mmap, finds its own"
				}
				detail = ""
			}
			isRepeat := func(known symbol.Attempt) bool { return known.Path == a.Path && known.Outcome == a.Outcome }
			if len(c.refused) == 0 && len(c.binaries) == 1 || !slices.ContainsFunc(attempts, isRepeat) {
				attempts = append(attempts, a)
			}
		}
	}
	return attempts
}

// Choose finds the binary of a request. After an error the choice is empty.
func (p *Programs) Choose(ctx context.Context, request symbol.Request) (*Choice, error) {
	c := &Choice{}
	if err := p.choose(ctx, request, c); err != nil {
		c.Close()
		return &Choice{}, err
	}
	return c, nil
}

func (p *Programs) choose(ctx context.Context, request symbol.Request, c *Choice) error {
	for _, address := range request.Addresses {
		if address.Mapping < 0 || address.Mapping >= len(request.Mappings) {
			return fmt.Errorf("%s: an address refers to mapping %d of %d", request.Binary.Name, address.Mapping, len(request.Mappings))
		}
	}
	queries := []Query{p.query(request)}
	if queries[0].BuildID == "" {
		var err error
		queries, err = p.chooseByName(ctx, request, queries[0], c)
		if err != nil {
			return err
		}
	}
	for _, query := range queries {
		b, err := p.open(ctx, query)
		if err == nil && b.lacksCodeFor(request) {
			defer b.Close() // its files stay open for the second search
			query.NeedsCode = true
			b, err = p.open(ctx, query)
		}
		if err != nil {
			return err
		}
		c.binaries = append(c.binaries, b)
	}
	return nil
}

// lacksCodeFor reports whether only the debug file was found, and the request has an address in a PLT stub.
func (b *Binary) lacksCodeFor(request symbol.Request) bool {
	if b.files.Debug == nil || b.files.Code != nil {
		return false
	}
	addresses, _ := linkAddresses(b, request)
	return slices.ContainsFunc(addresses, b.files.Debug.InPLT)
}

// linkAddresses converts the addresses of a request that lie in a binary, and returns their indexes in the request.
func linkAddresses(layout source.Layout, request symbol.Request) (addresses []uint64, indexes []int) {
	addresses, indexes = make([]uint64, 0, len(request.Addresses)), make([]int, 0, len(request.Addresses))
	exports := findExports(request.Mappings, objectsOf(layout)...)
	for i, a := range request.Addresses {
		mapping, convert := &request.Mappings[a.Mapping], layout
		if mapping.Space == symbol.SymbolOffset {
			convert = exports
		}
		if address, ok := convert.LinkAddress(mapping, a.Value); ok {
			addresses = append(addresses, address)
			indexes = append(indexes, i)
		}
	}
	return addresses, indexes
}

// Symbolize answers a request of the kind symbol.UserFile.
func (p *Programs) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	if archive.IsBareAPK(request.Binary) {
		return p.symbolizeAPK(ctx, request)
	}
	return p.symbolizeFile(ctx, request)
}

func (p *Programs) symbolizeFile(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	c, err := p.Choose(ctx, request)
	if err != nil {
		return symbol.Result{}, err
	}
	defer c.Close()
	var frames [][]symbol.Frame
	for _, b := range c.binaries {
		own, err := p.resolve(ctx, request, b, c)
		if err != nil {
			return symbol.Result{}, err
		}
		if frames == nil {
			frames = own
			continue
		}
		for i := range own {
			frames[i] = agreed(frames[i], own[i])
		}
	}
	if frames == nil {
		frames = make([][]symbol.Frame, len(request.Addresses))
	}
	return symbol.Result{Frames: frames, Attempts: c.Attempts()}, nil
}

// resolve returns what one binary says of a request's addresses.
func (p *Programs) resolve(ctx context.Context, request symbol.Request, b *Binary, c *Choice) ([][]symbol.Frame, error) {
	addresses, indexes := linkAddresses(b, request)
	if len(addresses) == 0 {
		b.unplaced = len(request.Addresses) > 0 && b.object == nil
		return make([][]symbol.Frame, len(request.Addresses)), nil
	}
	linked, err := b.Frames(ctx, addresses)
	if err != nil {
		return nil, err
	}
	if b.native != nil && b.native.Damaged() && b.query.Avoid == "" {
		if other := p.otherCopy(ctx, b); other != nil {
			c.binaries = append(c.binaries, other)
			if frames, err := p.resolve(ctx, request, other, c); err != nil || !other.native.Damaged() {
				return frames, err
			}
		}
	}
	b.NoteUse()
	if len(linked) == len(request.Addresses) {
		return linked, nil
	}
	frames := make([][]symbol.Frame, len(request.Addresses))
	for i, at := range indexes {
		frames[at] = linked[i]
	}
	return frames, nil
}

// otherCopy searches on past a debug file whose damage only its use could show. It returns nil if there is no other with DWARF.
func (p *Programs) otherCopy(ctx context.Context, damaged *Binary) *Binary {
	query, debug := damaged.query, damaged.files.Debug
	if debug.ID() == "" {
		return nil
	}
	query.BuildID, query.Avoid = debug.ID(), debug.Path
	if server := p.Store.Finder.Config().Server; server != nil && server.Kept(debug.ID(), "debuginfo") == debug.Path {
		server.Reject(debug.ID(), "debuginfo")
		query.Avoid += ".rejected" // a sound download takes the same path
	}
	other, err := p.open(ctx, query)
	if err != nil || !other.files.Debug.HasDWARF() || other.files.Debug == debug {
		other.Close()
		return nil
	}
	return other
}

// agreed returns what two builds both say of an address: all, or the functions without their lines, or nothing.
func agreed(a, b []symbol.Frame) []symbol.Frame {
	if !slices.EqualFunc(a, b, func(x, y symbol.Frame) bool { return x.LinkageName == y.LinkageName }) {
		return nil
	}
	if slices.EqualFunc(a, b, func(x, y symbol.Frame) bool {
		return x.Line == y.Line && locate.BaseName(x.File) == locate.BaseName(y.File)
	}) {
		return a
	}
	for i, f := range a {
		a[i] = symbol.Frame{LinkageName: f.LinkageName, Function: f.Function, QualifiedName: f.QualifiedName}
	}
	return a
}

// SymbolizeData answers a request for variables.
func (p *Programs) SymbolizeData(ctx context.Context, request symbol.Request) ([]symbol.Variable, error) {
	c, err := p.Choose(ctx, request)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if c.Sole() == nil {
		return nil, nil
	}
	variables := make([]symbol.Variable, len(request.Addresses))
	addresses, indexes := linkAddresses(c.Sole(), request)
	for i := 0; i < len(addresses) && err == nil; i++ {
		variables[indexes[i]], err = c.Sole().Variable(ctx, addresses[i])
	}
	return variables, err
}

// AtLinkTime asks another source about a request, with its addresses turned into link-time ones.
// Those that cannot be, for want of any file of the binary, are left out.
func (p *Programs) AtLinkTime(ctx context.Context, other symbol.Symbolizer, request symbol.Request) (symbol.Result, error) {
	c, err := p.Choose(ctx, request)
	if err != nil {
		return symbol.Result{}, err
	}
	defer c.Close()
	linked := symbol.Request{Env: request.Env, Binary: request.Binary, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	var layout source.Layout = alreadyLinked{}
	if b := c.Sole(); b != nil && b.object != nil {
		layout = b
		linked.Binary.BuildID = cmp.Or(b.object.ID(), request.Binary.BuildID)
	}
	addresses, indexes := linkAddresses(layout, request)
	if len(addresses) == 0 && len(request.Addresses) > 0 {
		return symbol.Result{}, nil
	}
	for i, at := range indexes {
		address := request.Addresses[at]
		address.Mapping, address.Value = 0, addresses[i]
		linked.Addresses = append(linked.Addresses, address)
	}
	result, err := symbol.Chain{other}.Symbolize(ctx, linked)
	frames := make([][]symbol.Frame, len(request.Addresses))
	for i, at := range indexes {
		frames[at] = result.Frames[i]
	}
	return symbol.Result{Frames: frames, Attempts: result.Attempts}, err
}

// alreadyLinked is the layout of a binary without files.
type alreadyLinked struct{}

func (alreadyLinked) LinkAddress(m *symbol.Mapping, value uint64) (uint64, bool) {
	return value, m.Space == symbol.LinkTime
}
