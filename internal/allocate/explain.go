package allocate

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/budget"
)

// explainSteps is the budget of one explanation. It is its own, so that asking why
// changes no answer and works after the meter is spent.
const explainSteps = 1 << 19

// A blamedClaim is some instances of a claim at a location. Its scope is what of it is still blamed.
type blamedClaim struct {
	claim    *Claim
	location *location
	count    int
	wants    []int // if it was made from wants
	scope    scope
}

// An explainer narrows a refusal down to the requests that conflict, and finds what is short.
type explainer struct {
	solver *solver
	// delegated is set if the refusals are not the solver's, which may then find no fault.
	delegated bool
	known     map[string]*explanation // by question and class of node
	counter   deviceCounter
	key       key // scratch
}

// An explanation is a conflict with the claims that it names.
type explanation struct {
	Conflict
	claims []blamedClaim
	texts  map[Shortage]string // as each node words it
}

// onNodeOfClass is onNode, done once for all nodes that come with the same number.
func (e *explainer) onNodeOfClass(at *location, class int, base []Load, each []*Claim) Conflict {
	e.key = e.key[:0].number(class).loads(base, each)
	found := e.known[string(e.key)]
	if found == nil {
		found = e.onNode(at, base, each)
		e.known = put(e.known, string(e.key), found)
	}
	if found.Cause == TooFewDevices {
		// A class says nothing of the devices that are not available.
		found.Shortage, _ = e.counter.count(found.claims, at)
		found.text = found.texts[found.Shortage]
		if found.text == "" {
			found.text = found.describe()
			found.texts = put(found.texts, found.Shortage, found.text)
		}
	}
	return found.Conflict
}

// onNode explains why a node cannot serve base and one pod with the claims in each.
func (e *explainer) onNode(at *location, base []Load, each []*Claim) *explanation {
	var claims []blamedClaim
	add := func(claim *Claim, count int) {
		if i := slices.IndexFunc(claims, func(c blamedClaim) bool { return c.claim == claim }); i >= 0 {
			claims[i].count += count
		} else if count > 0 {
			claims = append(claims, blamedClaim{claim: claim, location: at, count: count, scope: claim.whole})
		}
	}
	for _, load := range base {
		add(load.Claim, load.Count)
	}
	for _, claim := range each {
		add(claim, 1)
	}
	return e.explain(claims)
}

// explain keeps the claims, and narrows their scopes.
func (e *explainer) explain(claims []blamedClaim) *explanation {
	outer := e.solver.meter
	defer func() { e.solver.meter = outer }()
	e.solver.meter = budget.New(context.Background(), explainSteps)
	answer := e.try(claims)
	if e.solver.err != nil || answer == budget.Yes && !e.delegated {
		return &explanation{}
	}
	c := Conflict{Minimal: answer == budget.No, Shortage: Shortage{Cause: Combination}}
	if answer != budget.Yes { // or else only the delegate knows why it refused
		for i := range claims {
			c.Minimal = e.dropUnneeded(claims, &claims[i]) && c.Minimal
		}
		c.Shortage = e.diagnose(claims)
	}
	for _, s := range claims {
		for r, request := range s.claim.spec.Requests {
			if s.scope.options[r] != 0 {
				c.Requests = listed(c.Requests, Request{s.claim, request.Name, s.count, s.wants})
			}
		}
	}
	c.text = c.describe()
	return &explanation{Conflict: c, claims: claims}
}

// dropUnneeded drops each request of one claim without which the rest still fail. It
// reports whether those that stay were all proved to be needed.
func (e *explainer) dropUnneeded(claims []blamedClaim, s *blamedClaim) (proved bool) {
	type role struct {
		part     *part
		position int
	}
	// Instances of a part are interchangeable, so what one needs they all do.
	needed := map[role]bool{}
	proved = true
	for r := range s.claim.requests {
		if e.solver.meter.Spent() {
			return false
		}
		parts := e.solver.question.compiler.split(s.claim, s.scope)
		m := parts[slices.IndexFunc(parts, func(m *claimPart) bool { return m.scope.options[r] != 0 })]
		own := role{m.part, slices.Index(m.origins, r)}
		if needed[own] {
			continue
		}
		s.scope.options[r] = 0
		if without := e.try(claims); without != budget.No {
			s.scope.options[r], needed[own], proved = s.claim.whole.options[r], true, proved && without == budget.Yes
		}
	}
	return proved
}

// listed adds a request to a list, in which the same one at several locations is one.
func listed(list []Request, r Request) []Request {
	if i := slices.IndexFunc(list, func(old Request) bool { return old.Claim == r.Claim && old.Name == r.Name }); i >= 0 {
		list[i].Count, list[i].Wants = list[i].Count+r.Count, slices.Concat(list[i].Wants, r.Wants)
		slices.Sort(list[i].Wants)
		return list
	}
	return append(list, r)
}

func (e *explainer) try(claims []blamedClaim) budget.Answer {
	s := e.solver.question.reset()
	for _, c := range claims {
		for _, m := range s.compiler.split(c.claim, c.scope) {
			s.demand(m.part, c.location, c.count, 0)
		}
	}
	if !e.solver.load() {
		return budget.No
	}
	e.solver.meter.Spend(8 * (len(s.demands) + len(s.devices)))
	return e.solver.decide(0, 0).answer()
}

// diagnose finds what is short. A constraint is to blame if the requests could be
// met without it and those before it.
func (e *explainer) diagnose(claims []blamedClaim) Shortage {
	if shortage, short := e.counter.count(claims, nil); short {
		return shortage
	}
	loose := slices.Clone(claims)
	for i := range loose {
		s := &loose[i]
		for k, r := range s.claim.constraints {
			applies := false
			for request, open := range s.scope.options {
				applies = applies || r.covers[request]&open != 0
			}
			s.scope.constraints &^= 1 << k
			if !applies || e.try(loose) != budget.Yes {
				continue
			}
			if r.distinct {
				return Shortage{Cause: NotDistinct, Name: e.solver.question.compiler.attributes[r.attribute].name}
			}
			return Shortage{Cause: NoMatch, Name: e.solver.question.compiler.attributes[r.attribute].name}
		}
	}
	e.try(loose)
	e.solver.question.undo(0)
	return e.solver.question.scarcest()
}
