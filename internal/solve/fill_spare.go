package solve

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// A sparer moves a lone pod, among the nodes that score as well as its own, to the one in the
// fullest domain. It changes no score and no verdict.
type sparer struct {
	*filler
	shape int
	scope *domain
	// These are of the node that the pod would take by name.
	score, points int64

	domains Domains // the narrowest
	best    spot    // its slot is NoSlot until there is one
	other   spot    // memory for the next
}

// A spot is a node with the room of each domain around it, the narrowest first.
type spot struct {
	slot  ledger.Slot
	part  int // the index of the narrowest
	rooms []ledger.Room
}

// fewTies is the number of equal nodes up to which comparing them all beats a ranking of domains.
const fewTies = 32

// spareDomains is given a placement of one pod in d, and moves it if another node is as good and
// in a fuller domain. A node that is in no domain breaks none up, so the pod stays there.
func (f *filler) spareDomains(d *domain) {
	levels := f.Source.Topology.Spared
	for len(levels) > 0 && f.Table.PerNode(f.Table.Column(levels[len(levels)-1])) { // there the policy has spoken
		levels = levels[:len(levels)-1]
	}
	step := f.Steps()[0]
	if len(levels) == 0 || f.Table.Division(levels).Of(step.Slot) < 0 {
		return
	}
	f.Undo(0)
	s := sparer{filler: f, shape: step.Lot.Shape, scope: d, domains: divide(f.Cluster, levels, &f.spared), best: spot{slot: ledger.NoSlot}}
	s.score, s.points = f.scored(s.shape, step.Slot).score, s.pointsOf(step.Slot)
	s.compare(s.domains.division.Of(step.Slot))
	s.adopt(step.Slot)
	if f.policy.ScoreNode != nil || !f.isLarge(d) {
		s.considerByScore()
	} else {
		s.considerByRoom(f.Table.Room(step.Slot))
	}
	step.Slot = s.best.slot
	f.Put(step)
}

func (s *sparer) pointsOf(slot ledger.Slot) int64 {
	shape := &s.Shapes[s.shape]
	return shape.OwnPoints(slot) + shape.SharedPoints(slot)
}

// considerByScore visits every node of the same score.
func (s *sparer) considerByScore() {
	next := s.untouched(s.shape, s.scope, 1)
	for e, ok := next(); ok && e.score >= s.score && s.meter.Tick(32); e, ok = next() {
		if e.score == s.score {
			s.consider(ledger.Slot(e.item))
		}
	}
}

// considerByRoom is for the built-in policies, under which nodes of the same room score alike.
func (s *sparer) considerByRoom(room ledger.Room) {
	differs := func(slot ledger.Slot) bool { return s.Table.Room(slot) != room }
	walk := s.Table.Walk(room, false)
	s.nodes = slices.DeleteFunc(walk.Append(s.nodes[:0], fewTies+1), differs)
	if len(s.nodes) <= fewTies {
		for _, slot := range s.nodes {
			s.consider(slot)
		}
		return
	}
	// Only the fullest domains that have such a node are read. Several are equally full mostly
	// when the pod must break into a whole one, and the pods after it then find that first.
	s.cursor.open(&s.domainsWith(room).entries)
	for e, ok := s.cursor.next(); ok && ledger.Room(-e.score) <= s.best.rooms[0] && s.meter.Tick(32); e, ok = s.cursor.next() {
		if s.compare(int(e.item)) >= 0 {
			continue
		}
		for _, slot := range s.domains.division.Nodes(int(e.item)) {
			if !differs(slot) && s.takes(slot) {
				s.adopt(slot)
				break
			}
		}
	}
}

// domainsWith returns the ranking, fullest first, of the domains that have a node of some room.
// All lone pods share it, whatever they request.
func (s *sparer) domainsWith(room ledger.Room) *ranking {
	key, division := binary.AppendVarint(s.sparedRankings.key, int64(room)), s.domains.division
	for _, level := range s.domains.keys {
		key = fingerprint.AppendString(key, level)
	}
	r := s.sparedRankings.ofDomains(key, s.Table, division)
	r.refresh(func(item int32) rating {
		if !slices.ContainsFunc(division.Nodes(int(item)), func(slot ledger.Slot) bool { return s.Table.Room(slot) == room }) {
			return rating{}
		}
		return rating{entry: entry{-int64(s.domains.parts.Part(int(item)).Room()), uint64(item), item}, listed: true}
	})
	return r
}

// consider makes a node of the right score the best if it is. Those of one domain must come in
// order of name.
func (s *sparer) consider(slot ledger.Slot) {
	if part := s.domains.division.Of(slot); part >= 0 && s.compare(part) < 0 && s.takes(slot) {
		s.adopt(slot)
	}
}

// compare makes a domain the other spot, and orders it before or after the best.
func (s *sparer) compare(part int) int {
	if s.best.slot != ledger.NoSlot && part == s.best.part {
		return 0
	}
	s.other.part, s.other.rooms = part, s.other.rooms[:0]
	for d := s.domains.parts.Part(part); d.Parent() != nil; d = d.Parent() {
		s.other.rooms = append(s.other.rooms, d.Room())
	}
	if s.best.slot == ledger.NoSlot {
		return -1
	}
	return cmp.Or(slices.Compare(s.other.rooms, s.best.rooms), part-s.best.part)
}

func (s *sparer) adopt(slot ledger.Slot) {
	s.other.slot = slot
	s.best, s.other = s.other, s.best
}

// takes reports whether a node passes every rule, and suits the pod as well as the chosen one.
func (s *sparer) takes(slot ledger.Slot) bool {
	if !s.scope.Contains(slot) || s.Capacity(s.shape, slot, 1) == 0 {
		return false
	}
	allowed, _ := s.Shapes[s.shape].Allows(slot)
	return allowed && s.pointsOf(slot) == s.points
}
