package score

import (
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Declared is a policy of the caller's with a promise of what it reads. A solver must ask any
// other about every node, for every decision. This one it asks once for all the nodes that
// agree in what is declared, and again only when one of them changes, so a decision takes
// about as long as with [Pack]. A [Sum] of declared and built-in policies is as fast, though it
// is asked once for each node.
//
// The policy must give equal scores for equal inputs for as long as the solver is used: one
// that learns cannot be declared. It may be asked about a node that other rules keep the pod
// off. If it reads more than it declares, plans are still valid, but may go by stale scores.
type Declared struct {
	// Node, if not nil, may read the Requests of the pod and what the fields below list.
	Node interface {
		ScoreNode(pod *snapshot.Pod, before, after Node) int64
	}
	// Domain, if not nil, may read all of the two domains.
	Domain interface {
		ScoreDomain(before, after *topology.Domain) int64
	}

	// Resources are those of which Node reads what is free or allocatable.
	Resources []string
	// NodeLabels and PodLabels are the keys of the labels that it reads.
	NodeLabels, PodLabels []string
	// Devices is set if it reads [Node.Devices]. It is then asked once for each node, and
	// its scores are kept only while no device is shared between nodes.
	Devices bool
}

// ScoreNode implements gang.NodeScorer.
func (d Declared) ScoreNode(pod *snapshot.Pod, before, after Node) int64 {
	if d.Node == nil {
		return 0
	}
	return d.Node.ScoreNode(pod, before, after)
}

// ScoreDomain implements gang.DomainScorer.
func (d Declared) ScoreDomain(before, after *topology.Domain) int64 {
	if d.Domain == nil {
		return 0
	}
	return d.Domain.ScoreDomain(before, after)
}
