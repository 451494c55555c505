package otlpframes

import (
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/base/interrupts"
	"github.com/profsym/profsym/symbol"
)

// A Plan is the work that one message needs. The message must not change while the plan is in use.
type Plan struct {
	// Requests has one request for each binary. Locations that no stack holds are in none.
	Requests []symbol.Request

	message *Message
	options Options
	targets []target
	sites   []site // by location
}

// A target is a Target with its place in the requests.
type target struct {
	Target
	request, mapping int // mapping is none until an address needs the target
	wanted           int // locations
}

const none = -1

// A site is what the plan knows of one location.
type site struct {
	target   int32 // none if it has no mapping
	wanted   bool
	offByOne bool // 1 was taken off its address even where it is no return address
	isEntry  bool // it is in the kernel's code that enters an interrupt
	asSent   use
	exact    use // at its address plus 1
}

// A use sums the stack entries that need a location at one address.
type use struct {
	weight  float64
	address int32 // index into the request's addresses
	used    bool
}

// NewPlan works out what to ask about a message. It fails if an index is out of range.
func NewPlan(message *Message, options Options) (*Plan, error) {
	p := &Plan{message: message, options: options, sites: make([]site, len(message.Locations))}
	if err := p.findTargets(); err != nil {
		return nil, err
	}
	if err := p.findUses(); err != nil {
		return nil, err
	}
	p.makeRequests()
	return p, nil
}

func (p *Plan) findTargets() error {
	mappings := p.message.Mappings
	known := make([]int32, 2*len(mappings)) // for each mapping, as user code and as the kernel's: the target's index plus 1
	for i := range p.message.Locations {
		l := &p.message.Locations[i]
		s := &p.sites[i]
		s.target = none
		if l.Mapping != 0 && uint(l.Mapping) >= uint(len(mappings)) {
			return fmt.Errorf("location %d refers to mapping %d of %d", i, l.Mapping, len(mappings))
		}
		if l.Mapping == 0 {
			continue
		}
		slot := 2 * int(l.Mapping)
		if l.Type == Kernel {
			slot++
		}
		if known[slot] == 0 {
			p.targets = append(p.targets, target{Target: TargetOf(&mappings[l.Mapping], l.Type, p.options.Addresses), mapping: none})
			known[slot] = int32(len(p.targets))
		}
		t := &p.targets[known[slot]-1]
		s.target = known[slot] - 1
		if t.Binary.Name == "" && t.Binary.BuildID == "" || !l.IsCode(&t.Target) {
			continue
		}
		s.wanted = !l.HasLines || p.options.Resymbolize || l.Type == Go && t.FromProfiler
		if s.wanted {
			t.wanted++
		}
		if t.FromProfiler && t.Binary.Kind.InKernel() {
			s.offByOne = !l.HasLines // the profiler sends none, so whoever added them has corrected the address
			s.isEntry = t.Binary.Kind == symbol.KernelImage && interrupts.IsEntry(l.Function)
		}
	}
	return nil
}

func (p *Plan) findUses() error {
	for i, stack := range p.message.Stacks {
		for depth, location := range stack.Locations {
			if uint(location) >= uint(len(p.sites)) {
				return fmt.Errorf("stack %d refers to location %d of %d", i, location, len(p.sites))
			}
			u := &p.sites[location].asSent
			if p.IsShort(stack.Locations, depth) {
				u = &p.sites[location].exact
			}
			u.used = true
			u.weight += stack.Weight
		}
	}
	return nil
}

// IsShort reports whether an entry of one of the message's stacks stands for its location's address plus 1.
func (p *Plan) IsShort(stack []int32, depth int) bool {
	return p.sites[stack[depth]].offByOne && (depth == 0 || p.wasInterrupted(stack[depth], stack[depth-1]))
}

func (p *Plan) wasInterrupted(location, callee int32) bool {
	locations := p.message.Locations
	return p.sites[callee].isEntry && !interrupts.CallsHandler(locations[location].Function, locations[callee].Function)
}

// Target returns a location's target, or nil if it has no mapping, and whether the plan asks about it.
func (p *Plan) Target(location int32) (t *Target, wanted bool) {
	s := &p.sites[location]
	if s.target == none {
		return nil, false
	}
	return &p.targets[s.target].Target, s.wanted
}

func (p *Plan) makeRequests() {
	type identity struct {
		binary        symbol.Binary
		anchor        string
		anchorAddress uint64
	}
	requestOf := map[identity]int{}
	for i := range p.sites {
		s := &p.sites[i]
		if !s.wanted || !s.asSent.used && !s.exact.used {
			continue
		}
		t := &p.targets[s.target]
		if t.mapping == none {
			env := t.Env()
			key := identity{t.Binary, t.Anchor, env.Kernel.AnchorAddress}
			index, known := requestOf[key]
			if !known {
				index = len(p.Requests)
				requestOf[key] = index
				p.Requests = append(p.Requests, symbol.Request{Env: env, Binary: t.Binary})
			}
			t.request = index
			t.mapping = len(p.Requests[index].Mappings)
			p.Requests[index].Mappings = append(p.Requests[index].Mappings, t.Mapping)
			p.Requests[index].Addresses = slices.Grow(p.Requests[index].Addresses, t.wanted)
		}
		address := p.message.Locations[i].Address
		p.ask(t, &s.asSent, address)
		p.ask(t, &s.exact, address+1)
	}
}

func (p *Plan) ask(t *target, u *use, address uint64) {
	if u.used {
		request := &p.Requests[t.request]
		u.address = int32(len(request.Addresses))
		request.Addresses = append(request.Addresses, symbol.Address{Mapping: t.mapping, Value: address, Weight: u.weight})
	}
}
