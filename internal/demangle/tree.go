package demangle

// A kind says what a node stands for, and so what its text and children are.
type kind uint8

const (
	kindOther kind = iota // what only the library prints, such as an expression

	kindName        // text
	kindOperator    // text
	kindConversion  // the type
	kindConstructor // the class's name; text is "~" for a destructor
	kindInheriting  // a constructor; the class's name and the base class
	kindTagged      // a name; text is its ABI tag
	kindClosure     // the parameters; number
	kindUnnamed     // number
	kindModule      // as kindOther
	kindScoped      // the scope and the name
	kindLocal       // the enclosing function and the name
	kindDefaultArg  // as kindOther; the name
	kindTemplate    // the name, then the arguments
	kindConstrained // as kindOther; a template and its requires-clause
	kindMethod      // a name; text holds the qualifiers of "this"
	kindEncoding    // a function's name and its kindFunction; text as for kindMethod
	kindSpecial     // what follows the text, such as "vtable for " or "&"

	// Types and arguments. These come last.
	kindBuiltin   // text
	kindPointer   // the type pointed to
	kindReference // the type referred to; text is "&" or "&&"
	kindQualified // a type; text holds its qualifiers
	kindMember    // the class and the member's type
	kindArray     // the element type; text is the dimension
	kindFunction  // the return type if number is 1, then the parameters; text holds the qualifiers
	kindThrowing  // as kindOther; a function type with noexcept(...) or throw(...)
	kindParam     // a template parameter; number is its index
	kindPack      // the arguments
	kindExpansion // the pattern
	kindLiteral   // the type; text is the value
)

// A node is a part of a C++ name. A substitution is the same node again, so the tree has shared branches.
type node struct {
	text     string
	children []*node
	cost
	number int32
	// params is one more than the highest index of a template parameter below this node whose
	// function or lambda is not below it too. If it is 0, the node reads the same everywhere.
	params int32
	// Where the printer has put the node's text, if end is not 0.
	start, end int32
	kind       kind
	reused     bool // as a substitution
}

// arguments are those of one template.
type arguments []*node

func (n *node) arguments() arguments { return n.children[1:] }

func (n *node) last() *node { return n.children[len(n.children)-1] }

// A builder makes a tree from the bottom up: each production pushes one node onto a stack.
type builder struct {
	stack []*node
	nodes []node  // the memory of the nodes
	edges []*node // the memory of their children
}

func (b *builder) reset() {
	b.stack = b.stack[:0]
	b.nodes = b.nodes[:0]
	b.edges = b.edges[:0]
}

// mark returns where the next node will be on the stack.
func (b *builder) mark() int { return len(b.stack) }

func (b *builder) top() *node { return b.stack[len(b.stack)-1] }

func (b *builder) push(n *node) { b.stack = append(b.stack, n) }

func (b *builder) pop() *node {
	n := b.top()
	b.stack = b.stack[:len(b.stack)-1]
	return n
}

// leaf pushes a node without children.
func (b *builder) leaf(k kind, text string) *node {
	if len(b.nodes) == cap(b.nodes) { // nodes must not move
		b.nodes = make([]node, 0, max(128, 2*cap(b.nodes)))
	}
	b.nodes = b.nodes[:len(b.nodes)+1]
	n := &b.nodes[len(b.nodes)-1]
	*n = node{}
	n.kind = k
	n.text = text
	n.size = 1
	b.push(n)
	return n
}

// reduce replaces the nodes from a mark on by a new one that has them as its children.
func (b *builder) reduce(mark int, k kind, text string) *node {
	first := len(b.edges)
	b.edges = append(b.edges, b.stack[mark:]...)
	b.stack = b.stack[:mark]
	n := b.leaf(k, text)
	n.children = b.edges[first:]
	for _, child := range n.children {
		n.params = max(n.params, child.params)
		n.include(child.cost)
	}
	return n
}

// wrap makes the top node the child of a new one.
func (b *builder) wrap(k kind, text string) *node { return b.reduce(b.mark()-1, k, text) }
