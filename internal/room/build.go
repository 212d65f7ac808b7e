package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
)

// A builder fills a draft task by task, each by the estimate of what it adds. It sees only the rules of
// a layout, so the solver has the last word on what it builds.
type builder struct {
	*draft
	estimates *estimator
	meter     *budget.Meter
	strategy
}

// A strategy is one way to build.
type strategy struct {
	// easierFirst places the small pods before the large ones.
	easierFirst bool
	// chooseLargest makes up the quorum of an elastic group from its largest pods.
	chooseLargest bool
	// cautious keeps to the nodes that the rules between pods allow with no victim gone.
	cautious bool
	// inFull charges a node all of each unit that is not gone yet, and never a share.
	inFull bool
}

// build brings a unit to its quorum in a domain. If it fails it leaves a part of that in the draft.
func (b *builder) build(u *problem.Unit, d *ledger.Domain) bool {
	tasks := b.ordered(b.group.appendTasks(nil, u, d, b.chooseLargest))
	for _, t := range tasks {
		if t.twins != nil && !b.placeTwins(t) || t.twins == nil && !b.place(t, t.pods) {
			return false
		}
	}
	return len(tasks) > 0 // it has none if it needs any one subgroup, and all are optional
}

func (b *builder) ordered(tasks []*task) []*task {
	slices.SortStableFunc(tasks, b.group.harderFirst)
	if b.easierFirst {
		slices.Reverse(tasks)
	}
	return tasks
}

// placeTwins gives each twin the domain where it adds the least. A domain mostly gets dearer as
// others are used, so each twin tries again only those that were the cheapest.
func (b *builder) placeTwins(t *task) bool {
	type choice struct {
		domain *ledger.Domain
		adds   Cost
		twin   *problem.Unit // that which it was tried for
		pieces []*piece
	}
	var choices []choice
	for _, d := range solve.DomainsOf(t.twins[0], t.domain).All() {
		choices = append(choices, choice{domain: d})
	}
	for _, twin := range t.twins {
		saved, before := b.save(), b.cost()
		for {
			if len(choices) == 0 || !before.possible() || !b.meter.Tick(len(choices)+16*len(saved)) {
				return false
			}
			i := 0
			for j := range choices {
				if choices[j].adds.less(&choices[i].adds) {
					i = j
				}
			}
			c := &choices[i]
			if c.twin == twin {
				b.restore(c.pieces)
				break
			}
			built := b.build(twin, c.domain)
			c.adds, c.twin, c.pieces = b.cost(), twin, b.save()
			b.restore(saved)
			if built && c.adds.possible() {
				c.adds.subtract(&before)
				c.adds[Tier] = 0
			} else {
				choices = slices.Delete(choices, i, i+1)
			}
		}
	}
	return true
}

// place adds some pods of a task. An estimate lets every node have what a total allows, and charges each
// only a share of some units, so it takes the pieces that are as good as they look and estimates again.
func (b *builder) place(t *task, pods int) bool {
	for n := t.need; pods > 0; {
		n.pods = pods
		e, ok := b.estimates.estimate(t.domain.Nodes(), n, b.layout(n))
		if !ok || !e.weight.possible() {
			return false
		}
		pods -= b.take(t, e)
		if pods > 0 {
			b.spend()
		}
	}
	return true
}

// spend counts the steps of the latest estimate. Only the first for a task is free.
func (b *builder) spend() { b.meter.Spend(b.estimates.steps() + 64*len(b.pieces)) }

// layout returns that of a need beside the draft.
func (b *builder) layout(n need) *layout {
	g, shape := b.group, n.size
	l := g.layoutOf(n)
	l.inFull = b.inFull
	for _, s := range g.spreadsOf(shape) {
		l.addSpread(s, n, b.nodesOf(shape))
	}
	for _, e := range g.Exclusions {
		if len(b.pieces) > 0 && (e.Left[shape] || e.Right[shape]) {
			l.keepTo(func(slot ledger.Slot) bool { return e.Allows(shape, slot) })
		}
	}
	for _, a := range g.Affinities {
		if a.Owners[shape] && !a.Empty() {
			l.keepTo(a.Reaches)
		}
	}
	if b.cautious {
		l.keepTo(func(slot ledger.Slot) bool { return g.Eligible(shape, slot) })
	}
	return l
}

// take adds some pieces of an estimate, at least one, and returns the number of their pods.
func (b *builder) take(t *task, e estimate) (taken int) {
	victims, uses := e.victims()
	pieces := b.cut(t, e.assignments)
	offers := make([]offer, len(pieces))
	var pods int
	for i, p := range pieces {
		offers[i], pods = newOffer(p, uses), pods+p.pods()
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return compareCosts(a.perPod, b.perPod) })
	// If the shares come to less than the whole, the rest of a unit that goes may beat the dearer pieces.
	hurried := b.meter.Spent()
	if paid, whole := e.weight.unscaled(b.terms.MinSecondary), marginal(victims); paid.cheaper(&whole) && !hurried {
		pods = (pods + 1) / 2
	}
	for _, o := range offers {
		if now := marginal(o.units()); taken < pods && (hurried || !o.whole.less(&now)) {
			b.add(o.piece)
			taken += o.pods()
		}
	}
	return taken
}

// cut makes pieces of some assignments. They outlast the curves that those are from.
func (b *builder) cut(t *task, assignments []assignment) (pieces []*piece) {
	first, pods := 0, 0
	for i := range assignments {
		a := &assignments[i]
		a.units, pods = slices.Clone(a.units), pods+a.pods
		if t.step == 0 || pods%t.step == 0 {
			pieces, first = append(pieces, &piece{t, assignments[first : i+1]}), i+1
		}
	}
	return pieces
}

// An offer is a piece with what its units add to the draft, and with that shared among all that use them.
type offer struct {
	*piece
	whole, perPod Cost
}

func newOffer(p *piece, uses map[*Unit]int) offer {
	o := offer{piece: p, whole: marginal(p.units())}
	for _, a := range p.assignments {
		for _, u := range a.units {
			share := u.marginal().shared(uses[u])
			o.perPod.add(&share)
		}
	}
	o.perPod = o.perPod.divided(p.pods())
	return o
}
