package kube

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// An owner is an object as the references of others name it.
type owner struct{ kind, namespace, name string }

func (o *object) asOwner() owner {
	return owner{o.gvk.Kind, o.value.GetNamespace(), o.value.GetName()}
}

// noteOwners records the workloads that o shows to be expanded already.
func (l *loader) noteOwners(o *object) {
	namespace, labels := o.value.GetNamespace(), o.value.GetLabels()
	isPod := o.gvk.Kind == "Pod"
	for _, ref := range o.value.GetOwnerReferences() {
		by := owner{ref.Kind, namespace, ref.Name}
		switch {
		case o.gvk.Kind == "PodGroup" && o.gvk.Group == "scheduling.k8s.io":
			l.jobGroup[by] = o.value.GetName()
		case isPod || o.gvk.Group == "apps" || o.gvk.Group == "batch":
			l.owners[by] = true
		}
		// The ReplicaSet between a Deployment and its pods may not be in the input.
		if name, ok := strings.CutSuffix(ref.Name, "-"+labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && ref.Kind == "ReplicaSet" {
			l.owners[owner{"Deployment", namespace, name}] = true
		}
	}
	if isPod {
		l.podNames[owner{"Pod", namespace, o.value.GetName()}] = true
		if name := cmp.Or(labels[batchv1.JobNameLabel], labels["job-name"]); name != "" {
			l.owners[owner{"Job", namespace, name}] = true
		}
	}
}

// replicasOf returns the pods that a workload is yet to get, or nil if it is none
// that can be expanded.
func (l *loader) replicasOf(f *findings) *replicas {
	if !l.awaitsPods(f.source) {
		return nil
	}
	switch w := f.source.value.(type) {
	case *job:
		return w.replicas(f)
	case *appsv1.Deployment:
		return appsReplicas(f.source, w.Spec.Replicas, &w.Spec.Template, func(pod *corev1.Pod, _ int) {
			pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = w.Name // for matchLabelKeys
		})
	case *appsv1.ReplicaSet:
		return appsReplicas(f.source, w.Spec.Replicas, &w.Spec.Template, func(*corev1.Pod, int) {})
	case *appsv1.StatefulSet:
		return l.statefulReplicas(f, w)
	}
	return nil
}

func (l *loader) awaitsPods(o *object) bool {
	return !l.owners[o.asOwner()] && o.value.GetDeletionTimestamp() == nil
}

// countReplicas holds all workloads together to the limits before any pod is made.
func (l *loader) countReplicas(f *findings) {
	if pods := l.replicasOf(f); pods != nil {
		l.expanded.admit(f, pods)
	}
}

// expand makes the pods of a workload that has none in the input.
func (l *loader) expand(f *findings) {
	if !l.awaitsPods(f.source) {
		return
	}
	switch w := f.source.value.(type) {
	case *job:
		l.expandJob(f, w)
	case *foreignWorkload:
		l.reportForeign(f)
	default:
		if pods := l.replicasOf(f); pods != nil {
			l.addReplicas(f, pods, groupOf)
		}
	}
}

func appsReplicas(o *object, count *int32, template *corev1.PodTemplateSpec, finish func(*corev1.Pod, int)) *replicas {
	return &replicas{owner: o, field: "spec.replicas", count: int(ptr.Deref(count, 1)), template: template, finish: finish}
}

func (l *loader) expandJob(f *findings, j *job) {
	pods, keyOf := j.replicas(f), groupOf
	in := func(key groupKey) func(*corev1.Pod) groupKey { return func(*corev1.Pod) groupKey { return key } }
	if name := l.jobGroup[f.source.asOwner()]; name != "" {
		keyOf = in(groupKey{nativeAPI, j.Namespace, name})
	} else if _, group := j.group(f); group != nil && pods.count > 0 {
		key := groupKey{controllerAPI("Job"), j.Namespace, j.Name}
		d := l.declareBy(&object{value: group, gvk: group.GroupVersionKind(), file: f.source.file}, key)
		l.applyScheduling(d, group)
		d.created, keyOf = j.CreationTimestamp.Time, in(key)
	} else if j.Spec.Scheduling != nil && pods.count > 0 {
		f.warnf("spec.scheduling", "has no effect: the Job has started, has a controller, or its template names a group")
	}
	if asksForTopology(j.Annotations) && !asksForTopology(j.Spec.Template.Annotations) {
		f.warnf("metadata.annotations", "Kueue's topology annotations have no effect here: put them in spec.template.metadata")
	}
	l.addReplicas(f, pods, keyOf)
}

func (l *loader) statefulReplicas(f *findings, set *appsv1.StatefulSet) *replicas {
	pods := appsReplicas(f.source, set.Spec.Replicas, &set.Spec.Template, func(pod *corev1.Pod, index int) {
		pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, strconv.Itoa(index)
		pod.Labels[appsv1.StatefulSetRevisionLabel] = set.Name // for matchLabelKeys
		for i := range set.Spec.VolumeClaimTemplates {
			name := set.Spec.VolumeClaimTemplates[i].Name
			source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}} // that is, yet to be provisioned
			if claim := name + "-" + set.Name + "-" + strconv.Itoa(index); l.catalog.claim(set.Namespace, claim) != nil {
				source = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
			}
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	})
	if ordinals := set.Spec.Ordinals; ordinals != nil {
		f.require(ordinals.Start >= 0, "spec.ordinals.start", "is negative")
		pods.first = int(ordinals.Start)
	}
	return pods
}

func (l *loader) addReplicas(f *findings, pods *replicas, keyOf func(*corev1.Pod) groupKey) {
	if f.err != nil {
		return
	}
	// Workloads of two kinds may have one name, and their pods may not.
	prefix := f.source.value.GetName()
	for l.anyNameTaken(pods, prefix) {
		prefix += "-" + strings.ToLower(f.source.gvk.Kind)
	}
	f.prefix = "spec.template."
	for pod := range pods.all(prefix) {
		pod.CreationTimestamp = f.source.value.GetCreationTimestamp()
		l.podNames[owner{"Pod", pod.Namespace, pod.Name}] = true
		if l.join(keyOf(pod), &podConverter{findings: f, catalog: l.catalog, pod: pod, expected: true}); f.err != nil {
			return
		}
		l.warn(f.warnings...)
		f.warnings = nil
	}
}

func (l *loader) anyNameTaken(pods *replicas, prefix string) bool {
	for _, name := range pods.names(prefix) {
		if l.podNames[owner{"Pod", pods.owner.value.GetNamespace(), name}] {
			return true
		}
	}
	return false
}

// reportForeign fails a workload that is about to be applied, since its pods are
// what the caller asks about. One that is stored, or runs later, is a warning.
func (l *loader) reportForeign(f *findings) {
	const format = "%s %s cannot be expanded: give its pods instead"
	o := f.source
	if o.value.GetUID() != "" || o.gvk.Kind == "CronJob" || o.gvk.Kind == "DaemonSet" {
		f.warnf("kind", format, o.gvk.GroupVersion(), o.gvk.Kind)
		return
	}
	namespace, name := o.value.GetNamespace(), o.value.GetName()
	l.Pending = append(l.Pending, &Group{
		Namespace: namespace,
		Name:      name,
		PodGroup:  &snapshot.PodGroup{Namespace: namespace},
		Err:       o.errorf(snapshot.ErrUnsupported, "kind", format, o.gvk.GroupVersion(), o.gvk.Kind),
		leaves:    []leaf{{name: name}},
	})
}
