package allocate

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A solution is devices that serve some instances together, and so any part of them.
// Solutions are kept so that what was once shown to fit never needs a budget again.
type solution struct {
	served []served
	picks  []savedPick
}

// A served is one instance. Its picks follow those of the one before.
type served struct {
	demandID
	end int
}

// A savedPick is a device for an option of the request at a position of a part.
type savedPick struct {
	deviceRef
	position, option uint8
}

// A solutionStore keeps the solutions of one Allocator.
type solutionStore struct {
	all []*solution
	// later has the counts that the cache has shown to fit, whose solutions are not in all yet.
	later []countQuestion

	locator    *locator
	classifier *classifier
	quick      *solver
}

type countQuestion struct {
	slot ledger.Slot
	*query
}

func (s *question) solution() *solution {
	p := &solution{make([]served, len(s.instances)), make([]savedPick, len(s.picks))}
	for i, in := range s.instances {
		p.served[i] = served{in.demand.demandID, in.end}
	}
	for i, t := range s.picks {
		p.picks[i] = savedPick{s.deviceRef(t.device), t.position, t.option}
	}
	return p
}

func (p *solution) picksOf(instance int) []savedPick {
	start := 0
	if instance > 0 {
		start = p.served[instance-1].end
	}
	return p.picks[start:p.served[instance].end]
}

// recentSolutions is how many of a location's solutions a new one is compared with.
const recentSolutions = 8

// keep remembers a solution, unless one like it was just kept. A nil store keeps nothing.
func (s *solutionStore) keep(p *solution) {
	if s == nil || len(p.served) == 0 {
		return
	}
	at := p.served[0].location
	recent := at.solutions[max(len(at.solutions)-recentSolutions, 0):]
	if !slices.ContainsFunc(recent, func(old *solution) bool { return slices.Equal(old.served, p.served) }) {
		at.solutions, s.all = append(at.solutions, p), append(s.all, p)
	}
}

// mostLater bounds the memory of later, at the cost of finding the solutions.
const mostLater = 1 << 16

// keepLater notes that the first attempt serves a query on a node. Its solution is seldom
// needed, and the attempt finds it again.
func (s *solutionStore) keepLater(slot ledger.Slot, q *query) {
	s.later = append(s.later, countQuestion{slot, q})
	if len(s.later) == mostLater {
		s.catchUp()
	}
}

func (s *solutionStore) catchUp() {
	done := map[countQuestion]bool{}
	patient := budget.New(context.Background(), 0) // a plan needs its devices even after the deadline
	for _, c := range s.later {
		if !done[c] {
			s.quick.count(s.locator.ofNode(c.slot), c.query, patient)
			s.keep(s.quick.question.solution())
			done[c] = true
		}
	}
	s.later = s.later[:0]
}

// covering returns a kept solution that covers the fixed part of a question's demands,
// at their own locations or at a node of the same class, or nil.
func (s *solutionStore) covering(q *question) *solution {
	s.catchUp()
	for _, p := range s.all {
		if p.covers(q, nil) {
			return p
		}
	}
	if at := q.onlyNode(); at != nil {
		for _, p := range s.all {
			if other := p.onlyNode(); other != nil && p.covers(q, other) && s.classifier.of(other) == s.classifier.of(at) {
				return p
			}
		}
	}
	return nil
}

// onlyNode returns the node that all instances of p are at, or nil.
func (p *solution) onlyNode() *location {
	at := p.served[0].location
	if at.nodes != nil || slices.ContainsFunc(p.served, func(in served) bool { return in.location != at }) {
		return nil
	}
	return at
}

// covers reports whether p has the instances of each demand: at its own location, or
// at instead if that is not nil.
func (p *solution) covers(s *question, instead *location) bool {
	return !slices.ContainsFunc(s.demands, func(d demand) bool {
		missing, id := d.fixed, demandID{d.part, cmp.Or(instead, d.location)}
		for _, in := range p.served {
			if in.demandID == id {
				missing--
			}
		}
		return missing > 0
	})
}

// replay makes the picks of a solution that covers the question, which must have none.
// Classes is needed only if p is for another node.
func (p *solution) replay(s *question, classes *classifier) {
	var counterparts map[deviceRef]deviceRef
	if at, other := s.onlyNode(), p.onlyNode(); at != nil && other != nil && other != at {
		counterparts = classes.counterparts(other, at)
	}
	pools := make(map[*poolState]*questionPool, len(s.pools))
	for i := range s.pools {
		pools[s.pools[i].poolState] = &s.pools[i]
	}
	missing := make(map[demandID]int, len(s.demands))
	for _, d := range s.demands {
		missing[d.demandID] = d.fixed
	}
	for i, in := range p.served {
		if counterparts != nil {
			in.location = s.onlyNode()
		}
		missing[in.demandID]--
		if missing[in.demandID] < 0 {
			continue
		}
		index, _ := s.findDemand(in.demandID)
		d := &s.demands[index]
		for _, k := range p.picksOf(i) {
			if counterparts != nil {
				k.deviceRef = counterparts[k.deviceRef]
			}
			l := d.view.locals[d.part.requests[k.position][k.option].id]
			s.take(pick{request: l, device: int(pools[k.pool].numbers[k.index]), position: k.position, option: k.option})
		}
		s.instances = append(s.instances, instance{d, len(s.picks)})
	}
}
