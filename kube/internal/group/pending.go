package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A Pending is one decision to make. It is a kube.Group, which says what the fields mean.
type Pending struct {
	Namespace, Name string
	PodGroup        *snapshot.PodGroup
	Err             error
	SchedulerName   string
	Created         time.Time
	RunTime         time.Duration
	Partial, Stored bool
	Leaves          []Leaf
}

// Failed returns the group of a workload whose pods cannot be known.
func Failed(source *object.Object, err error) *Pending {
	namespace, name := source.Value.GetNamespace(), source.Value.GetName()
	return &Pending{Namespace: namespace, Name: name, PodGroup: &snapshot.PodGroup{Namespace: namespace}, Err: err, Stored: source.IsStored(), Leaves: []Leaf{{Name: name}}}
}

// HasPods reports whether any of the members to place exists, and is no stand-in.
func (g *Pending) HasPods() bool {
	return slices.ContainsFunc(g.Leaves, func(l Leaf) bool { return len(l.Pending) > 0 })
}

// isStored reports whether nothing of a tree is about to be applied.
func (d *Declaration) isStored() bool {
	return (d.source == nil || d.source.IsStored()) &&
		!slices.ContainsFunc(d.members, func(m *Member) bool { return m.IsPending() && !m.stored }) &&
		!slices.ContainsFunc(d.children, func(child *Declaration) bool { return !child.isStored() })
}

func (g *Pending) failf(format string, args ...any) {
	if g.Err == nil {
		g.Err = &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("group %q", g.Namespace+"/"+g.Name), Detail: fmt.Sprintf(format, args...)}
	}
}

// A Leaf is a declared group that has pods to place.
type Leaf struct {
	Name       string
	ClaimOwner string // the group of the model that has its claims
	Pending    []string
	Nested     bool // it has a parent, which the decision is about
	Ready      bool // enough of its members exist and are not gated
	RootRuns   bool // the root of its tree has a quorum already

	Condition ConditionState
}

func newLeaf(d *Declaration) Leaf {
	l := Leaf{Name: d.Key.Name, ClaimOwner: d.claimOwner, Nested: d.parent != nil, Condition: d.Condition}
	gated := 0
	for _, m := range d.members {
		if m.IsPending() && !m.isStandIn {
			l.Pending = append(l.Pending, m.Name)
			if m.Constraints != nil && len(m.Constraints.Gates) > 0 {
				gated++
			}
		}
	}
	l.Ready = gated < len(l.Pending) && len(d.members)-gated >= d.MinCount
	return l
}
