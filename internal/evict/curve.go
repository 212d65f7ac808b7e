package evict

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A curve is what it takes for one host to hold more and more pods of a shape.
type curve struct {
	known bool
	free  int // pods that fit with no eviction
	// covers[j] is for j+1 pods beyond those. Their weights rise, but not evenly.
	covers []cover
}

func (s *selector) curve(h *host, shape int) *curve {
	if h.curves == nil {
		h.curves = s.curveSlab.take(len(s.Shapes))
	}
	c := &h.curves[shape]
	if c.known {
		return c
	}
	c.known, c.free, s.covers = true, 0, s.covers[:0]
	pattern := s.scratch.pattern
	for n := 1; n <= h.most[shape]; n++ {
		pattern[shape] = n
		cover := s.cover(h, pattern)
		if !cover.weight.possible() {
			break
		}
		if len(cover.units) == 0 {
			c.free = n
		} else {
			cover.units = s.listSlab.keep(cover.units...)
			s.covers = append(s.covers, cover)
		}
	}
	if pattern[shape] = 0; len(s.covers) > cap(c.covers) {
		c.covers = s.coverSlab.take(len(s.covers))
	}
	c.covers = append(c.covers[:0], s.covers...)
	return c
}

// A quote is the lightest way to make room for some pods of one shape.
type quote struct {
	weight Price // impossible if there is none
	// bookings say how many pods each host is to hold, and who goes for that.
	bookings []booking
}

type booking struct {
	*host
	pods  int
	units []*Unit
}

// quote combines the curves of the nodes by dynamic programming. For n hosts that
// each gain up to j pods by evictions, and k pods that need them, it takes
// O(n j log n + min(n, k j) k j). It returns false if the budget does not allow that.
func (s *selector) quote(nodes []ledger.Slot, shape, pods int) (quote, bool) {
	var q quote
	var most int
	s.candidates = s.candidates[:0]
	for _, slot := range nodes {
		h := s.host(slot)
		if h == nil || h.most[shape] == 0 {
			continue
		}
		c := s.curve(h, shape)
		if n := min(c.free, pods); n > 0 {
			q.bookings, pods = append(q.bookings, booking{host: h, pods: n}), pods-n
		}
		if pods == 0 {
			return q, true
		}
		if len(c.covers) > 0 {
			s.candidates, most = append(s.candidates, h), most+len(c.covers)
		}
		if s.meter.Err() != nil {
			return q, false
		}
	}
	if most < pods {
		return quote{weight: impossible()}, true
	}
	return q, s.combine(&q, s.shortlist(s.candidates, shape, pods), shape, pods)
}

// An entry is the weight of some gain on the host of an index.
type entry struct {
	weight *Price
	host   int
}

// shortlist keeps, in place, the hosts that are among the lightest for some gain j. A
// solution that gains j on one host uses at most pods-j others, so if that host is
// not among the lightest pods-j+1, one of those is unused and can take its place.
func (m *Memory) shortlist(hosts []*host, shape, pods int) []*host {
	m.kept, m.entries = zeroed(m.kept, len(hosts)), slices.Grow(m.entries[:0], len(hosts))
	for j := range pods {
		entries := m.entries
		for i, h := range hosts {
			if covers := h.curves[shape].covers; j < len(covers) {
				entries = append(entries, entry{&covers[j].weight, i})
			}
		}
		if len(entries) == 0 {
			break
		}
		if len(entries) > pods-j {
			slices.SortFunc(entries, func(a, b entry) int {
				if order := slices.Compare(a.weight[:], b.weight[:]); order != 0 {
					return order
				}
				return a.host - b.host
			})
			entries = entries[:pods-j]
		}
		for _, e := range entries {
			m.kept[e.host] = true
		}
	}
	short := hosts[:0]
	for i, h := range hosts {
		if m.kept[i] {
			short = append(short, h)
		}
	}
	return short
}

// combine adds to q the lightest gains of the hosts that come to the given pods.
func (s *selector) combine(q *quote, hosts []*host, shape, pods int) bool {
	var points int
	for _, h := range hosts {
		points += min(len(h.curves[shape].covers), pods)
	}
	// The usual case, in which every host that is left must give all it has.
	if points == pods {
		for _, h := range hosts {
			q.book(h, shape, min(len(h.curves[shape].covers), pods))
		}
		return true
	}
	if steps := 2 * points * pods; int64(steps) > s.meter.Left()/2 || !s.meter.Spend(steps) {
		return false
	}

	// least[k] is the weight of k pods on the hosts so far, and gains[i][k] how many
	// of them host i has.
	least, gains := make([]Price, pods+1), make([][]int32, len(hosts))
	reached := 0
	for i, h := range hosts {
		covers := h.curves[shape].covers
		gains[i] = make([]int32, pods+1)
		before := reached
		for reached < min(before+len(covers), pods) {
			reached++
			least[reached] = impossible()
		}
		for k := reached; k > 0; k-- {
			for j := max(k-before, 1); j <= min(k, len(covers)); j++ {
				sum := least[k-j]
				if sum.add(&covers[j-1].weight); sum.less(&least[k]) {
					least[k], gains[i][k] = sum, int32(j)
				}
			}
		}
		if !s.meter.Tick(2 * len(covers) * pods) {
			return false
		}
	}
	for i, h := range slices.Backward(hosts) {
		if gain := int(gains[i][pods]); gain > 0 {
			q.book(h, shape, gain)
			pods -= gain
		}
	}
	return true
}

func (q *quote) book(h *host, shape, gain int) {
	cover := &h.curves[shape].covers[gain-1]
	q.weight.add(&cover.weight)
	q.bookings = append(q.bookings, booking{h, gain, cover.units})
}

// units returns those that q evicts, and how many of its hosts each goes from.
func (q *quote) units() (units []*Unit, hosts map[*Unit]int) {
	hosts = map[*Unit]int{}
	for _, b := range q.bookings {
		for _, u := range b.units {
			if hosts[u]++; hosts[u] == 1 {
				units = append(units, u)
			}
		}
	}
	return units, hosts
}
