package group

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
)

// Replicas are the pods that a controller makes from one template. A workload with
// several roles has several.
type Replicas struct {
	// Prefix begins the name of each pod. Suffix ends it, by default with a dash and the index.
	Prefix       string
	Suffix       func(index int) string
	First, Count int
	Template     *corev1.PodTemplateSpec
	// CountField and TemplateField are where the workload has those, for errors.
	CountField, TemplateField string
	// Finish, if not nil, adds to a pod what its controller would that differs by index.
	Finish func(pod *corev1.Pod, index int)
	// Group, if not zero, takes the pods in place of the group that each would name.
	Group Key
	// Role is equal for the pods of a group that a topology annotation covers together.
	Role string
	// Optional is how many of the pods their gang can start without.
	Optional int

	owner *object.Object
}

// Name returns that of one of the pods.
func (r *Replicas) Name(index int) string {
	if r.Suffix != nil {
		return r.Prefix + r.Suffix(index)
	}
	return r.Prefix + "-" + strconv.Itoa(index)
}

// Pod returns one of the pods, as made by owner.
func (r *Replicas) Pod(owner *object.Object, index int) *corev1.Pod {
	template := r.Template.DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.OwnerReferences = owner.Value.GetNamespace(), r.Name(index), ControlledBy(owner)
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

// ConfineToNode keeps a pod off all nodes but one.
func ConfineToNode(spec *corev1.PodSpec, node string) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
}

// unbind makes a pending pod of one whose template names its node. No scheduler will see it,
// so nothing is evicted for it, and the kubelet minds neither NoSchedule taints nor a cordon.
func unbind(spec *corev1.PodSpec) {
	ConfineToNode(spec, spec.NodeName)
	spec.NodeName, spec.PreemptionPolicy = "", new(corev1.PreemptNever)
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
}
