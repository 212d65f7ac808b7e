package group

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
)

// Replicas are the pods that a controller makes from one template. A workload with
// several roles has several.
type Replicas struct {
	// Prefix begins the name of each pod, and the index ends it.
	Prefix       string
	First, Count int
	Template     *corev1.PodTemplateSpec
	// CountField and TemplateField are where the workload has those, for errors.
	CountField, TemplateField string
	// Finish, if not nil, adds to a pod what its controller would that differs by index.
	Finish func(pod *corev1.Pod, index int)
	// Group, if not zero, takes the pods in place of the group that each would name.
	Group Key

	owner *object.Object
}

func (r *Replicas) name(index int) string { return r.Prefix + "-" + strconv.Itoa(index) }

// Pod returns one of the pods, which must have been added to an [Expansion].
func (r *Replicas) Pod(index int) *corev1.Pod {
	template := r.Template.DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.OwnerReferences = r.owner.Value.GetNamespace(), r.name(index), ControlledBy(r.owner)
	pod.Labels, pod.Annotations = template.Labels, template.Annotations
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	if r.Finish != nil {
		r.Finish(pod, index)
	}
	return pod
}

// ControlledBy returns the references of an object that o makes.
func ControlledBy(o *object.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(o.Value, o.GVK)}
}
