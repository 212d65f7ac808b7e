package solve

import (
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// addRules adds the rows of the couplings. Those of exclusions and limits are
// exact. Affinity and spread depend on the order of placement, so theirs say
// only what every valid order leaves true at the end, and the check seeks one. Once the
// meter is spent the model is never searched, and may lack rows.
func (m *model) addRules() {
	for _, e := range m.s.Exclusions {
		if !e.PerNode && !m.s.meter.Spent() { // the packer has the others
			m.addExclusion(e)
		}
	}
	m.addExclusivities()
	for _, l := range m.s.Limits {
		for _, r := range m.regions(l.Partition) {
			m.AtMost(weighted(r.cells, func(shape int) int64 { return l.Amounts[shape] }), l.Room(r.node))
		}
	}
	for _, a := range m.s.Affinities {
		if !m.s.meter.Spent() {
			m.addAffinity(a)
		}
	}
	for _, spread := range m.s.Spreads {
		m.addSpread(spread)
	}
	for _, sharing := range m.s.Sharings {
		m.addSharedClaim(sharing)
	}
}

// A region is the cells in one domain of a partition.
type region struct {
	part  problem.Part
	node  ledger.Slot // any one
	cells []cell
}

// regions lists the domains that have a node class, in the order of the classes.
func (m *model) regions(by problem.Partition) (regions []region) {
	index := map[problem.Part]int{}
	for _, a := range m.classes {
		part := by.Of(a.nodes[0])
		if part == problem.NoPart {
			continue
		}
		if _, ok := index[part]; !ok {
			index[part], regions = len(regions), append(regions, region{part: part, node: a.nodes[0]})
		}
		regions[index[part]].cells = append(regions[index[part]].cells, a.cells...)
	}
	m.s.meter.Spend(16 * len(m.classes))
	return regions
}

// pods returns the number of pods in r that are of the chosen shapes.
func (r region) pods(chosen func(shape int) bool) ilp.Expr {
	return weighted(r.cells, func(shape int) int64 {
		if chosen(shape) {
			return 1
		}
		return 0
	})
}

// top bounds a number of pods.
func (m *model) top(pods ilp.Expr) int64 { return min(m.Top(pods), int64(m.s.Root.Size)) }

// any returns an expression that must be 1 for there to be any of the pods.
func (m *model) any(pods ilp.Expr) ilp.Expr {
	if len(pods) == 0 {
		return nil
	}
	v := m.Decision(1)
	m.AtMost(slices.Clone(pods).Plus(-m.top(pods), v), 0)
	return ilp.Sum(v)
}

// addExclusion lets a domain have the left side, the right side, or one pod that
// is on both.
func (m *model) addExclusion(e *problem.Exclusion) {
	for _, r := range m.regions(e.Partition) {
		left := r.pods(func(shape int) bool { return e.Left[shape] && !e.Right[shape] })
		right := r.pods(func(shape int) bool { return !e.Left[shape] && e.Right[shape] })
		both := r.pods(func(shape int) bool { return e.Left[shape] && e.Right[shape] })
		if len(both) > 0 || len(left) > 0 && len(right) > 0 {
			m.AtMost(slices.Concat(both, m.any(left), m.any(right)), 1)
		}
	}
}

// addExclusivities lets at most one set of each start in a domain.
func (m *model) addExclusivities() {
	type place struct {
		rule *problem.Exclusivity
		part problem.Part
	}
	var places []place
	starts := map[place]ilp.Expr{}
	for _, at := range m.sets {
		x := m.s.Exclusivity(at.unit)
		p := place{x, x.Of(at.domain.Nodes()[0])}
		if starts[p] == nil {
			places = append(places, p)
		}
		starts[p] = starts[p].Plus(1, at.starts)
	}
	for _, p := range places {
		m.AtMost(starts[p], 1)
	}
}

// addAffinity asks how a domain that has owners got its first provider. That pod
// had no provider to follow, so it is not an owner, or it is the founder.
func (m *model) addAffinity(a *problem.Affinity) {
	for i, partition := range a.Partitions {
		var founders ilp.Expr
		for _, r := range m.regions(partition) {
			owners := r.pods(func(shape int) bool { return a.Owners[shape] })
			if len(owners) == 0 || a.Met(i, r.node) {
				continue
			}
			first := r.pods(func(shape int) bool { return a.Providers[shape] && !a.Owners[shape] })
			if able := r.pods(func(shape int) bool { return a.Providers[shape] && a.Owners[shape] }); len(able) > 0 && a.Empty() {
				founder := m.Decision(1)
				m.AtLeast(able.Plus(-1, founder), 0)
				first, founders = first.Plus(1, founder), founders.Plus(1, founder)
			}
			m.AtMost(append(owners, first.Times(-m.top(owners))...), 0)
		}
		m.AtMost(founders, 1)
	}
}

// addSpread looks at the last owner placed in each domain. The domain then had
// all its counted owners, and the least count was at most what it is at the end.
func (m *model) addSpread(spread *problem.Spread) {
	regions := m.regions(spread.Partition)
	counted := map[problem.Part]ilp.Expr{}
	for _, r := range regions {
		counted[r.part] = r.pods(func(shape int) bool { return spread.Counted[shape] })
	}
	var before, most int64 // the least count now, and the most that it can become
	for i, part := range spread.Domains() {
		if now, top := spread.Count(part), spread.Count(part)+m.top(counted[part]); i == 0 {
			before, most = now, top
		} else {
			before, most = min(before, now), min(most, top)
		}
	}
	if spread.TooFew {
		before, most = 0, 0
	}
	rise := m.Decision(most - before)
	for _, r := range regions {
		lead := spread.Count(r.part) - before
		m.AtLeast(counted[r.part].Plus(-1, rise), -lead)
		added := r.pods(func(shape int) bool { return spread.Owners[shape] && spread.Counted[shape] }).Plus(-1, rise)
		if lead <= spread.MaxSkew {
			m.AtMost(added, spread.MaxSkew-lead)
		} else { // it may stay too far ahead, as long as it gets no owner
			owners := r.pods(func(shape int) bool { return spread.Owners[shape] })
			m.AtMost(append(added, m.any(owners).Times(lead)...), spread.MaxSkew)
		}
	}
}

// withholdUnreachable takes from each class the shapes whose affinities no chain
// of providers could meet there, even with room to spare. The rows cannot see
// that two shapes wait for each other, and the check would be shown every count.
func (m *model) withholdUnreachable() {
	s := m.s
	if len(s.Affinities) == 0 {
		return
	}
	var founders []problem.ShapeSet // by affinity
	for _, a := range s.Affinities {
		if a.Empty() {
			founders = append(founders, a.Providers)
		} else {
			founders = append(founders, make(problem.ShapeSet, len(s.Shapes)))
		}
	}
	open := func(it *item) bool {
		for i, a := range s.Affinities {
			if a.Owners[it.shape] && !founders[i][it.shape] && !a.Reaches(it.class.nodes[0]) {
				return false
			}
		}
		return true
	}
	waiting := m.items(func(a *nodeClass, shape int) int { return a.most[shape] })
	var reached []*item
	for known := -1; known < len(reached) && s.meter.Spend(16*len(waiting)); {
		known = len(reached)
		waiting = slices.DeleteFunc(waiting, func(it *item) bool {
			if !open(it) {
				return false
			}
			s.noteProviders(it, 1)
			reached = append(reached, it)
			return true
		})
	}
	for _, it := range reached {
		s.noteProviders(it, -1)
	}
	for _, it := range waiting {
		it.class.most[it.shape] = 0
	}
}

func (s *Search) noteProviders(it *item, n int) {
	for _, a := range s.Affinities {
		if a.Providers[it.shape] {
			a.Suppose(it.class.nodes[0], n)
		}
	}
}

// addSharedClaim keeps the users of a claim in one of its regions.
func (m *model) addSharedClaim(c problem.Sharing) {
	within := regionsOf(c.Regions())
	chosen := map[int]ilp.Var{}
	var all ilp.Expr
	for _, a := range m.classes {
		users := region{cells: a.cells}.pods(func(shape int) bool { return c.Users[shape] })
		var regions []int
		for _, slot := range a.nodes {
			regions = append(regions, within[slot]...)
		}
		slices.Sort(regions)
		top := m.top(users)
		for _, r := range slices.Compact(regions) {
			if _, ok := chosen[r]; !ok {
				chosen[r] = m.Decision(1)
				all = all.Plus(1, chosen[r])
			}
			users = users.Plus(-top, chosen[r])
		}
		m.s.meter.Spend(8 * len(regions))
		m.AtMost(users, 0)
	}
	m.AtMost(all, 1)
}
