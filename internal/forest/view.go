package forest

import (
	"iter"
	"slices"
)

// A level is a cell in plain numbers.
type level struct {
	total, kept, used int64
	borrow, floor     int64
	listed            bool
}

// lent and excess are what a level adds to the total and the use of its parent.
func (l *level) lent() int64   { return l.total - l.kept }
func (l *level) excess() int64 { return max(l.used-l.kept, 0) }

// A View is a forest whose queues are copied as they are asked for, and may then be charged
// without changing the forest. It is for one goroutine.
type View struct {
	forest *Forest
	nodes  map[string]*Node

	pairs []Pair // by ID
	// resources has, for each pair, the ID of the first that has its resource.
	resources []ID
	ids       map[Pair]ID
	sums      []float64 // scratch, by ID
}

// An ID numbers a pair in one view. It depends on what was asked first, so nothing may be
// ordered by it.
type ID int

// An Amount is so much of a pair.
type Amount struct {
	ID    ID
	Value int64
}

// NewView returns a view of f, which must not be written while the view reads it.
func NewView(f *Forest) *View {
	return &View{forest: f, nodes: map[string]*Node{}, ids: map[Pair]ID{}}
}

// ID returns the number of a pair.
func (v *View) ID(pair Pair) ID {
	id, known := v.ids[pair]
	if !known {
		id = ID(len(v.pairs))
		v.ids[pair], v.pairs, v.sums = id, append(v.pairs, pair), append(v.sums, 0)
		v.resources = append(v.resources, ID(slices.IndexFunc(v.pairs, func(p Pair) bool { return p.Resource == pair.Resource })))
	}
	return id
}

// Pair is the inverse of ID.
func (v *View) Pair(id ID) Pair { return v.pairs[id] }

// Node returns a queue, which has no quota if it is not set.
func (v *View) Node(name string) *Node {
	n := v.nodes[name]
	if n == nil {
		n = &Node{Name: name, view: v, Config: v.forest.Config(name)}
		v.nodes[name] = n
		if n.Config != nil && n.Config.Parent != "" {
			n.Parent = v.Node(n.Config.Parent)
		}
		n.read()
	}
	return n
}

// Follow moves v to a forest that has the same queues, and whose use differs only in the
// named ones and above them.
func (v *View) Follow(f *Forest, changed ...string) {
	v.forest = f
	for _, name := range changed {
		for n := v.Node(name); n != nil; n = n.Parent {
			n.read()
		}
	}
}

// FollowAll is Follow for a forest whose use may differ anywhere.
func (v *View) FollowAll(f *Forest) {
	v.forest = f
	for _, n := range v.nodes {
		n.read()
	}
}

// A Node is a queue in a view.
type Node struct {
	Name   string
	Parent *Node   // nil for a root
	Config *Config // nil unless the queue is set

	view   *View
	levels []level // by ID, and perhaps too short
	// lendable is what its children could have of each resource if nothing were in use. It is
	// nil until it is needed.
	lendable []float64
	// levelsDown is one more than its height, or zero until that is needed.
	levelsDown int
}

func (n *Node) read() {
	n.levels = n.levels[:0]
	if a := n.view.forest.find(n.Name); a != nil {
		for i := range a.cells {
			*n.at(n.view.ID(a.cells[i].Pair)) = a.cells[i].level()
		}
	}
}

func (n *Node) at(id ID) *level {
	for int(id) >= len(n.levels) {
		n.levels = append(n.levels, level{borrow: Unlimited})
	}
	return &n.levels[id]
}

// Root returns the top of n's tree.
func (n *Node) Root() *Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

// Children yields the queues directly below n, in order of name.
func (n *Node) Children() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for name := range n.view.forest.Children(n.Name) {
			if !yield(n.view.Node(name)) {
				return
			}
		}
	}
}

// Branches returns the ancestors of n and of other, or those themselves, that are directly
// below their lowest common ancestor. Both are nil if they have none, or one of them is that.
func (n *Node) Branches(other *Node) (own, others *Node) {
	for own = n; own.Parent != nil; own = own.Parent {
		for others = other; others.Parent != nil; others = others.Parent {
			if own.Parent == others.Parent && own != others {
				return own, others
			}
		}
	}
	return nil, nil
}

// Pairs returns those that n lists, has from its children or uses, in order of name.
func (n *Node) Pairs() (ids []ID) {
	for id, l := range n.levels {
		if l.listed || l.total != 0 || l.used != 0 {
			ids = append(ids, ID(id))
		}
	}
	slices.SortFunc(ids, func(a, b ID) int { return n.view.pairs[a].compare(n.view.pairs[b]) })
	return ids
}

// Lists reports whether n has a quota of its own for a pair, if only of zero.
func (n *Node) Lists(id ID) bool { return n.at(id).listed }

// Total returns what n has with what its children lend.
func (n *Node) Total(id ID) int64 { return n.at(id).total }

// Kept returns the part of the total that n does not lend.
func (n *Node) Kept(id ID) int64 { return n.at(id).kept }

// Used returns what n's pods use, and its children beyond what they keep.
func (n *Node) Used(id ID) int64 { return n.at(id).used }

// Floor returns the use below which no reclaim may take n.
func (n *Node) Floor(id ID) int64 { return n.at(id).floor }

// Charge adds an amount, which is negative to take it back, to the use of n.
func (n *Node) Charge(id ID, amount int64) {
	for amount = min(max(amount, -mostUsed), mostUsed); n != nil && amount != 0; n = n.Parent {
		l := n.at(id)
		before := l.excess()
		l.used = min(max(l.used+amount, 0), mostUsed)
		amount = l.excess() - before
	}
}

// ChargeAll charges some amounts if sign is 1, and takes them back if it is -1.
func (n *Node) ChargeAll(amounts []Amount, sign int64) {
	for _, a := range amounts {
		n.Charge(a.ID, sign*a.Value)
	}
}

// Available returns how much more n may use. It is negative if n or a queue above it is overdrawn.
func (n *Node) Available(id ID) int64 {
	available, _ := n.Limit(id)
	return available
}

// Limit is Available, with the queue whose quota or borrowing limit decides it: n or one above.
func (n *Node) Limit(id ID) (available int64, by *Node) {
	l := n.at(id)
	if n.Parent == nil {
		return l.total - l.used, n
	}
	available, by = n.Parent.Limit(id)
	if own := l.lent() - l.excess() + l.borrow; l.borrow < Unlimited && own <= available {
		available, by = own, n
	}
	return min(available+max(l.kept-l.used, 0), Unlimited), by
}

// Potential returns what would be available to n if nothing were in use.
func (n *Node) Potential(id ID) int64 {
	l := n.at(id)
	if n.Parent == nil {
		return l.total
	}
	potential := l.kept + n.Parent.Potential(id)
	if l.borrow < Unlimited {
		potential = min(potential, l.total+l.borrow)
	}
	return clamp(potential)
}
