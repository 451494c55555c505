// Package perfetto reads Perfetto traces, appends symbols to them, and writes other profiles as traces.
//
// Where the format leaves room, it is read as Perfetto's trace processor reads it.
package perfetto

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/symbol"
)

// Read reads the call stacks of a trace. The profile's WriteOwn copies the trace and appends the new symbols.
func Read(ctx context.Context, input model.Input, options model.ReadOptions) (*model.Profile, error) {
	file, size, err := input.File()
	if err != nil {
		return nil, err
	}
	r := newReader(ctx, options)
	defer r.log.close()
	whole, tail, err := r.scanner.scan(io.NewSectionReader(file, 0, size), parallel.Workers(int(size/scanBuffer)))
	if err != nil {
		return nil, err
	}
	if whole == 0 && tail > 0 {
		return nil, errors.New("the trace ends inside its first packet")
	}
	r.losses.tail = int64(tail)
	r.finishHeaps()
	if err := r.total(ctx, options.Filter); err != nil {
		return nil, errors.Join(err, r.profile.Close())
	}
	r.listModules()
	// Symbols that were appended later do not count: they have changed no stack.
	if !r.profile.HasKernelNames() {
		r.symbols.addCandidates(r.profile.ExpectInterrupts())
	}
	r.symbols.apply(r.profile.Locations)
	r.profile.ExpectTrampolines()
	r.profile.Notes = append(r.profile.Notes, r.losses.notes()...)
	own := enricher{trace: file, size: whole, profile: r.profile.Profile, symbols: r.symbols, filter: options.Filter}
	r.profile.WriteOwn = own.write
	return r.profile.Profile, nil
}

type reader struct {
	scanner   scanner
	profile   *model.Builder
	machines  map[uint32]*machine
	sequences map[sequenceKey]*sequence
	recent    [64]*sequence // by ID, to spare most packets the map

	perfEvents map[int32]bool // those of events that PerfSample packets count

	texts     table[string]
	threads   table[thread]
	events    table[string]
	columns   table[model.ValueType] // those of weights
	measures  table[measure]
	locations table[locationKey] // numbered as the profile's are
	apps      table[string]      // numbered as the profile's own maps are
	movedBack map[model.StackID]model.StackID
	symbols   *symbols
	heaps     heaps
	log       sampleLog
	losses    losses

	numbers []uint64 // scratch
	stack   []model.LocationID
}

// A machine is one source of a trace. All but traces relayed from several have a single one.
type machine struct {
	id     uint32
	env    int
	clocks machineClocks
	tracks map[uint64]thread // by uuid

	processNames, threadNames histories[string]
	threadPIDs                histories[int]
}

func newReader(ctx context.Context, options model.ReadOptions) *reader {
	r := &reader{
		profile:   model.NewBuilder(),
		machines:  map[uint32]*machine{},
		sequences: map[sequenceKey]*sequence{},
		symbols:   &symbols{},
	}
	r.texts.id("")
	r.scanner = scanner{ctx: ctx, skimmer: newSkimmer(), visit: r.visit, growth: limit.Growth{Max: options.MaxDecompressed, Free: limit.Streamed}}
	return r
}

// A header is the fields that place a packet in its sequence and in time.
type header struct {
	key              sequenceKey
	flags            uint64
	timestamp, clock uint64
	hasTime          bool
}

// A packet is a TracePacket, with the one payload that it can have if that matters here.
type packet struct {
	header
	afterLoss          bool
	interned, defaults []byte
	kind               protowire.Number
	payload            []byte
}

// decode reports whether the packet is well formed. The skimmer must watch every field that is read here.
func (p *packet) decode(data []byte) bool {
	f := wire.Walk(data)
	for f.Next() {
		switch f.Number {
		case packetTimestamp:
			p.timestamp = f.Value
			p.hasTime = true
		case packetClock:
			p.clock = f.Value
		case packetSequence:
			p.key.id = uint32(f.Value)
		case packetMachine:
			p.key.machine = uint32(f.Value)
		case packetFlags:
			p.flags |= f.Value
		case packetCleared:
			p.flags |= min(f.Value, flagCleared)
		case packetAfterLoss:
			p.afterLoss = f.Value != 0
		case packetInterned:
			p.interned = f.Bytes()
		case packetDefaults:
			p.defaults = f.Bytes()
		case packetProcessTree, packetClockSnapshot, packetTrackEvent, packetProfile, packetProcessDescriptor,
			packetThreadDescriptor, packetSystemInfo, packetZlib, packetStreamingProfile, packetTrackDescriptor,
			packetModuleSymbols, packetDeobfuscation, packetPerfSample, packetZstd, packetStackSample:
			p.kind = f.Number
			p.payload = f.Bytes()
		}
	}
	return f.Whole()
}

// visit reads a group of packets. Of skimmed ones only the time is left to note.
func (r *reader) visit(g *group, first []byte) error {
	if !g.skimmed {
		return r.packet(first)
	}
	s, err := r.sequence(g.key)
	if err != nil {
		return err
	}
	if g.hasTime && (s.valid || g.flags&flagNeedsState == 0) {
		s.setTime(g.clock, g.timestamp, g.total)
	}
	return nil
}

func (r *reader) packet(data []byte) error {
	var p packet
	if !p.decode(data) {
		return errors.New("its fields are malformed; the trace is corrupt")
	}
	if p.kind == packetZlib || p.kind == packetZstd {
		return r.scanner.decompress(p.kind, p.payload)
	}
	s, err := r.sequence(p.key)
	if err != nil {
		return err
	}
	switch {
	case p.flags&flagCleared != 0:
		r.endHeapDump(s)
		s.state = state{valid: true, tables: tables{machine: s.machine}}
	case p.afterLoss:
		s.valid = false
	}
	if p.defaults != nil {
		r.readDefaults(s, p.defaults)
	}
	if p.interned != nil && s.valid {
		r.readInterned(&s.tables, p.interned)
	}
	if p.flags&flagNeedsState != 0 && !s.valid {
		r.skip(&p)
		return nil
	}
	if p.hasTime {
		s.setTime(p.clock, p.timestamp, p.timestamp)
	}
	if p.kind != 0 {
		r.payload(s, &p)
	}
	return nil
}

func (r *reader) payload(s *sequence, p *packet) {
	switch p.kind {
	case packetTrackEvent:
		r.readTrackEvent(s, p.payload, p.hasTime)
	case packetPerfSample:
		r.readPerfSample(s, p.payload)
	case packetStackSample:
		r.readStackSample(s, p.payload)
	case packetStreamingProfile:
		r.readStreamingProfile(s, p.payload)
	case packetProfile:
		r.readHeapDumps(s, p.payload)
	case packetModuleSymbols:
		r.check(r.symbols.read(s.machine.id, p.payload))
	case packetDeobfuscation:
		r.check(r.readDeobfuscation(p.payload))
	case packetClockSnapshot:
		s.readClocks(p.payload)
	case packetProcessTree:
		s.machine.readProcessTree(p.payload, r.timeOf(s, p))
	case packetProcessDescriptor:
		s.machine.readProcess(p.payload, r.timeOf(s, p))
	case packetThreadDescriptor:
		s.readThread(p.payload, r.timeOf(s, p))
	case packetTrackDescriptor:
		s.readTrack(p.payload, r.timeOf(s, p))
	case packetSystemInfo:
		info := wire.Decode(p.payload)
		if utsname := wire.Decode(info.Bytes(systemUtsname)); utsname.Has(utsnameRelease) {
			env := &r.profile.Envs[s.machine.env]
			env.OSRelease = utsname.Text(utsnameRelease)
			env.Arch = utsname.Text(utsnameMachine)
		}
	}
}

// timeOf returns when a packet's names begin to hold. One without a timestamp follows the samples so far.
func (r *reader) timeOf(s *sequence, p *packet) uint64 {
	switch {
	case p.hasTime:
		return s.traceTime(s.now)
	case r.log.last == 0:
		return 0
	}
	return r.log.last + 1
}

// skip counts the samples of a packet that needs interned data which the recorder lost.
func (r *reader) skip(p *packet) {
	switch p.kind {
	case packetPerfSample, packetStackSample:
		r.losses.undefined++
	case packetStreamingProfile:
		stacks, _ := wire.Repeated(r.numbers[:0], p.payload, streamingStacks)
		r.losses.undefined += int64(len(stacks))
	}
}

// check counts a malformed message. Producers write these unchecked, so one does not condemn the trace.
func (r *reader) check(whole bool) bool {
	if !whole {
		r.losses.malformed++
	}
	return whole
}

// Sequences and machines cost memory however little they hold.
const (
	maxSequences = 1 << 18
	maxMachines  = 1 << 12
)

func (r *reader) sequence(key sequenceKey) (*sequence, error) {
	if s := r.recent[key.id%uint32(len(r.recent))]; s != nil && s.key == key {
		return s, nil
	}
	s := r.sequences[key]
	if s == nil {
		if len(r.sequences) == maxSequences {
			return nil, fmt.Errorf("the trace has more than %d packet sequences", maxSequences)
		}
		m := r.machines[key.machine]
		if m == nil {
			if len(r.machines) == maxMachines {
				return nil, fmt.Errorf("the trace has more than %d machines", maxMachines)
			}
			m = &machine{
				id: key.machine, env: len(r.machines), tracks: map[uint64]thread{},
				processNames: histories[string]{}, threadNames: histories[string]{}, threadPIDs: histories[int]{},
			}
			r.machines[m.id] = m
			if m.env > 0 {
				r.profile.Envs = append(r.profile.Envs, symbol.Environment{})
			}
		}
		s = &sequence{key: key, state: state{tables: tables{machine: m}}}
		r.sequences[key] = s
	}
	r.recent[key.id%uint32(len(r.recent))] = s
	return s, nil
}

// A table numbers distinct values from 0, in the order of first use.
type table[T comparable] struct {
	values []T
	ids    map[T]int32
}

func (t *table[T]) id(value T) int32 {
	id, known := t.ids[value]
	if !known {
		id = int32(len(t.values))
		t.values = append(t.values, value)
		put(&t.ids, value, id)
	}
	return id
}

// put stores into a map that may not have been made yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
