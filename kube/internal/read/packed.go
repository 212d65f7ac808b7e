package read

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The filters name fields that nothing reads, in objects that an API server has checked.
// They never name what to keep, so that a field which is unknown is still seen.
var (
	storedNode = manifest.Filter{}.With(manifest.Drop, `metadata.managedFields status.images status.conditions status.addresses`)

	anyPod = manifest.Filter{}.With(manifest.SetAside, `metadata.name metadata.uid metadata.creationTimestamp metadata.labels metadata.annotations
		spec.nodeName status.startTime`)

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

// ownFields are those that anyPod sets aside. Labels and annotations are among them, since
// controllers write an index there and network plugins an address.
type ownFields struct {
	Name        string            `json:"name"`
	UID         types.UID         `json:"uid"`
	Created     metav1.Time       `json:"creationTimestamp"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	NodeName    string            `json:"nodeName"`
	Started     *metav1.Time      `json:"startTime"`
}

// decodeListed keeps an object of a manifest if its kind is of use, and returns the
// memory that it takes.
func (in *Input) decodeListed(m *mapping) (size int, err error) {
	o, text, stored := m.placeholder(), m.text, m.Metadata.UID != nil && m.Metadata.UID != ""
	k, err := kindFor(o)
	switch {
	case err != nil:
		return 0, err
	case k == nil:
	case bytes.Count(text, []byte(",")) > maxObjectValues:
		return 0, o.Errorf(snapshot.ErrInvalid, "", "has more than %d values", maxObjectValues)
	case k.Kind == "Pod":
		return in.packPod(o, k, text, stored)
	case k.Kind == "Node" && stored:
		text, _ = in.splitter.Split(text, storedNode)
	}
	size, err = in.keepWhole(o, k, text)
	if err != nil && stored && k != nil && k.IsCustom() && k.MakesPods() {
		in.Warnings = append(in.Warnings, kinds.NotPlanned(err))
		return 0, nil
	}
	return size, err
}

// packPod decodes a pod only if it is the first of its template.
func (in *Input) packPod(o *object.Object, k *kinds.Kind, document []byte, stored bool) (size int, err error) {
	var own ownFields
	text, aside := in.splitter.Split(document, runningPod)
	if err := json.Unmarshal(aside, &own, jsontext.AllowInvalidUTF8(true)); err != nil {
		return in.keepWhole(o, k, document) // which says what is wrong
	}
	if !stored || own.NodeName == "" {
		text, _ = in.splitter.Split(document, anyPod)
	}
	key := sha256.Sum256(text)
	t := in.templates[key]
	if t == nil {
		t, err = newPodTemplate(o, k, text, &own)
		if err != nil {
			return 0, err
		}
		if in.templates == nil {
			in.templates = map[[sha256.Size]byte]*object.PodTemplate{}
		}
		in.templates[key], size = t, heldBytes(t)
	}
	pod := &object.PackedPod{ObjectMeta: t.Meta, NodeName: own.NodeName, Started: own.Started, Template: t}
	pod.Name, pod.UID, pod.CreationTimestamp = own.Name, own.UID, own.Created
	size += share(&t.Meta.Labels, own.Labels) + share(&t.Meta.Annotations, own.Annotations)
	pod.Labels, pod.Annotations = t.Meta.Labels, t.Meta.Annotations
	o.Value, o.Unknown = pod, t.Unknown
	return size + podBytes + len(own.Name) + len(own.UID) + len(own.NodeName), in.keep(o, k)
}

// packTyped copies a typed pod, all but its own fields only if the pod before it has another
// template. The members of a gang mostly come together, and are then converted once.
func (in *Input) packTyped(pod *corev1.Pod) *object.PackedPod {
	common := *pod
	common.Name, common.UID, common.CreationTimestamp, common.Spec.NodeName, common.Status.StartTime = "", "", metav1.Time{}, "", nil
	common.Labels, common.Annotations, common.ResourceVersion, common.ManagedFields = nil, nil, "", nil
	if in.lastTyped == nil || !reflect.DeepEqual(&common, in.lastTyped.Pod) {
		in.lastTyped = &object.PodTemplate{Pod: common.DeepCopy()}
	}
	packed := &object.PackedPod{NodeName: pod.Spec.NodeName, Started: pod.Status.StartTime.DeepCopy(), Template: in.lastTyped}
	pod.ObjectMeta.DeepCopyInto(&packed.ObjectMeta)
	return packed
}

// share replaces the map of a template's last pod unless it equals own, and returns the
// memory that this adds.
func share(last *map[string]string, own map[string]string) int {
	if len(own) > 0 && maps.Equal(*last, own) {
		return 0
	}
	*last = own
	return heldBytes(own)
}

func newPodTemplate(o *object.Object, k *kinds.Kind, text []byte, own *ownFields) (*object.PodTemplate, error) {
	var pod corev1.Pod
	unknown, fault := manifest.Decode(text, &pod)
	if fault != nil {
		return nil, o.Errorf(snapshot.ErrInvalid, fault.Field, "%s", fault.Detail)
	}
	meta := pod.ObjectMeta
	pod.Name, pod.UID, pod.CreationTimestamp, pod.Spec.NodeName, pod.Status.StartTime = own.Name, own.UID, own.Created, own.NodeName, own.Started
	pod.Labels, pod.Annotations = own.Labels, own.Annotations
	if err := judgeUnknown(o, k, &pod, unknown); err != nil {
		return nil, err
	}
	return &object.PodTemplate{Text: manifest.Compact(text), Meta: meta, Unknown: o.Unknown}, nil
}
