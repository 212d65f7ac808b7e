package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

type (
	poolState = inventory.PoolState[snapshot.Device, snapshot.NodeTerm]
	nodePools = inventory.NodePools[snapshot.Device, snapshot.NodeTerm]
	area      = inventory.Area[snapshot.NodeTerm]
	set       = inventory.Set
)

// Options configure an Allocator. The zero value is the default.
type Options struct {
	// Holds are in use beside the devices of the snapshot's claims.
	Holds []snapshot.AllocatedDevice
	// Preference is DefaultPreference if nil.
	Preference Preference
	// Recurring says that the same claims will be asked about on many nodes, or again
	// on later snapshots. Answers are then kept with the inventory, for which selectors
	// also run on the devices in use of the pools that are looked at.
	Recurring bool
	// Delegate, if not nil, answers in place of the search.
	Delegate Delegate
}

// An Allocator answers questions about one snapshot, for one goroutine. No
// question takes anything: each is asked of the snapshot as it is.
type Allocator struct {
	compiler
	locator
	classifier classifier
	solutions  solutionStore
	// quick is for the cache. It never searches, so it spends nothing and leaves no trace.
	solver, quick solver
	explainer     explainer
	cache         answerCache
	delegate      *delegate // or nil
}

// New returns an allocator whose searches spend from meter. It takes constant
// time, but for the pools that options.Holds are in.
func New(snap *snapshot.Snapshot, meter *budget.Meter, options Options) *Allocator {
	a := &Allocator{compiler: compiler{snap: snap}, locator: newLocator(snap, options.Holds)}
	delegated := options.Delegate != nil
	a.classifier = classifier{meter: meter, allDiffer: delegated, question: question{compiler: &a.compiler}}
	a.solutions = solutionStore{locator: &a.locator, classifier: &a.classifier, quick: &a.quick}
	a.solver.init(&a.compiler, meter, options.Preference, &a.solutions)
	a.quick.init(&a.compiler, meter, options.Preference, nil)
	a.explainer = explainer{solver: &a.solver, delegated: delegated}
	a.cache = answerCache{
		states: stateReader{compiler: &a.compiler, locator: &a.locator, enabled: options.Recurring && !delegated},
		solver: &a.quick, explainer: explainer{solver: &a.quick}, solutions: &a.solutions, keepsPicks: options.Preference == nil,
	}
	if delegated {
		a.delegate = &delegate{ask: options.Delegate, meter: meter, snap: snap, holds: options.Holds, status: &a.solver.status}
	}
	return a
}

// Err returns the first error that a question met: a selector that failed, or a
// request for all devices that cannot be judged. From then on every answer is no.
func (a *Allocator) Err() error { return a.solver.err }

// Unproved reports whether the meter cut some answer of Capacity short, which may
// then be too low.
func (a *Allocator) Unproved() bool { return a.solver.unproved }

// A Load is some instances of a claim.
type Load struct {
	Claim *Claim
	Count int
}

// Capacity returns how many pods, up to most, a node serves together with base if
// each pod has the claims in each. They are solved jointly, as if no other node
// took anything. It is 0 if base itself does not fit, and with no claims in each it
// is otherwise most. It takes time in proportion to its result, at least.
func (a *Allocator) Capacity(slot ledger.Slot, base []Load, each []*Claim, most int) int {
	if a.Err() != nil || most <= 0 {
		return 0
	}
	if a.delegate != nil {
		return a.delegate.capacity(slot, base, each, min(most, snapshot.MaxGroupPods))
	}
	if pods, settled := a.cache.capacity(slot, base, each, most); settled {
		return pods
	}
	return a.solver.capacity(a.ofNode(slot), base, each, most)
}

// Class returns a number, from 0, that is equal only for nodes that give the same
// answer to every Capacity. It depends on the order of the questions, so nothing
// may be ranked by it.
func (a *Allocator) Class(slot ledger.Slot) int { return a.classifier.of(a.ofNode(slot)) }

// A Want is one instance of a claim. Every one of Nodes, of which there is at least
// one, must reach its devices.
type Want struct {
	Claim *Claim
	Nodes []ledger.Slot
}

// Serves decides all wants jointly. After No, conflict has the indexes of some that
// cannot be served together and that compete with no others, in rising order. It
// is empty after an error.
func (a *Allocator) Serves(wants []Want) (answer budget.Answer, conflict []int) {
	if a.delegate != nil {
		return a.delegate.serves(wants)
	}
	parts := make([]wantPart, 0, len(wants))
	for i, w := range wants {
		parts = appendParts(parts, i, w.Claim, a.ofNodes(w.Nodes))
	}
	return a.solver.serves(parts)
}

// Allocate is like Serves, and after Yes has the preferred devices for each want.
// It needs no budget for what Capacity or Serves has shown to fit, on these nodes
// or on others of their Class.
func (a *Allocator) Allocate(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	if a.delegate != nil {
		return a.delegate.allocate(wants)
	}
	if a.Err() != nil {
		return nil, budget.No
	}
	out := newAllocationWriter(a.store, wants)
	rest, ok := a.cache.allocate(wants, out)
	if !ok {
		return nil, budget.No
	}
	var parts []wantPart
	for _, i := range rest {
		parts = appendParts(parts, i, wants[i].Claim, a.ofNodes(wants[i].Nodes))
	}
	parts, answer := a.solver.allocate(parts)
	if answer != budget.Yes {
		return nil, answer
	}
	out.write(grantsOf(parts))
	return out.allocations, budget.Yes
}

// Explain says why a node cannot serve base and one pod with the claims in each.
// It returns the zero Conflict if it can. Nodes of one Class share an explanation.
func (a *Allocator) Explain(slot ledger.Slot, base []Load, each []*Claim) Conflict {
	return a.explainer.onNodeOfClass(a.ofNode(slot), a.Class(slot), base, each)
}

// Reason is Explain as a clause.
func (a *Allocator) Reason(slot ledger.Slot, base []Load, each []*Claim) string {
	if a.Err() == nil {
		if text, ok := a.cache.reason(slot, base, each); ok {
			return text
		}
	}
	return a.Explain(slot, base, each).String()
}

// ExplainWants says why Serves refuses some wants.
func (a *Allocator) ExplainWants(wants []Want) Conflict {
	var claims []blamedClaim
	var groups numbering[[2]int]
	for i, w := range wants {
		at := a.ofNodes(w.Nodes)
		n := groups.of([2]int{w.Claim.id, at.id})
		if n == len(claims) {
			claims = append(claims, blamedClaim{claim: w.Claim, location: at, scope: w.Claim.whole})
		}
		claims[n].count, claims[n].wants = claims[n].count+1, append(claims[n].wants, i)
	}
	return a.explainer.explain(claims).Conflict
}

// The rest is for callers that keep an answer about one node from one Allocator
// to the next. With the same preference, it holds for claims with equal keys on a
// node whose pools have not changed, if both allocators are NodeLocal and it needed no search.

// NodeLocal reports whether what each node serves depends on its own pools alone.
func (a *Allocator) NodeLocal() bool { return a.delegate == nil && !a.hasMultiNode }

// Searched reports whether any question so far went beyond counting and matching,
// or failed. Later answers may then owe something to the budget or to each other.
func (a *Allocator) Searched() bool { return a.solver.searched || a.Unproved() || a.Err() != nil }
