package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// fixed reports whether no eviction can change the outcome of a test.
func (t *test) fixed() bool {
	return t.Rule == RuleNodeAffinity || t.Rule == RuleTaint || t.Rule == RuleFeature || t.Rule == RuleFilter ||
		t.Rule == RuleClaim || t.Reason == Reason{Rule: RuleVolume}
}

// Suits reports whether a node passes the tests of a shape that no eviction can
// change.
func (p *Problem) Suits(shape int, slot ledger.Slot) bool {
	tests := p.Shapes[shape].tests
	for i := range tests {
		if tests[i].fixed() && !tests[i].passes(slot) {
			return false
		}
	}
	return true
}

// MostOnNode returns how many pods of a shape can share a node that has no others.
func (p *Problem) MostOnNode(shape int) int {
	s := &p.Shapes[shape]
	if slices.ContainsFunc(s.nodeRules, func(e *Exclusion) bool { return e.Left[shape] && e.Right[shape] }) {
		return 1
	}
	return s.Count
}

// RoomOnly reports whether running pods matter only for the room that they take.
// A rule that some pod holds against the group is a test of a shape, and one that
// no pod does so yet cannot begin to by an eviction, unless it is Ordered.
func (p *Problem) RoomOnly() bool {
	return p.Devices == nil && len(p.Limits) == 0 && !p.Ordered() && !slices.ContainsFunc(p.Shapes, func(s Shape) bool {
		return slices.ContainsFunc(s.tests, func(t test) bool { return !t.fixed() })
	})
}

// Ordered reports whether some pod has a required affinity or a hard spread.
func (g *Group) Ordered() bool {
	return slices.ContainsFunc(g.shapes, func(s prototype) bool {
		c := s.Pod.Constraints
		return len(c.Affinity) > 0 || slices.ContainsFunc(c.Spread, func(spread snapshot.Spread) bool { return !spread.Soft })
	})
}

// Sociable reports whether a pod that starts can make g fit. It may be a member that
// is not listed, one that a rule counts, or the first user of a claim.
func (g *Group) Sociable() bool { return g.Absence.Need > 0 || g.Ordered() || g.namesClaims }

// Blocks reports whether a running pod keeps a shape off its node.
func (p *Problem) Blocks(pod *snapshot.Pod, shape int, slot ledger.Slot) bool {
	labels := p.Node(slot).Labels
	return p.clashes(pod, shape) || p.repels(pod, shape, func(key string) bool {
		_, ok := labels[key]
		return ok
	})
}

func (p *Problem) clashes(pod *snapshot.Pod, shape int) bool {
	s := &p.Shapes[shape]
	return slices.ContainsFunc(s.Pod.Constraints.HostPorts, func(port snapshot.HostPort) bool {
		return slices.ContainsFunc(constraintsOf(pod).HostPorts, port.Clashes)
	}) || slices.ContainsFunc(s.volumes, func(claim string) bool { return p.mounts(pod, claim) })
}

// repels reports whether anti-affinity by one of the keys parts a pod from a shape.
func (p *Problem) repels(pod *snapshot.Pod, shape int, keys func(string) bool) bool {
	from := func(owner, other *snapshot.Pod) bool {
		return slices.ContainsFunc(constraintsOf(owner).AntiAffinity, func(t snapshot.PodTerm) bool {
			return keys(t.TopologyKey) && p.snap.Selects(t, owner.Namespace, other)
		})
	}
	return from(pod, p.Shapes[shape].Pod) || from(p.Shapes[shape].Pod, pod)
}

// CountedBy reports whether a shape's affinity or spread counts a running pod, so
// that evicting it may do the shape harm.
func (p *Problem) CountedBy(pod *snapshot.Pod, shape int) bool {
	c := p.Shapes[shape].Pod.Constraints
	return len(c.Affinity) > 0 && p.selecting(p.Source.Namespace, c.Affinity...)(pod) ||
		slices.ContainsFunc(c.Spread, func(s snapshot.Spread) bool {
			return !s.Soft && pod.Namespace == p.Source.Namespace && s.Selector.Matches(pod.Labels)
		})
}

// Interacts reports whether a running pod may matter to a shape for more than the
// room that it takes.
func (p *Problem) Interacts(pod *snapshot.Pod, shape int) bool {
	return p.clashes(pod, shape) || p.repels(pod, shape, func(string) bool { return true }) || p.CountedBy(pod, shape) ||
		p.Shapes[shape].claiming && p.HasDevices(pod) ||
		slices.ContainsFunc(p.Limits, func(l *Limit) bool { return l.Amounts[shape] > 0 && pod.Consumes(l.resource) > 0 })
}

// HasDevices reports whether the end of a running pod may free something that
// Devices counts.
func (p *Problem) HasDevices(pod *snapshot.Pod) bool {
	return p.Devices != nil && (p.snap.HoldsClaims(pod.Namespace, pod.Name) ||
		slices.ContainsFunc(p.Devices.backed, func(r *ledger.Resource) bool { return pod.Requests[r.Name()] > 0 }))
}

// Needs reports whether a running pod is a member of the group, or keeps a claim
// allocated that a member is to use.
func (g *Group) Needs(pod *snapshot.Pod) bool {
	return pod.Namespace == g.Source.Namespace && (pod.Group != "" && g.names[pod.Group] || g.keepers[pod.Name])
}
