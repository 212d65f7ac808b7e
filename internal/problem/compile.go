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

// Options are the caller's additions to the rules.
type Options struct {
	// Filter, if not nil, says whether a shape may go on a node. Of the pod's
	// labels it reads only FilterLabels.
	Filter       func(*snapshot.Pod, *snapshot.Node) bool
	FilterLabels []string
	// Enforced are the unsupported constraints that are no error.
	Enforced []string
	// Unordered leaves out the rules that count pods: required affinity and spread.
	Unordered bool
	// Allocator has the caller's preference or delegate, if any.
	Allocator allocate.Options
	// Meter is that of the decision.
	Meter *budget.Meter
	// Scratch is reused from one problem to the next; see [Placement.Release].
	Scratch *Scratch
}

// A compiler fills in a Problem. It has what the rules share: ways to find shapes and
// running pods, and to give shapes their tests, couplings and preferences.
type compiler struct {
	*Problem
	filter func(*snapshot.Pod, *snapshot.Node) bool
	meter  *budget.Meter
	// fixed is set while a rule is compiled whose tests no eviction can change.
	fixed bool
	// unordered leaves out all that an eviction can break.
	unordered bool
}

// Compile returns the problem of placing g on snap. Its cost does not depend on the
// number of nodes or pods, but for a term that no running pod has, which visits the pods
// that it may select. If the meter's context ends meanwhile the rules are incomplete, and
// nothing may be placed by them.
func (g *Group) Compile(snap *snapshot.Snapshot, options Options) (*Problem, error) {
	s := ledger.Read(snap)
	nominees := g.nominees(s)
	g, err := g.in(snap, nominees, &options)
	if err != nil {
		return nil, err
	}
	if err := g.checkSupport(options.Enforced); err != nil {
		return nil, err
	}
	p := &Problem{Group: g, Table: &s.Table, snap: snap, store: s, nominees: nominees}
	if p.Root == nil {
		return p, nil
	}
	p.Table = withoutRoomOf(p.Table, nominees)
	p.Cluster = p.Table.Cluster()
	c := &compiler{Problem: p, filter: options.Filter, meter: options.Meter, unordered: options.Unordered}
	if err := c.checkPins(); err != nil {
		return nil, err
	}
	if err := p.checkFloor(options.Enforced); err != nil {
		return nil, err
	}
	c.compileRequests()
	p.Placement = newPlacement(p, options.Scratch)
	c.compileRules()
	if err := compileDevices(c, options.Allocator); err != nil {
		return nil, err
	}
	return p, nil
}

func withoutRoomOf(t *ledger.Table, nominees []resident) *ledger.Table {
	if len(nominees) == 0 {
		return t
	}
	holds := make([]ledger.Hold, len(nominees))
	for i, n := range nominees {
		holds[i] = ledger.Hold{Slot: n.Slot, Requests: n.Pod.Requests, Draws: n.Pod.Draws}
	}
	return t.Holding(holds)
}

func (g *Group) checkSupport(enforced []string) error {
	for _, u := range g.Unsupported {
		if !slices.Contains(enforced, u.Constraint) {
			return &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: g.Object("pod", u.Pod),
				Detail: fmt.Sprintf("the constraint %q is not supported", u.Constraint),
			}
		}
	}
	return nil
}

// checkPins makes sure that the bound members of each unit name one domain.
func (c *compiler) checkPins() error {
	for _, u := range c.Units {
		for _, key := range u.Required {
			column := c.Table.Column(key)
			for _, slot := range u.Bound {
				var detail string
				switch label := column.Of(slot); {
				case label == ledger.NoLabel:
					detail = fmt.Sprintf("a member is bound to the node %q, which is gone or has no %q", c.Table.Name(slot), key)
				case label != column.Of(u.Bound[0]):
					detail = fmt.Sprintf("members are bound in two domains of %q, on the nodes %q and %q", key, c.Table.Name(u.Bound[0]), c.Table.Name(slot))
				default:
					continue
				}
				return &snapshot.Error{Code: snapshot.ErrInvalid, Object: c.Object("group", u.Group), Detail: detail}
			}
		}
	}
	return nil
}

func (c *compiler) compileRequests() {
	c.Resources = make([]*ledger.Resource, len(c.resourceNames))
	for r, name := range c.resourceNames {
		c.Resources[r] = c.Table.Resource(name)
	}
	c.Shapes = make([]Shape, len(c.prototypes))
	for i, proto := range c.prototypes {
		needs := make([]need, 0, len(proto.Requests))
		for r, amount := range proto.Requests {
			if amount > 0 {
				needs = append(needs, need{c.Resources[r], r, amount, wide.NewDivisor(amount)})
			}
		}
		// Accelerators run out first, so testing them first ends most tests early.
		slices.SortStableFunc(needs, func(a, b need) int { return oneIf(!a.column.Accelerator()) - oneIf(!b.column.Accelerator()) })
		c.Shapes[i] = Shape{prototype: proto, needs: needs, selectedBy: c.store.TermsSelecting(proto.Pod)}
	}
}

func (c *compiler) compileRules() {
	for i := range rules {
		if r := &rules[i]; r.counts == nil || !c.unordered {
			c.fixed = r.conflicts == nil && r.counts == nil
			r.compile(c)
		}
	}
}

// require gives a shape a test.
func (c *compiler) require(s *Shape, reason Reason, passes predicate) {
	s.tests, s.Restricted = append(s.tests, test{Reason: reason, passes: passes, fixed: c.fixed}), true
}

// requireOf gives some shapes a test.
func (c *compiler) requireOf(shapes ShapeSet, reason Reason, passes predicate) {
	c.each(shapes, func(_ int, s *Shape) { c.require(s, reason, passes) })
}

// couple gives the owners a rule that watches the given shapes, and reports
// whether there are any. If not, the rule is only a test.
func (c *compiler) couple(reason Reason, owners, watched ShapeSet, partitions []Partition, allows func(int, ledger.Slot) bool) bool {
	c.each(owners, func(shape int, s *Shape) {
		passes := func(slot ledger.Slot) bool { return allows(shape, slot) }
		if watched.empty() {
			c.require(s, reason, passes)
		} else {
			s.couplings = append(s.couplings, coupling{reason, partitions, passes})
		}
	})
	return !watched.empty()
}

func (c *compiler) shapesWhere(in func(*Shape) bool) ShapeSet {
	set := make(ShapeSet, len(c.Shapes))
	for i := range set {
		set[i] = in(&c.Shapes[i])
	}
	return set
}

func (c *compiler) shapesMatching(matches func(*snapshot.Pod) bool) ShapeSet {
	return c.shapesWhere(func(s *Shape) bool { return matches(s.Pod) })
}

func (c *compiler) each(set ShapeSet, do func(shape int, s *Shape)) {
	for i, in := range set {
		if in {
			do(i, &c.Shapes[i])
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
func distinct[T any](c *compiler, rulesOf func(*Shape) []T) (all []owned[T]) {
	var numbers fingerprint.Numbering[T]
	for shape := range c.Shapes {
		own := rulesOf(&c.Shapes[shape])
		for index := range own {
			i := numbers.Of(&own[index])
			if i == len(all) {
				all = append(all, owned[T]{own[index], make(ShapeSet, len(c.Shapes)), c.Shapes[shape].Pod, index})
			}
			all[i].owners[shape] = true
		}
	}
	return all
}
