package kube

import (
	"iter"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replicas are the pods that a controller makes from a template.
type replicas struct {
	owner        *object
	field        string // that holds the count
	first, count int
	template     *corev1.PodTemplateSpec
	// finish adds to a pod what its controller would.
	finish func(pod *corev1.Pod, index int)
}

func (r *replicas) names(prefix string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for index := r.first; index < r.first+r.count; index++ {
			if !yield(index, prefix+"-"+strconv.Itoa(index)) {
				return
			}
		}
	}
}

func (r *replicas) all(prefix string) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for index, name := range r.names(prefix) {
			template := r.template.DeepCopy()
			pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: template.Spec}
			pod.Namespace, pod.Name, pod.OwnerReferences = r.owner.value.GetNamespace(), name, controlledBy(r.owner)
			pod.Labels, pod.Annotations = template.Labels, template.Annotations
			if pod.Labels == nil {
				pod.Labels = map[string]string{}
			}
			if r.finish(pod, index); !yield(pod) {
				return
			}
		}
	}
}

func controlledBy(o *object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(o.value, o.gvk)}
}

// The limits on what all templates together may expand to.
const (
	maxExpandedPods  = 150_000   // what Kubernetes supports in a cluster
	maxExpandedBytes = 256 << 20 // each pod is a copy of its template
)

// An expansion counts the pods made from templates so far, and their size.
type expansion struct{ pods, bytes int }

// admit counts the pods before any is made, and fails if they pass a limit.
func (e *expansion) admit(f *findings, pods *replicas) {
	const entryBytes = 64 // what a map takes for a label or annotation, beside its text
	template := pods.template
	switch size := template.Size() + entryBytes*(len(template.Labels)+len(template.Annotations)); {
	case pods.count < 0:
		f.failf(pods.field, "is negative")
	case pods.count > maxExpandedPods-e.pods:
		f.failf(pods.field, "%d would make more than %d pods from templates", pods.count, maxExpandedPods)
	case pods.count > (maxExpandedBytes-e.bytes)/size:
		f.failf(pods.field, "%d would make more than %d MiB of pods from templates", pods.count, maxExpandedBytes>>20)
	default:
		e.pods, e.bytes = e.pods+pods.count, e.bytes+pods.count*size
	}
}
