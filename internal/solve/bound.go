package solve

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// bounds prove that a domain takes no more than some number of pods.
type bounds struct {
	*state
	lightest map[*unit][][]problem.Demand // the results of lightestFirst
}

// A podBound is the most that some twins of a unit can have between them in one
// domain, before it is asked whether each reaches its quorum.
type podBound struct {
	weight int // towards their quorums
	pods   int
}

// A twinBound is the most twins of a unit that can start, and the most pods that
// they then have.
type twinBound struct{ starts, pods int }

// among divides h among twins: each that starts takes a quorum of the weight and
// its least of the pods.
func (h podBound) among(u *unit, twins int) twinBound {
	starts := min(twins, h.pods/max(u.Least, 1))
	if u.Quorum > 0 {
		starts = min(starts, h.weight/u.Quorum)
	}
	return twinBound{starts, min(h.pods, starts*u.Size)}
}

// holdsRoot is holds for the whole group, which adds what spreads and exclusive sets allow.
func (b *bounds) holdsRoot(d *domain) podBound {
	h := b.holds(b.Root, 1, d)
	if len(b.Spreads) > 0 {
		h.limit(b.Root, b.spreadsAllow(d))
	}
	for _, x := range b.Exclusivities {
		h.limit(b.Root, b.exclusivityAllows(x, d))
	}
	return h
}

func (h *podBound) limit(u *unit, pods int) {
	h.pods = min(h.pods, pods)
	if u.Counts == problem.Pods {
		h.weight = min(h.weight, pods)
	}
}

// quickBound bounds the pods that u can add in d, more loosely than holds and much faster.
func (b *bounds) quickBound(u *unit, d *domain) (pods int) {
	for _, demand := range u.Demand {
		pods += b.CountAtMost(demand.Shape, d.Nodes(), demand.Count)
	}
	b.meter.Tick(len(d.Nodes()))
	return pods
}

// holds bounds what twins of u can add in a domain that meets its requirement.
// Each shape and each run of children is counted as if it had the domain to
// itself, which can only count too many. For a flat group of one shape without
// couplings the bound is exact. It visits each node once for each shape and
// each level of the tree.
func (b *bounds) holds(u *unit, twins int, d *domain) podBound {
	var h podBound
	if u.Set != nil { // the domain has one at most
		if b.Excluded(u, d.Nodes()[0]) {
			return h
		}
		twins = 1
	}
	for _, demand := range u.Demand {
		h.pods += b.count(demand.Shape, d, twins*demand.Count)
	}
	b.meter.Tick(len(u.Demand) * len(d.Nodes()))
	if len(u.Runs) == 0 {
		h.weight = h.pods
	} else {
		var pods int
		for _, run := range u.Runs {
			of := b.twinsWithin(run[0], twins*len(run), d)
			h.weight, pods = h.weight+of.starts*run[0].Weight, pods+of.pods
		}
		h.pods = min(h.pods, pods)
	}
	if len(u.Demand) > 1 {
		h.limit(u, b.totalsAllow(u, twins, d))
	}
	return h
}

// twinsWithin bounds the twins of u over all its domains within scope.
func (b *bounds) twinsWithin(u *unit, twins int, scope *domain) (all twinBound) {
	for _, d := range DomainsOf(u, scope).All() {
		if b.meter.Err() != nil {
			break
		}
		one := b.holds(u, twins, d).among(u, twins)
		if twins == 1 {
			all = twinBound{max(all.starts, one.starts), max(all.pods, one.pods)}
		} else {
			all = twinBound{min(all.starts+one.starts, twins), all.pods + one.pods}
		}
		if all.pods >= twins*u.Size && all.starts == twins {
			break
		}
	}
	if b.meter.Err() != nil { // the domains that were passed over might hold everything
		return twinBound{twins, twins * u.Size}
	}
	return twinBound{all.starts, min(all.pods, all.starts*u.Size)}
}

// totalsAllow bounds the pods of twins of u by the totals of d: for each
// resource, no set of pods is larger than that of the lightest ones which fit.
func (b *bounds) totalsAllow(u *unit, twins int, d *domain) int {
	most := twins * u.Size
	for r, resource := range b.Resources {
		free, pods := d.Free(resource), 0
		if free == saturated {
			continue
		}
		for _, demand := range b.lightestFirst(u, r) {
			n, request := int64(twins*demand.Count), b.Shapes[demand.Shape].Requests[r]
			if wide.Mul(n, request) > free {
				n = free / request
			}
			free, pods = free-n*request, pods+int(n)
		}
		most = min(most, pods)
	}
	return most
}

// saturated is a total that may have been cut off, and so bounds nothing.
const saturated = 1<<63 - 1

// lightestFirst returns the demand of u in order of its request for resource r.
func (b *bounds) lightestFirst(u *unit, r int) []problem.Demand {
	if len(u.Demand) == 1 {
		return u.Demand
	}
	if b.lightest[u] == nil {
		orders := make([][]problem.Demand, len(b.Resources))
		for r := range orders {
			orders[r] = slices.SortedFunc(slices.Values(u.Demand), func(x, y problem.Demand) int {
				return cmp.Compare(b.Shapes[x.Shape].Requests[r], b.Shapes[y.Shape].Requests[r])
			})
		}
		if b.lightest == nil {
			b.lightest = map[*unit][][]problem.Demand{}
		}
		b.lightest[u] = orders
	}
	return b.lightest[u][r]
}

// leastNeed returns a lower bound on how much of resource r the quorum of u takes.
func (b *bounds) leastNeed(u *unit, r int) int64 {
	var need int64
	left := max(u.Least, 1)
	for _, demand := range b.lightestFirst(u, r) {
		n := min(left, demand.Count)
		need, left = wide.Add(need, wide.Mul(int64(n), b.Shapes[demand.Shape].Requests[r])), left-n
	}
	return need
}
