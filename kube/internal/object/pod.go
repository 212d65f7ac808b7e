package object

import (
	"reflect"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/manifest"
)

// A PackedPod is a pod of an input. Decoded, the pods of a large cluster would take
// gigabytes, so it holds only what differs among those of one controller, and shares the rest.
type PackedPod struct {
	metav1.ObjectMeta // its maps and slices may be shared
	NodeName          string
	Started           *metav1.Time
	Template          *PodTemplate
}

// A PodTemplate is a pod without the fields that tell it from its siblings.
type PodTemplate struct {
	// One that was read has Text, and one of typed pods has Pod, which is never modified.
	Text []byte
	Pod  *corev1.Pod

	Meta    metav1.ObjectMeta // with the labels and annotations of the last pod that was read
	Unknown []string
}

// An Unpacker gives the pods of objects. In order of name those of one template come
// together, so it keeps only the last that it decoded.
type Unpacker struct {
	template *PodTemplate
	decoded  *corev1.Pod
}

// Pod returns a copy of the pod that o is, or nil if it is none.
func (u *Unpacker) Pod(o *Object) *corev1.Pod {
	packed, isPacked := o.Value.(*PackedPod)
	if !isPacked {
		pod, _ := o.Value.(*corev1.Pod)
		return pod.DeepCopy()
	}
	switch {
	case packed.Template.Pod != nil:
		u.template, u.decoded = packed.Template, packed.Template.Pod
	case u.template != packed.Template:
		u.template, u.decoded = packed.Template, new(corev1.Pod)
		_ = json.Unmarshal(packed.Template.Text, u.decoded, manifest.Lenient...) // it has been decoded before
		u.decoded.ObjectMeta = metav1.ObjectMeta{}
	}
	pod := u.decoded.DeepCopy()
	pod.ObjectMeta, pod.Spec.NodeName, pod.Status.StartTime = packed.ObjectMeta, packed.NodeName, packed.Started
	return pod
}

// Equals compares the values of two objects, whether or not a pod is packed.
func (o *Object) Equals(other *Object) bool {
	var u Unpacker
	pod := u.Pod(o)
	if pod != nil {
		return reflect.DeepEqual(pod, u.Pod(other))
	}
	return reflect.DeepEqual(o.Value, other.Value)
}
