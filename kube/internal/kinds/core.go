package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func addNamespace(l *Loader, _ *object.Findings, namespace *corev1.Namespace) {
	l.namespaces[namespace.Name] = namespace.Labels
}

func addNode(l *Loader, f *object.Findings, node *corev1.Node) {
	converted := convert.Node(f, node)
	l.nodes = append(l.nodes, converted)
	l.Catalog.CountResources(converted, +1)
	if price := node.Annotations[priceAnnotation]; price != "" {
		l.equipmentOf(node.Name).price = price
	}
	if convert.IsKept(node) {
		l.KeptNodes = append(l.KeptNodes, node.Name)
	}
}

func (l *Loader) findNode(name string) (snapshot.Node, bool) {
	if i, found := nodeIndex(l.nodes, name); found {
		return l.nodes[i], true
	}
	return snapshot.Node{}, false
}

// nodeIndex relies on the objects having been sorted by name.
func nodeIndex(nodes []snapshot.Node, name string) (int, bool) {
	return slices.BinarySearchFunc(nodes, name, func(node snapshot.Node, name string) int { return cmp.Compare(node.Name, name) })
}

func addPod(l *Loader, f *object.Findings, _ *corev1.Pod) {
	if !l.replaced[object.PodRef(f.Source.Value.GetNamespace(), f.Source.Value.GetName())] {
		l.Groups.AddPod(f)
	}
}

func isBoundPod(o *object.Object) bool {
	switch pod := o.Value.(type) {
	case *corev1.Pod:
		return pod.Spec.NodeName != ""
	case *object.PackedPod:
		return pod.NodeName != ""
	}
	return false
}

func addBudget(l *Loader, f *object.Findings, budget *convert.DisruptionBudget) {
	l.addEntry(f.Source, convert.Budget(f, budget))
}
