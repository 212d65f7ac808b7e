package track

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A volumeChoice is a volume binding that is assumed. It is laid over the volume that it names, or
// else over its claim. It outlasts the assumption of its pods, whose bindings may be seen first, and
// ends when that object shows a choice, or with the last of the pods.
type volumeChoice struct {
	claim snapshot.VolumeClaimID
	node  string
	pods  map[object.Ref]types.UID
}

func volumeRef(name string) object.Ref { return object.Ref{Kind: "PersistentVolume", Name: name} }

// assumeVolumes takes the volume bindings of a plan from the snapshot that it was applied to.
func (a *assumptions) assumeVolumes(after *snapshot.Snapshot, plan snapshot.Plan) {
	if len(plan.Volumes) == 0 {
		return
	}
	namespace := plan.Group.Namespace
	for _, b := range plan.Bindings {
		pod, _ := after.Pod(namespace, b.Pod)
		for i := 0; pod.Constraints != nil && i < len(pod.Constraints.Mounts); i++ {
			m := &pod.Constraints.Mounts[i]
			switch chosen := after.VolumeOf(namespace, pod.Name, m); {
			case chosen.Volume != "":
				a.choose(stageVolume, volumeRef(chosen.Volume), pod, m, "")
			case chosen.Node != "":
				a.choose(stageObject, object.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: m.Claim}, pod, m, chosen.Node)
			}
		}
	}
}

func (a *assumptions) choose(s stage, over object.Ref, pod *snapshot.Pod, m *snapshot.Mount, node string) {
	if a.chosen[over] == nil {
		a.chosen[over] = &volumeChoice{snapshot.VolumeClaimID{Namespace: pod.Namespace, Name: m.Claim, UID: m.ClaimUID}, node, map[object.Ref]types.UID{}}
	}
	a.chosen[over].pods[object.PodRef(pod.Namespace, pod.Name)] = types.UID(pod.UID)
	a.due.add(s, over)
}

// forgetVolumes takes a pod off the choices that were made for it, all of which have read it.
func (a *assumptions) forgetVolumes(pod object.Ref) {
	forget := func(over object.Ref) {
		if choice := a.chosen[over]; choice != nil {
			delete(choice.pods, pod)
		}
	}
	for reader := range a.readers[pod] {
		forget(reader.Ref)
	}
	for _, s := range []stage{stageObject, stageVolume} { // or are about to
		for over := range a.due[s] {
			forget(over)
		}
	}
}

// choice returns what is still assumed of the task's object, or nil. Open says whether the object
// leaves room for that.
func (v *taskRun) choice(open bool) *volumeChoice {
	choice := v.chosen[v.of]
	if choice == nil {
		return nil
	}
	for r, uid := range choice.pods {
		if pod := v.observedPod(r); !open || pod == nil || pod.UID != uid || convert.IsFinished(pod) {
			delete(choice.pods, r)
		} else {
			v.reads.Note(r)
		}
	}
	if len(choice.pods) == 0 {
		delete(v.chosen, v.of)
		return nil
	}
	return choice
}

// refile converts an object that the catalog may hold, and returns its entry, or nil.
func (v *taskRun) refile() (entry convert.Entry) {
	v.catalog.Remove(v.of)
	v.touch(v.of)
	o, l := v.object(v.of), kinds.NewLoader(v.catalog)
	if o == nil || v.run(o, l.Add) != nil {
		return nil
	}
	return l.LastEntry()
}

func (v *taskRun) outputIfAny(entry convert.Entry) {
	if entry != nil {
		v.output(v.of, entry)
	}
}

func (v *taskRun) attachment() { v.outputIfAny(v.refile()) }

func (v *taskRun) volumeClaim() {
	before := v.catalog.Claim(v.of.Namespace, v.of.Name)
	entry := v.refile()
	claim := v.catalog.Claim(v.of.Namespace, v.of.Name)
	v.reads = nil // it must not be due again for its own change
	for _, c := range []*corev1.PersistentVolumeClaim{before, claim} {
		if c != nil && c.Spec.VolumeName != "" { // a volume that a claim is bound to is not free
			v.due.add(stageVolume, volumeRef(c.Spec.VolumeName))
		}
	}
	open := entry == nil && claim != nil && claim.Spec.VolumeName == ""
	if choice := v.choice(open); choice != nil && choice.claim.UID == string(claim.UID) {
		entry = convert.SelectedNode{Namespace: v.of.Namespace, Claim: v.of.Name, Node: choice.node}
	}
	v.outputIfAny(entry)
}

func (v *taskRun) volume() {
	entry := v.refile()
	volume, listed := entry.(snapshot.Volume)
	if choice := v.choice(listed && volume.ReservedFor.Name == ""); choice != nil {
		volume.ReservedFor = choice.claim
		entry = volume
	}
	v.outputIfAny(entry)
}

// nominatedVolumes returns those that a pod of a snapshot holds.
func nominatedVolumes(pod *snapshot.Pod) []string {
	if pod.Constraints == nil {
		return nil
	}
	return pod.Constraints.NominatedVolumes
}

// holdVolumes gives a pod the volumes of its nomination. Its constraints may be shared.
func holdVolumes(pod *snapshot.Pod, volumes []string) {
	if len(volumes) == 0 {
		return
	}
	var holding snapshot.Constraints
	if pod.Constraints != nil {
		holding = *pod.Constraints
	}
	holding.NominatedVolumes, pod.Constraints = volumes, &holding
}
