package capacity

import (
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Result says what to buy, and where the groups then run.
type Result struct {
	// Verdict is Scheduled if every group is, and Unschedulable if it is proved that no purchase
	// starts them all. Otherwise it is Waiting if that is all that any group lacks, or else
	// Undecided. Whatever it is, the rest of the result is for the groups that are Scheduled.
	Verdict gang.Verdict

	// Added has each offer that is used, in order of name.
	Added []Purchase
	// Price is that of all their units. No purchase starts the same groups for less than LowerBound, and Least
	// is set if the two are equal.
	Price, LowerBound float64
	Least             bool

	// Groups has an entry for each group that was given, in that order.
	Groups []Outcome
	// Order has the index of each that is Scheduled, in an order in which their plans apply.
	Order []int

	// Interrupted is set if the context's deadline cut the search short. The result is then valid,
	// but may differ from run to run.
	Interrupted bool
	// Steps is how much of the budget was spent.
	Steps int64
}

// A Purchase is units 0 to Units-1 of an offer.
type Purchase struct {
	Offer Offer
	Units int
}

// An Outcome is what becomes of one group. Its verdict is Unschedulable if it is proved that no
// purchase starts it beside those that are Scheduled.
type Outcome struct {
	gang.Result
	// Err is set if the group cannot be judged, and its verdict is then empty.
	Err error
	// NearestOffer is set if no offer holds the Pod of the explanation, even alone. Its Node is the
	// name of the offer that comes nearest.
	NearestOffer *gang.Fit
}

// Verify reports whether the result holds for a snapshot, and changes nothing. It adds the nodes to
// a fork, within the limits of their offers, and then puts each plan in turn to
// [snapshot.Snapshot.Verify]. The error is a [*snapshot.Error] that names the first thing wrong.
func (r Result) Verify(snap *snapshot.Snapshot) error { return r.apply(snap.Fork()) }

// Apply adds the nodes to a snapshot and binds the pods, if Verify accepts the result. Otherwise it
// returns Verify's error and changes nothing. The snapshot must not be nil. Pods of the groups lose any nominations that they had.
func (r Result) Apply(snap *snapshot.Snapshot) error { return snap.Update(r.apply) }

func (r Result) apply(snap *snapshot.Snapshot) error {
	for _, p := range r.Added {
		if err := p.Offer.validate(); err != nil {
			return err
		}
		if p.Units < 0 || p.Offer.Max > 0 && p.Units > p.Offer.Max {
			return p.Offer.invalid("Max", "does not allow %d units", p.Units)
		}
		for unit := range p.Units {
			if err := p.Offer.addUnit(snap, unit); err != nil {
				return err
			}
		}
	}
	for _, g := range r.Groups {
		dropNominations(snap, g.Plan.Group)
	}
	for _, i := range r.Order {
		if i < 0 || i >= len(r.Groups) {
			return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "result", Field: "Order", Detail: fmt.Sprintf("%d is the index of no group", i)}
		}
		if err := snap.Apply(r.Groups[i].Plan); err != nil {
			return err
		}
	}
	return nil
}

// dropNominations frees the room that the pending pods of a group hold, since they are all placed afresh.
func dropNominations(snap *snapshot.Snapshot, root *snapshot.PodGroup) {
	if !ledger.Read(snap).AnyTagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}, nil) || root.Validate() != nil {
		return
	}
	var visit func(g *snapshot.PodGroup)
	visit = func(g *snapshot.PodGroup) {
		for member := range g.Members() {
			if pod, ok := snap.Pod(root.Namespace, member.Name); ok && pod.Node == "" && pod.NominatedNode != "" && !pod.Terminating {
				snap.Release(root.Namespace, member.Name)
			}
		}
		for _, sub := range g.Subgroups {
			visit(sub)
		}
	}
	visit(root)
}
