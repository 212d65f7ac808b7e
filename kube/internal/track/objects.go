package track

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// table converts all the objects of a kind in which one bears on the others, as a
// default does.
func (v *taskRun) table() {
	l := kinds.NewLoader(convert.NewCatalog())
	for _, o := range v.all(v.of.Kind) {
		_ = v.run(o, l.Add) // what was read of it holds
	}
	if v.of.Kind == "Topology" {
		v.hierarchies = l.Hierarchies
	}
	for name, value := range l.Limits {
		v.output(object.Ref{Kind: kindLimit, Name: name}, convert.Limit{Name: name, Limit: value})
	}
	for _, r := range v.catalog.Replace(v.of.Kind, l.Catalog) {
		v.touch(r)
	}
}

// loneObject converts an object that depends on no other.
func (v *taskRun) loneObject() {
	switch o := v.object(v.of); v.of.Kind {
	case "Node":
		v.node(o)
	case "Namespace":
		if o != nil {
			v.output(v.of, convert.NewNamespace(v.of.Name, o.Value.GetLabels()))
		} else if v.objectsIn[v.of.Name] > 0 {
			v.output(v.of, convert.NewNamespace(v.of.Name, nil))
		}
	case "PersistentVolumeClaim":
		v.volumeClaim()
	default:
		v.outputIfAny(v.refile())
	}
}

func (v *taskRun) node(o *object.Object) {
	var node snapshot.Node
	if o != nil {
		err := v.run(o, func(f *object.Findings) { node = convert.Node(f, valueOf[corev1.Node](o)) })
		if err == nil {
			v.output(v.of, node)
		} else {
			node = snapshot.Node{}
		}
	}
	old, _ := v.written[v.of].(snapshot.Node)
	for _, name := range append(v.catalog.CountResources(node, +1), v.catalog.CountResources(old, -1)...) {
		v.touch(object.Ref{Kind: object.KindResource, Name: name})
	}
	if v.queues != nil && !maps.Equal(old.Allocatable, node.Allocatable) {
		v.due.add(stageForest, object.Ref{})
	}
	if old.Name != node.Name || !maps.Equal(old.Labels, node.Labels) {
		v.touch(v.of)
	}
}

// pool converts the slices of a pool together, since the latest outdates the rest.
func (v *taskRun) pool() {
	inv, names := &v.catalog.Inventory, slices.SortedFunc(maps.Keys(v.slices[v.of]), object.Ref.Compare)
	anyUnsupported := inv.ReplacePool(v.of.Namespace, v.of.Name, func() {
		for _, r := range names {
			v.reads.Note(object.Ref{Kind: "DeviceTaintRule"})
			inv.NotePool(&object.Findings{Source: v.object(r)}, valueOf[resourcev1.ResourceSlice](v.object(r)))
		}
		for _, r := range names {
			v.outputIfValid(r, func(f *object.Findings) convert.Entry {
				return inv.AddSlice(f, valueOf[resourcev1.ResourceSlice](f.Source))
			})
		}
	})
	if anyUnsupported {
		v.due.add(stageClasses, object.Ref{})
	}
}

// outputIfValid gives the snapshot the entry that an object is converted to, unless that fails.
func (v *taskRun) outputIfValid(r object.Ref, conversion func(*object.Findings) convert.Entry) {
	var converted convert.Entry
	err := v.run(v.object(r), func(f *object.Findings) { converted = conversion(f) })
	if err == nil {
		v.output(r, converted)
	}
}

func (v *taskRun) classes() {
	inv := &v.catalog.Inventory
	resources := inv.ReplaceClasses(func() {
		for _, o := range v.all("DeviceClass") {
			r := object.Ref{Kind: "DeviceClass", Name: o.Value.GetName()}
			v.outputIfValid(r, func(f *object.Findings) convert.Entry { return inv.AddClass(f, valueOf[resourcev1.DeviceClass](o)) })
		}
	})
	for _, name := range resources {
		v.touch(object.Ref{Kind: object.KindResource, Name: name})
	}
	v.touch(object.Ref{Kind: "DeviceClass"})
}

func (v *taskRun) claim() {
	inv := &v.catalog.Inventory
	changed := inv.ReplaceClaim(v.of.NamespacedName(), func() {
		o := v.assumedClaim(v.of, &v.reads)
		if o != nil {
			v.reads.Note(object.Ref{Kind: "DeviceClass"})
			_ = v.run(o, func(f *object.Findings) { v.output(v.of, inv.AddClaim(f, valueOf[resourcev1.ResourceClaim](o))) })
		}
	})
	if changed {
		v.touch(v.of)
	}
}

// budget charges a budget for the evictions that its status cannot show yet.
func (v *taskRun) budget() {
	o := v.object(v.of)
	if o == nil {
		return
	}
	var budget snapshot.DisruptionBudget
	err := v.run(o, func(f *object.Findings) { budget = convert.Budget(f, valueOf[convert.DisruptionBudget](o)) })
	if err != nil {
		return
	}
	v.reads.Note(object.Ref{Kind: kindEvictions, Namespace: v.of.Namespace})
	for victim := range v.evicted[v.of.Namespace] {
		v.reads.Note(victim)
		if budget.Allowed > 0 && budget.Covers(&snapshot.Pod{Namespace: victim.Namespace, Name: victim.Name, Labels: v.observedPod(victim).Labels}) {
			budget.Allowed--
		}
	}
	v.output(v.of, budget)
}
