// Package score has the policies that choose among the nodes and domains where
// a group fits, and the view of a node that such a policy is given.
//
// A policy only ranks. It never decides whether a group fits or how many of its
// pods are placed. The higher score wins, and ties go to the first name.
package score

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// A Node is a node as the plan so far would leave it. It is valid only during
// the call that it is passed to.
type Node problem.View

func (n Node) inner() ledger.NodeView[snapshot.Node] { return problem.View(n).Resources() }

// Node returns the node's fixed properties, which must not be modified.
func (n Node) Node() *snapshot.Node { return n.inner().Node() }

// Free returns how much of a resource is left.
func (n Node) Free(resource string) int64 { return n.inner().Free(resource) }

// Pack prefers what has the least room, so that whole nodes and domains stay
// free. It is the default.
//
// Room is compared by accelerators first, then CPU, then memory. Accelerators
// are all resources but CPU, memory, pods, ephemeral storage, huge pages and
// attachable volumes. So a pod that needs no GPU keeps off the nodes that have
// one free.
type Pack struct{}

// ScoreNode implements gang.NodeScorer.
func (Pack) ScoreNode(_ *snapshot.Pod, before, _ Node) int64 { return -int64(before.inner().Room()) }

// ScoreDomain implements gang.DomainScorer.
func (Pack) ScoreDomain(before, _ *topology.Domain) int64 {
	return -int64(inner(before).Room())
}

// Spread prefers what has the most room, compared as for [Pack], so that load
// stays even.
type Spread struct{}

// ScoreNode implements gang.NodeScorer.
func (Spread) ScoreNode(pod *snapshot.Pod, before, after Node) int64 {
	return -Pack{}.ScoreNode(pod, before, after)
}

// ScoreDomain implements gang.DomainScorer.
func (Spread) ScoreDomain(before, after *topology.Domain) int64 {
	return -Pack{}.ScoreDomain(before, after)
}

func inner(d *topology.Domain) *ledger.Domain { return (*ledger.Domain)(d).OrEmpty() }
