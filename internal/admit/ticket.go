package admit

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A Ticket is what a waiting group asks of its queue, in a view that many groups share. It holds
// until the queues, the flavors or the group's own pods change.
type Ticket struct {
	// Demands has the least that its quorum takes in each combination of flavors, in the queue's
	// order. It is empty if no use of the queues would admit it.
	Demands [][]forest.Amount
	// Idle is set if it has no pod that could be placed.
	Idle bool
	// Extras is set if it has its quorum, and Nominated if it holds room and quota while it waits for victims.
	Extras, Nominated bool

	mayEvict bool
	request  *request
	options  []*option
}

// NewTicket returns that of a group in a queue. One that cannot be judged is Idle, and its turn reports why.
func NewTicket(view *forest.View, snap *snapshot.Snapshot, group *gang.Prepared) *Ticket {
	r, err := newRequest(view, snap, group)
	if err != nil {
		return &Ticket{Idle: true}
	}
	t := &Ticket{Idle: r.tree.Root == nil, request: r}
	if !t.Idle {
		t.Extras, t.Nominated = r.hasQuorum(), len(r.nominees()) > 0
	}
	if r.node != nil && r.barred == "" {
		t.options, _ = r.options()
		t.mayEvict = r.mayEvict()
	}
	for _, o := range t.options {
		t.Demands = append(t.Demands, o.demand(least))
	}
	r.snap = nil // which would keep an old state of the cluster in memory
	return t
}

// Starts reports whether the group is yet to have a plan for its quorum, and could be given one.
// Only such a group keeps those behind it in a strict queue waiting.
func (t *Ticket) Starts() bool { return !t.Idle && !t.Extras && !t.Nominated }

// Confined returns the group with the flavors of one of its Demands.
func (t *Ticket) Confined(demand int) (*gang.Prepared, error) {
	return t.request.confined(t.options[demand])
}

// Quorum is Confined, for plans of no more pods than a quorum can take.
func (t *Ticket) Quorum(demand int) (*gang.Prepared, error) {
	d := &decision{request: t.request, terms: &Terms{QuorumOnly: true}}
	var allowances []problem.Allowance
	if most := d.mostPods(); most > 0 {
		allowances = append(allowances, podsAllowance(most))
	}
	group, err := d.within(t.options[demand], allowances)
	return (*gang.Prepared)(group), err
}

// DemandOf is the inverse of Quorum, also for a group that an earlier ticket has returned. It is -1
// if the queue no longer has those flavors as they were.
func (t *Ticket) DemandOf(confined *gang.Prepared) int {
	for i := range t.options {
		if own, err := t.Confined(i); err == nil && reflect.DeepEqual(own.Group(), confined.Group()) {
			return i
		}
	}
	return -1
}

// Available reports whether a queue has all of a demand.
func Available(queue *forest.Node, demand []forest.Amount) bool {
	return !slices.ContainsFunc(demand, func(a forest.Amount) bool { return a.Value > queue.Available(a.ID) })
}

// Bid returns the group's, with the demand that it would take if every flavor had room.
func (t *Ticket) Bid(rank uint64) Bid {
	bid := Bid{Rank: rank, Extras: t.Extras}
	switch {
	case t.Nominated || len(t.Demands) == 0: // the former is charged already
	case len(t.Demands) == 1:
		bid.Demand = t.Demands[0]
	default:
		bid.Demand = t.likeliest()
	}
	return bid
}

func (t *Ticket) likeliest() []forest.Amount {
	node, prefers := t.request.node, t.request.queue.Prefers
	var best []forest.Amount
	var least standing
	for _, demand := range t.Demands {
		s := standing{distance: node.Depth() - cmp.Or(node.Lender(demand), node.Root()).Depth()}
		if !Available(node, demand) {
			s.disruption = preempts
		} else if s.distance == 0 || !prefers.LookPastBorrowing {
			return demand
		}
		if best == nil || s.compare(least, prefers) < 0 {
			best, least = demand, s
		}
	}
	return best
}
