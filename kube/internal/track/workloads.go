package track

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// FollowWorkloads makes t count in a gang the pods that its workload is yet to make. It must come before any object.
func (t *Tracker) FollowWorkloads() { t.followsWorkloads = true }

// A standIn is a member that takes the place of a pod which is yet to be made. No object can
// show where a plan has put it, so the tracker keeps that for as long as it is a member.
type standIn struct {
	root    group.Key
	node    string // empty until a plan is assumed
	devices []snapshot.AllocatedDevice
}

// gangRef stands for the pods that a workload has made for one gang.
func gangRef(gang group.Key) object.Ref {
	return object.Ref{Kind: kindGang, Namespace: gang.Namespace, Name: gang.ModelName()}
}

// groupOf returns the group of a pod, and its origin if that bears on the group.
func (t *Tracker) groupOf(quota *group.Quota, o *object.Object, pod *corev1.Pod) (group.Key, kinds.Origin) {
	key := quota.GroupOf(o, pod)
	if !t.followsWorkloads {
		return key, kinds.Origin{}
	}
	switch origin := kinds.OriginOf(pod); {
	case key.API != group.LonePod:
		return key, origin
	case origin.IsGang:
		return origin.Gang, origin
	}
	return key, kinds.Origin{}
}

// addMissing tells a group of the pods that the workloads of its members are yet to make.
func (v *taskRun) addMissing(b *group.Builder, d *group.Declaration) (err error) {
	origins := map[object.Ref]kinds.Origin{}
	for r := range v.members[d.Key] {
		if p := v.pods[r]; p.member != nil && p.origin != (kinds.Origin{}) {
			origins[gangRef(p.origin.Gang)] = p.origin
		}
	}
	for _, gang := range slices.SortedFunc(maps.Keys(origins), object.Ref.Compare) {
		origin := origins[gang]
		v.reads.Note(gang, origin.Workload)
		d.FollowsWorkload = d.FollowsWorkload || d.Key == origin.Gang
		pods, workload := v.podsOf(origin.Gang), v.object(origin.Workload)
		if workload == nil { // its event may come after those of its pods
			if d.Key == origin.Gang && !slices.ContainsFunc(pods, isRunning) {
				d.Gate(convert.Missing(origin.Workload.Kind, origin.Workload.Name))
			}
			continue
		}
		err = cmp.Or(err, v.run(workload, func(f *object.Findings) {
			missing := kinds.FindMissing(v.catalog, f, pods)
			if d.Key == origin.Gang {
				d.Awaited = missing.Awaited
			}
			v.addStandIns(f, b, d, origin.Gang, missing.Followers)
		}))
	}
	return err
}

func isRunning(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !convert.IsFinished(pod) }

// podsOf returns those of a gang, which must not be modified, with the bindings that are assumed.
func (v *taskRun) podsOf(gang group.Key) (pods []*corev1.Pod) {
	for _, r := range slices.SortedFunc(maps.Keys(v.gangs[gang]), object.Ref.Compare) {
		if _, assumed := v.placed[r]; assumed {
			pods = append(pods, v.assumedPod(r))
		} else {
			pods = append(pods, v.observedPod(r))
		}
	}
	return pods
}

// addStandIns adds one for each follower that will join d.
func (v *taskRun) addStandIns(f *object.Findings, b *group.Builder, d *group.Declaration, gang group.Key, followers []kinds.Follower) {
	defer v.catalog.DropClaimTemplates() // a pod that exists must wait for its claims
	for _, follower := range followers {
		pod := follower.Pod
		joins, named := group.Named(&pod.ObjectMeta, &pod.Spec)
		switch {
		case named:
		case follower.Like != nil:
			joins = v.pods[object.PodRef(pod.Namespace, follower.Like.Name)].group
		default:
			joins = gang
		}
		if joins == d.Key {
			v.fileClaimTemplates(f, pod)
			m := b.AddStandIn(f, d, pod)
			if held := v.standIns[object.PodRef(m.Namespace, m.Name)]; held != nil {
				m.NominatedNode, m.NominatedDevices = held.node, held.devices
			}
		}
	}
}

func (v *taskRun) fileClaimTemplates(f *object.Findings, pod *corev1.Pod) {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimTemplateName == nil {
			continue
		}
		r := object.Ref{Kind: "ResourceClaimTemplate", Namespace: pod.Namespace, Name: *claim.ResourceClaimTemplateName}
		if template := v.object(r); template != nil && !v.catalog.HasClaimTemplate(r.NamespacedName()) {
			v.reads.Note(object.Ref{Kind: "DeviceClass"})
			f.Err = cmp.Or(f.Err, v.run(template, kinds.NewLoader(v.catalog).Add))
		}
	}
}

// replaceStandIns notes those that a tree has now, and reports whether all of them have their room.
func (f *groupIndex) replaceStandIns(root group.Key, old, now []object.Ref) (allHeld bool) {
	kept := map[object.Ref]*standIn{}
	for _, r := range old {
		if s := f.standIns[r]; s != nil && s.root == root {
			kept[r] = s
			delete(f.standIns, r)
		}
	}
	allHeld = true
	for _, r := range now {
		f.standIns[r] = cmp.Or(kept[r], &standIn{root: root})
		allHeld = allHeld && f.standIns[r].node != ""
	}
	return allHeld
}

// hold keeps for a stand-in the node and the devices that it has in a snapshot to which a plan was applied.
func (f *groupIndex) hold(r object.Ref, after *snapshot.Snapshot) {
	s := f.standIns[r]
	pod, _ := after.Pod(r.Namespace, r.Name)
	s.node, s.devices = cmp.Or(pod.Node, pod.NominatedNode), slices.Clone(pod.NominatedDevices)
	for claim := range after.ClaimsReservedFor(r.Namespace, r.Name) {
		if claim.UID == "" { // its own
			s.devices = append(s.devices, claim.Allocation.Devices...)
		}
	}
	f.dirty[s.root] = struct{}{}
}

// Forget takes back all that was assumed of a pod, and the room that is held for those that would follow it.
func (t *Tracker) Forget(r object.Ref) {
	t.forget(r)
	if p := t.pods[r]; p != nil && p.member != nil && t.observedPod(r) != nil && t.observedPod(r).Spec.NodeName == "" {
		root := t.roots[p.group]
		for _, follower := range t.trees[root].standIns {
			t.standIns[follower], t.dirty[root] = &standIn{root: root}, struct{}{}
		}
	}
}
