package capacity

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/snapshot"
)

// A search looks for the cheapest purchase for any set of the needs.
type search struct {
	*inputs
	*relaxation
	sample *snapshot.Snapshot
	sites  map[string]*site // those of the relaxation, by name
	// everyOffer has the site of each, be it of no use to any pod.
	everyOffer []*site
	err        error
}

func newSearch(v *survey) (*search, error) {
	x, err := v.relax()
	if err != nil {
		return nil, err
	}
	s := &search{inputs: v.inputs, relaxation: x, sample: v.sample, sites: map[string]*site{}}
	for _, at := range slices.Concat(x.nodes, x.offered) {
		s.sites[at.Name] = at
	}
	for _, at := range v.sites {
		if at.offer == nil {
			continue
		}
		if at.room.Most == nil {
			at.room = pack.Node{Free: make([]int64, len(x.room.Resources)), Most: make([]int, len(x.shapes))}
		}
		s.everyOffer = append(s.everyOffer, at)
	}
	return s, nil
}

// fail keeps the first error that ends the search.
func (s *search) fail(err error) { s.err = cmp.Or(s.err, err) }

// stepsPerObject is about what it takes to add a node to a snapshot, or to bind a pod there.
const stepsPerObject = 1000

// overhead counts the work on so many nodes and pods.
func (s *search) overhead(objects int) { s.meter.Spend(objects * stepsPerObject) }

// An answer is what a search found for some needs.
type answer struct {
	// cluster has them all. If it is nil, missing are some for which no room was found.
	*cluster
	missing []*need
	// bound is proved, and pack.Impossible if no purchase starts them all.
	bound int64
}

// solve goes through the stages, for as long as the bound leaves any to gain.
func (s *search) solve(needs []*need) answer {
	if len(needs) == 0 {
		return answer{cluster: s.grown(make([]int, len(s.offers)))}
	}
	var a answer
	var l layout
	l, a.bound = s.draft(needs)
	if !s.sound() {
		a.bound = 0
	}
	a.cluster, a.missing = s.realize(l, needs)
	isOpen := func() bool {
		return a.bound < pack.Impossible && (a.cluster == nil || s.priceOf(a.units) > a.bound) && s.meter.Err() == nil
	}
	if a.cluster != nil && isOpen() && s.mayRepack(a.cluster, l) {
		if l, ok := s.repack(a.cluster, s.meter.Left()/2); ok && s.priceOf(l.units) < s.priceOf(a.units) {
			repacked, _ := s.realize(l, a.order)
			a.cluster = s.cheaper(a.cluster, repacked)
		}
	}
	if a.cluster == nil && isOpen() && s.exceedsAllOffers(needs) {
		a.bound = pack.Impossible
	}
	if isOpen() {
		var proved bool
		if a.cluster, proved = s.searchExactly(needs, a.cluster, a.bound); proved && s.sound() {
			a.bound = pack.Impossible
			if a.cluster != nil {
				a.bound = s.priceOf(a.units)
			}
		}
	}
	return a
}

// mayRepack reports whether a cluster owes something to greedy choices, and is not just a layout that was searched for.
func (s *search) mayRepack(c *cluster, l layout) bool {
	return !slices.Equal(c.units, l.units) || slices.ContainsFunc(c.order, func(n *need) bool { return len(n.ties) > 0 })
}

// draft returns a layout that the relaxation allows, with as many of the needs as it can, and a bound.
func (s *search) draft(needs []*need) (layout, int64) {
	var chosen, loose []*member
	var ties []*tie
	for _, n := range needs {
		chosen, loose, ties = append(chosen, n.chosen()...), append(loose, n.loose...), append(ties, n.ties...)
	}
	k, steps := s.newSketch(false), s.meter.Left()
	if !slices.ContainsFunc(needs, func(n *need) bool { return !n.plain }) {
		steps += steps / 2 // the later stages have less to do
	}
	if len(ties) == 0 && len(certain(chosen)) == len(chosen) {
		q := k.quote(chosen, k.hosts, s.offered, steps/2)
		k.accept(q)
		return k.layout, q.Bound
	}
	q := k.quote(certain(chosen), k.hosts, s.offered, steps/6)
	if len(ties) > 0 {
		k = s.placeTies(ties, q.Worths, steps/6)
	}
	k.accept(k.quote(loose, k.hosts, s.offered, steps/6))
	return k.layout, q.Bound
}

// ample returns as many units of each offer as some needs could have a pod on, or nil if those are too many to try.
func (s *search) ample(needs []*need) []int {
	units := make([]int, len(s.offers))
	for _, at := range s.offered {
		for _, n := range needs {
			for _, m := range n.pods {
				units[at.offer.id] += min(at.room.Most[m.shape], 1)
			}
		}
		units[at.offer.id] = min(units[at.offer.id], at.offer.max)
	}
	if s.nodesOf(units) > 2*mostSpareNodes {
		return nil
	}
	return units
}

// exceedsAllOffers reports whether the solver proves that some needs do not start even with all that
// is offered. It leaves out the rules that more nodes could break.
func (s *search) exceedsAllOffers(needs []*need) bool {
	units := s.ample(needs)
	if units == nil || !s.sound() || s.mayHarm(needs) {
		return false
	}
	all := together(needs)
	if all == nil {
		return false
	}
	_, answer := s.start(s.engine.OpenUnordered, s.grown(units).snap, all)
	return answer == budget.No
}

// mayHarm reports whether ample units could keep some needs out where other units would not: by
// daemons that use up a limit, or by being too few for a floor.
func (s *search) mayHarm(needs []*need) bool {
	for range ledger.Read(s.snap).Limits() {
		if slices.ContainsFunc(s.offers, func(o *offer) bool { return len(o.Daemons) > 0 }) {
			return true
		}
	}
	return slices.ContainsFunc(needs, func(n *need) bool { return len(n.group.MinResources) > 0 })
}
