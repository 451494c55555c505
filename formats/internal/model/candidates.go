package model

// addCandidate adds a location that is symbolized although no stack holds it yet.
func (p *Profile) addCandidate(mapping MappingID, address uint64) LocationID {
	p.Locations = append(p.Locations, Location{Mapping: mapping, Address: address, Wanted: true})
	return LocationID(len(p.Locations) - 1)
}

// afterSymbolizing adds a step to p.PostProcess.
func (p *Profile) afterSymbolizing(step func()) {
	earlier := p.PostProcess
	p.PostProcess = func() {
		if earlier != nil {
			earlier()
		}
		step()
	}
}
