package solve

import (
	"math"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// count bounds how many more pods of a shape, up to most, a domain takes. Each
// coupling is taken alone, as a ceiling on the pods in each of its domains. That
// settles the usual group, of one shape and one such rule, without a search.
func (b *bounds) count(shape int, d *domain, most int) int {
	if s := &b.Shapes[shape]; s.Confined {
		d = d.Only(s.Among(d))
	}
	most = b.Count(shape, d.Nodes(), most)
	if !b.Shapes[shape].Coupled() {
		return most
	}
	for _, e := range b.Exclusions {
		if !e.PerNode && e.Left[shape] && e.Right[shape] {
			most = b.countUnder(shape, d, most, e.Partition, func(ledger.Slot) int64 { return 1 })
		}
	}
	for _, l := range b.Limits {
		if amount := l.Amounts[shape]; amount > 0 {
			most = b.countUnder(shape, d, most, l.Partition, func(slot ledger.Slot) int64 { return l.Room(slot) / amount })
		}
	}
	for _, a := range b.Affinities {
		if a.Owners[shape] && a.Owners.Covers(a.Providers) {
			most = b.countTogether(shape, d, most, a)
		}
	}
	return most
}

// countUnder is Count with a ceiling on each domain of a partition.
func (b *bounds) countUnder(shape int, d *domain, most int, by problem.Partition, ceiling func(ledger.Slot) int64) int {
	left, given := most, map[problem.Part]int64{}
	for _, slot := range d.Nodes() {
		n := int64(b.Capacity(shape, slot, left))
		if part := by.Of(slot); n > 0 && part != problem.NoPart {
			n = max(min(n, ceiling(slot)-given[part]), 0)
			given[part] += n
		}
		left -= int(n)
		if left == 0 {
			break
		}
	}
	return most - left
}

// countTogether is Count under an affinity whose providers all need it too. They
// can never open a new domain, except for the one that founds the first.
func (b *bounds) countTogether(shape int, d *domain, most int, a *problem.Affinity) (n int) {
	for _, nodes := range classify(d.Nodes(), a.Partitions) {
		switch {
		case a.Empty():
			n = max(n, b.Count(shape, nodes, most))
		case a.Reaches(nodes[0]):
			n += b.Count(shape, nodes, most-n)
		}
	}
	return n
}

// spreadsAllow bounds the pods of the whole group in d. A spread lets no owner
// lift a domain past the least count plus the skew, and the least count cannot
// pass what the poorest domain has and can take.
func (b *bounds) spreadsAllow(d *domain) (pods int) {
	tops := make([]int64, len(b.Spreads))
	for i, spread := range b.Spreads {
		tops[i] = b.highestLeast(spread, d) + spread.MaxSkew
	}
	for _, demand := range b.Root.Demand {
		most := b.count(demand.Shape, d, demand.Count)
		for i, spread := range b.Spreads {
			if spread.Owners[demand.Shape] && spread.Counted[demand.Shape] {
				ceiling := func(slot ledger.Slot) int64 { return tops[i] - spread.Count(spread.Of(slot)) }
				most = b.countUnder(demand.Shape, d, most, spread.Partition, ceiling)
			}
		}
		pods += most
	}
	return pods
}

func (b *bounds) highestLeast(spread *problem.Spread, d *domain) int64 {
	if spread.TooFew || len(spread.Domains()) == 0 {
		return 0
	}
	room := map[problem.Part]int64{}
	for _, demand := range b.Root.Demand {
		if !spread.Counted[demand.Shape] {
			continue
		}
		for _, slot := range d.Nodes() {
			room[spread.Of(slot)] += int64(b.Capacity(demand.Shape, slot, demand.Count))
		}
	}
	least := int64(math.MaxInt64)
	for _, part := range spread.Domains() {
		least = min(least, spread.Count(part)+room[part])
	}
	return least
}
