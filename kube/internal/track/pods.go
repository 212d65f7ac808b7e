package track

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

func (v *taskRun) pod() { v.replacePod(v.of, v.convertPod()) }

func (v *taskRun) convertPod() *trackedPod {
	o := v.object(v.of)
	if o == nil {
		return nil
	}
	pod, l := v.assumedPod(v.of), kinds.NewLoader(v.catalog)
	l.Groups.Quota = v.groupQuota()
	p := &trackedPod{devices: v.placed[v.of].devices, volumes: v.placed[v.of].volumes}
	p.group, p.origin = v.groupOf(l.Groups.Quota, o, pod)
	if len(pod.Spec.ResourceClaims) > 0 { // they may be those of its group
		v.reads.Note(p.group.Ref())
		if source := v.object(p.group.Ref()); source != nil {
			l.Add(&object.Findings{Source: source})
		}
	}
	p.err = v.run(o, func(f *object.Findings) { p.member = l.Groups.Join(f, p.group, pod, convert.PodOptions{}) })
	p.succeeded = l.Groups.Declaration(p.group).Succeeded
	if p.member != nil {
		if by := metav1.GetControllerOfNoCopy(pod); by != nil {
			p.controller = object.Ref{Kind: by.Kind, Namespace: pod.Namespace, Name: by.Name}
		}
		if p.err != nil {
			p.member.KeepIdentity(pod)
		}
	}
	return p
}

// tree forms a tree of groups from pods that are converted already.
func (v *taskRun) tree() {
	root := group.KeyOf(v.of)
	formed := tree{groups: v.groupsOf(root)}
	if len(formed.groups) > 0 {
		v.form(root, &formed)
	}
	if v.replaceStandIns(root, v.trees[root].standIns, formed.standIns) && len(formed.standIns) > 0 && !formed.pending.HasPods() {
		formed.pending = nil // there is nothing to decide until one of them comes
	}
	if v.queues != nil && v.queues.ReadsDemand() && !reflect.DeepEqual(formed.demand, v.trees[root].demand) {
		v.due.add(stageForest, object.Ref{})
	}
	if old := v.trees[root].pending; reflect.DeepEqual(old, formed.pending) {
		formed.pending = old
	} else {
		name := cmp.Or(root.ModelName(), string(group.LonePod)+"/"+root.Name)
		v.changed[types.NamespacedName{Namespace: root.Namespace, Name: name}] = formed.pending
	}
	v.trees[root] = formed
	if len(formed.groups) == 0 {
		delete(v.trees, root)
	}
}

func (v *taskRun) form(root group.Key, formed *tree) {
	l := kinds.NewLoader(v.catalog)
	var err error
	for _, key := range formed.groups {
		v.roots[key] = root
		if o := v.object(key.Ref()); o != nil {
			err = cmp.Or(err, v.run(o, l.Add))
		}
		d := l.Groups.Declaration(key)
		for _, r := range slices.SortedFunc(maps.Keys(v.members[key]), object.Ref.Compare) {
			p := v.pods[r]
			d.HasHadPods, d.Succeeded, err = true, append(d.Succeeded, p.succeeded...), cmp.Or(err, p.err)
			if p.member != nil {
				m := *p.member // forming a group writes its members
				d.Add(&m)
			}
		}
		if v.followsWorkloads {
			err = cmp.Or(err, v.addMissing(l.Groups, d))
		}
	}
	as := group.Assembler{Hierarchies: v.hierarchies, FindNode: v.findNode, Reads: &v.reads, Quota: v.groupQuota()}
	if as.Quota != nil {
		as.Demand = queues.Demand{}
		v.reads.Note(object.Ref{Kind: kindQuota})
	}
	err = cmp.Or(as.AssembleTree(l.Groups.Declaration(root)), err)
	for _, pod := range as.Pods {
		r := object.PodRef(pod.Namespace, pod.Name)
		if p := v.pods[r]; p != nil { // and not a stand-in
			pod.NominatedDevices = p.devices
			holdVolumes(&pod, p.volumes)
		}
		v.output(r, pod)
	}
	formed.standIns = as.StandIns
	if len(as.Demand) > 0 && v.queues.ReadsDemand() {
		formed.demand = as.Demand
	}
	if len(as.Pending) > 0 {
		formed.pending = as.Pending[0]
		formed.pending.Err = cmp.Or(err, formed.pending.Err)
	}
}

func (v *taskRun) findNode(name string) (snapshot.Node, bool) {
	r := object.Ref{Kind: "Node", Name: name}
	v.reads.Note(r)
	node, found := v.latest(r).(snapshot.Node)
	return node, found
}
