package kinds

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// An ownerKey names a workload. Its group is empty where a reference leaves that out.
type ownerKey struct{ group, kind, namespace, name string }

func keyOf(o *object.Object) ownerKey {
	return ownerKey{o.GVK.Group, o.GVK.Kind, o.Value.GetNamespace(), o.Value.GetName()}
}

// owners say what the controller of each workload has made already.
type owners struct {
	children  map[ownerKey][]*object.Object // pods and workloads
	podGroups map[ownerKey]*object.Object
	workloads map[ownerKey]*object.Object
	pods      map[object.Ref]*object.Object
	// applied are the workloads that have no UID.
	applied  map[ownerKey]bool
	unpacker object.Unpacker
}

func newOwners() *owners {
	return &owners{
		children: map[ownerKey][]*object.Object{}, podGroups: map[ownerKey]*object.Object{}, workloads: map[ownerKey]*object.Object{},
		pods: map[object.Ref]*object.Object{}, applied: map[ownerKey]bool{},
	}
}

// ownerLabels name a workload above a pod, since those between them may not be in the input.
var ownerLabels = []struct{ label, group, kind string }{
	{batchv1.JobNameLabel, batchv1.GroupName, "Job"},
	{"job-name", batchv1.GroupName, "Job"},
	{jobSetName, "jobset.x-k8s.io", "JobSet"},
	{jobSetName, "trainer.kubeflow.org", "TrainJob"},
	{lwsName, "leaderworkerset.x-k8s.io", "LeaderWorkerSet"},
	{rayClusterLabel, "ray.io", "RayCluster"},
	{"workload.codeflare.dev/appwrapper", "workload.codeflare.dev", "AppWrapper"},
}

// note records an object under each workload that it shows to be expanded.
func (w *owners) note(o *object.Object, k *Kind) {
	_, onlyDescribes := o.Value.(*kueueWorkload)
	isPodGroup := k.Group == "scheduling.k8s.io" && k.Kind == "PodGroup"
	if k.Stage == WorkloadStage && !o.IsStored() {
		w.applied[keyOf(o)] = true
	}
	if k.Stage == WorkloadStage {
		w.workloads[keyOf(o)] = o
	}
	if !k.MakesPods() && !isPodGroup || onlyDescribes {
		return
	}
	namespace, labels := o.Value.GetNamespace(), o.Value.GetLabels()
	for _, by := range o.Value.GetOwnerReferences() {
		owner := ownerKey{by.APIVersion[:max(strings.IndexByte(by.APIVersion, '/'), 0)], by.Kind, namespace, by.Name}
		if isPodGroup {
			w.podGroups[ownerKey{kind: owner.kind, namespace: namespace, name: owner.name}] = o
			continue
		}
		w.add(owner, o)
		if name, ok := strings.CutSuffix(by.Name, "-"+labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && by.Kind == "ReplicaSet" {
			w.add(ownerKey{appsv1.GroupName, "Deployment", namespace, name}, o)
		}
	}
	if k.Stage != PodStage {
		return
	}
	w.pods[object.PodRef(namespace, o.Value.GetName())] = o
	for _, by := range ownerLabels {
		if name := labels[by.label]; name != "" {
			w.add(ownerKey{by.group, by.kind, namespace, name}, o)
		}
	}
}

func (w *owners) add(owner ownerKey, child *object.Object) {
	if known := w.children[owner]; len(known) == 0 || known[len(known)-1] != child {
		w.children[owner] = append(known, child)
	}
}

// childrenOf returns the pods and workloads that a workload has made.
func (w *owners) childrenOf(o *object.Object) []*object.Object {
	key := keyOf(o)
	children := w.children[key]
	if key.group != "" {
		key.group = ""
		children = slices.Concat(children, w.children[key])
	}
	return children
}

// parentOf returns the nearest workload of the input above an object, or nil.
func (w *owners) parentOf(o *object.Object) *object.Object {
	namespace := o.Value.GetNamespace()
	for _, by := range o.Value.GetOwnerReferences() {
		if parent := w.workloads[ownerKey{by.APIVersion[:max(strings.IndexByte(by.APIVersion, '/'), 0)], by.Kind, namespace, by.Name}]; parent != nil {
			return parent
		}
	}
	for _, by := range ownerLabels {
		if parent := w.workloads[ownerKey{by.group, by.kind, namespace, o.Value.GetLabels()[by.label]}]; parent != nil && parent != o {
			return parent
		}
	}
	return nil
}

// podGroupOf returns the name of the PodGroup that the controller of a Job has made, if any. A
// stored one belongs to an earlier Job if this one is yet to be applied.
func (w *owners) podGroupOf(job *object.Object) (name string, made bool) {
	key := keyOf(job)
	key.group = ""
	g := w.podGroups[key]
	if g == nil || g.IsStored() && !job.IsStored() {
		return "", false
	}
	return g.Value.GetName(), true
}

// isSuperseded reports whether o is a stored ReplicaSet whose Deployment is about to be
// applied, and stands for it.
func (w *owners) isSuperseded(o *object.Object) bool {
	for _, by := range o.Value.GetOwnerReferences() {
		if o.IsStored() && w.applied[ownerKey{appsv1.GroupName, "Deployment", o.Value.GetNamespace(), by.Name}] && by.Kind == "Deployment" {
			return true
		}
	}
	return false
}

// A finisher is a workload whose status can say that it will make no more pods.
type finisher interface{ isFinished() bool }

// hasEnded reports whether a pod or a workload has finished, or is being deleted.
func (w *owners) hasEnded(o *object.Object) bool {
	return o.Value.GetDeletionTimestamp() != nil || w.hasFinished(o)
}

func (w *owners) hasFinished(o *object.Object) bool {
	if workload, ok := o.Value.(finisher); ok {
		return workload.isFinished()
	}
	return convert.IsFinished(cmp.Or(w.unpacker.Pod(o), &corev1.Pod{}))
}
