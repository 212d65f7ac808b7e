package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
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

func addTopology(l *Loader, f *object.Findings, topology *kueueTopology) {
	var levels []string
	f.Require(len(topology.Spec.Levels) >= 1 && len(topology.Spec.Levels) <= snapshot.MaxGroupDepth, "spec.levels", "must have from 1 to 16 entries")
	if f.Err != nil {
		return
	}
	for i, level := range topology.Spec.Levels {
		f.Require(level.NodeLabel != "" && !slices.Contains(levels, level.NodeLabel), object.Item("spec.levels", i)+".nodeLabel", "is missing or repeated")
		levels = append(levels, level.NodeLabel)
	}
	l.Hierarchies = append(l.Hierarchies, levels)
	if _, limited := topology.Annotations[convert.LimitsAnnotation]; limited {
		addLimits(l, f, topology, levels)
	}
}

func addLimits(l *Loader, f *object.Findings, topology *kueueTopology, levels []string) {
	for i, limit := range convert.DecodeAnnotation[[]struct {
		Topology string             `json:"topology"`
		Resource string             `json:"resource"`
		Max      *resource.Quantity `json:"max"`
	}](f, topology.Annotations, convert.LimitsAnnotation) {
		field, depth := object.Item(convert.AnnotationsField+convert.LimitsAnnotation, i), slices.Index(levels, limit.Topology)+1
		f.Require(depth > 0, field+".topology", "is not one of the levels")
		f.Require(limit.Resource != "" && limit.Max != nil, field, "needs a resource and a max")
		if f.Err != nil {
			return
		}
		amounts := convert.Amounts(f, field, corev1.ResourceList{corev1.ResourceName(limit.Resource): *limit.Max})
		l.Limits[object.Item(topology.Name, i)] = snapshot.Limit{Keys: levels[:depth], Resource: limit.Resource, Max: amounts[limit.Resource]}
	}
}
