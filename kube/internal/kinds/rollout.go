package kinds

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// livePods returns the pods that the workload has and that have not ended, in the order in which
// its controller would give them up: those without a node, and then the youngest.
func (x *expander) livePods() (pods []*corev1.Pod) {
	if x.wrapper != nil {
		return nil
	}
	owners := x.loader.owners
	for _, child := range owners.childrenOf(x.Source) {
		if pod := owners.unpacker.Pod(child); pod != nil && pod.DeletionTimestamp == nil && !convert.IsFinished(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(min(len(a.Spec.NodeName), 1)-min(len(b.Spec.NodeName), 1), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
	})
	return pods
}

// sortByRevision divides the live pods into those that agree with the template in all that bears
// on placement, and the rest. It gives the template the revision label of the former, or a new one,
// since matchLabelKeys reads that. A pod is compared with the template's of the index that it returns.
func (x *expander) sortByRevision(pods *group.Replicas, label string, indexOf func(*corev1.Pod) int) (current, outdated []*corev1.Pod) {
	template, revision := pods.Template, x.Source.Value.GetName()
	stored, _ := storedSpec(x.Source)
	for _, pod := range x.livePods() {
		made := func(template *corev1.PodTemplateSpec) *corev1.Pod {
			like := *pods
			like.Template = withRevisionOf(pod, template, label)
			made := like.Pod(x.Source, indexOf(pod))
			made.Labels = like.Template.Labels // those for the index depend on the release
			return made
		}
		// A webhook may have changed the pods, so a template that is as it was stored rolls nothing out.
		if edited := made(template); x.loader.Catalog.SamePlacement(edited, pod) || stored != nil && x.loader.Catalog.SameTemplate(edited, made(stored)) {
			current, revision = append(current, pod), cmp.Or(pod.Labels[label], revision)
		} else {
			outdated = append(outdated, pod)
			x.spareFromSuccessor(pod, template)
		}
	}
	if len(outdated) > 0 && stored == nil {
		x.Warnf("spec.template", "differs from the pod %q, and is taken to have changed", outdated[0].Name)
	}
	pods.Template = labelled(template, map[string]string{label: revision})
	return current, outdated
}

// spareFromSuccessor keeps a rollout that raises the priority from counting on evicting its own pods.
func (x *expander) spareFromSuccessor(pod *corev1.Pod, template *corev1.PodTemplateSpec) {
	before, _ := x.loader.Catalog.Priority(pod.Spec.Priority, pod.Spec.PriorityClassName)
	if after, _ := x.loader.Catalog.Priority(template.Spec.Priority, template.Spec.PriorityClassName); after > before {
		x.loader.spared[object.PodRef(pod.Namespace, pod.Name)] = true
	}
}

func withRevisionOf(pod *corev1.Pod, template *corev1.PodTemplateSpec, label string) *corev1.PodTemplateSpec {
	if revision, has := pod.Labels[label]; has {
		return labelled(template, map[string]string{label: revision})
	}
	return template
}

// storedSpec returns the template and the replicas of the stored workload which o is an edit of, or nils.
func storedSpec(o *object.Object) (template *corev1.PodTemplateSpec, replicas *int32) {
	if o.Replaces == nil {
		return nil, nil
	}
	switch stored := o.Replaces.Value.(type) {
	case *appsv1.Deployment:
		return &stored.Spec.Template, stored.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &stored.Spec.Template, stored.Spec.Replicas
	case *appsv1.StatefulSet:
		return &stored.Spec.Template, stored.Spec.Replicas
	case *appsv1.DaemonSet:
		return &stored.Spec.Template, nil
	}
	return nil, nil
}

// replace takes out of the cluster the pods that an edit has the controller delete before it makes others.
func (x *expander) replace(pods []*corev1.Pod) {
	for _, pod := range pods {
		x.loader.replaced[object.PodRef(pod.Namespace, pod.Name)] = true
	}
	if len(pods) > 0 {
		x.Warnf("spec", "its controller first deletes %d of its pods, such as %q, whose room counts as free", len(pods), pods[0].Name)
	}
}
