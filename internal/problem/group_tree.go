package problem

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Unit is a node of the tree: a group, a subgroup, a segment, an exclusive set or
// the pods beside such sets. Either it gains no pod, or it reaches its quorum within one
// domain. Every unit has enough pending pods to do so; the others are left out of the tree.
type Unit struct {
	ID     int
	Parent *Unit
	Group  string // its name, or that of the group which it is part of
	// FirstRank is where a segment begins, and -1 for any other unit.
	FirstRank int
	// Set is nil unless it is an exclusive set. HasSets is true of those and all units above them.
	Set     *ExclusiveSet
	HasSets bool

	// A unit has Lots or Runs. The units of a run are twins: exchanging two of
	// them changes nothing but the names of the pods.
	Lots []*Lot
	Runs [][]*Unit

	// Quorum is how many more pods it needs, or how much more Weight of children.
	Quorum int
	// Weight is what it adds to its parent's quorum by reaching its own. It is
	// zero if it is optional, or bound members have done that already.
	Weight int
	// Counts says what Quorum counts.
	Counts Noun
	// Size is the number of its pending pods, and Least a lower bound on the
	// number that reach the quorum.
	Size, Least int
	// Demand is Size by shape.
	Demand []Demand

	// Required and Preferred are the label keys that name a domain, or none.
	Required, Preferred []string
	Balanced            bool
	// Levels are the keys by which its pods are kept close, widest first.
	Levels []string

	// Bound has the node of each bound member, and Nominated the nodes that
	// pending members are nominated to.
	Bound     []ledger.Slot
	Nominated []string

	interchangeable bool // whether it can have a twin, if its children all can
}

// Contains reports whether other is u or below it.
func (u *Unit) Contains(other *Unit) bool {
	for other != nil && other != u {
		other = other.Parent
	}
	return other != nil
}

// A Noun is what a quorum counts.
type Noun string

// The things that a quorum counts.
const (
	Pods      Noun = "pod"
	Segments  Noun = "segment"
	Subgroups Noun = "subgroup"
)

// A Demand is a number of pods of one shape.
type Demand struct{ Shape, Count int }

// A Lot is the pods of one shape in one unit, in order of rank.
type Lot struct {
	ID    int
	Unit  *Unit
	Shape int
	Pods  []*snapshot.Pod
	// IDs are those of Pods, packed so that writing a plan need not visit each.
	IDs []ID
}

// An ID names a pod in a binding.
type ID struct{ Name, UID string }

// An Absence says why a group has nothing to place. It is zero if all its
// members are bound and reach the quorum.
type Absence struct {
	// Group has only Have of the Need members or subgroups that it needs.
	Group      string
	Need, Have int
	Counts     Noun
	// Gated is a member that would be placed but for its gates.
	Gated *snapshot.Pod
}

type treeBuilder struct {
	*Group
	pending map[*snapshot.PodGroup][]shaped
	bound   map[string][]resident
}

type shaped struct {
	pod   *snapshot.Pod
	shape int
	set   *ExclusiveSet
}

func (g *Group) buildTree(pending []member, shapeOf []int, in setting) error {
	b := treeBuilder{g, map[*snapshot.PodGroup][]shaped{}, in.bound}
	for i, m := range pending {
		b.pending[m.leaf] = append(b.pending[m.leaf], shaped{m.pod, shapeOf[i], m.set})
		if shapeOf[i] == gated && g.Absence.Gated == nil {
			g.Absence.Gated = m.pod
		}
	}
	root, err := b.unit(g.Source, nil)
	if err != nil {
		return err
	}
	if root.Quorum == 0 {
		g.Absence = Absence{Gated: g.Absence.Gated}
	}
	if root.Size > 0 {
		g.Root = root
		g.number(root)
	}
	return nil
}

func (b *treeBuilder) unit(g *snapshot.PodGroup, levels []string) (*Unit, error) {
	t := g.Topology
	if len(t.Levels) == 0 {
		t.Levels = levels
	}
	u := newUnit(g.Name, t, t.Required)
	u.Quorum, u.Weight, u.Preferred, u.Balanced = max(g.MinCount, 1), 1, t.Path(t.Preferred), t.Balanced
	if t.Preferred != "" && !slices.Contains(t.Levels, t.Preferred) {
		u.Levels = slices.Concat(u.Preferred, t.Levels)
	}

	var children []*Unit
	byName := func(x, y *snapshot.PodGroup) int { return strings.Compare(x.Name, y.Name) }
	for _, sub := range slices.SortedFunc(slices.Values(g.Subgroups), byName) {
		absence := b.Absence
		child, err := b.unit(sub, t.Levels)
		if err != nil {
			return nil, err
		}
		u.Counts, u.Bound, children = Subgroups, append(u.Bound, child.Bound...), append(children, child)
		if sub.Optional {
			child.Weight, b.Absence = 0, absence
		} else {
			u.Quorum -= 1 - child.Weight
		}
	}
	if len(g.Subgroups) == 0 {
		pending, bound := b.pending[g], b.bound[g.Name]
		if i := slices.IndexFunc(bound, func(r resident) bool { return r.Pod.Rank == nil }); i >= 0 && len(t.Segments) > 0 {
			return nil, b.podError(bound[i].Pod.Name, "Rank", "is needed in a group with segments")
		}
		slices.SortFunc(pending, func(x, y shaped) int { return ByRank(x.pod, y.pod) })
		u.Quorum -= len(bound)
		if slices.ContainsFunc(pending, func(p shaped) bool { return p.set != nil }) {
			children = u.divideIntoSets(t, pending, bound)
		} else {
			children = u.populate(t, t.Segments, pending, bound)
		}
	}
	if u.Quorum <= 0 {
		u.Quorum, u.Weight = 0, 0
	}
	need := max(g.MinCount, 1)
	if short := u.adopt(children); short > 0 && (b.Absence.Need == 0 || g == b.Source && short < need) {
		b.Absence.Group, b.Absence.Need, b.Absence.Have, b.Absence.Counts = g.Name, need, need-short, u.Counts
	}
	return u, nil
}

func newUnit(group string, t snapshot.Topology, key string) *Unit {
	return &Unit{Group: group, FirstRank: -1, Counts: Pods, Required: t.Path(key), Levels: t.Levels}
}

// ByRank orders pods by rank, and those without one after them by name. A
// shorter name comes first, so that worker-9 is before worker-10.
func ByRank(a, b *snapshot.Pod) int {
	rank := func(p *snapshot.Pod) int {
		if p.Rank == nil {
			return math.MaxInt
		}
		return *p.Rank
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
}

// populate gives u its pods: as lots if there are no segments to cut, and
// otherwise as the children that it returns.
func (u *Unit) populate(t snapshot.Topology, segments []snapshot.Segment, pending []shaped, bound []resident) (children []*Unit) {
	for _, r := range bound {
		u.Bound = append(u.Bound, r.Slot)
	}
	if len(segments) == 0 {
		u.makeLots(pending)
		return nil
	}
	size := segments[0].Size
	boundIn := map[int][]resident{}
	for _, r := range bound {
		boundIn[*r.Pod.Rank/size] = append(boundIn[*r.Pod.Rank/size], r)
	}
	for len(pending) > 0 {
		number, n := *pending[0].pod.Rank/size, 1
		for n < len(pending) && *pending[n].pod.Rank/size == number {
			n++
		}
		child := newUnit(u.Group, t, segments[0].Key)
		child.FirstRank, child.Quorum, child.Weight = number*size, n, n
		child.adopt(child.populate(t, segments[1:], pending[:n], boundIn[number]))
		children, pending = append(children, child), pending[n:]
	}
	return children
}

func (u *Unit) makeLots(pending []shaped) {
	var lot *Lot // that of the pod before
	for _, p := range pending {
		if p.shape == gated {
			continue
		}
		if lot == nil || lot.Shape != p.shape {
			at, known := slices.BinarySearchFunc(u.Lots, p.shape, func(l *Lot, shape int) int { return l.Shape - shape })
			if !known {
				u.Lots = slices.Insert(u.Lots, at, &Lot{Unit: u, Shape: p.shape})
			}
			lot = u.Lots[at]
		}
		lot.Pods = append(lot.Pods, p.pod)
		if p.pod.NominatedNode != "" {
			u.Nominated = append(u.Nominated, p.pod.NominatedNode)
		}
	}
}

// adopt completes u, given its lots or children. It returns how far they are
// from the quorum, and if that is more than zero leaves u without pods.
func (u *Unit) adopt(children []*Unit) (short int) {
	children = slices.DeleteFunc(children, func(c *Unit) bool { return c.Size == 0 })
	var demand []Demand
	var weight int
	for _, lot := range u.Lots {
		demand, weight = append(demand, Demand{lot.Shape, len(lot.Pods)}), weight+len(lot.Pods)
	}
	for _, child := range children {
		child.Parent, u.Nominated = u, append(u.Nominated, child.Nominated...)
		u.HasSets = u.HasSets || child.HasSets
		demand, weight = append(demand, child.Demand...), weight+child.Weight
	}
	if weight < u.Quorum {
		return u.Quorum - weight
	}
	slices.SortFunc(demand, func(a, b Demand) int { return a.Shape - b.Shape })
	u.Demand = demand[:0]
	for _, d := range demand {
		if last := len(u.Demand) - 1; last >= 0 && u.Demand[last].Shape == d.Shape {
			u.Demand[last].Count += d.Count
		} else {
			u.Demand = append(u.Demand, d)
		}
		u.Size += d.Count
	}
	u.Least = u.least(children)

	// Twins' children can be dealt out again in equal numbers, but not in equal
	// weights, unless all of them are needed.
	dealable := u.evenWeights(children) || weight == u.Quorum
	u.Runs = runsOf(children)
	if dealable && len(u.Bound)+len(u.Nominated)+len(u.Preferred) == 0 {
		u.interchangeable = true
	}
	return 0
}

func (u *Unit) least(children []*Unit) (pods int) {
	if u.Counts == Pods {
		return u.Quorum
	}
	var leasts []int
	for _, child := range children {
		if child.Weight > 0 {
			leasts = append(leasts, child.Least)
		}
	}
	slices.Sort(leasts)
	for _, least := range leasts[:u.Quorum] {
		pods += least
	}
	return pods
}

// evenWeights reports whether the children weigh the same and are no sets. If they are
// segments, it makes the quorum count them and not their pods.
func (u *Unit) evenWeights(children []*Unit) bool {
	if slices.ContainsFunc(children, func(c *Unit) bool { return c.Weight != children[0].Weight || c.Set != nil }) {
		return false
	}
	if len(children) > 0 && u.Counts == Pods {
		size := children[0].Weight
		u.Quorum, u.Counts = (u.Quorum+size-1)/size, Segments
		u.Least = u.Quorum * size
		for _, child := range children {
			child.Weight = 1
		}
	}
	return true
}

// appendLikeness appends a key that is equal for twins. It returns false if u can have none.
func (u *Unit) appendLikeness(key []byte) (_ []byte, ok bool) {
	if !u.interchangeable {
		return key, false
	}
	key = fingerprint.Append(fingerprint.Append(fingerprint.Append(key, &u.Required), &u.Levels), &u.Demand)
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(ruleOf(u.Set))), uint64(u.Weight))
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(u.Quorum)), uint64(len(u.Runs)))
	for _, run := range u.Runs {
		key, ok = run[0].appendLikeness(binary.AppendUvarint(key, uint64(len(run))))
		if !ok {
			return key, false
		}
	}
	return key, true
}

// runsOf gathers twins. The runs with the least choice come first: those that need empty
// domains, then those with members bound, then those held to the narrowest domain, then the largest.
func runsOf(children []*Unit) (runs [][]*Unit) {
	index := map[string]int{}
	for _, child := range children {
		likeness, mayHaveTwins := child.appendLikeness(nil)
		if i, ok := index[string(likeness)]; ok && mayHaveTwins {
			runs[i] = append(runs[i], child)
			continue
		}
		if mayHaveTwins {
			index[string(likeness)] = len(runs)
		}
		runs = append(runs, []*Unit{child})
	}
	slices.SortStableFunc(runs, func(x, y []*Unit) int {
		a, b := x[0], y[0]
		return cmp.Or(oneIf(b.HasSets)-oneIf(a.HasSets), min(len(b.Bound), 1)-min(len(a.Bound), 1), len(b.Required)-len(a.Required), b.Size-a.Size)
	})
	return runs
}

func (g *Group) number(u *Unit) {
	u.ID, g.Units = len(g.Units), append(g.Units, u)
	for _, lot := range u.Lots {
		lot.ID, g.Lots = len(g.Lots), append(g.Lots, lot)
		g.prototypes[lot.Shape].Count += len(lot.Pods)
		lot.IDs = IDsOf(lot.Pods)
	}
	for _, run := range u.Runs {
		for _, child := range run {
			g.number(child)
		}
	}
}

// IDsOf returns the ID of each pod.
func IDsOf(pods []*snapshot.Pod) []ID {
	ids := make([]ID, len(pods))
	for i, pod := range pods {
		ids[i] = ID{pod.Name, pod.UID}
	}
	return ids
}
