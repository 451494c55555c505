package view

// partition splits instances of one binary and shown name into functions. It also returns the function of each.
func partition(members []*instance, severalBuilds bool) (functions [][]*instance, functionOf []int) {
	if len(members) == 1 {
		return [][]*instance{members}, []int{0}
	}
	sets := newDisjointSets(len(members))
	joinByEvidence(members, sets)
	joinByDeclaration(members, sets)
	joinBareNames(members, sets)
	if severalBuilds {
		joinAcrossBuilds(members, sets)
	}

	functionOf = make([]int, len(members))
	ids := map[int]int32{}
	for i, member := range members {
		id := intern(ids, sets.find(i), &functions, nil)
		functions[id] = append(functions[id], member)
		functionOf[i] = int(id)
	}
	return functions, functionOf
}

// joinByEvidence joins the instances that have anything in common which only one function can have, other than a declaration.
func joinByEvidence(members []*instance, sets disjointSets) {
	type evidence struct {
		symbol, file string
		origin       uint32
		at           position
		build        buildID
		start        uint64
		noDebugInfo  bool
	}
	first := map[evidence]int{}
	for i, in := range members {
		join := func(e evidence) { joinEqual(sets, first, e, i) }
		switch {
		case in.line != 0:
		case in.origin != 0 && in.isBare():
			join(evidence{origin: in.origin, build: in.build})
			// Each unit, and each instance of a template, has an entry of its own.
			if in.at.line != 0 {
				join(evidence{file: in.file, at: in.at, build: in.build})
			}
		case in.file != "":
			join(evidence{file: in.file, symbol: in.symbol}) // the symbol tells overloads apart
		default:
			join(evidence{noDebugInfo: true, symbol: in.symbol, file: in.symbolFile, start: in.start})
		}
		if in.start != 0 {
			join(evidence{start: in.start})
		}
		if isPlacedLambda(in.qualified) {
			join(evidence{symbol: in.qualified})
		}
		if isUniqueSymbol(in.symbol) {
			join(evidence{symbol: in.symbol})
		}
	}
}

// joinByDeclaration joins the instances that are declared at one place, unless they are overloads.
func joinByDeclaration(members []*instance, sets disjointSets) {
	type declaration struct {
		file    string
		line    int
		variant uint32
		build   buildID
	}
	var groups [][]int
	ids := map[declaration]int32{}
	for i, in := range members {
		if in.line != 0 {
			id := intern(ids, declaration{in.file, in.line, in.variant, in.build}, &groups, nil)
			groups[id] = append(groups[id], i)
		}
	}
	for _, group := range groups {
		symbols := make([]string, len(group))
		for i, member := range group {
			symbols[i] = members[member].symbol
		}
		overloads := overloadsAmong(symbols)
		first := map[string]int{}
		for i, member := range group {
			joinEqual(sets, first, overloads[symbols[i]], member)
		}
	}
}

// isBare reports whether a frame has neither a declaration nor a mangled name, as the inlined ones of a build with line tables only.
func (in *instance) isBare() bool { return in.line == 0 && !isMangled(in.symbol) }

// joinBareNames joins bare frames to the one other function that has their origin or one of their positions.
// For those without an origin, the file must do.
func joinBareNames(members []*instance, sets disjointSets) {
	type place struct {
		file   string
		origin uint32
		at     position
	}
	owners := soleMembers[place]{}
	for i, in := range members {
		if in.file != "" && !in.isBare() {
			owners.add(place{file: in.file}, sets.find(i))
			owners.add(place{origin: in.origin}, sets.find(i))
			owners.add(place{file: in.file, at: in.at}, sets.find(i))
		}
	}
	ownerOfSet := soleMembers[int]{}
	for i, in := range members {
		var places []place
		switch {
		case !in.isBare():
		case in.origin != 0 && in.at.line != 0:
			places = []place{{origin: in.origin}, {file: in.file, at: in.at}}
		case in.origin != 0:
			places = []place{{origin: in.origin}}
		case in.file != "":
			places = []place{{file: in.file}}
		}
		for _, p := range places {
			if owner, found := owners.get(p); found {
				ownerOfSet.add(sets.find(i), owner)
			}
		}
	}
	for i := range members {
		if owner, found := ownerOfSet.get(i); found {
			sets.join(i, owner)
		}
	}
}

// joinEqual joins a member to the first that had its key.
func joinEqual[K comparable](sets disjointSets, first map[K]int, key K, member int) {
	if other, known := first[key]; known {
		sets.join(member, other)
	} else {
		first[key] = member
	}
}

// soleMembers remembers a member for each key that has only one.
type soleMembers[K comparable] map[K]int

const severalMembers = -1

func (s soleMembers[K]) add(key K, member int) {
	if other, known := s[key]; known && other != member {
		member = severalMembers
	}
	s[key] = member
}

func (s soleMembers[K]) get(key K) (member int, found bool) {
	member, known := s[key]
	return member, known && member != severalMembers
}

// disjointSets is a union-find structure: the parent of each member.
type disjointSets []int

func newDisjointSets(size int) disjointSets {
	sets := make(disjointSets, size)
	for i := range sets {
		sets[i] = i
	}
	return sets
}

func (s disjointSets) find(member int) int {
	for s[member] != member {
		s[member] = s[s[member]]
		member = s[member]
	}
	return member
}

func (s disjointSets) join(a, b int) { s[s.find(a)] = s.find(b) }
