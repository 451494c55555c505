package demangle

// The library limits its output, but not its work. These parts of it can take exponential time:
//
//   - It walks a substitution at each use, and copies the branches that hold template parameters.
//   - It walks each function's name and type to put arguments in the place of template parameters,
//     which later substitutions then walk too.
//   - It copies the pattern of a pack expansion for each argument, and expansions nest.
//   - It parses the arguments in "cv T_ I...E" twice, and these nest too.
//
// No such walk visits more nodes than its branch would have if nothing were shared. Our parser reads the
// same grammar and keeps the same table of substitutions, so it can add up these sizes in linear time.
// It refuses the nested form of the last item, the forms in which the library changes a shared node, and
// whatever it cannot read. The library sees none of these.
const (
	maxWork = 1 << 20 // nodes that the library may visit
	// For each node that it prints, the library searches the nodes above it.
	maxHeight = 512
	// For each pack expansion, it searches the pattern.
	maxNesting = 4
)

// A cost bounds a branch of the library's tree. Counts stop just above maxWork.
type cost struct {
	size    int32 // nodes, counting a shared one each time
	uses    int32 // template parameters among them that may yet be replaced
	height  int16
	nesting int16 // of pack expansions that may yet be expanded
}

func saturate(count int64) int32 { return int32(min(count, maxWork+1)) }

// include accounts for a child.
func (c *cost) include(child cost) {
	c.size = min(c.size+child.size, maxWork+1)
	c.uses = min(c.uses+child.uses, maxWork+1)
	c.height = max(c.height, min(child.height, maxHeight)+1)
	c.nesting = max(c.nesting, child.nesting)
}

// charge accounts for one walk over a branch.
func (p *parser) charge(n *node) {
	p.work += int64(n.size)
	if n.height > maxHeight || n.nesting > maxNesting {
		p.work += maxWork
	}
}

// bind accounts for replacing the template parameters in a branch. The library's choice of a template
// is not always the ABI's, so each parameter counts as the largest argument of any that is in scope.
func (p *parser) bind(n *node, templates ...arguments) {
	if n.uses > 0 {
		largest, longestPack := largestArgument(templates)
		uses := int64(n.uses)
		n.size = saturate(int64(n.size) + uses*int64(largest.size))
		n.uses = saturate(uses * int64(max(largest.uses, 1)))
		n.height = min(n.height+largest.height, maxHeight+1)
		n.nesting = min(n.nesting+largest.nesting, maxNesting+1)
		for range n.nesting {
			n.size = saturate(int64(n.size) * longestPack)
			n.uses = saturate(int64(n.uses) * longestPack)
		}
		if largest.uses > 0 {
			p.keepParams()
		}
	}
	p.charge(n)
}

func largestArgument(templates []arguments) (largest cost, longestPack int64) {
	longestPack = 1
	for _, args := range templates {
		for _, arg := range args {
			largest.size = max(largest.size, arg.size)
			largest.uses = max(largest.uses, arg.uses)
			largest.height = max(largest.height, arg.height)
			largest.nesting = max(largest.nesting, arg.nesting)
			if arg.kind == kindPack {
				longestPack = max(longestPack, int64(len(arg.children)))
			}
		}
	}
	return largest, longestPack
}

// keepParams notes that the library may leave template parameters behind when it replaces those of a
// function: in the second place of a shared branch, or in a conversion operator's type. From here on,
// none is known to be gone.
func (p *parser) keepParams() {
	p.keepsParams = true
	p.needsLibrary = true
}

// close notes that the template parameters in a branch belong to a function or lambda within it.
func (p *parser) close(n *node) {
	n.params = 0
	if !p.keepsParams {
		n.uses = 0
		n.nesting = 0
	}
}

// conversion makes the top node the type of a conversion operator. Its template parameters refer to
// arguments that follow the operator or, if the library finds none, to those of the type itself.
func (p *parser) conversion() {
	typ := p.top()
	n := p.wrap(kindConversion, "")
	p.charge(n)
	if n.uses == 0 {
		return
	}
	p.converts = true
	if typ.kind == kindTemplate {
		p.bind(n, typ.arguments())
	}
}

// bindConversion accounts for a template whose name may be a conversion operator.
func (p *parser) bindConversion(template *node) {
	if p.converts && template.children[0].uses > 0 {
		p.bind(template, template.arguments())
	}
}

// refuseSharedName refuses a function whose whole name is a substitution or a template parameter, which
// no compiler writes. The library would put the function's type into the shared node.
func (p *parser) refuseSharedName(name *node) {
	for !name.reused && (name.kind == kindLocal || name.kind == kindDefaultArg || name.kind == kindMethod) {
		name = name.last()
	}
	if name.reused || name.kind == kindParam {
		p.fail()
	}
}

// refuseThrowing refuses a function type with an operand of noexcept or throw where it can get more
// qualifiers. The library merges lists of qualifiers in place, and each merge can double such operands.
func (p *parser) refuseThrowing() {
	if p.top().kind == kindThrowing {
		p.fail()
	}
}
