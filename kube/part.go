package kube

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/snapshot"
)

// A part is a declared group, or a piece of one that has rules of its own: a
// Volcano task or subgroup, a Kueue pod set. It has members or parts.
type part struct {
	name     string
	minCount int
	topology snapshot.Topology
	claims   []snapshot.ClaimRef
	members  []*member
	parts    []*part
}

// add appends a part of which minCount members must run.
func (p *part) add(name string, minCount int, members []*member) *part {
	child := &part{name: p.name + "/" + name, minCount: minCount, members: members}
	p.parts = append(p.parts, child)
	return child
}

// requireAllParts makes p, whose members are now in its parts, need each part.
func (p *part) requireAllParts() { p.minCount, p.members = len(p.parts), nil }

// partition returns the members by key, and the keys in order.
func partition(members []*member, key func(*member) string) (keys []string, byKey map[string][]*member) {
	byKey = map[string][]*member{}
	for _, m := range members {
		k := key(m)
		byKey[k] = append(byKey[k], m)
	}
	return slices.Sorted(maps.Keys(byKey)), byKey
}

// divide gives whole the parts that d's object and the annotations of its pods
// ask for. What the model cannot express is added to d.unsupported.
func (l *loader) divide(d *declaration, whole *part) {
	if !d.quorumMeetsFloor() {
		d.unsupported = append(d.unsupported, minResources)
	}
	if d.source != nil {
		if group, ok := d.source.value.(*volcanoGroup); ok {
			l.divideVolcano(d, whole, &group.Spec)
		}
	}
	l.divideIntoPodSets(d, whole)
	d.placeClaims(whole)
	d.reshaped = len(whole.parts)+len(whole.topology.Segments) > 0
}

// quorumMeetsFloor reports whether any quorum requests minResources or more, in
// which case a placement proves that the cluster had that much free.
func (d *declaration) quorumMeetsFloor() bool {
	quorum := max(d.minCount, 1)
	if len(d.members) < quorum {
		return true // the group waits anyway
	}
	for name, quantity := range d.floor {
		// Volcano repeats the floor under the names of a ResourceQuota.
		if strings.HasPrefix(string(name), "count/") || strings.HasPrefix(string(name), "requests.") || strings.HasPrefix(string(name), "limits.") {
			continue
		}
		requests := make([]int64, len(d.members))
		for i, m := range d.members {
			if requests[i] = m.Requests[string(name)]; name == corev1.ResourcePods {
				requests[i] = 1
			}
		}
		slices.Sort(requests)
		short := quantity.ScaledValue(unit(name))
		for _, request := range requests[:quorum] {
			short -= min(short, request)
		}
		if short > 0 {
			return false
		}
	}
	return true
}

// convertPart returns p in the model, and keeps its pods for the snapshot.
func (l *loader) convertPart(d *declaration, p *part) *snapshot.PodGroup {
	g := &snapshot.PodGroup{Namespace: d.key.namespace, Name: p.name, MinCount: p.minCount, Topology: p.topology, Claims: p.claims}
	for _, child := range p.parts {
		g.Subgroups = append(g.Subgroups, l.convertPart(d, child))
	}
	for _, m := range p.members {
		d.enrol(&m.Pod, p.name, p.minCount)
	}
	l.rank(p)
	var own, imposed *snapshot.Constraints // the last of each, so that pods go on sharing
	for _, m := range p.members {
		if m.isPending() {
			if imposed == nil || m.Constraints != own {
				own, imposed = m.Constraints, d.imposeOn(m.Constraints)
			}
			m.Constraints = imposed
			g.Pods = append(g.Pods, m.Pod)
		}
		if !m.isPending() || m.NominatedNode != "" {
			l.pods = append(l.pods, m.Pod)
		}
	}
	return g
}

// imposeOn returns a pod's constraints with those of the group added.
func (d *declaration) imposeOn(own *snapshot.Constraints) *snapshot.Constraints {
	if len(d.gates)+len(d.unsupported) == 0 {
		return own
	}
	var all snapshot.Constraints
	if own != nil {
		all = *own
	}
	all.Gates, all.Unsupported = union(all.Gates, d.gates), union(all.Unsupported, d.unsupported)
	return &all
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
