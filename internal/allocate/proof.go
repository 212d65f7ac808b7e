package allocate

import (
	"cmp"
	"slices"
)

// A proof is devices that serve some instances together, and so any part of them.
// Proofs are kept so that what was once shown to fit never needs a budget again.
type proof struct {
	served []served
	picks  []pick
}

// A served is one instance. Its picks follow those of the one before.
type served struct {
	demandID
	end int
}

// A pick is a device for an option of the request at a position of a part.
type pick struct {
	ref
	position, option uint8
}

type proofs struct {
	all []*proof
	// searched has the outcome of each search that ran to its end.
	searched map[string]outcome
}

func (s *scene) proof() *proof {
	p := &proof{make([]served, len(s.instances)), make([]pick, len(s.picks))}
	for i, in := range s.instances {
		p.served[i] = served{in.demand.demandID, in.end}
	}
	for i, t := range s.picks {
		p.picks[i] = pick{s.ref(t.device), t.position, t.option}
	}
	return p
}

func (p *proof) picksOf(instance int) []pick {
	start := 0
	if instance > 0 {
		start = p.served[instance-1].end
	}
	return p.picks[start:p.served[instance].end]
}

// recentProofs is how many of a site's proofs a new one is compared with.
const recentProofs = 8

// keep remembers a proof, unless it was just shown or found in a hurry, and returns it.
func (a *Allocator) keep(p *proof) *proof {
	if len(p.served) == 0 || a.pace != thorough {
		return p
	}
	at := p.served[0].site
	recent := at.proofs[max(len(at.proofs)-recentProofs, 0):]
	if !slices.ContainsFunc(recent, func(old *proof) bool { return slices.Equal(old.served, p.served) }) {
		at.proofs, a.all = append(at.proofs, p), append(a.all, p)
	}
	return p
}

// search improves on found with the integer program, from least rounds to most.
// Nodes of one kind share the outcome, so its proof may be for another node.
func (a *Allocator) search(found outcome, least, most int) outcome {
	if a.mayNotSearch() {
		return found
	}
	s := &a.scene
	id := string(a.question().number(least).number(most))
	better, known := a.searched[id]
	if !known {
		if a.meter.Spent() {
			return found
		}
		if better.rounds, better.proved = s.solve(least, most, a.meter); better.rounds >= 0 {
			better.proof = a.keep(s.proof())
			s.undo(0)
		}
		if a.searched == nil {
			a.searched = map[string]outcome{}
		}
		if better.proved {
			a.searched[id] = better
		}
	}
	if better.proof == nil {
		found.proved = better.proved
		return found
	}
	return better
}

// lone returns the node that all of the scene's demands are at, or nil.
func (s *scene) lone() *site {
	if len(s.views) == 1 && s.views[0].site.nodes == nil {
		return s.views[0].site
	}
	return nil
}

// question is equal only for scenes that have the same answers.
func (a *Allocator) question() key {
	at := a.scene.lone()
	id := key(nil).flag(at != nil)
	demands := slices.SortedFunc(slices.Values(a.scene.demands), func(x, y demand) int {
		return cmp.Or(cmp.Compare(x.site.id, y.site.id), cmp.Compare(x.part.id, y.part.id))
	})
	for _, d := range demands {
		place := d.site.id
		if at != nil {
			place = a.kind(at)
		}
		id = id.number(place).number(d.part.id).number(d.fixed).number(d.each)
	}
	return id
}

// recall returns a kept proof that covers the fixed part of the scene's demands,
// at their own sites or at a node of the same kind, or nil.
func (a *Allocator) recall() *proof {
	a.proveShown()
	s := &a.scene
	for _, p := range a.all {
		if s.coveredBy(p, nil) {
			return p
		}
	}
	if at := s.lone(); at != nil {
		for _, p := range a.all {
			if other := p.lone(); other != nil && s.coveredBy(p, other) && a.kind(other) == a.kind(at) {
				return p
			}
		}
	}
	return nil
}

// lone returns the node that all instances of p are at, or nil.
func (p *proof) lone() *site {
	at := p.served[0].site
	if at.nodes != nil || slices.ContainsFunc(p.served, func(in served) bool { return in.site != at }) {
		return nil
	}
	return at
}

// coveredBy reports whether p has the instances of each demand: at its own site, or
// at instead if that is not nil.
func (s *scene) coveredBy(p *proof, instead *site) bool {
	return !slices.ContainsFunc(s.demands, func(d demand) bool {
		missing, id := d.fixed, demandID{d.part, cmp.Or(instead, d.site)}
		for _, in := range p.served {
			if in.demandID == id {
				missing--
			}
		}
		return missing > 0
	})
}

// adopt makes the picks of a proof that covers the scene, which must have none.
func (a *Allocator) adopt(p *proof) {
	s := &a.scene
	var counterparts map[ref]ref
	if at, other := s.lone(), p.lone(); at != nil && other != nil && other != at {
		counterparts = a.counterparts(other, at)
	}
	pools := make(map[*stock]*staged, len(s.pools))
	for i := range s.pools {
		pools[s.pools[i].stock] = &s.pools[i]
	}
	missing := make(map[demandID]int, len(s.demands))
	for _, d := range s.demands {
		missing[d.demandID] = d.fixed
	}
	for i, in := range p.served {
		if counterparts != nil {
			in.site = s.lone()
		}
		if missing[in.demandID]--; missing[in.demandID] < 0 {
			continue
		}
		index, _ := s.findDemand(in.demandID)
		d := &s.demands[index]
		for _, k := range p.picksOf(i) {
			if counterparts != nil {
				k.ref = counterparts[k.ref]
			}
			l := d.view.lanes[d.part.requests[k.position][k.option].id]
			s.take(taken{lane: l, device: int(pools[k.pool].numbers[k.index]), position: k.position, option: k.option})
		}
		s.instances = append(s.instances, instance{d, len(s.picks)})
	}
}
