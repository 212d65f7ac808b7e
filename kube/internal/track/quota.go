package track

import (
	"reflect"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// FollowQuota makes t charge groups to queues. It must come before any object.
func (t *Tracker) FollowQuota() { t.queues = queues.NewSet() }

// replaceQuota notes a change to an object of quota, either side of which may be nil. Every group is
// then formed again, so the frequent writes to a status that is not read are passed over.
func (t *Tracker) replaceQuota(old, o *object.Object) {
	if o != nil {
		o.Value.SetResourceVersion("")
		o.Value.SetManagedFields(nil)
	}
	if old == nil || o == nil || !reflect.DeepEqual(old.Value, o.Value) {
		t.due.add(stageQuota, object.Ref{})
	}
}

// quota reads all the objects of quota.
func (v *taskRun) quota() {
	l := kinds.NewLoader(v.catalog)
	v.queues = queues.NewSet()
	l.ChargeTo(v.queues)
	for _, o := range v.all(kindQuota) {
		if v.run(o, func(f *object.Findings) { trialOf(v.Tracker).Add(f) }) == nil { // one with a fault counts as missing
			l.Add(&object.Findings{Source: o})
		}
	}
	v.touch(object.Ref{Kind: kindQuota})
	v.due.add(stageForest, object.Ref{})
}

func trialOf(t *Tracker) *kinds.Loader {
	l := kinds.NewLoader(t.catalog)
	l.ChargeTo(queues.NewSet())
	return l
}

// groupQuota returns nil unless groups are charged to queues.
func (v *taskRun) groupQuota() *group.Quota {
	if v.queues == nil {
		return nil
	}
	return &group.Quota{Set: v.queues, LabelsOf: func(name string) map[string]string {
		r := object.Ref{Kind: "Namespace", Name: name}
		v.reads.Note(r)
		if o := v.object(r); o != nil {
			return o.Value.GetLabels()
		}
		return nil
	}}
}

// forest writes the queues. It takes time in proportion to them and to the nodes and, under
// Volcano's proportion plugin, to the groups.
func (v *taskRun) forest() {
	var nodes []snapshot.Node
	for r := range v.objects["Node"] {
		if node, usable := v.latest(r).(snapshot.Node); usable {
			nodes = append(nodes, node)
		}
	}
	demand := queues.Demand{}
	if v.queues.ReadsDemand() {
		for _, formed := range v.trees {
			for name, amounts := range formed.demand {
				demand.AddAmounts(name, amounts)
			}
		}
	}
	forest := v.queues.Forest(nodes, demand)
	for _, flavor := range forest.Flavors {
		v.output(object.Ref{Kind: kindFlavor, Name: flavor.Name}, flavor)
	}
	for _, queue := range forest.Queues {
		v.output(object.Ref{Kind: kindQueue, Name: queue.Name}, queue)
	}
}
