package kube

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// maxCompositeDepth is twice what Kubernetes allows, and leaves the model room
// for the parts of a leaf.
const maxCompositeDepth = 8

// formGroups turns each tree of declarations into a Group and its bound pods.
func (l *loader) formGroups() error {
	all := slices.SortedFunc(maps.Values(l.groups), func(a, b *declaration) int { return a.key.ref().compare(b.key.ref()) })
	members := 0
	for _, d := range all {
		members += len(d.members)
		depth := 0
		for up := d; up != nil; up = up.parent {
			if depth++; depth > maxCompositeDepth {
				return d.errTooDeep()
			}
		}
	}
	l.pods = make([]snapshot.Pod, 0, members)
	for i, d := range all {
		if d.parent == nil {
			l.formGroup(d)
		}
		if d.key.api == lonePod { // most of a cluster, and of no further use
			delete(l.groups, d.key)
			all[i] = nil
		}
	}
	slices.SortStableFunc(l.Pending, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.PodGroup.Priority, a.PodGroup.Priority), compareCreation(a.Created, b.Created),
			strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return nil
}

func (d *declaration) errTooDeep() error {
	return d.source.errorf(snapshot.ErrInvalid, "spec.parentCompositePodGroupName",
		"leads into a cycle, or to more than %d levels of groups", maxCompositeDepth)
}

// compareCreation puts the zero time, of what is yet to be created, last.
func compareCreation(a, b time.Time) int {
	if a.IsZero() != b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

func (l *loader) formGroup(root *declaration) {
	g := &Group{Namespace: root.key.namespace, Name: root.key.name, Created: root.created}
	members := slices.Collect(root.allMembers())
	if root.source == nil && len(members) > 0 {
		g.Created = slices.MinFunc(members, func(a, b *member) int { return compareCreation(a.created, b.created) }).created
	}
	for _, m := range members {
		first := members[0]
		if g.SchedulerName = first.scheduler; m.scheduler != first.scheduler {
			g.failf("pods %q and %q differ in schedulerName: %q and %q", first.Name, m.Name, first.scheduler, m.scheduler)
			break
		}
	}
	g.PodGroup = l.model(g, root)
	g.PodGroup.Priority = ptr.Deref(root.treePriority, root.highestPriority())
	g.PodGroup.NeverPreempts = root.forbidsPreemption()
	if len(g.leaves) > 0 {
		g.PodGroup.Profile = root.chooseProfile(g, members)
		g.RunTime = longestRunTime(members)
		g.Partial = slices.ContainsFunc(members, (*member).isRunning) && !root.hasQuorum()
		l.Pending = append(l.Pending, g)
	}
}

// chooseProfile returns the profile that the root's object names, or else the one
// that its pending pods agree on.
func (d *declaration) chooseProfile(g *Group, members []*member) (profile string) {
	if d.profile != "" {
		return d.profile
	}
	for _, m := range members {
		switch named := m.annotations[musterProfile]; {
		case named == "" || !m.isPending():
		case profile != "" && named != profile:
			g.failf("pods differ in %s: %q and %q", musterProfile, profile, named)
		default:
			profile = named
		}
	}
	return profile
}

func longestRunTime(members []*member) (longest time.Duration) {
	for _, m := range members {
		if m.isPending() {
			if m.runTime == 0 {
				return 0
			}
			longest = max(longest, m.runTime)
		}
	}
	return longest
}

// hasQuorum reports whether enough members or children of d run, and at least one.
func (d *declaration) hasQuorum() bool {
	running := 0
	for _, m := range d.members {
		if m.isRunning() {
			running++
		}
	}
	for _, child := range d.children {
		if child.hasQuorum() {
			running++
		}
	}
	return running >= max(d.minCount, 1)
}

func (d *declaration) allMembers() iter.Seq[*member] {
	return func(yield func(*member) bool) {
		for queue := []*declaration{d}; len(queue) > 0; queue = append(queue[1:], queue[0].children...) {
			for _, m := range queue[0].members {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// model converts d and the groups below it, and notes in g those to report on.
func (l *loader) model(g *Group, d *declaration) *snapshot.PodGroup {
	if d.source == nil {
		d.inferFromMembers(g)
	}
	d.inheritPriority()
	if up := d.parent; up != nil {
		d.gates, d.unsupported = slices.Concat(d.gates, up.gates), slices.Concat(d.unsupported, up.unsupported)
	}
	whole := &part{name: d.key.modelName(), minCount: d.minCount, topology: snapshot.Topology{Required: d.required}, members: d.members}
	l.divide(d, whole)
	converted := l.convertPart(d, whole)
	converted.EvictedWhole = d.evictedWhole
	for _, child := range d.children {
		converted.Subgroups = append(converted.Subgroups, l.model(g, child))
	}
	if d.isPending() {
		g.leaves = append(g.leaves, newLeaf(d))
	}
	return converted
}

// inferFromMembers completes a group that has no object.
func (d *declaration) inferFromMembers(g *Group) {
	switch d.key.api {
	case nativeAPI, coschedulingAPI, volcanoAPI:
		d.gates = []string{missing("PodGroup", d.key.name)}
	case compositeAPI:
		d.gates = []string{missing("CompositePodGroup", d.key.name)}
	case kueueAPI, labelsAPI:
		for _, m := range d.members {
			if first := d.members[0]; m.groupSize != first.groupSize {
				g.failf("pods %q and %q differ on the size of the group: %d and %d", first.Name, m.Name, first.groupSize, m.groupSize)
			}
			d.minCount = m.groupSize
		}
		if d.key.api == kueueAPI { // Kueue does not wait for those that have succeeded
			d.minCount = max(d.minCount-d.succeeded, 1)
		}
	default:
		d.minCount = len(d.members)
	}
}

// isPending reports whether d has pods to place, or is a gang whose first pod
// is yet to come.
func (d *declaration) isPending() bool {
	if d.hasHadPods || len(d.children) > 0 {
		return slices.ContainsFunc(d.members, (*member).isPending)
	}
	return d.minCount > 0 && !d.wasScheduled()
}

// conditionType returns "" for a group whose API has no such condition.
func (d *declaration) conditionType() string {
	switch {
	case d.source == nil || d.source.gvk.Group != "scheduling.k8s.io" || d.key.api == compositeAPI:
		return ""
	case d.source.gvk.GroupVersion().String() == apiVersion136:
		return snapshot.PodGroupScheduled
	default:
		return "PodGroupInitiallyScheduled"
	}
}

func (d *declaration) wasScheduled() bool {
	if d.source == nil {
		return false
	}
	group, native := d.source.value.(*PodGroup)
	return native && meta.IsStatusConditionTrue(group.Status.Conditions, d.conditionType())
}

func (g *Group) failf(format string, args ...any) {
	if g.Err == nil {
		g.Err = &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("group %q", g.Namespace+"/"+g.Name), Detail: fmt.Sprintf(format, args...)}
	}
}
