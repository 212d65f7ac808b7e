package allocate

import (
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

type (
	stock = inventory.Stock[snapshot.Device, snapshot.NodeTerm]
	zone  = inventory.Zone[snapshot.NodeTerm]
	seat  = inventory.Seat[snapshot.Device, snapshot.NodeTerm]
	set   = inventory.Set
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
	// Delegate, if not nil, answers in place of the search. After Yes it has an
	// allocation for each want.
	Delegate func([]Want) ([]snapshot.Allocation, budget.Answer, error)
}

// An Allocator answers questions about one snapshot, for one goroutine. No
// question takes anything: each is asked of the snapshot as it is.
type Allocator struct {
	snap    *snapshot.Snapshot
	store   *ledger.Store[snapshot.Node, snapshot.Pod]
	meter   *budget.Meter
	options Options

	compiler
	atlas
	judge
	kinds
	proofs
	explainer
	reader
	routine

	columns  attributeReader
	taste    taste
	scene    scene // of the question being answered
	err      error
	doubtful bool
	// refining is set while requests are narrowed to one option. Their claims have been
	// vetted whole, and what would be an error there only makes the option not fit.
	refining bool
}

// New returns an allocator whose searches spend from meter. It takes constant
// time, but for the pools that options.Holds are in.
func New(snap *snapshot.Snapshot, meter *budget.Meter, options Options) *Allocator {
	a := &Allocator{snap: snap, store: ledger.Read(snap), meter: meter, options: options}
	if a.taste.preference = options.Preference; options.Preference == nil {
		a.taste.preference = DefaultPreference
	}
	a.taste.columns = &a.columns
	a.pools = *inventory.Of(snap)
	var holds []inventory.Hold
	for _, d := range options.Holds {
		h := inventory.Hold{Pool: inventory.ID{Driver: d.Driver, Name: d.Pool}, Device: d.Device, Shared: d.Shared}
		for name, amount := range d.Consumed {
			h.Consumed = append(h.Consumed, inventory.Amount{Name: name, Value: int64(amount)})
		}
		if !d.AdminAccess {
			holds = append(holds, h)
		}
	}
	owner := new(cow.Owner)
	for _, node := range a.pools.Hold(owner, holds) {
		if slot, ok := a.store.Slot(node); ok {
			a.pools.Seat(owner, node, int(slot))
		}
	}
	return a
}

// Err returns the first error that a question met: a selector that failed, or a
// request for all devices that cannot be judged. From then on every answer is no.
func (a *Allocator) Err() error { return a.err }

// Doubtful reports whether the meter cut some answer of Capacity short, which may
// then be too low.
func (a *Allocator) Doubtful() bool { return a.doubtful }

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
	if a.err != nil || most <= 0 {
		return 0
	}
	if a.options.Delegate != nil {
		return a.delegatedCapacity(slot, base, each, min(most, snapshot.MaxGroupPods))
	}
	if pods, settled := a.routineCapacity(slot, base, each, most); settled {
		return pods
	}
	s, grows := a.poseLoads(slot, base, each)
	rounds := 0
	if grows {
		rounds = min(most, snapshot.MaxGroupPods)
	}
	if !a.stage(s) {
		return 0
	}
	found := a.decide(min(rounds, 1), rounds)
	a.doubtful = a.doubtful || !found.proved
	if rounds == 0 && found.proof != nil {
		return most
	}
	return max(found.rounds, 0)
}

// poseLoads makes the scene the question of Capacity, and reports whether a round
// takes anything.
func (a *Allocator) poseLoads(slot ledger.Slot, base []Load, each []*Claim) (s *scene, grows bool) {
	s, here := a.scene.reset(), a.site(slot)
	for _, load := range base {
		for _, m := range load.Claim.members {
			s.demand(m.part, here, load.Count, 0)
		}
	}
	for _, claim := range each {
		for _, m := range claim.members {
			s.demand(m.part, here, 0, 1)
			grows = true
		}
	}
	return s, grows
}

// An outcome says how many rounds of the scene's demands can be served beside
// their fixed part.
type outcome struct {
	rounds int    // -1 if no number that was asked for can
	proof  *proof // nil with -1
	proved bool   // that no more can
}

func (o outcome) answer() budget.Answer {
	switch {
	case o.proof != nil:
		return budget.Yes
	case o.proved:
		return budget.No
	default:
		return budget.Unknown
	}
}

// decide finds the most rounds, from least to most, that the staged scene serves.
func (a *Allocator) decide(least, most int) outcome {
	s := &a.scene
	if most = s.bound(most); most < least {
		return outcome{rounds: -1, proved: true}
	}
	found := outcome{rounds: -1}
	if rounds := s.attempt(most, a.meter); rounds >= least {
		found = outcome{rounds, a.keep(s.proof()), rounds == most}
	}
	if found.proved {
		return found
	}
	s.undo(0)
	return a.search(found, max(least, found.rounds+1), most)
}
