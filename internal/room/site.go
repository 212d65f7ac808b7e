package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
)

// A site is one node or several, with what it takes for them to hold more and more pods of one size.
type site struct {
	free int // pods that fit with no victim
	// weights[j] is for a gain of j+1 pods beyond those. They rise, but not evenly.
	weights []Cost

	// A site of one node has the victims for each of the weights.
	slot   ledger.Slot
	covers [][]*Unit
	// divide, for any other site, appends the assignments that make up some pods.
	divide func(all []assignment, pods int) []assignment
}

// An assignment is some pods for a node, and units whose going makes room for all that it then has.
type assignment struct {
	slot  ledger.Slot
	pods  int
	units []*Unit
}

func (s *site) most() int { return s.free + len(s.weights) }

// at returns the weight of some pods.
func (s *site) at(pods int) Cost {
	switch {
	case pods <= s.free:
		return Cost{}
	case pods > s.most():
		return impossible()
	default:
		return s.weights[pods-s.free-1]
	}
}

// assign appends the assignments for some pods, which s must have room for.
func (s *site) assign(all []assignment, pods int) []assignment {
	switch {
	case pods == 0:
		return all
	case s.divide != nil:
		return s.divide(all, pods)
	case pods <= s.free:
		return append(all, assignment{slot: s.slot, pods: pods})
	default:
		return append(all, assignment{s.slot, pods, s.covers[pods-s.free-1]})
	}
}

// A combiner makes sites of other sites. They last until it is reset.
type combiner struct {
	*siteMemory
	meter *budget.Meter
	// failed is set once the budget did not allow a sum, which then held nothing.
	failed bool
}

// upTo returns s for at most some pods.
func (c *combiner) upTo(s *site, pods int) *site {
	if s.most() <= pods {
		return s
	}
	less := c.siteArena.New()
	*less = *s
	less.free = min(s.free, pods)
	less.weights = s.weights[:pods-less.free]
	return less
}

// inSteps returns s as a site for segments of some size.
func (c *combiner) inSteps(s *site, size int) *site {
	whole := c.siteArena.New()
	whole.free = s.free / size
	whole.weights = c.weightArena.Take(s.most()/size - whole.free)
	for j := range whole.weights {
		whole.weights[j] = s.at((whole.free + j + 1) * size)
	}
	whole.divide = func(all []assignment, segments int) []assignment { return s.assign(all, segments*size) }
	return whole
}

// beyond returns what more s holds once it has some pods. Its assignments are the caller's to make.
func (c *combiner) beyond(s *site, pods int) *site {
	more, paid := c.siteArena.New(), s.at(pods)
	more.free, more.weights = max(s.free-pods, 0), c.weightArena.Clone(s.weights[max(pods-s.free, 0):])
	for j := range more.weights {
		more.weights[j].subtract(&paid)
	}
	return more
}

// either returns the lighter, for each number of pods, of one site and another that holds no
// fewer and has a fixed charge.
func (c *combiner) either(plain, charged *site, charge Cost) *site {
	s := c.siteArena.New()
	s.free, s.weights = plain.free, c.weightArena.Take(max(charged.most()-plain.free, 0))
	for j := range s.weights {
		s.weights[j] = charged.at(s.free + j + 1)
		s.weights[j].add(&charge)
		if other := plain.at(s.free + j + 1); !s.weights[j].less(&other) {
			s.weights[j] = other
		}
	}
	s.divide = func(all []assignment, pods int) []assignment {
		if s.at(pods) == plain.at(pods) {
			return plain.assign(all, pods)
		}
		return charged.assign(all, pods)
	}
	return s
}

// sum returns the site that is all of some sites. Its weights hold only from least to most pods.
func (c *combiner) sum(sites []*site, least, most int) *site {
	if len(sites) == 1 {
		return c.upTo(sites[0], most)
	}
	s, share := c.share(sites, least, most)
	s.divide = func(all []assignment, pods int) []assignment {
		for i, own := range share(pods) {
			all = sites[i].assign(all, own)
		}
		return all
	}
	return s
}

// freeSums is the number of steps for each weight that a sum may take without a budget.
const freeSums = 64

// share is sum for a caller that makes the assignments. Its function gives each site's part of some pods.
//
// It is dynamic programming. For n sites that each gain up to j pods by victims, and k pods that
// need them, it takes O(n j log n + min(n, k j) k j).
func (c *combiner) share(sites []*site, least, most int) (*site, func(pods int) []int) {
	s := c.siteArena.New()
	for _, part := range sites {
		s.free = min(s.free+part.free, most)
	}
	least, most = max(least-s.free, 0), most-s.free
	short, points := c.shortlist(sites, most)
	most = min(most, points)
	// Only a band of the table can lead to a sum that is asked for.
	if steps := 2 * points * min(most, points-least+1); steps > freeSums*points {
		c.failed = c.failed || int64(steps) > c.meter.Left()/2 || !c.meter.Spend(steps)
	}
	if c.failed || most < least {
		short, most = nil, 0
	}

	// weights[k] is that of k pods on the sites so far, and rows[i] says how many of them site i has.
	weights, rows := c.weightArena.Take(most+1), c.rowArena.Take(len(short))
	reached := 0
	for i, index := range short {
		own := sites[index].weights
		own = own[:min(len(own), most)]
		before := reached
		for reached < min(before+len(own), most) {
			reached++
			weights[reached] = impossible()
		}
		points -= len(own)
		first := min(max(least-points, 1), reached)
		rows[i] = row{first, c.gainArena.Take(reached - first + 1)}
		for k := reached; k >= first; k-- {
			for j := max(k-before, 1); j <= min(k, len(own)); j++ {
				sum := weights[k-j]
				sum.add(&own[j-1])
				if sum.less(&weights[k]) {
					weights[k], rows[i].gains[k-first] = sum, int32(j)
				}
			}
		}
		if !c.meter.Tick(2 * len(own) * (reached - first + 1)) {
			c.failed = true
			return s, nil
		}
	}
	s.weights = weights[1:]
	return s, func(pods int) []int {
		parts := make([]int, len(sites))
		for i := 0; i < len(sites) && pods > 0; i++ {
			parts[i] = min(sites[i].free, pods)
			pods -= parts[i]
		}
		for i := len(short) - 1; pods > 0; i-- {
			gain := int(rows[i].gains[pods-rows[i].first])
			parts[short[i]], pods = parts[short[i]]+gain, pods-gain
		}
		return parts
	}
}

// A row has the gain of one site in the lightest sum of first pods, and of each number after that.
type row struct {
	first int
	gains []int32
}

// A gain is the weight of some more pods on the site of an index.
type gain struct {
	weight *Cost
	site   int
}

func lighterFirst(a, b gain) int {
	if order := slices.Compare(a.weight[:], b.weight[:]); order != 0 {
		return order
	}
	return a.site - b.site
}

// shortlist returns the indexes of the sites that are among the lightest for some gain j, and the
// number of their weights. A sum that gains j on one site uses at most pods-j others, so if that
// site is not among the lightest pods-j+1, one of those is unused and can take its place.
func (c *combiner) shortlist(sites []*site, pods int) (short []int, points int) {
	c.kept, c.gains = zeroed(c.kept, len(sites)), slices.Grow(c.gains[:0], len(sites))
	for j := range pods {
		gains := c.gains
		for i, s := range sites {
			if j < len(s.weights) {
				gains = append(gains, gain{&s.weights[j], i})
			}
		}
		if len(gains) == 0 || !c.meter.Tick(len(sites)+8*len(gains)) {
			break
		}
		for _, g := range lightest(gains, pods-j) {
			c.kept[g.site] = true
		}
	}
	for i, s := range sites {
		if c.kept[i] {
			short, points = append(short, i), points+min(len(s.weights), pods)
		}
	}
	return short, points
}

// lightest returns the lightest n of some gains, which it overwrites. It sorts only 2n at a time,
// and most gains lose to the heaviest that is kept.
func lightest(gains []gain, n int) []gain {
	kept, sorted := gains[:0], false
	for _, g := range gains {
		if sorted && !g.weight.less(kept[n-1].weight) {
			continue
		}
		kept = append(kept, g)
		if len(kept) == 2*n {
			slices.SortFunc(kept, lighterFirst)
			kept, sorted = kept[:n], true
		}
	}
	if len(kept) > n {
		slices.SortFunc(kept, lighterFirst)
		kept = kept[:n]
	}
	return kept
}
