package kube

import (
	"bytes"
	"crypto/sha256"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// The filters name fields that nothing reads, in objects that an API server has checked.
// They never name what to keep, so that a field which is unknown is still seen.
var (
	storedNode = manifest.Filter{}.With(manifest.Drop, `metadata.managedFields status.images status.conditions status.addresses`)

	anyPod = manifest.Filter{}.With(manifest.SetAside, `metadata.name metadata.uid metadata.creationTimestamp spec.nodeName status.startTime`)

	runningPod = anyPod.
			With(manifest.Drop, `metadata.managedFields metadata.resourceVersion metadata.generation
			spec.securityContext spec.hostname spec.imagePullSecrets
			status.hostIP status.hostIPs status.podIP status.podIPs status.qosClass status.observedGeneration`).
		With(manifest.Drop, below("spec.containers spec.initContainers", `image imagePullPolicy command args env envFrom
			livenessProbe readinessProbe startupProbe lifecycle securityContext terminationMessagePath terminationMessagePolicy
			volumeMounts.name volumeMounts.mountPath volumeMounts.readOnly`)).
		With(manifest.Drop, below("status.containerStatuses status.initContainerStatuses",
			`containerID image imageID state lastState ready started restartCount volumeMounts user`)).
		With(manifest.Drop, below("status.conditions", `lastProbeTime lastTransitionTime message observedGeneration`)).
		With(manifest.DropParent, below("spec.volumes", `projected configMap secret downwardAPI emptyDir hostPath`))
)

// below returns the path of each of some fields under each of some parents.
func below(parents, fields string) (paths string) {
	for parent := range strings.FieldsSeq(parents) {
		for field := range strings.FieldsSeq(fields) {
			paths += " " + parent + "." + field
		}
	}
	return paths
}

// A packedPod is a pod that was read from a manifest. Decoded, the pods of a large
// cluster would take gigabytes, so it holds only what differs among those of one
// controller, and shares the rest as text.
type packedPod struct {
	metav1.ObjectMeta // its maps and slices are those of the template
	nodeName          string
	started           *metav1.Time
	template          *podTemplate
}

// A podTemplate is a pod without the fields that anyPod sets aside.
type podTemplate struct {
	text    []byte
	meta    metav1.ObjectMeta
	unknown []string
}

// ownFields are those that anyPod sets aside.
type ownFields struct {
	Name     string       `json:"name"`
	UID      types.UID    `json:"uid"`
	Created  metav1.Time  `json:"creationTimestamp"`
	NodeName string       `json:"nodeName"`
	Started  *metav1.Time `json:"startTime"`
}

// decodeListed keeps an object of a manifest if its kind is of use, and returns the
// memory that it takes.
func (in *Input) decodeListed(m *mapping) (size int, err error) {
	o, text, stored := m.placeholder(), m.text, m.Metadata.UID != nil && m.Metadata.UID != ""
	k, err := o.kind()
	switch {
	case k == nil:
		return 0, err
	case bytes.Count(text, []byte(",")) > maxObjectValues:
		return 0, o.errorf(snapshot.ErrInvalid, "", "has more than %d values", maxObjectValues)
	case k.name == "Pod":
		return in.packPod(o, k, text, stored)
	case k.name == "Node" && stored:
		text, _ = in.splitter.Split(text, storedNode)
	}
	return in.keepWhole(o, k, text)
}

func (in *Input) keepWhole(o *object, k *kind, document []byte) (size int, err error) {
	if err := o.decode(k, document); err != nil {
		return 0, err
	}
	return objectBytes + heldBytes(o.value), in.keep(o, k.scope)
}

// packPod decodes a pod only if it is the first of its template.
func (in *Input) packPod(o *object, k *kind, document []byte, stored bool) (size int, err error) {
	var own ownFields
	text, aside := in.splitter.Split(document, runningPod)
	if json.Unmarshal(aside, &own, jsontext.AllowInvalidUTF8(true)) != nil {
		return in.keepWhole(o, k, document) // which says what is wrong
	}
	if !stored || own.NodeName == "" {
		text, _ = in.splitter.Split(document, anyPod)
	}
	key := sha256.Sum256(text)
	t := in.templates[key]
	if t == nil {
		t, err = newPodTemplate(o, text, &own)
		if err != nil {
			return 0, err
		}
		if in.templates == nil {
			in.templates = map[[sha256.Size]byte]*podTemplate{}
		}
		in.templates[key], size = t, heldBytes(t)
	}
	pod := &packedPod{ObjectMeta: t.meta, nodeName: own.NodeName, started: own.Started, template: t}
	pod.Name, pod.UID, pod.CreationTimestamp = own.Name, own.UID, own.Created
	o.value, o.unknown = pod, t.unknown
	return size + podBytes + len(aside), in.keep(o, namespaced)
}

func newPodTemplate(o *object, text []byte, own *ownFields) (*podTemplate, error) {
	var pod corev1.Pod
	unknown, fault := manifest.Decode(text, &pod)
	if fault != nil {
		return nil, o.errorf(snapshot.ErrInvalid, fault.Field, "%s", fault.Detail)
	}
	meta := pod.ObjectMeta
	pod.Name, pod.UID, pod.CreationTimestamp, pod.Spec.NodeName, pod.Status.StartTime = own.Name, own.UID, own.Created, own.NodeName, own.Started
	if err := o.judgeUnknown(&pod, unknown); err != nil {
		return nil, err
	}
	return &podTemplate{text: compact(text), meta: meta, unknown: o.unknown}, nil
}

// compact returns a copy of valid JSON without its white space.
func compact(text []byte) []byte {
	compacted, _ := jsontext.AppendFormat(nil, text, manifest.Lenient...)
	return bytes.Clone(compacted)
}

// An unpacker gives the pods of objects. In order of name those of one template come
// together, so it keeps only the last that it decoded.
type unpacker struct {
	template *podTemplate
	decoded  *corev1.Pod
}

// pod returns a copy of the pod that o is, or nil if it is none.
func (u *unpacker) pod(o *object) *corev1.Pod {
	packed, isPacked := o.value.(*packedPod)
	if !isPacked {
		pod, _ := o.value.(*corev1.Pod)
		return pod.DeepCopy()
	}
	if u.template != packed.template {
		u.template, u.decoded = packed.template, new(corev1.Pod)
		_ = json.Unmarshal(packed.template.text, u.decoded, lenient) // it has been decoded before
		u.decoded.ObjectMeta = metav1.ObjectMeta{}
	}
	pod := u.decoded.DeepCopy()
	pod.ObjectMeta, pod.Spec.NodeName, pod.Status.StartTime = packed.ObjectMeta, packed.nodeName, packed.started
	return pod
}
