package admit

import (
	"cmp"
	"container/heap"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/snapshot"
)

// A Bid is a group that is at the front of its queue.
type Bid struct {
	// Rank decides among bids that stand alike, the lowest first. No two have the same.
	Rank uint64
	// Demand is what it would take.
	Demand []forest.Amount
	// Extras is set if the group runs already, and only wants more pods.
	Extras bool
}

// A Standing is the place of a bid among those of a queue's siblings. The zero value is the best.
type Standing struct {
	extras bool
	// distance is the height of the queue that it would borrow from or, under fair share, 1 if it would
	// borrow at all.
	distance int
	share    float64
	rank     uint64
}

// before reports whether s goes before other.
func (s Standing) before(other *Standing) bool {
	switch {
	case s.extras != other.extras:
		return other.extras
	case s.distance != other.distance:
		return s.distance < other.distance
	case s.share != other.share:
		return s.share < other.share
	default:
		return s.rank < other.rank
	}
}

// An Order says which queue's bid is decided next, as Kueue does. In a tree with fair share, each
// queue picks among its children's bids, as if each were admitted: one that would not borrow, and
// then the lowest share. In other trees the bid goes first that borrows from the nearest queues.
//
// A queue is asked for its bid only once no other is known to be better than it could be. The zero
// value is empty.
type Order struct {
	top   Seat
	seats map[*forest.Node]*Seat
}

// A Seat is a queue's place in an Order.
type Seat struct {
	// standing is that of winner if known is set, and otherwise no worse.
	standing Standing
	known    bool
	index    int // in the parent's heap, or -1
	parent   *Seat

	node     *forest.Node
	fair     bool
	bid      func() *Bid // nil above the leaves
	winner   *Seat
	current  *Bid // of a leaf
	children seats
}

// Seat makes the place of a leaf, whose function returns its bid, or nil if it has none.
func (o *Order) Seat(leaf *forest.Node, bid func() *Bid) *Seat {
	s := &Seat{node: leaf, fair: fairShareOf(leaf) != snapshot.NoFairShare, index: -1, parent: &o.top, bid: bid}
	if s.fair {
		s.parent = o.above(leaf)
	}
	return s
}

func (o *Order) above(n *forest.Node) *Seat {
	if n.Parent == nil {
		return &o.top
	}
	if o.seats == nil {
		o.seats = map[*forest.Node]*Seat{}
	}
	if o.seats[n.Parent] == nil {
		o.seats[n.Parent] = &Seat{node: n.Parent, fair: true, index: -1, parent: o.above(n.Parent)}
	}
	return o.seats[n.Parent]
}

// Best returns a standing that no bid of a leaf beats, if none has a smaller demand than given. It
// holds until the use of that leaf falls.
func (s *Seat) Best(demand []forest.Amount) Standing {
	best := s.standingOf(s.node, &Bid{Demand: demand})
	best.distance = min(best.distance, 1)
	return best
}

// At returns s for bids of at least some rank.
func (s Standing) At(rank uint64) Standing {
	s.rank = rank
	return s
}

// Entered reports whether a leaf is in the order.
func (s *Seat) Entered() bool { return s.index >= 0 }

func (s *Seat) standingOf(leaf *forest.Node, bid *Bid) Standing {
	standing := Standing{extras: bid.Extras, rank: bid.Rank}
	if !s.fair || s.node.Parent == nil {
		if lender := cmp.Or(leaf.Lender(bid.Demand), leaf.Root()); lender != leaf {
			standing.distance = lender.Height()
		}
		return standing
	}
	leaf.ChargeAll(bid.Demand, 1)
	standing.share = s.node.Share()
	for _, a := range bid.Demand {
		if s.node.Borrowed(a.ID) > 0 {
			standing.distance = 1
		}
	}
	leaf.ChargeAll(bid.Demand, -1)
	return standing
}

// Enter says that a leaf may have a bid, or another than it had, which stands no better than given.
func (s *Seat) Enter(best Standing) {
	s.standing, s.known = best, false
	if s.index < 0 {
		s.index, s.parent.children = len(s.parent.children), append(s.parent.children, s)
	}
	heap.Fix(&s.parent.children, s.index)
	if up := s.parent; up.node != nil && (up.known || up.index < 0) {
		up.Enter(Standing{})
	}
}

// Clear takes out all the leaves. It must follow any change of use.
func (o *Order) Clear() { o.top.clear() }

func (s *Seat) clear() {
	for _, child := range s.children {
		child.index = -1
		child.clear()
	}
	s.children = s.children[:0]
}

// First returns the best bid, or nil. A leaf that has none is taken out.
func (o *Order) First() *Bid {
	if leaf := o.top.first(); leaf != nil {
		return leaf.current
	}
	return nil
}

// first returns the leaf with the best bid at or below s, or nil.
func (s *Seat) first() *Seat {
	if s.bid != nil {
		s.current = s.bid()
		if s.current == nil {
			return nil
		}
		return s
	}
	for len(s.children) > 0 && !s.children[0].known {
		child := s.children[0]
		child.winner = child.first()
		if child.winner == nil {
			heap.Pop(&s.children)
			continue
		}
		child.standing, child.known = child.standingOf(child.winner.node, child.winner.current), true
		heap.Fix(&s.children, 0)
	}
	if len(s.children) == 0 {
		return nil
	}
	return s.children[0].winner
}

// seats are a heap, with the best standing first.
type seats []*Seat

func (h seats) Len() int           { return len(h) }
func (h seats) Less(i, k int) bool { return h[i].standing.before(&h[k].standing) }
func (h *seats) Push(seat any)     { *h = append(*h, seat.(*Seat)) }

func (h seats) Swap(i, k int) {
	h[i], h[k] = h[k], h[i]
	h[i].index, h[k].index = i, k
}

func (h *seats) Pop() any {
	last := (*h)[len(*h)-1]
	last.index, *h = -1, (*h)[:len(*h)-1]
	return last
}
