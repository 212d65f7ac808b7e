package allocate

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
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

// An explainer remembers explanations by Kind and question.
type explainer struct {
	blames map[string]*blame
	census census
	// scratch
	suspects []suspect
	asked    key
}

// Explain says why a node cannot serve base and one pod with the claims in each.
// It returns the zero Conflict if it can. Nodes of one Kind share an explanation.
func (a *Allocator) Explain(slot ledger.Slot, base []Load, each []*Claim) Conflict {
	e, here := &a.explainer, a.site(slot)
	a.accuseAll(here, base, each)
	e.asked = e.asked.number(a.kind(here))
	found := e.blames[string(e.asked)]
	if found == nil {
		if found = a.explain(slices.Clone(e.suspects)); e.blames == nil {
			e.blames = map[string]*blame{}
		}
		e.blames[string(e.asked)] = found
	}
	if found.Cause == TooFewDevices {
		// A Kind says nothing of the devices that are not available.
		if found.Shortage, _ = a.count(found.suspects, here); found.texts[found.Shortage] == "" {
			found.texts[found.Shortage] = found.describe()
		}
		found.text = found.texts[found.Shortage]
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

// accuseAll sets suspects and asked to the claims of a question, and returns the former.
func (e *explainer) accuseAll(at *site, base []Load, each []*Claim) []suspect {
	e.suspects, e.asked = e.suspects[:0], e.asked[:0]
	for _, load := range base {
		e.accuse(load.Claim, at, load.Count)
	}
	for _, claim := range each {
		e.accuse(claim, at, 1)
	}
	return e.suspects
}

func (e *explainer) accuse(claim *Claim, at *site, count int) {
	e.asked = e.asked.number(claim.id).number(count)
	if i := slices.IndexFunc(e.suspects, func(s suspect) bool { return s.claim == claim }); i >= 0 {
		e.suspects[i].count += count
	} else if count > 0 {
		e.suspects = append(e.suspects, suspect{claim: claim, site: at, count: count, scope: claim.whole})
	}
}

// A blame is a conflict with the suspects that it names.
type blame struct {
	Conflict
	suspects []suspect
	texts    map[Shortage]string // as each node words it
}

// explain keeps the suspects, and narrows their scopes.
func (a *Allocator) explain(suspects []suspect) *blame {
	outer := a.meter
	defer func() { a.meter = outer }()
	a.meter = budget.New(context.Background(), explainSteps)
	answer := a.try(suspects)
	if a.err != nil || answer == budget.Yes && a.options.Delegate == nil {
		return &blame{}
	}
	c := Conflict{Minimal: answer == budget.No, Shortage: Shortage{Cause: Combination}}
	if answer != budget.Yes { // or else only the delegate knows why it refused
		for i := range suspects {
			c.Minimal = a.acquit(suspects, &suspects[i]) && c.Minimal
		}
		c.Shortage = a.diagnose(suspects)
	}
	for _, s := range suspects {
		for r, request := range s.claim.spec.Requests {
			if s.scope.options[r] != 0 {
				c.Requests = listed(c.Requests, Request{s.claim, request.Name, s.count, s.wants})
			}
		}
	}
	c.text = c.describe()
	return &blame{c, suspects, map[Shortage]string{}}
}

// acquit drops each request of one suspect without which the rest still fail. It
// reports whether those that stay were all proved to be needed.
func (a *Allocator) acquit(suspects []suspect, s *suspect) (proved bool) {
	type role struct {
		part     *part
		position int
	}
	// Instances of a part are interchangeable, so what one needs they all do.
	needed := map[role]bool{}
	proved = true
	for r := range s.claim.requests {
		if a.meter.Spent() {
			return false
		}
		members := a.split(s.claim, s.scope)
		m := members[slices.IndexFunc(members, func(m *member) bool { return m.scope.options[r] != 0 })]
		own := role{m.part, slices.Index(m.origins, r)}
		if needed[own] {
			continue
		}
		s.scope.options[r] = 0
		if without := a.try(suspects); without != budget.No {
			s.scope.options[r], needed[own], proved = s.claim.whole.options[r], true, proved && without == budget.Yes
		}
	}
	return proved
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
	if shortage, short := a.count(suspects, nil); short {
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
