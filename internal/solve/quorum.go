package solve

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// Start looks for any placement in d that reaches the quorum, with few pods beyond
// it. After Yes that is the problem's placement, which otherwise is empty.
func (s *Search) Start(d *ledger.Domain) budget.Answer {
	s.Undo(0)
	refusal := budget.No
	for _, part := range s.refined(Domains{listed: []*domain{d}}).All() {
		switch answer := s.start(part); {
		case answer == budget.Yes:
			return answer
		case answer == budget.Unknown || !s.Devices.Sure():
			refusal = budget.Unknown
		}
	}
	return refusal
}

func (s *Search) start(d *domain) budget.Answer {
	if s.bounds.totalsAllow(s.Root, 1, d) < max(s.Root.Least, 1) {
		return budget.No
	}
	ways := []strategy{{}, {easiestFirst: true}}
	if s.Root.HasSets {
		ways = slices.Insert(ways, 1, strategy{matched: true})
	}
	for i, how := range ways {
		how.toQuorum, how.quorumOnly = true, true
		s.greedy.attempt(s.Root, d, how)
		if s.started(s.Root) {
			return budget.Yes
		}
		s.Undo(0)
		if i == 0 && s.bounds.holdsRoot(d).among(s.Root, 1).pods == 0 {
			return budget.No
		}
	}
	if s.meter.Left() == 0 {
		return budget.Unknown
	}
	m := s.newModel(d, nil)
	m.AtLeast(m.pods, 1)
	found, proved := m.maximize(m.pods.Times(-1), -int64(s.Root.Size))
	switch {
	case found != nil:
		m.realize(found)
		return budget.Yes
	case proved:
		return budget.No
	default:
		return budget.Unknown
	}
}

// An Outline is an integer program of which every placement in a domain is a
// point. It leaves to its user what each node holds, beyond its total room.
type Outline struct {
	*ilp.Model
	Nodes []OutlineNode
}

// An OutlineNode has, by shape, a node's number of pods and a bound on it.
type OutlineNode struct {
	Slot ledger.Slot
	Pods []ilp.Expr
	Most []int
}

// Outline returns the outline of some nodes of d, or nil if the quorum cannot fit,
// the meter is spent or the devices are in doubt. The placement must be empty.
func (s *Search) Outline(d *ledger.Domain, nodes []ledger.Slot) *Outline {
	m := s.newModelOn(d, nodes, []problem.Partition{problem.ByNode()})
	if m.root == nil || s.meter.Spent() || !s.Devices.Sure() {
		return nil
	}
	m.AtLeast(m.pods, 1)
	for _, e := range s.Exclusions {
		if e.PerNode {
			m.addExclusion(e)
		}
	}
	o := &Outline{Model: m.Model}
	for _, a := range m.classes {
		node := OutlineNode{Slot: a.nodes[0], Pods: make([]ilp.Expr, len(s.Shapes)), Most: a.most}
		for _, c := range a.cells {
			node.Pods[c.lot.Shape] = node.Pods[c.lot.Shape].Plus(1, c.Var)
		}
		o.Nodes = append(o.Nodes, node)
	}
	return o
}
