package allocate

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
)

// A wantPart is one part of a want, with its devices once it has them.
type wantPart struct {
	want  int
	claim *Claim
	*claimPart
	location *location
	picks    []savedPick
}

// serves is [Allocator.Serves].
func (s *solver) serves(all []wantPart) (answer budget.Answer, conflict []int) {
	answer = budget.Yes
	for _, parts := range components(all) {
		if !s.loadParts(parts) {
			break
		}
		found := s.decide(0, 0)
		if found.answer() == budget.No {
			for _, p := range parts {
				conflict = append(conflict, p.want)
			}
			return budget.No, slices.Compact(conflict)
		}
		if found.solution == nil && s.solutions.covering(&s.question) == nil {
			answer = budget.Unknown // a later component may still prove a No
		}
	}
	if s.err != nil {
		return budget.No, nil
	}
	return answer, nil
}

// allocate returns the parts with their picks, if it answers Yes.
func (s *solver) allocate(all []wantPart) (done []wantPart, answer budget.Answer) {
	answer = budget.Yes
	for _, parts := range components(all) {
		switch s.assign(parts, nil) {
		case budget.Yes:
			done = append(done, s.refine(parts)...)
		case budget.No:
			return nil, budget.No
		case budget.Unknown:
			answer = budget.Unknown
		}
	}
	if s.err != nil {
		return nil, budget.No
	}
	return done, answer
}

// A contested is something that parts compete for: a node's own devices if pool is nil,
// and otherwise a counter group or a device that is in none.
type contested struct {
	pool         *poolState
	group, index int
}

func appendParts(parts []wantPart, want int, claim *Claim, at *location) []wantPart {
	for _, m := range claim.parts {
		parts = append(parts, wantPart{want: want, claim: claim, claimPart: m, location: at})
	}
	return parts
}

// components groups the parts that compete for something, and keeps their order.
func components(parts []wantPart) [][]wantPart {
	linked := inventory.NewPartition(len(parts))
	firstLike, firstAfter := map[demandID]int{}, map[contested]int{}
	for i, j := range parts {
		if first, ok := firstLike[demandID{j.part, j.location}]; ok {
			linked.Merge(first, i)
			continue
		}
		firstLike[demandID{j.part, j.location}] = i
		j.contests(func(r contested) {
			if first, ok := firstAfter[r]; ok {
				linked.Merge(first, i)
			} else {
				firstAfter[r] = i
			}
		})
	}
	groups := linked.Groups()
	all, sorted := make([][]wantPart, len(groups)), make([]wantPart, 0, len(parts))
	for c, group := range groups {
		for _, i := range group {
			sorted = append(sorted, parts[i])
		}
		all[c] = slices.Clip(sorted[len(sorted)-len(group):])
	}
	return all
}

func (j wantPart) contests(compete func(contested)) {
	own := contested{index: j.location.id}
	if j.location.private() {
		compete(own)
		return
	}
	for _, pool := range j.location.pools {
		for i := range candidates(j.requests, pool).All() {
			switch group := pool.Devices[i].CounterGroup; {
			case pool.Local.Has(i):
				compete(own)
			case group != inventory.NoCounterGroup:
				compete(contested{pool.poolState, group, 0})
			default:
				compete(contested{pool.poolState, group, i})
			}
		}
	}
}

// loadParts makes the question whether some parts can be served.
func (s *solver) loadParts(parts []wantPart) bool {
	q := s.question.reset()
	for _, p := range parts {
		q.demand(p.part, p.location, 1, 0)
	}
	return s.load()
}

// assign gives the parts their picks, if it answers Yes. A device for which excluded is
// true, unless that is nil, is left out.
func (s *solver) assign(parts []wantPart, excluded func(deviceRef) bool) budget.Answer {
	q := &s.question
	if !s.loadParts(parts) {
		return budget.No
	}
	if excluded != nil {
		q.exclude(excluded)
	}
	if s.bounds.rounds(0) < 0 {
		return budget.No
	}
	s.scorer.attach()
	if s.matcher.attempt(0, s.meter) < 0 {
		q.undo(0)
		q.scorer = nil
		if answer := s.pickAny(excluded == nil); answer != budget.Yes {
			return answer
		}
		found := q.solution()
		q.undo(0)
		s.scorer.attach()
		found.replay(q, nil)
		s.scorer.improvePicks()
	}
	q.handOut(parts)
	return budget.Yes
}

// pickAny picks devices without a preference. Unless the question is whole, with no
// device left out, what is known of other questions does not apply to it.
func (s *solver) pickAny(whole bool) budget.Answer {
	q := &s.question
	if s.matcher.attempt(0, s.meter) == 0 {
		return budget.Yes
	}
	q.undo(0)
	if s.solutions == nil {
		s.stopped = true
		return budget.Unknown
	}
	if !whole {
		if rounds, _ := solveProgram(&s.bounds, 0, 0, s.meter); rounds == 0 {
			return budget.Yes
		}
		return budget.Unknown
	}
	found := s.search(outcome{rounds: -1}, 0, 0)
	if found.answer() == budget.Unknown {
		found.solution = s.solutions.covering(q)
	}
	if found.solution != nil {
		found.solution.replay(q, s.solutions.classifier)
	}
	return found.answer()
}

func (s *question) exclude(excluded func(deviceRef) bool) {
	for d := range s.devices {
		if excluded(s.deviceRef(d)) {
			for _, l := range s.locals {
				l.fits.Remove(d)
			}
		}
	}
}

// handOut gives each part an instance of its demand. The first attempt takes better
// options while they last, so earlier wants get those.
func (s *question) handOut(parts []wantPart) {
	p := s.solution()
	next := s.numbers.Take(len(s.demands)) // where to look for each demand's next instance
	for i := range parts {
		id := demandID{parts[i].part, parts[i].location}
		d, _ := s.findDemand(id)
		for p.served[next[d]].demandID != id {
			next[d]++
		}
		parts[i].picks = p.picksOf(int(next[d]))
		next[d]++
	}
}
