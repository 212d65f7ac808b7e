package solve

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A Policy chooses among nodes and domains. The zero value takes the tightest.
type Policy struct {
	// ScoreNode, if not nil, ranks nodes. Otherwise they are found through the
	// index of room, from the end that Roomiest says.
	ScoreNode func(pod *snapshot.Pod, before, after View) int64
	Roomiest  bool
	// NodeInputs, if not nil, is all that ScoreNode reads. Its scores are then kept
	// from one decision to the next.
	NodeInputs *Inputs

	// ScoreDomain, if not nil, ranks domains.
	ScoreDomain func(before, after *ledger.Domain) int64
	// KeepDomainScores is set if ScoreDomain reads nothing but the two domains.
	KeepDomainScores bool
}

// Inputs are what a scorer reads beside the requests of the pod.
type Inputs struct {
	PodLabels, NodeLabels, Resources []string
	// WholeNode stands for all of a node but its devices.
	WholeNode bool
	Devices   bool
}

// A Guide ranks nodes and domains in place of the caller's policy, and before the
// pods' own preferences. The higher score wins.
type Guide interface {
	// Node is given the pods of each shape that the node has so far.
	Node(shape int, slot ledger.Slot, pattern []int) int64
	Domain(u *problem.Unit, d *ledger.Domain) int64
}

// Follow makes the greedy placement go by a guide.
func (s *Search) Follow(guide Guide) {
	s.guide = guide
	s.KeepPatterns()
}
