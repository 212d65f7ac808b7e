package room

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

const (
	// idleRounds is the number of neighbourhoods in a row that may bring nothing before improve gives up.
	idleRounds = 96
	// pricedRun is the number of rounds after which prices are set or unset, which spoils many curves.
	pricedRun = 8
)

// improve searches the neighbourhoods of a domain's draft.
func (t *tierSearch) improve(d *domain) {
	b := t.builder(d.strategy)
	b.restore(d.pieces)
	b.improve(d.bound.inTier(t.floor), d.prices)
	t.offer(d, b)
	b.restore(nil)
}

// improve takes some pieces out of a whole draft and places their pods again, for as long as that
// lowers its cost and the cost is above a bound. Half the rounds are at some prices, which give
// what a total allows to the nodes that gain the most by it.
func (b *builder) improve(bound Cost, at prices) {
	b.settle()
	cost := b.cost()
	for round, idle := 0, 0; idle < idleRounds && bound.cheaper(&cost) && !b.meter.Spent(); round++ {
		saved, out := b.save(), b.neighbourhood(round, at.totals)
		if round/pricedRun%2 == 1 {
			at.set()
		}
		again := impossible()
		if b.rebuild(out) {
			again = b.cost()
		}
		at.unset()
		idle++
		switch {
		case cost.less(&again):
			b.restore(saved)
		case again.cheaper(&cost):
			idle, cost = 0, again
		default:
			cost = again
		}
	}
}

// neighbourhood returns the pieces to take out in some round: the dearest, a few others, and those
// that have some of the totals which are scarce. With a piece go all that share a victim with it, or
// its going would free nothing, and so do those that need no victim.
func (b *builder) neighbourhood(round int, scarce []*Total) map[*piece]bool {
	random := rand.New(rand.NewPCG(uint64(round), 0))
	var opened []*Total
	for range min(random.IntN(4), len(scarce)) {
		opened = append(opened, scarce[random.IntN(len(scarce))])
	}
	offers := b.dearestFirst()
	dearest, others := 1<<random.IntN(3), 1<<random.IntN(3)
	freed := map[*Unit]bool{}
	for i, o := range offers {
		units := o.units()
		if i < dearest || random.IntN(len(offers)) < others || slices.ContainsFunc(units, func(u *Unit) bool { return u.chargedToAny(opened) }) {
			for _, u := range units {
				freed[u] = true
			}
		}
	}
	out := map[*piece]bool{}
	for _, p := range b.pieces {
		if units := p.units(); len(units) == 0 || slices.ContainsFunc(units, func(u *Unit) bool { return freed[u] }) {
			out[p] = true
		}
	}
	return out
}

// dearestFirst returns the pieces that have victims, by what those cost for each pod.
func (b *builder) dearestFirst() (offers []offer) {
	for _, p := range b.pieces {
		o, units := offer{piece: p}, p.units()
		for _, u := range units {
			share := u.Cost
			for _, c := range u.charges {
				share[Violations] += int64(min(max(c.total.taken-c.total.Allowed, 0), c.amount))
			}
			share = share.shared(u.users * p.pods())
			o.perPod.add(&share)
		}
		if len(units) > 0 {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return compareCosts(b.perPod, a.perPod) })
	return offers
}

// rebuild takes some pieces out and places their pods again.
func (b *builder) rebuild(out map[*piece]bool) bool {
	pods := map[*task]int{}
	var tasks []*task
	b.remove(func(p *piece) bool {
		if out[p] {
			if pods[p.task] == 0 {
				tasks = append(tasks, p.task)
			}
			pods[p.task] += p.pods()
		}
		return out[p]
	})
	for _, t := range b.ordered(tasks) {
		if !b.place(t, pods[t]) {
			return false
		}
		b.spend()
	}
	return true
}

// settle gives each node that has pods the cover that adds the least to the rest of the draft.
func (b *builder) settle() {
	saved, before := b.save(), b.cost()
	on := map[ledger.Slot][]*assignment{}
	pieces := make([]*piece, len(saved))
	for i, p := range saved {
		pieces[i] = &piece{p.task, slices.Clone(p.assignments)}
		for j := range p.assignments {
			a := &pieces[i].assignments[j]
			on[a.slot] = append(on[a.slot], a)
		}
	}
	b.restore(pieces)
	for _, slot := range slices.SortedFunc(maps.Keys(on), func(x, y ledger.Slot) int { return cmp.Compare(b.group.Table.Ordinal(x), b.group.Table.Ordinal(y)) }) {
		if b.meter.Err() == nil {
			b.recover(b.nodes.at(slot), on[slot])
		}
	}
	if after := b.cost(); before.less(&after) {
		b.restore(saved)
	}
}

// recover gives all the assignments of a node, which no saved draft may have, a new cover.
func (b *builder) recover(n *node, assignments []*assignment) {
	use := func(sign int) {
		for _, a := range assignments {
			for _, u := range a.units {
				u.use(sign)
			}
		}
	}
	use(-1)
	if c := b.estimates.curves.cover(n, n.pattern, 1); c.weight.possible() {
		for _, a := range assignments {
			a.units = slices.Clone(c.units)
		}
	}
	use(1)
}
