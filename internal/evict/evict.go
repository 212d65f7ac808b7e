// Package evict finds the cheapest running pods whose eviction lets a group reach
// its quorum.
//
// It works one priority tier at a time (tiers.go), and within a tier one domain at
// a time (area.go). Each gets a lower bound: the cheapest way to make room for 1,
// 2, … pods on each node (cover.go), combined by dynamic programming (curve.go),
// with the price of a unit shared out among its nodes. For one shape and independent
// victims that is the answer. Otherwise heuristics find victims (heuristics.go),
// and an integer program closes the gap or narrows it (exact.go).
package evict

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// Options are the caller's hooks, each of which may be nil, and its choices.
type Options struct {
	Allows  func(unit []*snapshot.Pod) bool
	Cost    func(unit []*snapshot.Pod) uint32 // if set, all victims are in one tier
	Movable func(unit []*snapshot.Pod) bool
	// HardBudgets forbids any violation.
	HardBudgets bool
}

// An Outcome is what Select found.
type Outcome struct {
	// Idle is set if the group has no pod to place.
	Idle bool
	// Answer says whether the group can start, with victims or without.
	Answer budget.Answer
	// Plan, after Yes, is all of the decision. No pod that it waits for can be
	// spared from it. Price is that of its victims.
	Plan  snapshot.Plan
	Units []Unit
	Price Price
	// Bound is at most the price of any victims that would do. BoundPriority is
	// the priority of its tier.
	Bound         Price
	BoundPriority int32
	// For has, for each victim, the pods that it was in the way of.
	For map[*snapshot.Pod][]string
}

// Least reports whether no victims cost less than those of o.
func (o *Outcome) Least() bool { return !o.Bound.cheaper(&o.Price) }

// A Request is a group that is to start on a snapshot.
type Request struct {
	Engine *solve.Engine
	Meter  *budget.Meter
	Memory *Memory
	Snap   *snapshot.Snapshot
	Group  *solve.Prepared
	// Complete returns the plan with the most pods on a snapshot where the quorum
	// fits, or false if it finds none.
	Complete func(*snapshot.Snapshot) (snapshot.Plan, bool, error)
}

// A selector is the state of one decision. Its problem is the group on base.
type selector struct {
	*solve.Search
	*Memory
	request Request
	options Options
	meter   *budget.Meter
	err     error // the first from a search, after which the others find nothing

	base    *snapshot.Snapshot // without the pods that are terminating
	leavers []*Unit            // those pods
	domains []*ledger.Domain

	// roomOnly is set if running pods matter only for their room, and simple if the
	// group is also a single lot, so that a quote is a placement.
	roomOnly, simple bool
	mostOnNode       []int          // by shape
	shapeOf          map[string]int // by pod; nil until needed

	// ties, if not nil, are the devices with every possible victim gone.
	ties *problem.Devices

	budgets budgetIndex
	extras  map[string]map[*snapshot.Pod]bool // by group

	// ceilings has the highest priority of each tier but the first, which is empty.
	ceilings []int32
	lowest   int32 // of any victim
	tierState
	best *choice

	scratch struct {
		pods        []*snapshot.Pod
		frees, room []int64
		pattern     []int // all zero between uses
		losses      []int
		cover       coverSearch
	}
}

// A choice is some victims that are enough.
type choice struct {
	units  []*Unit
	price  Price
	domain *ledger.Domain
	// witness reaches the quorum once they are gone. A simple group may have none.
	witness snapshot.Plan
	loads   loads
}

// Select chooses the victims, if any, for which the group starts.
func Select(request Request, options Options) (Outcome, error) {
	s := &selector{Memory: request.Memory, request: request, options: options, meter: request.Meter}
	search, err := s.open()
	if err != nil || search.Root == nil {
		return Outcome{Idle: true}, err
	}
	s.Search = search
	if s.domains, err = search.Domains(); err != nil {
		return Outcome{}, err
	}
	s.prepare()
	outcome := s.finish(s.climb())
	if err = cmp.Or(s.err, search.Devices.Failure()); err == nil && s.meter.Cancelled() {
		err = s.meter.Err()
	}
	search.Close()
	s.release()
	return outcome, err
}

// open takes away the terminating pods, which cost nothing. Those that the group
// needs stay, as its own count for its quorum while they are there.
func (s *selector) open() (*solve.Search, error) {
	s.base = s.request.Snap
	search, err := s.request.Engine.Open(s.base, s.request.Group, s.meter)
	if err != nil {
		return nil, err
	}
	s.Search, s.request.Group = search, search.Prepared()
	for t := range ledger.Read(s.base).Tagged(ledger.Leaver, "") {
		if !search.Needs(t.Pod) {
			s.leavers = append(s.leavers, &Unit{Pods: []*snapshot.Pod{t.Pod}, meddles: s.meddles(t.Pod)})
		}
	}
	if len(s.leavers) == 0 {
		return search, nil
	}
	search.Close()
	s.base = s.without(s.leavers)
	return s.request.Engine.Open(s.base, s.request.Group, s.meter)
}

func (s *selector) prepare() {
	s.roomOnly = s.RoomOnly()
	s.simple = s.roomOnly && len(s.Root.Lots) == 1 && !s.Shapes[s.Root.Lots[0].Shape].Coupled()
	for shape := range s.Shapes {
		s.mostOnNode = append(s.mostOnNode, s.MostOnNode(shape))
	}
	if s.extras = map[string]map[*snapshot.Pod]bool{}; s.units == nil {
		s.units = map[*snapshot.Pod]*Unit{}
	}
	s.budgets = budgetIndex{s.base, map[string]*namespaceBudgets{}}
	s.scratch.pattern = make([]int, len(s.Shapes))
	s.findTiers()
	s.findTies()
}

// without returns a fork of base from which the units are gone, or only some of them
// if the context ends meanwhile.
func (s *selector) without(units []*Unit) *snapshot.Snapshot {
	fork := s.base.Fork()
	for _, u := range units {
		for _, pod := range u.Pods {
			fork.Release(pod.Namespace, pod.Name)
		}
		if !s.meter.Tick(releaseSteps * len(u.Pods)) {
			break
		}
	}
	return fork
}

// releaseSteps is about what it takes to remove a pod from a snapshot.
const releaseSteps = 600

// start looks for a placement of the quorum in d, on a fork of base.
func (s *selector) start(fork *snapshot.Snapshot, d *ledger.Domain) (witness snapshot.Plan, answer budget.Answer) {
	s.on(fork, s.request.Engine.Open, func(search *solve.Search) {
		witness, answer = startIn(search, d)
	})
	return witness, answer
}

func startIn(search *solve.Search, d *ledger.Domain) (snapshot.Plan, budget.Answer) {
	answer := search.Start(d.In(search.Table))
	if answer != budget.Yes {
		return snapshot.Plan{}, answer
	}
	if witness, ok := search.Plan(); ok {
		return witness, answer
	}
	return snapshot.Plan{}, budget.Unknown
}

type opener func(*snapshot.Snapshot, *solve.Prepared, *budget.Meter) (*solve.Search, error)

// on calls use with a search on a fork of base, unless that fails or the context
// has ended.
func (s *selector) on(fork *snapshot.Snapshot, open opener, use func(*solve.Search)) {
	if s.err != nil || s.meter.Err() != nil {
		return
	}
	var search *solve.Search
	if search, s.err = open(fork, s.request.Group, s.meter); s.err != nil {
		return
	}
	if s.meter.Err() == nil {
		use(search)
	}
	s.err = cmp.Or(s.err, search.Devices.Failure())
	search.Close()
}

// offer spares what it can of a choice, and makes it the best if it then is.
func (s *selector) offer(c choice, loads loads) {
	c.units, c.loads = s.spare(s.base, c.witness, loads, c.units, nil), loads
	c.price = s.priceOf(c.units)
	if (s.best == nil || c.price.less(&s.best.price)) && (c.price[Violations] == 0 || !s.options.HardBudgets) {
		s.best = &c
	}
}

// finish lets the extra pods take what room is left.
func (s *selector) finish(bound Price) Outcome {
	if s.best == nil || s.err != nil || s.meter.Cancelled() {
		if s.meter.Err() != nil || bound.possible() && (bound[Violations] == 0 || !s.options.HardBudgets) {
			return Outcome{Answer: budget.Unknown}
		}
		return Outcome{Answer: budget.No}
	}
	// A plan is owed even after the deadline, and what is left to do takes no search.
	s.meter = s.meter.Overtime()
	fork := s.without(s.best.units)
	plan, found, err := s.request.Complete(fork)
	if s.err = err; !found {
		if plan = s.best.witness; plan.Group == nil {
			plan, _ = s.start(fork, s.best.domain)
		}
	}
	if s.err != nil {
		return Outcome{}
	}
	// Victims first, so that none is spared on the strength of a pod that is leaving.
	l := s.loadsOf(plan)
	victims := s.spare(s.base, plan, l, s.best.units, nil)
	needed := slices.Concat(victims, s.spare(s.request.Snap, plan, l, s.leavers, victims))
	if s.best.price.less(&bound) { // the bound may be only for choices that are better
		bound = s.best.price
	}
	o := Outcome{Answer: budget.Yes, Bound: bound, BoundPriority: s.ceilings[bound[Tier]]}
	o.Plan, o.For = withEvictions(plan, needed), s.beneficiaries(plan, victims)
	o.Price = s.priceOf(victims)
	for _, u := range victims {
		o.Units = append(o.Units, Unit{Pods: slices.Clone(u.Pods), Priority: u.Priority}) // u is in s.Memory
	}
	return o
}

func (u *Unit) leaving() bool { return u.Pods[0].Terminating }
