package kinds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

func (x *expander) replicas(count *int32, template *corev1.PodTemplateSpec) *group.Replicas {
	_, stored := storedSpec(x.Source) // which stays if an edit leaves the count to an autoscaler
	return &group.Replicas{
		Prefix: x.Source.Value.GetName(), Count: x.count("spec.replicas", cmp.Or(count, stored), 1), CountField: "spec.replicas",
		Template: template, TemplateField: "spec.template",
	}
}

func expandReplicaSet(x *expander, set *appsv1.ReplicaSet) {
	x.addMissingPods(x.replicas(set.Spec.Replicas, &set.Spec.Template))
}

func expandReplicationController(x *expander, c *corev1.ReplicationController) {
	x.addMissingPods(x.replicas(c.Spec.Replicas, cmp.Or(c.Spec.Template, &corev1.PodTemplateSpec{})))
}

// addMissingPods is for a controller that keeps the pods it has, whatever their template.
func (x *expander) addMissingPods(pods *group.Replicas) {
	live := x.livePods()
	x.replace(live[:max(len(live)-pods.Count, 0)])
	pods.First, pods.Count = len(live), max(pods.Count-len(live), 0)
	x.addIndependent(len(live), pods)
}

func expandDeployment(x *expander, d *appsv1.Deployment) {
	pods := x.replicas(d.Spec.Replicas, &d.Spec.Template)
	current, outdated := x.sortByRevision(pods, appsv1.DefaultDeploymentUniqueLabelKey, func(*corev1.Pod) int { return 0 })
	wanted, replaced := pods.Count, len(outdated)
	pods.First, pods.Count = len(current)+len(outdated), max(wanted-len(current), 0)
	if d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		// The controller goes this far before any new pod is ready.
		surge, unavailable := x.rolloutLimits(d.Spec.Strategy.RollingUpdate, wanted)
		replaced = min(len(outdated), max(pods.First-(wanted-unavailable), 0))
		pods.Count = min(pods.Count, max(wanted+surge-(pods.First-replaced), 0))
	}
	x.replace(slices.Concat(outdated[:replaced], current[:max(len(current)-wanted, 0)]))
	x.addIndependent(pods.First-replaced, pods)
}

// rolloutLimits returns by how many pods a Deployment may exceed, and fall short of, its replicas.
func (x *expander) rolloutLimits(rolling *appsv1.RollingUpdateDeployment, replicas int) (surge, unavailable int) {
	scaled := func(field string, limit *intstr.IntOrString, roundUp bool) int {
		n, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(limit, new(intstr.FromString("25%"))), replicas, roundUp)
		x.Require(err == nil && n >= 0, "spec.strategy.rollingUpdate."+field, "must be a number of pods, or a percentage")
		return max(n, 0)
	}
	rolling = cmp.Or(rolling, &appsv1.RollingUpdateDeployment{})
	surge, unavailable = scaled("maxSurge", rolling.MaxSurge, true), scaled("maxUnavailable", rolling.MaxUnavailable, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

func (x *expander) statefulPods(set *appsv1.StatefulSet) *group.Replicas {
	all := x.replicas(set.Spec.Replicas, &set.Spec.Template)
	all.Finish = func(pod *corev1.Pod, ordinal int) {
		pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, strconv.Itoa(ordinal)
		x.withClaimTemplates(pod, set.Spec.VolumeClaimTemplates)
	}
	if ordinals := set.Spec.Ordinals; ordinals != nil {
		all.First = x.count("spec.ordinals.start", &ordinals.Start, 0)
	}
	return all
}

func expandStatefulSet(x *expander, set *appsv1.StatefulSet) {
	all := x.statefulPods(set)
	current, outdated := x.sortByRevision(all, appsv1.StatefulSetRevisionLabel, ordinalOf)
	isWanted := func(pod *corev1.Pod) bool { return ordinalOf(pod) >= all.First && ordinalOf(pod) < all.First+all.Count }
	deleted := slices.DeleteFunc(slices.Concat(current, outdated), isWanted)
	outdated = slices.DeleteFunc(outdated, func(pod *corev1.Pod) bool { return !isWanted(pod) })
	if strategy := set.Spec.UpdateStrategy; len(outdated) > 0 && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		slices.SortFunc(outdated, func(a, b *corev1.Pod) int { return ordinalOf(b) - ordinalOf(a) })
		partition := ptr.Deref(cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
		if ordinalOf(outdated[0]) >= all.First+int(partition) {
			deleted, outdated = append(deleted, outdated[0]), outdated[1:]
		}
	}
	x.replace(deleted)
	for _, child := range x.loader.owners.childrenOf(x.Source) {
		if child.Value.GetDeletionTimestamp() != nil { // its successor has its name, and comes once it is gone
			x.loader.replaced[object.PodRef(set.Namespace, child.Value.GetName())] = true
		}
	}
	var kept []int
	for _, pod := range slices.Concat(current, outdated) {
		kept = append(kept, ordinalOf(pod))
	}
	if podSets := without(all, kept); x.isAdmittedWhole() {
		x.addGang(gangSpec{podSets: podSets})
	} else {
		x.addIndependent(len(kept), podSets...)
	}
}

// ordinalOf returns the number that ends the name of a StatefulSet's pod.
func ordinalOf(pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:])
	return ordinal
}

// without returns the runs of pods that are left when some indexes are taken out.
func without(all *group.Replicas, indexes []int) (runs []*group.Replicas) {
	next, end := all.First, all.First+all.Count
	for _, index := range slices.Sorted(slices.Values(append(indexes, end))) {
		if index = min(index, end); index > next {
			run := *all
			run.First, run.Count = next, index-next
			runs = append(runs, &run)
		}
		next = max(next, index+1)
	}
	return runs
}
