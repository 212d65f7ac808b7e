package problem

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A Problem is a group on a snapshot, with a tentative placement that starts
// out empty. It is for one goroutine and one decision.
type Problem struct {
	*Group
	// Table is the snapshot's, less the room that nominated pods hold.
	Table     *ledger.Table
	Cluster   *ledger.Domain
	Resources []*ledger.Resource
	Shapes    []Shape

	// The rules that tie the group's own pods to each other. What other pods
	// and the nodes allow is in each shape's tests.
	Exclusions []*Exclusion
	Affinities []*Affinity
	Spreads    []*Spread
	Limits     []*Limit
	// Devices is nil if no pod needs any.
	Devices *Devices

	Placement

	snap     *snapshot.Snapshot
	store    *store
	meter    *budget.Meter
	nominees []resident
	viewer   viewer
}

// A Shape is a set of pods that no rule can tell apart, with the rules that
// apply to it.
type Shape struct {
	prototype
	// Restricted is set if some test may keep the shape off a node.
	Restricted bool

	needs []need
	// claiming is set if it needs devices.
	claiming bool
	// tests do not depend on the placement, so verdicts keeps their outcome.
	tests    []test
	verdicts []verdict // by slot; made once many nodes have been tested
	tested   int
	// nodeRules are the exclusions that only ever concern one node at a time.
	nodeRules   []*Exclusion
	couplings   []coupling
	preferences []preference
	// selectedBy are the terms of running pods that select it.
	selectedBy []*ledger.HeldTerm[snapshot.Node, snapshot.Pod]
	// counters are told of each pod of this shape that is placed.
	counters []*counter
}

// A need is a request that is not zero.
type need struct {
	column  *ledger.Resource
	index   int
	amount  int64
	divisor wide.Divisor // of amount
}

// Options are the caller's additions to the rules.
type Options struct {
	// Filter, if not nil, says whether a shape may go on a node. Of the pod's
	// labels it reads only FilterLabels.
	Filter       func(*snapshot.Pod, *snapshot.Node) bool
	FilterLabels []string
	// Enforced are the unsupported constraints that are no error.
	Enforced []string
	// Unordered leaves out required affinity and hard spread.
	Unordered bool
	// Allocator has the caller's preference or delegate, if any.
	Allocator allocate.Options
	// Meter is that of the decision.
	Meter *budget.Meter
	// Scratch is reused from one problem to the next; see [Problem.Release].
	Scratch *Scratch
}

// Compile returns the problem of placing g on snap. Its cost does not depend on the
// number of nodes or pods, but for a term that no running pod has, which visits the pods
// that it may select. If the meter's context ends meanwhile the rules are incomplete, and
// nothing may be placed by them.
func (g *Group) Compile(snap *snapshot.Snapshot, options Options) (*Problem, error) {
	s := ledger.Read(snap)
	p := &Problem{Table: &s.Table, snap: snap, store: s, meter: options.Meter, nominees: g.nominees(s)}
	var err error
	if p.Group, err = g.in(snap, p.nominees, options.FilterLabels); err != nil {
		return nil, err
	}
	if err := p.checkSupport(options.Enforced); err != nil {
		return nil, err
	}
	if p.Root == nil {
		return p, nil
	}
	if len(p.nominees) > 0 {
		holds := make([]ledger.Hold, len(p.nominees))
		for i, n := range p.nominees {
			holds[i] = ledger.Hold{Slot: n.Slot, Requests: n.Pod.Requests, Draws: n.Pod.Draws}
		}
		p.Table = p.Table.Holding(holds)
	}
	p.Cluster = p.Table.Cluster()
	if err := p.checkPins(); err != nil {
		return nil, err
	}
	p.Placement = newPlacement(p, options.Scratch)
	p.compileRequests()
	p.compileAdmission(options.Filter)
	p.compileExclusions()
	if !options.Unordered {
		p.compileAffinities()
		p.compileSpreads()
	}
	p.compileLimits()
	p.compileClaimUse()
	p.compilePreferences()
	if err := p.compileDevices(options.Allocator, options.Meter); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Problem) checkSupport(enforced []string) error {
	for _, u := range p.Unsupported {
		if !slices.Contains(enforced, u.Constraint) {
			return &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: p.Object("pod", u.Pod),
				Detail: fmt.Sprintf("the constraint %q is not supported", u.Constraint),
			}
		}
	}
	return nil
}

// checkPins makes sure that the bound members of each unit name one domain.
func (p *Problem) checkPins() error {
	for _, u := range p.Units {
		for _, key := range u.Required {
			column := p.Table.Column(key)
			for _, slot := range u.Bound {
				var detail string
				switch label := column.Of(slot); {
				case label == ledger.NoLabel:
					detail = fmt.Sprintf("a member is bound to the node %q, which is gone or has no %q", p.Table.Name(slot), key)
				case label != column.Of(u.Bound[0]):
					detail = fmt.Sprintf("members are bound in two domains of %q, on the nodes %q and %q", key, p.Table.Name(u.Bound[0]), p.Table.Name(slot))
				default:
					continue
				}
				return &snapshot.Error{Code: snapshot.ErrInvalid, Object: p.Object("group", u.Group), Detail: detail}
			}
		}
	}
	return nil
}

func (p *Problem) compileRequests() {
	p.Resources = make([]*ledger.Resource, len(p.resources))
	for r, name := range p.resources {
		p.Resources[r] = p.Table.Resource(name)
	}
	p.Shapes = make([]Shape, len(p.shapes))
	for i, proto := range p.shapes {
		needs := make([]need, 0, len(proto.Requests))
		for r, amount := range proto.Requests {
			if amount > 0 {
				needs = append(needs, need{p.Resources[r], r, amount, wide.NewDivisor(amount)})
			}
		}
		// Accelerators run out first, so testing them first ends most tests early.
		slices.SortStableFunc(needs, func(a, b need) int { return order(!a.column.Accelerator()) - order(!b.column.Accelerator()) })
		p.Shapes[i] = Shape{prototype: proto, needs: needs, selectedBy: p.store.TermsSelecting(proto.Pod)}
	}
}

func order(later bool) int {
	if later {
		return 1
	}
	return 0
}

// Claiming reports whether the shape needs devices.
func (s *Shape) Claiming() bool { return s.claiming }

// Node returns the node in a slot.
func (p *Problem) Node(slot ledger.Slot) *snapshot.Node { return p.store.Node(slot) }

// LeastRoom returns the room below which no node holds a pod of the shape.
func (p *Problem) LeastRoom(shape int) ledger.Room {
	return p.Table.RoomOf(ledger.Taken{Resources: p.Resources, Amounts: p.Shapes[shape].Requests}.Of)
}

// A ShapeSet says of each shape whether it is in the set.
type ShapeSet []bool

func (p *Problem) shapesWhere(in func(*Shape) bool) ShapeSet {
	set := make(ShapeSet, len(p.Shapes))
	for i := range set {
		set[i] = in(&p.Shapes[i])
	}
	return set
}

// Covers reports whether s has every shape of other.
func (s ShapeSet) Covers(other ShapeSet) bool {
	for shape, in := range other {
		if in && !s[shape] {
			return false
		}
	}
	return true
}

func (s ShapeSet) empty() bool { return !slices.Contains(s, true) }

func (p *Problem) each(set ShapeSet, do func(shape int, s *Shape)) {
	for i, in := range set {
		if in {
			do(i, &p.Shapes[i])
		}
	}
}

// An owned is a rule with the shapes that have it. The first of them has it at index.
type owned[T any] struct {
	rule   T
	owners ShapeSet
	pod    *snapshot.Pod
	index  int
}

// distinct gathers the rules of all shapes, in order, and merges equal ones.
func distinct[T any](p *Problem, rulesOf func(*Shape) []T) (all []owned[T]) {
	var numbers fingerprint.Numbering[T]
	for shape := range p.Shapes {
		rules := rulesOf(&p.Shapes[shape])
		for index := range rules {
			i := numbers.Of(&rules[index])
			if i == len(all) {
				all = append(all, owned[T]{rules[index], make(ShapeSet, len(p.Shapes)), p.Shapes[shape].Pod, index})
			}
			all[i].owners[shape] = true
		}
	}
	return all
}
