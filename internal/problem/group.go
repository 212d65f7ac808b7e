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

	listed        []member // in order of name
	byKey         []keyed  // the same, in order of key
	leaves        []*snapshot.PodGroup
	names         map[string]bool // of the group and its subgroups
	prototypes    []prototype     // by shape
	resourceNames []string        // all that the pods request, in order
	// sets are the exclusive sets, and setRules is the number of their rules.
	sets     []*ExclusiveSet
	setRules int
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
	// hasMounts is set if a listed pod has any. volumes is nil until a snapshot has resolved them.
	hasMounts bool
	volumes   *groupVolumes
	// allowances are those of [Group.Within].
	allowances []Allowance
	// frozen is set if the group is taken to apply to any snapshot as it is.
	frozen bool
}

// An Unsupported is a constraint and the first pod that has it.
type Unsupported struct{ Constraint, Pod string }

type member struct {
	pod    *snapshot.Pod // with its namespace, group and constraints filled in
	leaf   *snapshot.PodGroup
	claims []claim       // of a pending member
	set    *ExclusiveSet // nil unless it is in one
	mounts *mounts       // nil unless it is pending and has some
}

// gate keeps m from being placed, and leaves its pod in the source as it is.
func (m *member) gate(reason string) {
	pod, constraints := *m.pod, *m.pod.Constraints
	constraints.Gates = append(slices.Clip(constraints.Gates), reason)
	pod.Constraints, m.pod = &constraints, &pod
}

type keyed struct {
	key ledger.Key
	pod *snapshot.Pod
}

type (
	store    = ledger.Store[snapshot.Node, snapshot.Pod]
	resident = ledger.StoredPod[snapshot.Pod]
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
		g.hasMounts = g.hasMounts || len(pod.Constraints.Mounts) > 0
		g.listed = append(g.listed, member{pod: pod, leaf: group})
		g.noteClaims(pod)
	}
}

// build returns a new Group for the same pods in the given setting.
func (g *Group) build(in setting) (*Group, error) {
	built := &Group{
		Source: g.Source, listed: g.listed, byKey: g.byKey, leaves: g.leaves, names: g.names, saysBound: g.saysBound,
		namesClaims: g.namesClaims, ownSpecs: g.ownSpecs, hasMounts: g.hasMounts, keepers: map[string]bool{}, allowances: g.allowances,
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
	built.resolveMounts(pending, in)
	built.findSets(pending, in)
	return built, built.buildTree(pending, built.findShapes(pending, in), in)
}

// Frozen returns g for the snapshot that it was compiled with, and for forks that
// lack some pods of other groups. Fewer pods can only tell fewer members apart, so
// all their problems can have the same shapes, numbered alike.
func (g *Group) Frozen() *Group {
	frozen := *g
	frozen.frozen = true
	return &frozen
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

// Ordered reports whether one pod can open a node to some pod of g.
func (g *Group) Ordered() bool {
	return g.volumes.leans() || slices.ContainsFunc(g.prototypes, func(s prototype) bool { return Ordered(s.Pod.Constraints) })
}

// Needs reports whether a running pod is a member of the group, or keeps a claim
// allocated that a member is to use.
func (g *Group) Needs(pod *snapshot.Pod) bool {
	return pod.Namespace == g.Source.Namespace && (pod.Group != "" && g.names[pod.Group] || g.keepers[pod.Name])
}
