package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/snapshot"
)

const (
	kueueGroupName = "kueue.x-k8s.io/pod-group-name"
	kueueGroupSize = "kueue.x-k8s.io/pod-group-total-count"
)

// kueueTopology lists the node labels of a hierarchy, widest first.
type kueueTopology struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Levels []struct {
			NodeLabel string `json:"nodeLabel"`
		} `json:"levels"`
	} `json:"spec"`
}

func (l *loader) addHierarchy(f *findings, topology *kueueTopology) {
	var levels []string
	f.require(len(topology.Spec.Levels) >= 1 && len(topology.Spec.Levels) <= snapshot.MaxGroupDepth, "spec.levels", "must have from 1 to 16 entries")
	if f.err != nil {
		return
	}
	for i, level := range topology.Spec.Levels {
		f.require(level.NodeLabel != "" && !slices.Contains(levels, level.NodeLabel), item("spec.levels", i)+".nodeLabel", "is missing or repeated")
		levels = append(levels, level.NodeLabel)
	}
	l.hierarchies = append(l.hierarchies, levels)
	if _, limited := topology.Annotations[musterLimits]; limited {
		l.addLimits(f, topology, levels)
	}
}

func (l *loader) addLimits(f *findings, topology *kueueTopology, levels []string) {
	for i, limit := range decodeAnnotation[[]struct {
		Topology string             `json:"topology"`
		Resource string             `json:"resource"`
		Max      *resource.Quantity `json:"max"`
	}](f, topology.Annotations, musterLimits) {
		field, depth := item(annotationsField+musterLimits, i), slices.Index(levels, limit.Topology)+1
		f.require(depth > 0, field+".topology", "is not one of the levels")
		f.require(limit.Resource != "" && limit.Max != nil, field, "needs a resource and a max")
		if f.err != nil {
			return
		}
		amounts := f.amounts(field, corev1.ResourceList{corev1.ResourceName(limit.Resource): *limit.Max})
		l.limits[item(topology.Name, i)] = snapshot.Limit{Keys: levels[:depth], Resource: limit.Resource, Max: amounts[limit.Resource]}
	}
}

// withLevels adds the levels of the Topology that has every label which t names.
// Kueue would choose it through a queue's flavors; here it is the first by name.
func (l *loader) withLevels(t snapshot.Topology) snapshot.Topology {
	l.catalog.reads.note(ref{kind: "Topology"})
	labels := []string{t.Required, t.Preferred}
	for _, segment := range t.Segments {
		labels = append(labels, segment.Key)
	}
	labels = slices.DeleteFunc(labels, func(label string) bool { return label == "" })
	for _, levels := range l.hierarchies {
		switch {
		case len(labels) == 0 || slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(levels, label) }):
		case t.Levels == nil:
			t.Levels = levels
		case !slices.Equal(t.Levels, levels):
			l.warn(fmt.Errorf("several Topologies have the level %q: using the first by name, with levels %q", labels[0], t.Levels))
		}
	}
	return t
}

// divideIntoPodSets applies the topology annotations of the pods below p. Each
// pod set gets a domain of its own, unless it is named to share one.
func (l *loader) divideIntoPodSets(d *declaration, p *part) {
	for _, child := range p.parts {
		l.divideIntoPodSets(d, child)
	}
	if len(p.members) < p.minCount || !slices.ContainsFunc(p.members, func(m *member) bool { return !m.request.isZero() }) {
		return
	}
	keys, sets := partition(p.members, func(m *member) string { return podSetOf(d, m) })
	switch {
	case len(keys) == 1 && p.topology.Required == "" && p.topology.Preferred == "":
		p.topology = l.withLevels(p.members[0].request.Topology)
	case len(keys) == 1: // the group's own topology stays, around that of its pods
		p.add("0", p.minCount, p.members).topology = l.withLevels(p.members[0].request.Topology)
		p.requireAllParts()
	case p.minCount == 0 || p.minCount == len(p.members):
		basic := p.minCount == 0
		for i, key := range keys {
			set := p.add(strconv.Itoa(i), len(sets[key]), sets[key])
			set.topology = l.withLevels(sets[key][0].request.Topology)
			if basic {
				set.minCount = 0
			}
		}
		if p.requireAllParts(); basic {
			p.minCount = 0
		}
	default: // a quorum of pods that cuts across parts
		d.unsupported = append(d.unsupported, elasticPodSets)
	}
}

// podSetOf returns a key that is equal for the pods that share a domain.
func podSetOf(d *declaration, m *member) string {
	if m.request.isZero() {
		return ""
	}
	role := ""
	if m.request.sharedWith == "" {
		role = roleOf(m)
		// Without a role, Kueue tells the sets of a plain group by their shape.
		if role == "" && d.key.api == kueueAPI {
			role = shapeOf(m)
		}
	}
	return fmt.Sprintf("%q %v", role, m.request)
}

func roleOf(m *member) string {
	return cmp.Or(
		m.Labels["jobset.sigs.k8s.io/replicatedjob-name"],
		m.Labels["training.kubeflow.org/replica-type"],
		m.annotations["kueue.x-k8s.io/role-hash"],
	)
}

func shapeOf(m *member) string {
	c := cmp.Or(m.Constraints, &snapshot.Constraints{})
	return fmt.Sprint(m.Requests, c.NodeSelector, c.NodeAffinity, c.Tolerations)
}
