package kube

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/snapshot"
)

// A Tracker keeps a snapshot and the pending groups current as the objects of an
// API server come and go, in any order. The zero value follows an empty cluster. It is
// not safe for concurrent use.
//
// What it makes of some objects is what [Load] does, with these differences. It
// expands no workload and no claim template, since controllers do. It passes over
// HyperNodes, and what only admission reads. And an object that cannot be used
// fails its own group at most.
//
// A change costs the conversion of the object and of those that refer to it, and
// for a pod, if anything of note has changed, time in proportion to its group.
type Tracker struct {
	agenda
	objects map[string]map[ref]*object // by kind
	catalog *catalog

	// These index the objects.
	population map[string]int // by namespace
	slices     relation[ref, ref]
	children   relation[groupKey, groupKey]

	// These are what the tasks have made.
	hierarchies [][]string
	poolDevices map[ref][]snapshot.DeviceID
	pods        map[ref]*trackedPod
	members     relation[groupKey, ref]
	siblings    map[ref]siblings      // by controller
	roots       map[groupKey]groupKey // of the tree in which each group was last formed
	trees       map[groupKey]tree     // by root

	assumptions
	// unsettled are the groups whose objects or members have changed.
	unsettled map[groupKey]struct{}
	changed   Changes
	faults    []error
}

// init makes the tables of the zero value.
func (t *Tracker) init() {
	if t.catalog != nil {
		return
	}
	*t = Tracker{
		agenda:      newAgenda(),
		objects:     map[string]map[ref]*object{},
		catalog:     newCatalog(),
		population:  map[string]int{},
		slices:      relation[ref, ref]{},
		children:    relation[groupKey, groupKey]{},
		poolDevices: map[ref][]snapshot.DeviceID{},
		pods:        map[ref]*trackedPod{},
		members:     relation[groupKey, ref]{},
		siblings:    map[ref]siblings{},
		roots:       map[groupKey]groupKey{},
		trees:       map[groupKey]tree{},
		assumptions: newAssumptions(),
		unsettled:   map[groupKey]struct{}{},
	}
	t.catalog.inventory.live = true
}

// trackedKinds gives the kind of ref for each kind of object that is followed.
var trackedKinds = map[schema.GroupKind]string{
	{Kind: "Node"}:                  "Node",
	{Kind: "Pod"}:                   "Pod",
	{Kind: "Namespace"}:             "Namespace",
	{Kind: "PersistentVolume"}:      "PersistentVolume",
	{Kind: "PersistentVolumeClaim"}: "PersistentVolumeClaim",

	{Group: "storage.k8s.io", Kind: "StorageClass"}:     "StorageClass",
	{Group: "storage.k8s.io", Kind: "CSINode"}:          "CSINode",
	{Group: "resource.k8s.io", Kind: "DeviceClass"}:     "DeviceClass",
	{Group: "resource.k8s.io", Kind: "DeviceTaintRule"}: "DeviceTaintRule",
	{Group: "resource.k8s.io", Kind: "ResourceSlice"}:   "ResourceSlice",
	{Group: "resource.k8s.io", Kind: "ResourceClaim"}:   "ResourceClaim",
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: "PriorityClass",
	{Group: "policy", Kind: "PodDisruptionBudget"}:      "PodDisruptionBudget",
	{Group: "kueue.x-k8s.io", Kind: "Topology"}:         "Topology",

	{Group: "scheduling.k8s.io", Kind: "PodGroup"}:          string(nativeAPI),
	{Group: "scheduling.k8s.io", Kind: "CompositePodGroup"}: string(compositeAPI),
	{Group: "scheduling.x-k8s.io", Kind: "PodGroup"}:        string(coschedulingAPI),
	{Group: "scheduling.volcano.sh", Kind: "PodGroup"}:      string(volcanoAPI),
}

// Set adds a copy of an object, which is as for [Input.Add], or replaces the one of
// its kind and name. One that cannot be decoded is an error, and counts as deleted.
func (t *Tracker) Set(value metav1.Object) error {
	t.init()
	var in Input
	if err := in.Add(value); err != nil {
		t.Delete(value)
		return err
	}
	for _, o := range in.objects {
		if r, tracked := refOf(o.gvk, o.value); tracked {
			t.replace(r, o)
		}
	}
	return nil
}

// Delete removes the object that has the kind, namespace and name of value.
func (t *Tracker) Delete(value metav1.Object) {
	if isNil(value) {
		return
	}
	if r, tracked := refOf(kindOf(value), value); tracked && t.object(r) != nil {
		t.replace(r, nil)
	}
}

func refOf(gvk schema.GroupVersionKind, value metav1.Object) (r ref, tracked bool) {
	r.name = value.GetName()
	if r.kind, tracked = trackedKinds[gvk.GroupKind()]; tracked {
		if k, _ := lookUpKind(gvk); k.scope == namespaced {
			r.namespace = cmp.Or(value.GetNamespace(), metav1.NamespaceDefault)
		}
	}
	return r, tracked
}

func (t *Tracker) object(r ref) *object { return t.objects[r.kind][r] }

// all returns the objects of a kind in order of name, as Load reads them.
func (t *Tracker) all(kind string) (objects []*object) {
	for _, r := range slices.SortedFunc(maps.Keys(t.objects[kind]), ref.compare) {
		objects = append(objects, t.object(r))
	}
	return objects
}

// replace files an object, or with nil removes it, and leaves its conversion to Sync.
func (t *Tracker) replace(r ref, o *object) {
	if old := t.object(r); old != nil {
		delete(t.objects[r.kind], r)
		t.index(r, old, -1)
	}
	if o != nil {
		if t.objects[r.kind] == nil {
			t.objects[r.kind] = map[ref]*object{}
		}
		t.objects[r.kind][r] = o
		t.index(r, o, +1)
	}
	switch r.kind {
	case "PriorityClass", "StorageClass", "CSINode", "DeviceTaintRule", "Topology":
		t.due.add(stageTable, ref{kind: r.kind})
	case "Node", "Namespace", "PersistentVolume", "PersistentVolumeClaim":
		t.due.add(stageObject, r)
	case "ResourceSlice": // index has seen to its pools
	case "DeviceClass":
		t.due.add(stageClasses, ref{})
	case "ResourceClaim":
		t.due.add(stageClaim, r)
	case "PodDisruptionBudget":
		t.due.add(stageBudget, r)
	case "Pod":
		t.confirm(r)
		t.due.add(stagePod, r)
		t.touch(r)
	default:
		t.unsettleBelow(r.groupKey(), maxCompositeDepth)
		t.touch(r)
	}
}

// index adds an object to the indexes or, with a negative step, takes it out.
func (t *Tracker) index(r ref, o *object, step int) {
	if r.namespace != "" {
		if t.population[r.namespace] += step; t.population[r.namespace] == 0 {
			delete(t.population, r.namespace)
		}
		t.due.add(stageObject, ref{kind: "Namespace", name: r.namespace})
	}
	if slice, ok := o.value.(*resourcev1.ResourceSlice); ok {
		pool := ref{kindPool, slice.Spec.Driver, slice.Spec.Pool.Name}
		if t.slices.add(pool, r); step < 0 {
			t.slices.remove(pool, r)
		}
		t.due.add(stagePool, pool)
	}
	if parent, ok := parentOf(o); ok {
		if t.children.add(parent, r.groupKey()); step < 0 {
			t.children.remove(parent, r.groupKey())
		}
		t.unsettled[parent] = struct{}{}
	}
}

// Changes are the pending groups that are new or have changed, and nil for each that
// is pending no more. The name in a key is that of the group's PodGroup, or
// "pod/<name>" for a pod on its own.
type Changes map[types.NamespacedName]*Group

// Sync writes all changes since the last call to snap, which must have those
// before them. It writes nothing that is as it was.
//
// It returns what became of the pending groups. The error lists the objects that
// could not be used; all else has been written even so.
func (t *Tracker) Sync(snap *snapshot.Snapshot) (Changes, error) {
	if snap == nil {
		return nil, errNil("snapshot")
	}
	t.init()
	t.changed, t.faults = Changes{}, nil
	for s, convert := range [stages]func(*revision){
		stageTable:   (*revision).table,
		stageObject:  (*revision).loneObject,
		stagePool:    (*revision).pool,
		stageClasses: (*revision).classes,
		stageClaim:   (*revision).claim,
		stagePod:     (*revision).pod,
		stageBudget:  (*revision).budget,
		stageTree:    (*revision).tree,
	} {
		if stage(s) == stageTree {
			t.settle()
		}
		for _, r := range t.begin(stage(s)) {
			v := revision{Tracker: t, of: r}
			t.catalog.reads = &v.reads
			convert(&v)
			t.finish(task{stage(s), r}, trace{v.reads, v.stated})
		}
	}
	t.catalog.reads = nil
	t.catalog.inventory.sweep()
	return t.changed, errors.Join(append(t.faults, t.write(snap)...)...)
}

// A revision is one task being done.
type revision struct {
	*Tracker
	of     ref
	reads  reads
	stated []ref
}

func (v *revision) state(r ref, f fact) {
	v.revised[r], v.stated = f, append(v.stated, r)
}

// run takes an object through passes of the loader, and reports what is wrong with it.
func (v *revision) run(o *object, passes ...func(*findings)) error {
	f := findings{source: o}
	for _, pass := range passes {
		pass(&f)
	}
	if f.err != nil {
		v.faults = append(v.faults, f.err)
	}
	return f.err
}

// observedPod returns a pod as the API server has it, or nil.
func (t *Tracker) observedPod(r ref) (pod *corev1.Pod) {
	if o := t.object(r); o != nil {
		pod, _ = o.value.(*corev1.Pod)
	}
	return pod
}
