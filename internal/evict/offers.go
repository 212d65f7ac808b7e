package evict

import (
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/solve"
)

// Past these sizes a host's offers are not listed.
const (
	mostTenants  = 10
	mostPatterns = 256
)

// An offer is a pattern that a host holds if some of its tenants go.
type offer struct {
	pattern []int
	gone    uint // a bit for each tenant
	// tied are the tenants among those that are entangled, and price is that of the
	// others.
	tied  uint
	price Price
}

// outdoes reports whether a choice that takes other is no worse with o instead.
func (o *offer) outdoes(other *offer) bool {
	for shape, n := range other.pattern {
		if n > o.pattern[shape] {
			return false
		}
	}
	return o.tied&^other.tied == 0 && !other.price.less(&o.price)
}

// addHost says what a node holds for which victims. A list of offers, of which one
// is taken, makes the linear relaxation as tight as the node allows. Where it would
// be too long there is a row for each resource instead.
func (m *master) addHost(h *host, node solve.OutlineNode) {
	patterns := m.s.patterns(h, node.Most)
	if len(h.tenants) > mostTenants || patterns == nil {
		m.addRows(h, node)
		return
	}
	offers := m.s.offers(h, patterns)
	taken := make([]ilp.Var, len(offers))
	for i := range taken {
		taken[i] = m.Amount(1)
	}
	m.AtMost(ilp.Sum(taken...), 1)
	for shape, pods := range node.Pods {
		for i, o := range offers {
			if len(pods) > 0 && o.pattern[shape] > 0 {
				pods = pods.Plus(-int64(o.pattern[shape]), taken[i])
			}
		}
		m.AtMost(pods, 0)
	}
	for t, tenant := range h.tenants {
		var needed ilp.Expr
		for i, o := range offers {
			if o.gone>>t&1 == 1 {
				needed = needed.Plus(1, taken[i])
			}
		}
		if tenant.entangled() {
			m.AtMost(append(needed, m.gone[tenant.Unit].Times(-1)...), 0)
		} else {
			m.gone[tenant.Unit] = needed
		}
	}
}

func (m *master) addRows(h *host, node solve.OutlineNode) {
	for _, t := range h.tenants {
		if !t.entangled() {
			m.gone[t.Unit] = ilp.Sum(m.Amount(1))
		}
		for _, shape := range t.blocks {
			m.AtMost(slices.Concat(node.Pods[shape], m.gone[t.Unit].Times(-int64(node.Most[shape]))), 0)
		}
	}
	for r, slack := range h.slack {
		var row ilp.Expr
		for shape, pods := range node.Pods {
			row = append(row, pods.Times(m.s.Shapes[shape].Requests[r])...)
		}
		for _, t := range h.tenants {
			row = append(row, m.gone[t.Unit].Times(-t.frees[r])...)
		}
		m.AtMost(row, max(slack, 0)) // an overcommitted node may stay so if it gets no pod
	}
}

// patterns returns those that h might hold with all its tenants gone, each before
// any that is part of it, or nil if there are too many.
func (s *selector) patterns(h *host, most []int) [][]int {
	patterns := [][]int{make([]int, len(most))}
	all := uint(1)<<min(len(h.tenants), mostTenants) - 1
	for shape := range most {
		for _, base := range patterns {
			for n := 1; n <= min(most[shape], h.most[shape]); n++ {
				pattern := slices.Clone(base)
				if pattern[shape] = n; len(h.tenants) > mostTenants || !s.admits(h, pattern, all) {
					break
				}
				if patterns = append(patterns, pattern); len(patterns) > mostPatterns {
					return nil
				}
			}
		}
	}
	slices.Reverse(patterns)
	return patterns
}

// admits reports whether h holds a pattern once the tenants of a mask are gone.
func (s *selector) admits(h *host, pattern []int, gone uint) bool {
	short := s.deficit(s.scratch.room[:0], h, pattern)
	s.scratch.room = short
	s.meter.Spend(4 + len(short)*(len(pattern)+len(h.tenants))/2)
	for i := range h.tenants {
		t := &h.tenants[i]
		if gone>>i&1 == 0 {
			if t.bars(pattern) {
				return false
			}
			continue
		}
		for r, amount := range t.frees {
			short[r] = max(short[r], 0) - amount
		}
	}
	return slices.Max(short) <= 0 && (s.Devices == nil || s.serves(h, pattern, func(t *tenant) bool {
		return gone>>slices.IndexFunc(h.tenants, func(other tenant) bool { return other.Unit == t.Unit })&1 == 1
	}))
}

// offers returns the offers of h that no other outdoes.
func (s *selector) offers(h *host, patterns [][]int) (offers []offer) {
	for _, pattern := range patterns[:len(patterns)-1] { // the last is empty
		var enough []uint
		for gone := range uint(1) << len(h.tenants) {
			// A mask comes after every mask that is part of it.
			if s.meter.Spend(1 + len(enough)/2); slices.ContainsFunc(enough, func(less uint) bool { return less&^gone == 0 }) {
				continue
			}
			if !s.meter.Spent() && s.admits(h, pattern, gone) {
				enough = append(enough, gone)
				offers = keep(offers, newOffer(h, pattern, gone))
				s.meter.Spend(4 * len(offers))
			}
		}
	}
	return offers
}

func newOffer(h *host, pattern []int, gone uint) offer {
	o := offer{pattern: pattern, gone: gone}
	for rest := gone; rest != 0; rest &= rest - 1 {
		if t := bits.TrailingZeros(rest); h.tenants[t].entangled() {
			o.tied |= 1 << t
		} else {
			o.price.add(&h.tenants[t].price)
		}
	}
	return o
}

// keep adds o to offers of which none outdoes another, so that this still holds.
func keep(offers []offer, o offer) []offer {
	for i := range offers {
		if offers[i].outdoes(&o) {
			return offers
		}
	}
	return append(slices.DeleteFunc(offers, func(old offer) bool { return o.outdoes(&old) }), o)
}
