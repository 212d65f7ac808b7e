package solve

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// DomainsOf returns the parts of scope in which u may start.
func (s *Search) DomainsOf(u *problem.Unit, scope *ledger.Domain) []*ledger.Domain {
	if len(u.Bound) == 0 {
		return scope.Split(u.Required...)
	}
	if d := scope.Around(u.Bound[0], u.Required...); d != nil {
		return []*domain{d}
	}
	return nil
}

// pinned returns those of the domains, each of which must be within one of the
// group's required key, that agree with its bound members.
func (s *Search) pinned(domains []*domain) []*domain {
	if len(s.Root.Bound) == 0 {
		return domains
	}
	return slices.DeleteFunc(domains, func(d *domain) bool { return d.Around(s.Root.Bound[0], s.Root.Required...) == nil })
}

// A part is a domain that a unit might use.
type part struct {
	*domain
	// room estimates from above how many more pods of the unit it takes.
	room int

	rank      int
	nominated int // members nominated to its nodes
	score     int64
}

// ranked returns the domains in the order in which u prefers them: where its
// members are nominated, and then by the policy. Their room is by their totals.
// Those with room for fewer pods than least are left out.
func (s *Search) ranked(u *unit, domains []*domain, least int) []part {
	parts := s.appraise(nil, u, domains, least)
	rank(parts, 0)
	return parts
}

// appraise is ranked without the sorting, in the memory of parts.
func (s *Search) appraise(parts []part, u *unit, domains []*domain, least int) []part {
	parts = slices.Grow(parts[:0], len(domains))
	for _, d := range domains {
		if room := s.totalsAllow(u, 1, d); room >= least {
			parts = append(parts, part{domain: d, room: room, rank: len(parts)})
		}
	}
	if len(parts) < 2 {
		return parts
	}
	nominated := s.slotsOf(u.Nominated)
	for i := range parts {
		p := &parts[i]
		p.score = s.scoreDomain(u, p.domain)
		for _, slot := range nominated {
			if p.Contains(slot) {
				p.nominated++
			}
		}
	}
	return parts
}

// rank sorts appraised parts, and numbers them from first on.
func rank(parts []part, first int) {
	slices.SortFunc(parts, preferredFirst)
	for i := range parts {
		parts[i].rank = first + i
	}
}

func preferredFirst(a, b part) int {
	switch {
	case a.nominated != b.nominated:
		return b.nominated - a.nominated
	case a.score != b.score:
		return cmp.Compare(b.score, a.score)
	default:
		return a.rank - b.rank
	}
}

// promote swaps the least of some parts, whose ranks are their indexes, with the first.
func promote(parts []part, compare func(a, b part) int) {
	least := slices.MinFunc(parts, compare).rank
	parts[0], parts[least] = parts[least], parts[0]
}

func byRank(a, b part) int { return a.rank - b.rank }

func roomiestFirst(a, b part) int { return cmp.Or(b.room-a.room, a.rank-b.rank) }

func (s *Search) slotsOf(names []string) (slots []ledger.Slot) {
	for _, name := range names {
		if slot, ok := s.Table.Slot(name); ok {
			slots = append(slots, slot)
		}
	}
	return slots
}

func (s *Search) scoreDomain(u *unit, d *domain) int64 {
	if s.guide != nil {
		return s.guide.Domain(u, d)
	}
	if s.policy.ScoreDomain == nil {
		return -int64(d.Room())
	}
	taken := ledger.Taken{Resources: s.Resources, Amounts: make([]int64, len(s.Resources))}
	for r, resource := range s.Resources {
		for _, demand := range u.Demand {
			taken.Amounts[r] = wide.Add(taken.Amounts[r], wide.Mul(s.Shapes[demand.Shape].Requests[r], int64(demand.Count)))
		}
		taken.Amounts[r] = min(taken.Amounts[r], d.Free(resource))
	}
	return s.policy.ScoreDomain(d, d.After(taken))
}

// classify gathers the nodes that are together in every partition. The classes
// are in order of their first node, and keep the order of their nodes.
func classify(nodes []ledger.Slot, partitions []problem.Partition) (classes [][]ledger.Slot) {
	if len(partitions) == 0 && len(nodes) > 0 {
		return [][]ledger.Slot{nodes}
	}
	index := map[string]int{}
	var key []byte
	for _, slot := range nodes {
		key = key[:0]
		for _, p := range partitions {
			key = binary.LittleEndian.AppendUint32(key, uint32(p.Of(slot)))
		}
		i, ok := index[string(key)]
		if !ok {
			i = len(classes)
			index[string(key)], classes = i, append(classes, nil)
		}
		classes[i] = append(classes[i], slot)
	}
	return classes
}
