// Package track keeps a snapshot current as the objects of an API server come and go. It
// converts again only what a change bears on, which a graph of tasks works out.
package track

import (
	"cmp"
	"errors"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/kube/internal/read"
	"github.com/muster/muster/snapshot"
)

// A Tracker keeps a snapshot and the pending groups current as objects come and go.
type Tracker struct {
	*store
	*taskGraph
	assumptions
	groupIndex

	catalog     *convert.Catalog
	slices      relation[object.Ref, object.Ref] // by pool
	hierarchies [][]string
	queues      *queues.Set // nil unless groups are charged to them

	followsWorkloads bool

	// These are of the Sync that is under way.
	changed map[types.NamespacedName]*group.Pending
	faults  []error
}

// New returns one that follows an empty cluster.
func New() *Tracker {
	s, a := &store{map[string]map[object.Ref]*object.Object{}, map[string]int{}}, newTaskGraph()
	t := &Tracker{
		store: s, taskGraph: a, assumptions: newAssumptions(s, a), groupIndex: newGroupIndex(s, a),
		catalog: convert.NewCatalog(), slices: relation[object.Ref, object.Ref]{},
	}
	t.catalog.Inventory.Live = true
	return t
}

// Set adds a copy of an object, or replaces the one of its kind and name. One that
// cannot be decoded is an error, and counts as deleted.
func (t *Tracker) Set(value metav1.Object) error {
	in := read.Input{Quota: t.queues != nil}
	if err := in.AddWhole(value); err != nil {
		t.Delete(value)
		return err
	}
	for _, o := range in.Objects {
		if r, k := t.refOf(o); k != nil {
			t.replace(k, r, o)
		}
	}
	return nil
}

// Delete removes the object that has the kind, namespace and name of value.
func (t *Tracker) Delete(value metav1.Object) {
	if r, k := t.refOf(object.New(value)); k != nil && t.object(r) != nil {
		t.replace(k, r, nil)
	}
}

// refOf returns a nil kind for an object that is not followed.
func (t *Tracker) refOf(o *object.Object) (object.Ref, *kinds.Kind) {
	k := kinds.Find(o.GVK.GroupKind())
	if k == nil || !t.follows(k) {
		return object.Ref{}, nil
	}
	r := object.Ref{Kind: cmp.Or(string(k.API), k.Kind), Name: o.Value.GetName()}
	if k.Stage == kinds.QuotaStage {
		r.Kind, r.Name = kindQuota, k.String()+"/"+r.Name
	}
	if k.Namespaced {
		r.Namespace = cmp.Or(o.Value.GetNamespace(), metav1.NamespaceDefault)
	}
	return r, k
}

func (t *Tracker) follows(k *kinds.Kind) bool {
	if k.IsFollowed() || k.Kind == "ResourceClaimTemplate" {
		return t.followsWorkloads
	}
	return k.Stage.IsLive() && k.Kind != "ResourceQuota" // which every pod of a server has passed
}

// replace files an object, or with nil removes it, and leaves its conversion to Sync.
func (t *Tracker) replace(k *kinds.Kind, r object.Ref, o *object.Object) {
	old := t.put(r, o)
	if k.Namespaced {
		t.due.add(stageObject, object.Ref{Kind: "Namespace", Name: r.Namespace})
	}
	switch k.Stage {
	case kinds.SettingStage:
		t.due.add(stageTable, object.Ref{Kind: r.Kind})
	case kinds.IndependentStage:
		t.due.add(stageObject, r)
		if r.Kind == "Namespace" {
			t.touch(r)
		}
	case kinds.QuotaStage:
		t.replaceQuota(old, o)
	case kinds.VolumeStage:
		t.due.add(stageVolume, r)
	case kinds.AttachmentStage:
		t.due.add(stageAttachment, r)
	case kinds.BudgetStage:
		t.due.add(stageBudget, r)
	case kinds.SliceStage:
		if old != nil {
			t.slices.remove(poolRef(old), r)
			t.due.add(stagePool, poolRef(old))
		}
		if o != nil {
			t.slices.add(poolRef(o), r)
			t.due.add(stagePool, poolRef(o))
		}
	case kinds.ClassStage:
		t.due.add(stageClasses, object.Ref{})
	case kinds.ClaimStage:
		t.due.add(stageClaim, r)
	case kinds.GroupStage:
		t.replaceGroup(group.KeyOf(r), old, o)
		t.touch(r)
	case kinds.TemplateStage, kinds.WorkloadStage:
		t.touch(r)
	case kinds.PodStage:
		t.confirm(r)
		t.due.add(stagePod, r)
		t.touch(r)
	}
}

func poolRef(slice *object.Object) object.Ref {
	spec := &valueOf[resourcev1.ResourceSlice](slice).Spec
	return object.Ref{Kind: kindPool, Namespace: spec.Driver, Name: spec.Pool.Name}
}

// valueOf returns the value of an object whose kind is decoded into a T.
func valueOf[T any](o *object.Object) *T {
	value, _ := any(o.Value).(*T)
	return value
}

// Sync does the tasks that are due, and writes what they change to snap. It returns the
// pending groups that have changed, and the faults of the objects that could not be used.
func (t *Tracker) Sync(snap *snapshot.Snapshot) (map[types.NamespacedName]*group.Pending, error) {
	t.changed = map[types.NamespacedName]*group.Pending{}
	defer func() { t.changed, t.faults = nil, nil }()
	for s, convert := range [stages]func(*taskRun){
		stageTable:      (*taskRun).table,
		stageObject:     (*taskRun).loneObject,
		stageQuota:      (*taskRun).quota,
		stageVolume:     (*taskRun).volume,
		stageAttachment: (*taskRun).attachment,
		stagePool:       (*taskRun).pool,
		stageClasses:    (*taskRun).classes,
		stageClaim:      (*taskRun).claim,
		stagePod:        (*taskRun).pod,
		stageBudget:     (*taskRun).budget,
		stageTree:       (*taskRun).tree,
		stageForest:     (*taskRun).forest,
	} {
		if stage(s) == stageTree {
			t.queueDirtyTrees()
		}
		for _, r := range t.begin(stage(s)) {
			v := taskRun{Tracker: t, of: r}
			t.catalog.Reads = &v.reads
			convert(&v)
			t.finish(task{stage(s), r}, trace{v.reads, v.outputs})
		}
	}
	t.catalog.Reads = nil
	t.catalog.Inventory.Sweep()
	return t.changed, errors.Join(append(t.faults, t.write(snap)...)...)
}

// A taskRun is one task being done.
type taskRun struct {
	*Tracker
	of      object.Ref
	reads   object.Reads
	outputs []object.Ref
}

func (v *taskRun) output(r object.Ref, f convert.Entry) {
	v.staged[r], v.outputs = f, append(v.outputs, r)
}

// run runs a conversion of o, and reports what is wrong with it.
func (v *taskRun) run(o *object.Object, conversion func(*object.Findings)) error {
	f := object.Findings{Source: o}
	conversion(&f)
	if f.Err != nil {
		v.faults = append(v.faults, f.Err)
	}
	return f.Err
}
