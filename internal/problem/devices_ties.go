package problem

import (
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// Ties decides what the devices of one node cannot: whether claims that reach several
// nodes, or are shared by several pods, can all be met. A nil Ties accepts everything.
type Ties struct {
	// Separable is set if the answer depends only on which far devices each node
	// reaches, and not on what else it holds.
	Separable bool
	// uneven is set if some shared claim is not its own Relaxed. One more pod can then
	// make it fit, so all questions but ServeInFull are about the relaxed claim.
	uneven bool

	devices   *Devices
	placement *Placement
}

// findTies marks the claims of d that other nodes can affect. It returns nil if none can.
func findTies(d *Devices, placement *Placement) *Ties {
	tied, separable := false, true
	for i := range d.shapes {
		s := &d.shapes[i]
		for j := range s.uses {
			use := &s.uses[j]
			locality := d.Locality(use.Claim)
			use.tied = locality != allocate.Local || use.shared != nil
			tied, separable = tied || use.tied, separable && (!use.tied || locality == allocate.Far)
		}
		for mask := range uint(1) << len(d.backed) {
			if c := s.extended[mask]; c != nil && d.Locality(c) != allocate.Local {
				tied, separable, s.extendedTied = true, false, true
			}
		}
	}
	if !tied {
		return nil
	}
	uneven := slices.ContainsFunc(d.Shared, func(c *SharedClaim) bool { return c.relaxed != c.Claim })
	return &Ties{separable, uneven, d, placement}
}

// Serve decides whether the claims of some assignments, each node's of which fit on their
// own, can all be met, going by the relaxed form of those that are shared. If not, it returns
// the nodes of some that cannot, whatever pods are added.
func (t *Ties) Serve(assignments []Assignment) (answer budget.Answer, blamed []ledger.Slot) {
	if t == nil {
		return budget.Yes, nil
	}
	l := t.devices.wants(assignments, t.Separable)
	for shared, i := range l.shared {
		l.wants[i].Claim = shared.relaxed
	}
	answer, conflict := t.devices.Serves(l.wants)
	for i, want := range l.wants {
		if answer == budget.Unknown || slices.Contains(conflict, i) {
			blamed = append(blamed, want.Nodes...)
		}
	}
	return answer, blamed
}

// ServeInFull has the last word on assignments that Serve accepts. Its refusal says nothing
// of other assignments, not even of these with more beside them.
func (t *Ties) ServeInFull(assignments []Assignment) budget.Answer {
	if t == nil || !t.uneven {
		return budget.Yes
	}
	answer, _ := t.devices.Serves(t.devices.wants(assignments, t.Separable).wants)
	return answer
}

// Served reports whether the claims of the placement are known to be met.
func (t *Ties) Served() bool { return t == nil || t.servedWith() }

// Admits is Served with one more pod.
func (t *Ties) Admits(shape int, slot ledger.Slot) bool {
	return t == nil || t.servedWith(Assignment{shape, slot, 1})
}

func (t *Ties) servedWith(assignments ...Assignment) bool {
	for _, step := range t.placement.steps {
		assignments = append(assignments, Assignment{step.Lot.Shape, step.Slot, step.Count})
	}
	answer, _ := t.Serve(assignments)
	return answer == budget.Yes && t.ServeInFull(assignments) == budget.Yes
}

// obstacle returns why Admits refuses, if it does.
func (t *Ties) obstacle(shape int, slot ledger.Slot) (Reason, bool) {
	switch {
	case t.Admits(shape, slot):
		return Reason{}, false
	case t.uneven && t.ServeInFull([]Assignment{{shape, slot, 1}}) == budget.No:
		return Reason{RuleDevice, "a claim that it shares cannot have all the devices that it asks for"}, true
	default:
		return Reason{RuleDevice, "pods on other nodes have taken the devices, or hold a claim that it shares"}, true
	}
}
