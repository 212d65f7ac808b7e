// Package problem compiles a group and a snapshot into the form that searches
// work on.
//
// It does so in two stages. [Prepare] reads the group alone: it merges pods into
// shapes and builds the tree of quorums. [Group.Compile] adds a snapshot: it
// turns each shape's rules into tests of dense columns, and returns a [Problem]
// on which pods can be placed tentatively and taken back.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Group is a prepared PodGroup. It is never modified.
type Group struct {
	Source *snapshot.PodGroup
	// Root is nil if no pod can be placed for want of members; Absence says why.
	Root    *Unit
	Absence Absence
	Units   []*Unit // by ID
	Lots    []*Lot  // by ID
	// Unsupported has one pod for each constraint that the model cannot express.
	Unsupported []Unsupported

	listed    []member // in order of name
	byKey     []keyed  // the same, in order of key
	leaves    []*snapshot.PodGroup
	names     map[string]bool // of the group and its subgroups
	shapes    []prototype
	resources []string // all that the pods request, in order
	// varying are the label keys on which pods of one shape differ.
	varying map[string]bool
	// private are the exclusive volumes that were left out of the shapes because
	// only one member uses them.
	private []string
	// saysBound is set if a listed pod has a node, which the snapshot must confirm.
	saysBound bool
	// namesClaims is set if a listed pod has a claim that is not its own. ownSpecs are
	// those of the others.
	namesClaims bool
	ownSpecs    []*snapshot.ClaimSpec
	// keepers are the pods whose end could free a claim that a member is to use.
	keepers map[string]bool
	// frozen is set if the group is taken to apply to any snapshot as it is.
	frozen bool
}

// An Unsupported is a constraint and the first pod that has it.
type Unsupported struct{ Constraint, Pod string }

type member struct {
	pod    *snapshot.Pod // with its namespace, group and constraints filled in
	leaf   *snapshot.PodGroup
	claims []claim // of a pending member
}

type keyed struct {
	key ledger.Key
	pod *snapshot.Pod
}

// A setting is what a snapshot can change about the preparation of a group. The
// zero value changes nothing, and is right for most decisions.
type setting struct {
	bound   map[string][]resident // members, by the name of their group
	settled map[string]bool       // listed pods that are no longer pending
	// nominated has the node of each listed pod that the snapshot nominates anew.
	nominated map[string]string
	// Other pods' selectors and the caller's filter may tell members apart.
	selectors []podTest
	labels    []string
	contested map[string]bool // private volumes that other pods use
	// snap, if not nil, has the claims that members name, and their classes.
	snap *snapshot.Snapshot
}

type (
	store    = ledger.Store[snapshot.Node, snapshot.Pod]
	resident = ledger.Resident[snapshot.Pod]
	podTest  = func(*snapshot.Pod) bool
)

// Prepare validates and prepares a group, in O(n log n) for n pods.
func Prepare(source *snapshot.PodGroup) (*Group, error) {
	if err := source.Validate(); err != nil {
		return nil, err
	}
	g := &Group{Source: source, names: map[string]bool{}}
	g.list(source, new(snapshot.Constraints))
	slices.SortFunc(g.listed, func(a, b member) int { return strings.Compare(a.pod.Name, b.pod.Name) })
	g.byKey = make([]keyed, len(g.listed))
	for i, m := range g.listed {
		g.byKey[i] = keyed{ledger.PodKey(m.pod.Namespace, m.pod.Name), m.pod}
	}
	slices.SortFunc(g.byKey, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	return g.build(setting{})
}

func (g *Group) list(group *snapshot.PodGroup, none *snapshot.Constraints) {
	g.names[group.Name] = true
	for _, sub := range group.Subgroups {
		g.list(sub, none)
	}
	if len(group.Subgroups) > 0 {
		return
	}
	g.leaves = append(g.leaves, group)
	count := len(group.Pods)
	for _, r := range group.Replicas {
		count += r.Count
	}
	pods := slices.AppendSeq(make([]snapshot.Pod, 0, count), group.Members())
	g.listed = slices.Grow(g.listed, count)
	for i := range pods {
		pod := &pods[i]
		pod.Namespace, pod.Group, pod.Priority = g.Source.Namespace, group.Name, g.Source.Priority
		if pod.Constraints == nil {
			pod.Constraints = none
		}
		g.saysBound = g.saysBound || pod.Node != ""
		g.listed = append(g.listed, member{pod: pod, leaf: group})
		g.noteClaims(pod)
	}
}

// build returns a new Group for the same pods in the given setting.
func (g *Group) build(in setting) (*Group, error) {
	built := &Group{
		Source: g.Source, listed: g.listed, byKey: g.byKey, leaves: g.leaves, names: g.names, saysBound: g.saysBound,
		namesClaims: g.namesClaims, ownSpecs: g.ownSpecs, keepers: map[string]bool{},
	}
	pending := make([]member, 0, len(g.listed))
	seen := map[string]bool{}
	for _, m := range g.listed {
		if m.pod.Node != "" || m.pod.Terminating || in.settled[m.pod.Name] {
			continue
		}
		if node, ok := in.nominated[m.pod.Name]; ok {
			pod := *m.pod
			pod.NominatedNode, m.pod = node, &pod
		}
		pending = append(pending, m)
		for _, constraint := range m.pod.Constraints.Unsupported {
			if !seen[constraint] {
				seen[constraint] = true
				built.Unsupported = append(built.Unsupported, Unsupported{constraint, m.pod.Name})
			}
		}
	}
	built.resolveClaims(pending, in.snap)
	return built, built.buildTree(pending, built.findShapes(pending, in), in)
}

// in returns g as it applies to a snapshot: g itself unless the snapshot has
// some of its members, or reads labels, volumes or claims that its shapes ignore.
func (g *Group) in(snap *snapshot.Snapshot, nominees []resident, labels []string) (*Group, error) {
	if g.frozen {
		return g, nil
	}
	s := ledger.Read(snap)
	in := setting{snap: snap, labels: labels, selectors: g.foreignSelectors(s, nominees), contested: g.contested(s, nominees)}
	for _, leaf := range g.leaves {
		if members := s.Tagged(ledger.Tag{Kind: ledger.Member, Namespace: g.Source.Namespace, Text: leaf.Name}); len(members) > 0 {
			if in.bound == nil {
				in.bound = map[string][]resident{}
			}
			in.bound[leaf.Name] = members
		}
	}
	if err := g.reconcile(s, &in); err != nil {
		return nil, err
	}
	if len(in.bound)+len(in.settled)+len(in.nominated)+len(in.selectors)+len(in.contested) == 0 && !g.readsClaims(snap) &&
		!slices.ContainsFunc(labels, func(key string) bool { return g.varying[key] }) {
		return g, nil
	}
	return g.build(in)
}

// Frozen returns g for the snapshot that it was compiled with, and for forks that
// lack some pods of other groups. Fewer pods can only tell fewer members apart, so
// all their problems can have the same shapes, numbered alike.
func (g *Group) Frozen() *Group {
	frozen := *g
	frozen.frozen = true
	return &frozen
}

// reconcile finds the listed pods that the snapshot has as bound, terminating or
// nominated. The two sorted lists leapfrog, so it takes a few lookups and not one
// for each pod.
func (g *Group) reconcile(s *store, in *setting) error {
	for rest := g.byKey; len(rest) > 0; {
		key, ok := s.NextKey(rest[0].key)
		if !ok {
			break
		}
		i, _ := slices.BinarySearchFunc(rest, key, func(k keyed, key ledger.Key) int { return cmp.Compare(k.key, key) })
		for rest = rest[i:]; len(rest) > 0 && rest[0].key == key; rest = rest[1:] {
			if known, ok := s.Pod(g.Source.Namespace, rest[0].pod.Name); ok {
				if err := g.reconcilePod(rest[0].pod, known.Pod, in); err != nil {
					return err
				}
			}
		}
	}
	if g.saysBound {
		for _, m := range g.listed {
			if m.pod.Node != "" && !in.settled[m.pod.Name] {
				return g.podError(m.pod.Name, "Node", "is set, but the snapshot does not have the pod as bound")
			}
		}
	}
	return nil
}

func (g *Group) reconcilePod(pod, known *snapshot.Pod, in *setting) error {
	if in.settled == nil {
		in.settled, in.nominated = map[string]bool{}, map[string]string{}
	}
	switch {
	case pod.UID != "" && known.UID != "" && pod.UID != known.UID:
		return g.podError(pod.Name, "UID", "differs from that of the snapshot's pod of this name")
	case known.Node != "" && known.Group != pod.Group:
		return g.podError(pod.Name, "Name", "is that of a bound pod outside the group")
	case known.Node != "" || known.Terminating:
		in.settled[pod.Name] = true
	case known.NominatedNode != "" && known.NominatedNode != pod.NominatedNode:
		in.nominated[pod.Name] = known.NominatedNode
	}
	return nil
}

// foreignSelectors returns the selectors of other pods that might match only
// part of a shape.
func (g *Group) foreignSelectors(s *store, nominees []resident) (selectors []podTest) {
	if len(g.varying) == 0 {
		return nil
	}
	if s.HasTermsOn(g.Source.Namespace) {
		selected := map[*ledger.HeldTerm[snapshot.Node, snapshot.Pod]]int{}
		for _, m := range g.listed {
			for _, t := range s.TermsSelecting(m.pod) {
				selected[t]++
			}
		}
		for t, pods := range selected { // shapes do not depend on the order of the selectors
			if pods < len(g.listed) {
				selectors = append(selectors, func(pod *snapshot.Pod) bool { return t.Selects(s, pod, nil) })
			}
		}
	}
	for _, n := range nominees {
		for _, term := range constraintsOf(n.Pod).AntiAffinity {
			if slices.ContainsFunc(term.Selector, func(r snapshot.Requirement) bool { return g.varying[r.Key] }) {
				selectors = append(selectors, matching(term.Selector))
			}
		}
	}
	return selectors
}

func (g *Group) contested(s *store, nominees []resident) (contested map[string]bool) {
	for _, claim := range g.private {
		used := slices.ContainsFunc(nominees, func(n resident) bool { return g.mounts(n.Pod, claim) })
		if used || g.mounted(s, claim) {
			if contested == nil {
				contested = map[string]bool{}
			}
			contested[claim] = true
		}
	}
	return contested
}

func (g *Group) mounts(pod *snapshot.Pod, claim string) bool {
	return pod.Namespace == g.Source.Namespace && slices.Contains(constraintsOf(pod).ExclusiveVolumes, claim)
}

func (g *Group) mounted(s *store, claim string) bool {
	return s.AnyTagged(ledger.Tag{Kind: ledger.ExclusiveVolume, Namespace: g.Source.Namespace, Text: claim}, nil)
}

// nominees returns the pods of other groups that hold room against g, each with
// the slot that it is nominated to.
func (g *Group) nominees(s *store) (nominees []resident) {
	for _, n := range s.Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}) {
		_, listed := slices.BinarySearchFunc(g.listed, n.Pod.Name, func(m member, name string) int { return strings.Compare(m.pod.Name, name) })
		own := listed && n.Pod.Namespace == g.Source.Namespace
		if slot, ok := s.Slot(n.Pod.NominatedNode); ok && !own && n.Pod.Priority >= g.Source.Priority {
			n.Slot = slot
			nominees = append(nominees, n)
		}
	}
	return nominees
}

func constraintsOf(pod *snapshot.Pod) *snapshot.Constraints {
	if pod.Constraints == nil {
		return &snapshot.Constraints{}
	}
	return pod.Constraints
}

// Object names a pod or a subgroup of g for an error.
func (g *Group) Object(kind, name string) string {
	if g.Source.Namespace != "" {
		name = g.Source.Namespace + "/" + name
	}
	return fmt.Sprintf("%s %q", kind, name)
}

func (g *Group) podError(name, field, detail string) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: g.Object("pod", name), Field: field, Detail: detail}
}
