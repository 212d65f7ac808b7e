package admit

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A claim is one ground on which a group may evict: whom, and what they must free. It is a
// [room.Condition]. A policy can give several, since what one allows depends on what it must free.
type claim struct {
	*request
	terms  *Terms
	demand []forest.Amount
	// contested are the pairs that a queue must borrow in order to lose pods.
	contested []forest.ID
	// lender is the lowest queue whose total has room for the demand before any eviction, or nil.
	lender *forest.Node

	// withinTotal is set if the group's queue must end up borrowing nothing of the demand, for
	// which it may take from any borrower.
	withinTotal bool
	// byShare is how shares are compared, unless they play no part.
	byShare snapshot.FairShare
	// lastResort is set if it is made only when the claims before it fail.
	lastResort bool

	sides     map[*forest.Node]*side // by the victims' branch
	workloads []*workload
	byPod     map[*snapshot.Pod]candidate
}

// A side is a subtree beside the group's own, from which it may take.
type side struct {
	// owed is set if the group only takes back what is its own, or its ancestor's. Otherwise it borrows
	// too, and share is what its own side would have.
	owed  bool
	share float64
}

// A workload is a unit of eviction that may go.
type workload struct {
	forest.Victim // with all its pods; Branch is nil in the group's own queue
	pods          []*snapshot.Pod
	// divisible is set if some of its pods may go without the others.
	divisible bool
}

type candidate struct {
	*workload
	amounts []forest.Amount
}

// claims returns those that could free one part of an option's needs. If that is available, one
// of them may have no candidates, since waiting for terminating pods takes no right.
func (d *decision) claims(a *attempt, part func(span) int64) (claims []*claim) {
	base := claim{request: d.request, terms: d.terms, demand: a.demand(part)}
	short := base.shortPairs()
	base.contested, base.lender = short, d.node.Lender(base.demand)
	if a.roomLacks || len(short) == 0 {
		base.contested = idsOf(base.demand)
	}
	if !d.mayEvict() || !base.mayEvictFor(short) {
		if len(short) == 0 {
			claims = append(claims, &base)
		}
		return claims
	}
	for _, c := range base.grounds() {
		c.gather()
		redundant := c.withinTotal && len(claims) > 0 && len(c.workloads) == len(claims[0].workloads)
		if !redundant && c.mayFreeEnough() {
			claims = append(claims, c)
		}
	}
	return claims
}

func idsOf(amounts []forest.Amount) (ids []forest.ID) {
	for _, a := range amounts {
		ids = append(ids, a.ID)
	}
	return ids
}

func (c *claim) shortPairs() (ids []forest.ID) {
	for _, a := range c.demand {
		if a.Value > c.node.Available(a.ID) {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

func (r *request) fairShare() snapshot.FairShare { return fairShareOf(r.node) }

func fairShareOf(n *forest.Node) snapshot.FairShare {
	if root := n.Root(); root.Config != nil {
		return root.Config.Source.(*snapshot.Queue).FairShare
	}
	return snapshot.NoFairShare
}

// mayEvictFor is Kueue's rule that a group evicts nobody for more than its queue's own quota,
// unless the queue may evict in order to borrow, or a queue between it and the root has that much.
func (c *claim) mayEvictFor(short []forest.ID) bool {
	evicts := c.queue.Evicts
	whileBorrowing := evicts.WhileBorrowing || c.fairShare() != snapshot.NoFairShare && evicts.Borrowers != snapshot.EvictNone
	return !slices.ContainsFunc(c.demand, func(a forest.Amount) bool {
		if !slices.Contains(short, a.ID) {
			return false
		}
		lender := c.node.Lender([]forest.Amount{a})
		return a.Value > c.node.Potential(a.ID) || a.Value > c.node.Total(a.ID) && !whileBorrowing && (lender == nil || lender.Parent == nil)
	})
}

// grounds returns copies of c, each with the rules of one claim.
func (c claim) grounds() []*claim {
	second := c
	c.node.ChargeAll(c.demand, 1)
	borrows := c.node.BorrowsAny(c.contested)
	c.node.ChargeAll(c.demand, -1)
	switch mode := c.fairShare(); {
	case c.queue.Evicts.Borrowers == snapshot.EvictNone || c.lender == c.node:
	case mode == snapshot.NoFairShare && c.queue.Evicts.Own != snapshot.EvictNone:
		second.withinTotal = true
		return []*claim{&c, &second}
	case mode == snapshot.NoFairShare:
	case !borrows:
		c.lender = c.node
	case mode == snapshot.FairShareEither:
		c.byShare, second.byShare, second.lastResort = snapshot.FairShareAfter, snapshot.FairShareBefore, true
		return []*claim{&c, &second}
	default:
		c.byShare = mode
	}
	return []*claim{&c}
}

// gather finds the workloads that may go, each as if it were the only one. It visits the children
// of the queues above the group's and of those that borrow, and the pods of the leaves that borrow.
func (c *claim) gather() {
	c.sides, c.byPod = map[*forest.Node]*side{}, map[*snapshot.Pod]candidate{}
	evicts := c.queue.Evicts
	if evicts.Own != snapshot.EvictNone {
		c.gatherLeaf(c.node, nil, func(pod *snapshot.Pod) bool { return evicts.Own.Allows(c.group, pod) })
	}
	for own := c.node; own.Parent != nil && evicts.Borrowers != snapshot.EvictNone; own = own.Parent {
		s := &side{owed: c.byShare == snapshot.NoFairShare && (c.withinTotal || c.lender.Under(own))}
		if c.byShare != snapshot.NoFairShare {
			s.share = own.ShareWith(c.node, c.demand)
		} else if !s.owed && !evicts.WhileBorrowing {
			continue
		}
		for branch := range own.Parent.Children() {
			if branch != own && (c.byShare == snapshot.NoFairShare || branch.Share() > s.share) {
				c.sides[branch] = s
				c.gatherBelow(branch, branch)
			}
		}
	}
}

func (c *claim) gatherBelow(n, branch *forest.Node) {
	if !n.BorrowsAny(c.contested) || n.Config.Source.(*snapshot.Queue).Protected {
		return
	}
	c.gatherLeaf(n, branch, func(pod *snapshot.Pod) bool { return c.mayTake(pod, c.sides[branch]) })
	for child := range n.Children() {
		c.gatherBelow(child, branch)
	}
}

// mayTake reports whether the policy lets the group evict a pod of another queue.
func (c *claim) mayTake(pod *snapshot.Pod, s *side) bool {
	evicts, upTo := c.queue.Evicts, int32(math.MaxInt32)
	if evicts.MaxVictimPriority != nil {
		upTo = *evicts.MaxVictimPriority
	}
	byPriority := snapshot.EvictLower.Allows(c.group, pod) && pod.PriorityInQueue() <= upTo
	if !evicts.Borrowers.Allows(c.group, pod) || !s.owed && c.byShare == snapshot.NoFairShare && !byPriority {
		return false
	}
	if t := c.terms; !t.StartedBy.IsZero() && pod.Started.After(t.StartedBy) {
		if t.Spared.IsZero() || pod.Started.Before(t.Spared) {
			t.Spared = pod.Started
		}
		return false
	}
	return true
}

// gatherLeaf adds the workloads of a queue, as far as their pods are allowed.
func (c *claim) gatherLeaf(leaf, branch *forest.Node, allowed func(*snapshot.Pod) bool) {
	var found []*workload
	units := map[[2]string]*workload{}
	for _, stored := range ledger.Read(c.snap).Tagged(ledger.Tag{Kind: ledger.Charged, Text: leaf.Name}) {
		pod := stored.Pod
		if pod.NeverEvicted || !allowed(pod) {
			continue
		}
		key := [2]string{pod.Namespace, pod.EvictedWith}
		w := units[key]
		if w == nil || pod.EvictedWith == "" {
			w = &workload{Victim: forest.Victim{Queue: leaf, Branch: branch}, divisible: pod.EvictedBelow > 0}
			units[key], found = w, append(found, w)
		}
		w.pods, w.Amounts = append(w.pods, pod), appendAmounts(w.Amounts, c.view, pod, pod.Charge.Flavors)
	}
	for _, w := range found {
		contests := slices.ContainsFunc(w.Amounts, func(a forest.Amount) bool { return slices.Contains(c.contested, a.ID) })
		if branch != nil && (!contests || !w.divisible && !c.allowed([]*forest.Victim{&w.Victim})) {
			continue
		}
		c.workloads = append(c.workloads, w)
		for _, pod := range w.pods {
			amounts := w.Amounts
			if len(w.pods) > 1 {
				amounts = appendAmounts(nil, c.view, pod, pod.Charge.Flavors)
			}
			c.byPod[pod] = candidate{w, amounts}
		}
	}
}
