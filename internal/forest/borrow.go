package forest

import (
	"iter"
	"math"
	"slices"
)

// Borrowed returns what n uses beyond its total, which is negative if it uses less.
func (n *Node) Borrowed(id ID) int64 {
	l := n.at(id)
	return l.used - l.total
}

// Borrows reports whether n uses more than its total of anything.
func (n *Node) Borrows() bool {
	return slices.ContainsFunc(n.levels, func(l level) bool { return l.used > l.total })
}

// BorrowsAny reports whether n uses more than its total of one of some pairs.
func (n *Node) BorrowsAny(ids []ID) bool {
	return slices.ContainsFunc(ids, func(id ID) bool { return n.Borrowed(id) > 0 })
}

// Lender returns the lowest queue at or above n whose total has room for some more amounts in n,
// or nil if none has. It is n itself if n would not borrow them.
func (n *Node) Lender(amounts []Amount) *Node {
	n.ChargeAll(amounts, 1)
	lender := n
	for lender != nil && slices.ContainsFunc(amounts, func(a Amount) bool { return lender.Borrowed(a.ID) > 0 }) {
		lender = lender.Parent
	}
	n.ChargeAll(amounts, -1)
	return lender
}

// Depth returns the number of queues above n.
func (n *Node) Depth() (depth int) {
	for ; n.Parent != nil; n = n.Parent {
		depth++
	}
	return depth
}

// Height returns the most steps from n down to a leaf. The first call visits all below n.
func (n *Node) Height() int {
	if n.levelsDown == 0 {
		n.levelsDown = 1
		for child := range n.Children() {
			n.levelsDown = max(n.levelsDown, child.Height()+2)
		}
	}
	return n.levelsDown - 1
}

// Under reports whether n is other or lies below it.
func (n *Node) Under(other *Node) bool {
	for n != nil && n != other {
		n = n.Parent
	}
	return n != nil
}

// Shortfalls yields each queue at or above n that keeps n from having some amount available, and
// by how much. No less than that must be released below that queue.
func (n *Node) Shortfalls(id ID, amount int64) iter.Seq2[*Node, int64] {
	return func(yield func(*Node, int64) bool) {
		for at, rest := n, amount; at != nil; at = at.Parent {
			l := at.at(id)
			if short := rest + l.used - l.total; at.Parent == nil && short > 0 {
				yield(at, short)
			} else if l.borrow < Unlimited && short > l.borrow && !yield(at, short-l.borrow) {
				return
			}
			rest -= max(l.kept-l.used, 0)
		}
	}
}

// Share returns n's dominant share: the largest part of any resource that it borrows, of
// all that its parent could lend, divided by its weight. It is zero if n borrows nothing, and
// otherwise infinite if the weight is zero.
func (n *Node) Share() (share float64) {
	if n.Parent == nil {
		return 0
	}
	sums, borrows := n.view.sums, false
	for id := range n.levels {
		if l := &n.levels[id]; l.used > l.total {
			sums[n.view.resources[id]] += float64(l.used - l.total)
			borrows = true
		}
	}
	for id := 0; borrows && id < len(n.levels); id++ {
		// One division, so that equal fractions give equal numbers.
		if lendable := n.Parent.lendableOf(ID(id)); sums[id] > 0 && lendable > 0 {
			share = max(share, sums[id]/(lendable*n.Config.Weight))
		}
		sums[id] = 0
	}
	return share
}

// ShareWith returns the share that n would have with some more amounts in a queue at or below it.
func (n *Node) ShareWith(leaf *Node, amounts []Amount) float64 {
	leaf.ChargeAll(amounts, 1)
	share := n.Share()
	leaf.ChargeAll(amounts, -1)
	return share
}

// MostWithin returns no less than what n can add of a pair without its share passing a given one.
func (n *Node) MostWithin(id ID, share float64) int64 {
	lendable := n.Parent.lendableOf(id)
	if lendable == 0 || math.IsInf(share, 1) {
		return Unlimited
	}
	const rounding = 1 + 1e-12
	return int64(min(share*lendable*n.Config.Weight*rounding, Unlimited)) - n.Borrowed(id)
}

// Spare returns no less than what n can lose of a pair while that pair's resource alone keeps its
// share above a given one. It is negative if the resource does not now, or n does not borrow the pair.
func (n *Node) Spare(id ID, share float64) int64 {
	lendable := n.Parent.lendableOf(id)
	if n.Borrowed(id) <= 0 || lendable == 0 || math.IsInf(share, 1) {
		return -1
	}
	var borrowed float64
	for other := range n.levels {
		if n.view.resources[other] == n.view.resources[id] {
			borrowed += float64(max(n.Borrowed(ID(other)), 0))
		}
	}
	const rounding = 1e-12
	spare := math.Floor(borrowed*(1+rounding) - share*lendable*n.Config.Weight)
	if spare >= float64(n.Borrowed(id)) { // its other flavors are enough
		return Unlimited
	}
	return int64(max(spare, -1))
}

// lendableOf returns what n could lend of a pair's resource, in all flavors.
func (n *Node) lendableOf(id ID) float64 {
	v := n.view
	if len(n.lendable) < len(v.pairs) {
		n.lendable = make([]float64, len(v.pairs))
		for pair, resource := range v.resources {
			n.lendable[resource] += float64(max(n.Potential(ID(pair)), 0))
		}
	}
	return n.lendable[v.resources[id]]
}
