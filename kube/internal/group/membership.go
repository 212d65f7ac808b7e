package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// An API is a way of declaring a group. Besides these there is one for each
// kind of controller, such as "job", whose pods form a group.
type API string

// The APIs in which a group has an object, or its pods name it.
const (
	Native       API = "podgroup"
	Composite    API = "compositepodgroup"
	Coscheduling API = "coscheduling"
	Volcano      API = "volcano"
	VolcanoJob   API = "vcjob"
	KAI          API = "kai"
	kueueAPI     API = "kueue"
	koordinator  API = "koordinator"
	yuniKorn     API = "yunikorn"
	labelsAPI    API = "labels" // early scheduler-plugins, which had no object
	LonePod      API = "pod"
)

// ControllerAPI is that of the groups which the controllers of a kind make of their pods.
func ControllerAPI(kind string) API { return API(strings.ToLower(kind)) }

// A Key names a group of some API.
type Key struct {
	API             API
	Namespace, Name string
}

// Ref names the group among objects.
func (k Key) Ref() object.Ref {
	return object.Ref{Kind: string(k.API), Namespace: k.Namespace, Name: k.Name}
}

// KeyOf is the inverse of [Key.Ref].
func KeyOf(r object.Ref) Key { return Key{API(r.Kind), r.Namespace, r.Name} }

// ModelName keeps the groups of different APIs apart in the snapshot. No
// object's name has a slash.
func (k Key) ModelName() string {
	switch k.API {
	case LonePod:
		return ""
	case Native:
		return k.Name
	default:
		return string(k.API) + "/" + k.Name
	}
}

// A membership is a way for a pod to name its group.
type membership struct {
	API API
	// name returns "" for a pod that names none.
	name func(*metav1.ObjectMeta, *corev1.PodSpec) string
	// infer completes a group from its members. It is nil if the API has an object for that.
	infer func(*Assembler, *Declaration) error
	// size, if not nil, returns the quorum that a pod states.
	size func(*object.Findings, *metav1.ObjectMeta) int
}

// memberships are in order of precedence.
var memberships = []membership{
	{API: Native, name: func(_ *metav1.ObjectMeta, spec *corev1.PodSpec) string {
		if spec.SchedulingGroup == nil {
			return ""
		}
		return ptr.Deref(spec.SchedulingGroup.PodGroupName, "")
	}},
	{API: Coscheduling, name: func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
		return meta.Labels["scheduling.x-k8s.io/pod-group"]
	}},
	{API: Volcano, name: func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
		return cmp.Or(meta.Annotations["scheduling.k8s.io/group-name"], meta.Annotations["scheduling.volcano.sh/group-name"])
	}},
	{API: kueueAPI, infer: inferKueueGroup, name: func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
		return cmp.Or(meta.Labels[kueueGroupName], meta.Annotations[kueueGroupName])
	}, size: func(f *object.Findings, meta *metav1.ObjectMeta) int {
		return convert.ParsePositive(f, "metadata.annotations."+kueueGroupSize, meta.Annotations[kueueGroupSize])
	}},
	{API: labelsAPI, infer: inferSize, name: func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
		return meta.Labels[earlyGroupName]
	}, size: func(f *object.Findings, meta *metav1.ObjectMeta) int {
		return convert.ParsePositive(f, "metadata.labels."+earlyGroupSize, meta.Labels[earlyGroupSize])
	}},
	{API: koordinator, infer: inferKoordinatorGangs, name: koordinatorGroup},
	{API: yuniKorn, infer: inferTaskGroups, name: yuniKornApplication},
	{API: KAI, name: func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string { return meta.Annotations["pod-group-name"] }},
}

func inferSize(_ *Assembler, d *Declaration) error {
	first := d.members[0]
	d.MinCount = first.groupSize
	for _, m := range d.members {
		if m.groupSize != first.groupSize {
			return fmt.Errorf("pods %q and %q differ on the size of the group: %d and %d", first.Name, m.Name, first.groupSize, m.groupSize)
		}
	}
	return nil
}

// inferKueueGroup waits neither for the pods that have succeeded nor, under fast admission,
// for those that are yet to be made.
func inferKueueGroup(as *Assembler, d *Declaration) error {
	err := inferSize(as, d)
	d.MinCount = max(d.MinCount-len(d.Succeeded), 1)
	if slices.ContainsFunc(d.members, func(m *Member) bool { return m.Annotations[kueueFastAdmission] == "true" }) {
		d.MinCount = min(d.MinCount, len(d.members))
	}
	return err
}

const (
	kueueGroupName     = "kueue.x-k8s.io/pod-group-name"
	kueueGroupSize     = "kueue.x-k8s.io/pod-group-total-count"
	kueueFastAdmission = "kueue.x-k8s.io/pod-group-fast-admission"
	earlyGroupName     = "pod-group.scheduling.sigs.k8s.io/name"
	earlyGroupSize     = "pod-group.scheduling.sigs.k8s.io/min-available"
)

// membership returns nil for an API whose groups no pod names.
func (a API) membership() *membership {
	if i := slices.IndexFunc(memberships, func(m membership) bool { return m.API == a }); i >= 0 {
		return &memberships[i]
	}
	return nil
}

// objectKind returns the kind of the object that declares a group, or "" if its pods do.
func (a API) objectKind() string {
	switch m := a.membership(); {
	case a == Composite:
		return "CompositePodGroup"
	case m != nil && m.infer == nil:
		return "PodGroup"
	}
	return ""
}

// Named returns the group that a pod names, if any.
func Named(meta *metav1.ObjectMeta, spec *corev1.PodSpec) (Key, bool) {
	for _, m := range memberships {
		if name := m.name(meta, spec); name != "" {
			return Key{m.API, meta.Namespace, name}, true
		}
	}
	return Key{}, false
}

// OfPod returns the group of any pod. One that names none but asks Kueue for a
// topology is admitted together with the other pods of its controller.
func OfPod(pod *corev1.Pod) Key {
	if key, named := Named(&pod.ObjectMeta, &pod.Spec); named {
		return key
	}
	if convert.AsksForTopology(pod.Annotations) {
		return OfController(pod)
	}
	return Key{LonePod, pod.Namespace, pod.Name}
}

// OfController returns the group of the pods that Kueue admits together with one.
func OfController(pod *corev1.Pod) Key {
	if name := pod.Labels["leaderworkerset.sigs.k8s.io/name"]; name != "" {
		return Key{ControllerAPI("LeaderWorkerSet"), pod.Namespace, name + "-" + pod.Labels["leaderworkerset.sigs.k8s.io/group-index"]}
	}
	if name := pod.Labels["jobset.sigs.k8s.io/jobset-name"]; name != "" {
		return Key{ControllerAPI("JobSet"), pod.Namespace, name}
	}
	// Kueue admits the pods of a Deployment one at a time.
	if ref := metav1.GetControllerOf(pod); ref != nil && ref.Kind != "ReplicaSet" && ref.Kind != "Deployment" {
		return Key{ControllerAPI(ref.Kind), pod.Namespace, ref.Name}
	}
	return Key{LonePod, pod.Namespace, pod.Name}
}
