package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"
)

const maxUserPriority = 1_000_000_000

// A priorityClass is what admission copies to a pod or a group.
type priorityClass struct {
	value  int32
	policy corev1.PreemptionPolicy
}

// addPriorityClass takes the lowest of several defaults, as admission does.
func (c *catalog) addPriorityClass(f *findings, class *schedulingv1.PriorityClass) {
	converted := priorityClass{class.Value, ptr.Deref(class.PreemptionPolicy, "")}
	f.checkPreemptionPolicy("preemptionPolicy", converted.policy)
	c.priorities[class.Name] = converted
	if lowest, found := c.priorities[""]; class.GlobalDefault && (!found || class.Value < lowest.value) {
		c.priorities[""] = converted
	}
}

func (c *catalog) priorityClass(name string) (priorityClass, bool) {
	c.reads.note(ref{kind: "PriorityClass", name: name})
	class, found := c.priorities[name]
	return class, found
}

// priority resolves a class, unless admission has already stored its value. It
// returns a gate if the class is not known.
func (c *catalog) priority(stored *int32, class string) (priority int32, gates []string) {
	if stored != nil {
		return *stored, nil
	}
	resolved, found := c.priorityClass(class)
	if !found && class != "" {
		return 0, []string{missing("PriorityClass", class)}
	}
	return resolved.value, nil
}

// neverPreempts resolves the policy of a pod or a group: its own, or else that of
// the class which gave it its priority.
func (c *catalog) neverPreempts(own corev1.PreemptionPolicy, stored *int32, class string) bool {
	if stored == nil || class != "" {
		resolved, _ := c.priorityClass(class)
		own = cmp.Or(own, resolved.policy)
	}
	return own == corev1.PreemptNever
}

// applyPriority leaves a group whose class is missing with the priority of its
// pods, so that an incomplete input does not make cheap victims of them.
func (l *loader) applyPriority(d *declaration, s *Scheduling) {
	d.neverPreempts = l.catalog.neverPreempts(corev1.PreemptionPolicy(s.PreemptionPolicy), s.Priority, s.PriorityClassName)
	priority, gates := l.catalog.priority(s.Priority, s.PriorityClassName)
	if d.gates = gates; gates == nil {
		d.priority = &priority
	}
}

// warnOfUnknownPriority reports a running pod that may be taken for a cheaper
// victim than it is. So far the only gate of its group is a missing class.
func (c *podConverter) warnOfUnknownPriority(group *declaration) {
	spec := &c.pod.Spec
	if spec.NodeName == "" || spec.Priority != nil || group.priority != nil {
		return
	}
	priority, gates := c.catalog.priority(nil, spec.PriorityClassName)
	for _, gate := range union(gates, group.gates) {
		c.warnf("spec.priority", "is taken to be %d, for the %s", priority, gate)
	}
}

// inheritPriority sets d.treePriority, once that of its parent is set.
func (d *declaration) inheritPriority() {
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
func (d *declaration) highestPriority() int32 {
	members := slices.Collect(d.allMembers())
	if len(members) == 0 {
		return 0
	}
	return slices.MaxFunc(members, func(a, b *member) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
}
