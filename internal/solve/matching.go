package solve

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
)

// A claimant is some twins that each need a domain to themselves.
type claimant struct {
	// sets are the twins, or nil for the pods that no set may share a domain with.
	sets []*unit
	// wants is a number of domains, and for each that it lacks at least pods are not placed.
	wants, pods int
	options     []int // the domains that might hold one, the best first
}

// A matching gives domains to claimants by augmenting paths (Kuhn, 1955). Twins are one vertex,
// so a path visits each kind once, and mostly the first option that is left ends it.
type matching struct {
	claimants []claimant
	owners    []int  // by domain: a claimant, or unowned
	owned     []int  // by claimant: how many of its first options have an owner
	visited   []bool // by claimant, in the present search for a path
}

const unowned = -1

// match returns the owner of each domain, and the pods of the claims that are not met. No
// assignment loses fewer: the sets of claims that can be met together form a matroid, so it
// is best to take them in order of weight, in which the claimants must be.
func match(claimants []claimant, domains int) (owners []int, lost int) {
	m := matching{claimants, slices.Repeat([]int{unowned}, domains), make([]int, len(claimants)), make([]bool, len(claimants))}
	for i, c := range claimants {
		left := c.wants
		for left > 0 && m.augment(i) {
			left--
			clear(m.visited)
		}
		// After a failure the visited claimants stay marked, as no path can ever lead through them.
		lost += left * c.pods
	}
	return m.owners, lost
}

// augment gives claimant i one more domain, and moves others if it must.
func (m *matching) augment(i int) bool {
	m.visited[i] = true
	options := m.claimants[i].options
	for ; m.owned[i] < len(options); m.owned[i]++ {
		if d := options[m.owned[i]]; m.owners[d] == unowned {
			m.owners[d] = i
			return true
		}
	}
	for _, d := range options {
		if other := m.owners[d]; !m.visited[other] && m.augment(other) {
			m.owners[d] = i
			return true
		}
	}
	return false
}

// claimants returns those of an exclusivity for some of its domains, the heaviest first. The
// options are in the order of the domains, and none is left out that could be used.
func (b *bounds) claimants(x *problem.Exclusivity, scope *domain, domains []*domain) (all []claimant) {
	for _, sets := range x.Kinds {
		c := claimant{sets: sets, wants: len(sets), pods: sets[0].Size}
		for i, d := range domains {
			if b.totalsAllow(sets[0], 1, d) == c.pods && b.twinsWithin(sets[0], 1, d).starts > 0 {
				c.options = append(c.options, i)
			}
		}
		all = append(all, c)
	}
	slices.SortStableFunc(all, func(a, b claimant) int { return b.pods - a.pods })

	// Repelled shapes may share domains with each other, so only the neediest is counted.
	var neediest claimant
	for _, demand := range b.Root.Demand {
		if !x.Repelled[demand.Shape] {
			continue
		}
		if c := b.repelled(demand, x, scope, domains); cmp.Or(c.wants-neediest.wants, len(neediest.options)-len(c.options)) > 0 {
			neediest = c
		}
	}
	return append(all, neediest)
}

// repelled returns the claim of some pods that must keep out of the sets' domains. They need as
// many domains as they would of the roomiest, once the nodes that are in none are full.
func (b *bounds) repelled(demand problem.Demand, x *problem.Exclusivity, scope *domain, domains []*domain) claimant {
	left := demand.Count
	for _, slot := range scope.Nodes() {
		if left > 0 && x.Of(slot) == problem.NoPart {
			left -= b.Capacity(demand.Shape, slot, left)
		}
	}
	c, holds := claimant{pods: 1}, make([]int, len(domains))
	for i := 0; left > 0 && i < len(domains); i++ {
		holds[i] = b.Count(demand.Shape, domains[i].Nodes(), left)
		if holds[i] > 0 {
			c.options = append(c.options, i)
		}
	}
	b.meter.Tick(len(scope.Nodes()))
	slices.SortStableFunc(c.options, func(i, j int) int { return holds[j] - holds[i] })
	for ; left > 0 && c.wants < len(c.options); c.wants++ {
		left -= holds[c.options[c.wants]]
	}
	return c
}

// exclusivityAllows bounds the pods of the whole group in d by the domains that there are for
// its sets. Counting cannot, since it gives each kind all the domains.
func (b *bounds) exclusivityAllows(x *problem.Exclusivity, d *domain) (pods int) {
	domains := d.Split(x.Key)
	_, lost := match(b.claimants(x, d, domains), len(domains))
	return b.Root.Size - lost
}

// An allotment has the domains that a matching gives to each set and those of its kind.
type allotment map[*unit]map[problem.Part]bool

// allot shares out the domains within scope. Each kind has those that it prefers, unless
// another cannot do without them.
func (g *greedy) allot(scope *domain) allotment {
	all := allotment{}
	for _, x := range g.Exclusivities {
		domains := scope.Split(x.Key)
		claimants := g.bounds.claimants(x, scope, domains)
		allotted := make([]map[problem.Part]bool, len(claimants))
		for i, c := range claimants {
			allotted[i] = map[problem.Part]bool{}
			for _, set := range c.sets {
				all[set] = allotted[i]
			}
			if c.sets != nil {
				g.sortOptions(c, domains)
			}
		}
		owners, _ := match(claimants, len(domains))
		for i, owner := range owners {
			if owner != unowned {
				allotted[owner][x.Of(domains[i].Nodes()[0])] = true
			}
		}
	}
	return all
}

// sortOptions puts those of some sets in the order in which they prefer them.
func (g *greedy) sortOptions(c claimant, domains []*domain) {
	options, indexes := make([]*domain, len(c.options)), make(map[*domain]int, len(c.options))
	for i, option := range c.options {
		options[i], indexes[domains[option]] = domains[option], option
	}
	for i, p := range g.ranker.ranked(c.sets[0], options, 0) {
		c.options[i] = indexes[p.domain]
	}
}

// mayStart reports whether u may start in d, if it is an exclusive set.
func (g *greedy) mayStart(u *unit, d *domain) bool {
	if u.Set == nil {
		return true
	}
	slot := d.Nodes()[0]
	return !g.Excluded(u, slot) && (g.allotted == nil || g.allotted[u][g.Exclusivity(u).Of(slot)])
}
