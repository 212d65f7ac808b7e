package group

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// ApplyPriority leaves a group whose class is missing with the priority of its
// pods, so that an incomplete input does not make cheap victims of them.
func (b *Builder) ApplyPriority(d *Declaration, stored *int32, class string, policy corev1.PreemptionPolicy) {
	d.neverPreempts = b.catalog.NeverPreempts(policy, stored, class)
	priority, gates := b.catalog.Priority(stored, class)
	d.gates = gates
	if gates == nil {
		d.priority = &priority
	}
}

// warnOfUnknownPriority reports a running pod that may be taken for a cheaper
// victim than it is. So far the only gate of its group is a missing class.
func (b *Builder) warnOfUnknownPriority(f *object.Findings, d *Declaration, spec *corev1.PodSpec) {
	if spec.NodeName == "" || spec.Priority != nil || d.priority != nil {
		return
	}
	priority, gates := b.catalog.Priority(nil, spec.PriorityClassName)
	for _, gate := range object.Union(gates, d.gates) {
		f.Warnf("spec.priority", "is taken to be %d, for the %s", priority, gate)
	}
}

// inheritPriority sets d.treePriority, once that of its parent is set.
func (d *Declaration) inheritPriority() {
	switch {
	case d.parent != nil && d.parent.treePriority != nil:
		d.treePriority = d.parent.treePriority
	case d.priority != nil:
		d.treePriority = d.priority
	case !d.isMissing():
		d.treePriority = new(d.highestPriority())
	}
}

// highestPriority is that of the pods at or below d, or zero if there are none.
func (d *Declaration) highestPriority() int32 {
	members := slices.Collect(d.allMembers())
	if len(members) == 0 {
		return 0
	}
	return slices.MaxFunc(members, func(a, b *Member) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
}

// forbidsPreemption reports whether any group or pending pod of a tree says
// Never. Kubernetes 1.36 asks the pods, and 1.37 needs all of them to agree.
func (d *Declaration) forbidsPreemption() bool {
	return d.neverPreempts ||
		slices.ContainsFunc(d.members, func(m *Member) bool { return m.neverPreempts && m.IsPending() }) ||
		slices.ContainsFunc(d.children, (*Declaration).forbidsPreemption)
}

// evictedBelow returns how many members a gang needs to be of use, if its API has no disruption
// mode to say so, or zero.
func (d *Declaration) evictedBelow() int {
	if d.MinCount < 2 || !slices.Contains([]API{Volcano, VolcanoJob, Coscheduling, labelsAPI, kueueAPI}, d.Key.API) {
		return 0
	}
	return d.MinCount
}

func (d *Declaration) isUnit() bool { return d.EvictedWhole || d.evictedBelow() > 0 }

// unit returns the name of the highest group at or above d that is evicted
// whole, or "".
func (d *Declaration) unit() (name string) {
	for up := d; up != nil; up = up.parent {
		if up.isUnit() {
			name = up.Key.ModelName()
		}
	}
	return name
}

// applyToPod gives a pod what it has from its group: d, or a part of it.
func (d *Declaration) applyToPod(pod *snapshot.Pod, part string, minCount int) {
	pod.Group = part
	if d.treePriority != nil {
		pod.Priority = *d.treePriority
	}
	if pod.Node != "" && part != "" {
		pod.EvictedWith, pod.EvictedBelow, pod.GroupMinCount = d.unit(), d.evictedBelow(), minCount
	}
}
