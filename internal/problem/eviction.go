package problem

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// Evictions says how running pods bear on a problem, beyond the room that they take.
type Evictions struct{ p *Problem }

// Evictions returns those of p.
func (p *Problem) Evictions() Evictions { return Evictions{p} }

// RoomOnly reports whether running pods matter only for the room that they take.
// A rule that some pod holds against the group is a test of a shape, and one that
// no pod does so yet cannot begin to by an eviction, unless it is Ordered.
func (e Evictions) RoomOnly() bool { return e.p.Devices == nil && e.Local() }

// Local reports whether running pods matter only for their room, and for the devices of their own nodes.
func (e Evictions) Local() bool {
	p := e.p
	return p.Volumes == nil && !e.devicesReach() && len(p.Limits) == 0 && !p.Ordered() && !slices.ContainsFunc(p.Shapes, func(s Shape) bool {
		return slices.ContainsFunc(s.tests, func(t test) bool { return !t.fixed })
	})
}

// devicesReach reports whether the devices that a pod frees may matter beyond what its node holds.
func (e Evictions) devicesReach() bool {
	return e.p.Devices != nil && (e.p.Ties != nil || !e.p.Devices.NodeLocal())
}

// Relevant returns the nodes whose pods may bear on the problem, and whether those are all. They
// are fewer if every shape names its nodes, and has no rule that reaches beyond one.
func (e Evictions) Relevant() (nodes []ledger.Slot, all bool) {
	p := e.p
	reaches := func(s Shape) bool {
		return slices.ContainsFunc(s.tests, func(t test) bool { return !t.fixed && t.Rule != RuleHostPort })
	}
	if !p.Confined() || p.Devices != nil || len(p.Limits) > 0 || p.Ordered() || slices.ContainsFunc(p.Shapes, reaches) {
		return p.Cluster.Nodes(), true
	}
	return p.NamedIn(p.Cluster), false
}

// Blocks reports whether a running pod keeps a shape off its node.
func (e Evictions) Blocks(pod *snapshot.Pod, shape int, slot ledger.Slot) bool {
	return Conflicts(e.p.snap, e.p.Shapes[shape].Pod, pod, e.p.Node(slot))
}

// KeysApart yields the keys in whose domains anti-affinity keeps a running pod and a shape apart.
func (e Evictions) KeysApart(pod *snapshot.Pod, shape int) iter.Seq[string] {
	own := e.p.Shapes[shape].Pod
	return func(yield func(string) bool) {
		for _, pair := range [...][2]*snapshot.Pod{{own, pod}, {pod, own}} {
			for _, term := range constraintsOf(pair[0]).AntiAffinity {
				if e.p.snap.Selects(term, pair[0].Namespace, pair[1]) && !yield(term.TopologyKey) {
					return
				}
			}
		}
	}
}

// CountedBy reports whether a rule of a shape counts a running pod, so that evicting it
// may do the shape harm.
func (e Evictions) CountedBy(pod *snapshot.Pod, shape int) bool {
	return Counts(e.p.snap, e.p.Shapes[shape].Pod, pod) || e.p.volumes.leansOn(pod)
}

// Reaches reports whether a running pod may matter to a shape for more than the room that it takes
// and the devices of its own node.
func (e Evictions) Reaches(pod *snapshot.Pod, shape int) bool {
	s := &e.p.Shapes[shape]
	return Conflicts(e.p.snap, s.Pod, pod, nil) || e.CountedBy(pod, shape) || s.claiming && e.devicesReach() && e.HasDevices(pod) ||
		slices.ContainsFunc(e.p.Limits, func(l *Limit) bool { return l.Amounts[shape] > 0 && pod.Consumes(l.resource) > 0 })
}

// HasVolumes reports whether the end of a running pod may free a place that Volumes counts.
func (e Evictions) HasVolumes(pod *snapshot.Pod) bool {
	v := e.p.Volumes
	return v != nil && v.limits != nil &&
		slices.ContainsFunc(constraintsOf(pod).Mounts, func(m snapshot.Mount) bool { return has(v.limits.drivers, m.Driver) })
}

// HasDevices reports whether the end of a running pod may free something that
// Devices counts.
func (e Evictions) HasDevices(pod *snapshot.Pod) bool {
	d := e.p.Devices
	return d != nil && (e.p.snap.HoldsClaims(pod.Namespace, pod.Name) ||
		slices.ContainsFunc(d.backed, func(r *ledger.Resource) bool { return pod.Requests[r.Name()] > 0 }))
}
