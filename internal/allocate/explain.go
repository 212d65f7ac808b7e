package allocate

import (
	"context"
	"math"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// explainSteps is the budget of one explanation. It is its own, so that asking why
// changes no answer and works after the meter is spent.
const explainSteps = 1 << 19

// A suspect is some instances of a claim at a site, and what of it is still blamed.
type suspect struct {
	claim *Claim
	site  *site
	count int
	wants []int // if it was made from wants
	scope scope
}

// Explain says why a node cannot serve base and one pod with the claims in each.
// It returns the zero Conflict if it can. Nodes of one Kind share an explanation.
func (a *Allocator) Explain(slot ledger.Slot, base []Load, each []*Claim) Conflict {
	var suspects []suspect
	for _, load := range base {
		suspects = accuse(suspects, load.Claim, a.site(slot), load.Count)
	}
	for _, claim := range each {
		suspects = accuse(suspects, claim, a.site(slot), 1)
	}
	id := key(nil).number(a.Kind(slot))
	for _, s := range suspects {
		id = id.number(s.claim.id).number(s.count)
	}
	found, ok := a.explained[string(id)]
	if !ok {
		if found = a.explain(suspects); a.explained == nil {
			a.explained = map[string]blame{}
		}
		a.explained[string(id)] = found
	}
	if found.Cause == TooFewDevices {
		// A Kind says nothing of the devices that are not available.
		found.Shortage, _ = a.census(found.suspects, a.site(slot))
	}
	return found.Conflict
}

// ExplainWants says why Serves refuses some wants.
func (a *Allocator) ExplainWants(wants []Want) Conflict {
	var suspects []suspect
	var groups numbering[[2]int]
	for i, w := range wants {
		at := a.siteOf(w.Nodes)
		n := groups.of([2]int{w.Claim.id, at.id})
		if n == len(suspects) {
			suspects = append(suspects, suspect{claim: w.Claim, site: at, scope: w.Claim.whole})
		}
		suspects[n].count, suspects[n].wants = suspects[n].count+1, append(suspects[n].wants, i)
	}
	return a.explain(suspects).Conflict
}

func accuse(suspects []suspect, claim *Claim, at *site, count int) []suspect {
	if i := slices.IndexFunc(suspects, func(s suspect) bool { return s.claim == claim && s.site == at }); i >= 0 {
		suspects[i].count += count
	} else if count > 0 {
		suspects = append(suspects, suspect{claim: claim, site: at, count: count, scope: claim.whole})
	}
	return suspects
}

// A blame is a conflict with the suspects that it names.
type blame struct {
	Conflict
	suspects []suspect
}

// explain drops one request after another for as long as the rest still fail.
func (a *Allocator) explain(suspects []suspect) blame {
	outer := a.meter
	defer func() { a.meter = outer }()
	a.meter = budget.New(context.Background(), explainSteps)
	answer := a.try(suspects)
	if a.err != nil || answer == budget.Yes && a.options.Delegate == nil {
		return blame{}
	}
	c := Conflict{Minimal: answer == budget.No, Shortage: Shortage{Cause: Combination}}
	for i := range suspects {
		s := &suspects[i]
		for r, request := range s.claim.spec.Requests {
			s.scope.options[r] = 0
			without := budget.Unknown
			if answer != budget.Yes && !a.meter.Spent() {
				without = a.try(suspects)
			}
			if without == budget.No {
				continue
			}
			s.scope.options[r], c.Minimal = s.claim.whole.options[r], c.Minimal && without == budget.Yes
			c.Requests = listed(c.Requests, Request{s.claim, request.Name, s.count, s.wants})
		}
	}
	if answer != budget.Yes {
		c.Shortage = a.diagnose(suspects)
	}
	return blame{c, suspects}
}

// listed adds a request to a list, in which the same one at several sites is one.
func listed(list []Request, r Request) []Request {
	if i := slices.IndexFunc(list, func(old Request) bool { return old.Claim == r.Claim && old.Name == r.Name }); i >= 0 {
		list[i].Count, list[i].Wants = list[i].Count+r.Count, slices.Concat(list[i].Wants, r.Wants)
		slices.Sort(list[i].Wants)
		return list
	}
	return append(list, r)
}

func (a *Allocator) try(suspects []suspect) budget.Answer {
	s := a.scene.reset()
	for _, suspect := range suspects {
		for _, m := range a.split(suspect.claim, suspect.scope) {
			s.demand(m.part, suspect.site, suspect.count, 0)
		}
	}
	if !a.stage(s) {
		return budget.No
	}
	a.meter.Spend(8 * (len(s.demands) + len(s.devices)))
	return a.decide(0, 0).answer()
}

// diagnose finds what is short. A constraint is to blame if the requests could be
// met without it and those before it.
func (a *Allocator) diagnose(suspects []suspect) Shortage {
	if shortage, short := a.census(suspects, nil); short {
		return shortage
	}
	loose := slices.Clone(suspects)
	for i := range loose {
		s := &loose[i]
		for k, r := range s.claim.rules {
			applies := false
			for request, open := range s.scope.options {
				applies = applies || r.covers[request]&open != 0
			}
			if s.scope.rules &^= 1 << k; !applies || a.try(loose) != budget.Yes {
				continue
			}
			if r.distinct {
				return Shortage{Cause: NotDistinct, Name: a.attributes[r.attribute]}
			}
			return Shortage{Cause: NoMatch, Name: a.attributes[r.attribute]}
		}
	}
	a.try(loose)
	a.scene.undo(0)
	return a.scene.scarcest()
}

// The states of a suitable device, best first.
const (
	available = iota
	inUse
	tainted
	drained
)

// census counts the devices that suit the suspects, at their own sites or at
// instead if that is not nil, and reports whether too few are available.
func (a *Allocator) census(suspects []suspect, instead *site) (Shortage, bool) {
	shortage, states := Shortage{Cause: TooFewDevices}, map[ref]int{}
	var sum, largest int64
	for _, s := range suspects {
		if instead != nil {
			s.site = instead
		}
		if i := slices.IndexFunc(s.site.shelves, func(sh shelf) bool { return sh.Flaw != "" }); i >= 0 {
			shortage.Unusable = s.site.shelves[i].Driver + "/" + s.site.shelves[i].Name
		}
		for r := range s.claim.requests {
			if options := s.claim.open(s.scope, r); len(options) > 0 {
				size := a.poll(options, s.site, states, &shortage.Name)
				if largest = max(largest, size); !options[0].admin {
					sum = wide.Add(sum, wide.Mul(size, int64(s.count)))
				}
			}
		}
	}
	var counts [drained + 1]int
	for r, state := range states {
		if counts[state]++; state == available && r.pool.Shareable.Has(r.index) {
			sum = 0 // the requests might all have the same devices
		}
	}
	shortage.Need = snapshot.Quantity(wide.Mul(max(sum, largest), int64(snapshot.Unit)))
	shortage.Have = snapshot.Quantity(counts[available]) * snapshot.Unit
	if shortage.InUse, shortage.Tainted, shortage.Drained = counts[inUse], counts[tainted], counts[drained]; counts[drained] == 0 {
		shortage.Name = ""
	}
	return shortage, shortage.Need > shortage.Have
}

// poll notes the best state of each device that suits one of some options, and the
// first limit that drains one. It returns the size of the smallest option.
func (a *Allocator) poll(options []*ask, at *site, states map[ref]int, limit *string) int64 {
	least := many
	for _, k := range options {
		size := k.count
		if k.all {
			size, _ = a.countAll(k, at)
		}
		least = min(least, size)
		for _, sh := range at.shelves {
			among := slices.Clone(sh.reach)
			if a.narrow(k, sh.stock, among) != nil { // on a device in use, which no question reads
				copy(among, sh.reach)
				_ = a.suitable(k, sh.stock, among) // staging has passed these
			}
			for i := range among.All() {
				state, short := a.state(k, sh.stock, i)
				if old, ok := states[ref{sh.stock, i}]; !ok || state < old {
					states[ref{sh.stock, i}] = state
				}
				if *limit == "" {
					*limit = short
				}
			}
		}
	}
	return int64(least)
}

// state also names the counter or capacity of which a drained device has too little.
func (a *Allocator) state(k *ask, pool *stock, i int) (state int, limit string) {
	d := &pool.Devices[i]
	switch {
	case !k.tolerates(d.Source):
		return tainted, ""
	case k.admin:
		return available, ""
	case !pool.Free.Has(i) && pool.Used.Has(i):
		return inUse, ""
	}
	for _, draw := range d.Draws {
		if !pool.Free.Has(i) && draw.Amount > pool.Left[draw.Limit] {
			return drained, pool.Limits[draw.Limit].Name
		}
	}
	share, _ := a.share(k, pool, i)
	if short := overdraws(share, pool.Left[d.First:]); short >= 0 {
		return drained, pool.Limits[d.First+short].Name
	}
	return available, ""
}

// A commodity is the counters, or the capacities, that have one name.
type commodity struct {
	cause Cause
	name  string
}

// scarcest returns the commodity of which the demands need the greatest share, if
// each takes the devices that draw the least of it.
func (s *scene) scarcest() Shortage {
	var all []commodity
	have, seen := map[commodity]int64{}, map[*int64]bool{}
	for _, l := range s.lanes {
		for d := range l.fits.All() {
			s.drawsOf(l, d, func(c commodity, _ int64, left *int64) {
				if _, ok := have[c]; !ok {
					all = append(all, c)
				}
				if !seen[left] {
					seen[left], have[c] = true, wide.Add(have[c], *left)
				}
			})
		}
	}
	scarcest, worst := Shortage{Cause: Combination}, -1.0
	for _, c := range all {
		var need int64
		for _, d := range s.demands {
			for _, options := range d.part.requests {
				need = wide.Add(need, wide.Mul(int64(d.fixed), s.leastDraw(options, d.view, c)))
			}
		}
		if share := float64(need) / float64(max(have[c], 1)); share > worst {
			scarcest, worst = Shortage{Cause: c.cause, Name: c.name, Need: snapshot.Quantity(need), Have: snapshot.Quantity(have[c])}, share
		}
	}
	return scarcest
}

// leastDraw returns what a request must take of a commodity.
func (s *scene) leastDraw(options []*ask, v *view, of commodity) int64 {
	least := int64(math.MaxInt64)
	for _, k := range options {
		l := v.lanes[k.id]
		for d := range l.fits.All() {
			var sum int64
			s.drawsOf(l, d, func(c commodity, amount int64, _ *int64) {
				// Another request may have drawn a shareable device's counters.
				if c == of && (c.cause == ShortCapacity || !s.devices[d].shareable) {
					sum = wide.Add(sum, amount)
				}
			})
			least = min(least, wide.Mul(sum, int64(l.size)))
		}
	}
	if least == math.MaxInt64 {
		return 0
	}
	return least
}

func (s *scene) drawsOf(l *lane, d int, visit func(c commodity, amount int64, left *int64)) {
	if l.admin {
		return
	}
	dev := &s.devices[d]
	pool := &s.pools[dev.pool]
	for _, draw := range dev.draws {
		visit(commodity{ShortCounter, pool.Limits[draw.Limit].Name}, draw.Amount, &pool.left[draw.Limit])
	}
	for i := range dev.room {
		visit(commodity{ShortCapacity, pool.Limits[pool.Devices[dev.index].First+i].Name}, l.shares[d][i], &dev.room[i])
	}
}
