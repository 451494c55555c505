package formats

import (
	"fmt"
	"slices"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/otlpframes"
	"github.com/profsym/profsym/symbol"
)

// A need is one binary of a profile with the locations that lack lines.
type need struct {
	key       binaryKey
	request   symbol.Request
	locations []model.LocationID // one for each address of the request
	attempts  []symbol.Attempt
}

type binaryKey struct {
	env    int
	binary symbol.Binary
}

func (p *Profile) keyOf(id model.MappingID) binaryKey {
	if id == model.NoMapping {
		return binaryKey{env: -1}
	}
	m := &p.model.Mappings[id]
	return binaryKey{m.Env, m.Binary}
}

func (p *Profile) findNeeds(resymbolize bool) {
	m := p.model
	p.weighLocations()
	weights, used, callers := p.weights, p.used, p.findCallers()
	leaves := p.findLeaves()
	type place struct{ need, mapping int }
	counts := make([]int, len(m.Mappings)+1) // by one more than the mapping's ID
	for id := range m.Locations {
		counts[m.Locations[id].Mapping+1]++
	}
	places, needOf := make([]*place, len(m.Mappings)), map[binaryKey]int{}
	for id := range m.Locations {
		l := &m.Locations[id]
		if l.Mapping == model.NoMapping || l.Fixed || !used[id] && !l.Wanted || !resymbolize && !l.Doubtful && symbol.HasLines(l.Frames) {
			continue
		}
		if places[l.Mapping] == nil {
			key := p.keyOf(l.Mapping)
			index, known := needOf[key]
			if !known {
				index, needOf[key] = len(p.needs), len(p.needs)
				p.needs = append(p.needs, need{key: key, request: symbol.Request{Env: m.Envs[key.env], Binary: key.binary}})
			}
			n := &p.needs[index]
			request := &n.request
			n.locations = slices.Grow(n.locations, counts[l.Mapping+1])
			request.Addresses = slices.Grow(request.Addresses, counts[l.Mapping+1])
			places[l.Mapping] = &place{index, len(request.Mappings)}
			request.Mappings = append(request.Mappings, m.Mappings[l.Mapping].Mapping)
		}
		at := places[l.Mapping]
		n := &p.needs[at.need]
		n.locations = append(n.locations, model.LocationID(id))
		n.request.Addresses = append(n.request.Addresses, symbol.Address{
			Mapping: at.mapping, Value: l.Address, Time: l.Time, Caller: callers[id], Leaf: leaves[id], Weight: weights[id],
		})
	}
}

// Requests returns one request for each binary in which the profile has addresses without lines.
// The caller must not change their slices.
func (p *Profile) Requests() []symbol.Request {
	requests := make([]symbol.Request, len(p.needs))
	for i := range p.needs {
		requests[i] = p.needs[i].request
	}
	return requests
}

// Resolve takes one result for each of Requests. An address keeps what it had unless the result is better.
// Then Java frames get the names of the source, by the input's own maps and those of SetProguardMaps.
func (p *Profile) Resolve(results []symbol.Result) error {
	if len(results) != len(p.needs) {
		return fmt.Errorf("%s: %d results for %d requests", p.name, len(results), len(p.needs))
	}
	p.restoreObfuscated()
	for i, result := range results {
		n := &p.needs[i]
		if result.Frames != nil && len(result.Frames) != len(n.locations) {
			return fmt.Errorf("%s: %d answers for the %d addresses of %s", p.name, len(result.Frames), len(n.locations), n.key.binary.Name)
		}
		n.attempts = result.Attempts
		isAtHand := otlpframes.IsComplete(result)
		for j, frames := range result.Frames {
			l := &p.model.Locations[n.locations[j]]
			frames = symbol.Better(nil, frames)
			// A trace also records a name that is only confirmed, so that Perfetto's tools do not ask again.
			lacksName := !symbol.HasName(l.Frames) || (p.format == Perfetto || l.Doubtful) && !symbol.HasLines(l.Frames)
			if symbol.HasLines(frames) || symbol.HasName(frames) && lacksName {
				l.Frames, l.Resolved = symbol.Better(l.Frames, frames), true
			} else if l.Doubtful && isAtHand && frames == nil && symbol.HasLines(l.Frames) {
				l.Frames, l.Resolved = nil, true
			}
		}
	}
	if p.model.PostProcess != nil && !p.postProcessed {
		p.model.PostProcess()
		if p.model.Stacks.Edits() > 0 || len(p.model.Locations) > len(p.weights) {
			p.weighLocations()
		}
	}
	p.postProcessed = true
	p.deobfuscate()
	return nil
}
