package view

// partition splits instances of one binary and shown name into functions. It also returns the function of each.
func partition(members []*instance, severalBuilds bool) (functions [][]*instance, functionOf []int) {
	if len(members) == 1 {
		return [][]*instance{members}, []int{0}
	}
	sets := newDisjointSets(len(members))
	joinByEvidence(members, sets)
	joinIncludedLines(members, sets)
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

// joinByEvidence joins the instances that have anything in common which only one function can have.
func joinByEvidence(members []*instance, sets disjointSets) {
	type evidence struct {
		symbol, file string
		line         int
		build        buildID
		start        uint64
		noDebugInfo  bool
	}
	first := map[evidence]int{}
	for i, in := range members {
		join := func(e evidence) { joinEqual(sets, first, e, i) }
		switch {
		case in.line != 0:
			join(evidence{file: in.file, line: in.line, build: in.build})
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

// joinIncludedLines serves pprof, which gives a declaration's line but not its file. Where a function's
// body includes other files, their lines come with the same start line as those of its compilation unit.
func joinIncludedLines(members []*instance, sets disjointSets) {
	units := soleMembers[int]{}
	for i, in := range members {
		if in.line != 0 && !in.declared && isCompilationUnit(in.file) {
			units.add(in.line, sets.find(i))
		}
	}
	for i, in := range members {
		if unit, found := units.get(in.line); found && !in.declared && !isCompilationUnit(in.file) {
			sets.join(i, unit)
		}
	}
}

// joinBareNames serves frames with neither a declaration nor a mangled name, such as the inlined ones
// of a build with line tables only. They belong to the function of their file, if it has only one.
func joinBareNames(members []*instance, sets disjointSets) {
	isBare := func(in *instance) bool { return in.line == 0 && !isMangled(in.symbol) }
	owners := soleMembers[string]{}
	for i, in := range members {
		if in.file != "" && !isBare(in) {
			owners.add(in.file, sets.find(i))
		}
	}
	for i, in := range members {
		if owner, found := owners.get(in.file); found && isBare(in) {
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
