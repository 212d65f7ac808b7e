package kube

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// An api is a way of declaring a group. Besides these there is one for each
// kind of controller, such as "job", whose pods form a group.
type api string

const (
	nativeAPI       api = "podgroup"
	compositeAPI    api = "compositepodgroup"
	coschedulingAPI api = "coscheduling"
	volcanoAPI      api = "volcano"
	kueueAPI        api = "kueue"
	labelsAPI       api = "labels" // early scheduler-plugins, which had no object
	lonePod         api = "pod"
)

func controllerAPI(kind string) api { return api(strings.ToLower(kind)) }

type groupKey struct {
	api             api
	namespace, name string
}

// modelName keeps the groups of different APIs apart in the snapshot. No
// object's name has a slash.
func (k groupKey) modelName() string {
	switch k.api {
	case lonePod:
		return ""
	case nativeAPI:
		return k.name
	default:
		return string(k.api) + "/" + k.name
	}
}

const (
	earlyGroupName = "pod-group.scheduling.sigs.k8s.io/name"
	earlyGroupSize = "pod-group.scheduling.sigs.k8s.io/min-available"
)

// namedGroup returns the group that a pod names, if any.
func namedGroup(meta *metav1.ObjectMeta, spec *corev1.PodSpec) (groupKey, bool) {
	native := ""
	if g := spec.SchedulingGroup; g != nil && g.PodGroupName != nil {
		native = *g.PodGroupName
	}
	for _, key := range []groupKey{
		{api: nativeAPI, name: native},
		{api: coschedulingAPI, name: meta.Labels["scheduling.x-k8s.io/pod-group"]},
		{api: volcanoAPI, name: meta.Annotations["scheduling.k8s.io/group-name"]},
		{api: volcanoAPI, name: meta.Annotations["scheduling.volcano.sh/group-name"]},
		{api: kueueAPI, name: labelOrAnnotation(meta, kueueGroupName)},
		{api: labelsAPI, name: meta.Labels[earlyGroupName]},
	} {
		if key.name != "" {
			key.namespace = meta.Namespace
			return key, true
		}
	}
	return groupKey{}, false
}

// groupOf returns the group of any pod. One that names none but asks Kueue for a
// topology is admitted together with the other pods of its controller.
func groupOf(pod *corev1.Pod) groupKey {
	if key, named := namedGroup(&pod.ObjectMeta, &pod.Spec); named {
		return key
	}
	if asksForTopology(pod.Annotations) {
		if name := pod.Labels["jobset.sigs.k8s.io/jobset-name"]; name != "" {
			return groupKey{controllerAPI("JobSet"), pod.Namespace, name}
		}
		// Kueue admits the pods of a Deployment one at a time.
		if ref := metav1.GetControllerOf(pod); ref != nil && ref.Kind != "ReplicaSet" && ref.Kind != "Deployment" {
			return groupKey{controllerAPI(ref.Kind), pod.Namespace, ref.Name}
		}
	}
	return groupKey{lonePod, pod.Namespace, pod.Name}
}

func labelOrAnnotation(meta *metav1.ObjectMeta, key string) string {
	return cmp.Or(meta.Labels[key], meta.Annotations[key])
}

// A member is a pod that has not finished, and what its group must know of it.
type member struct {
	snapshot.Pod
	created     time.Time
	runTime     time.Duration // zero if it has no deadline
	scheduler   string
	annotations map[string]string
	groupSize   int // what the pod says its group's quorum is, if it says
	request     topologyRequest

	neverPreempts bool
}

func (m *member) isPending() bool { return m.Node == "" }

func (m *member) isRunning() bool { return m.Node != "" && !m.Terminating }

func (l *loader) addPod(f *findings) {
	packed, _ := f.source.value.(*packedPod)
	if l.pattern.fits(packed) {
		key, m := l.pattern.memberFor(packed)
		d := l.declaration(key)
		d.hasHadPods, d.members = true, append(d.members, m)
		return
	}
	pod := l.unpacker.pod(f.source)
	if pod == nil {
		return
	}
	key := groupOf(pod)
	m := l.join(key, &podConverter{findings: f, catalog: l.catalog, pod: pod})
	// A warning names its pod, and so does the claim of an ephemeral volume.
	if packed != nil && m != nil && len(f.warnings) == 0 && !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		l.pattern = pattern{packed, m, key, key == groupKey{lonePod, pod.Namespace, pod.Name}}
	}
}

// A pattern is a converted pod from which others of its template can be copied.
type pattern struct {
	pod    *packedPod
	member *member
	group  groupKey
	alone  bool
}

// fits reports whether two pods differ in nothing that conversion depends on.
func (p *pattern) fits(pod *packedPod) bool {
	return pod != nil && p.pod != nil && pod.template == p.pod.template &&
		(pod.UID == "") == (p.pod.UID == "") && (pod.nodeName == "") == (p.pod.nodeName == "")
}

func (p *pattern) memberFor(pod *packedPod) (groupKey, *member) {
	key, m := p.group, *p.member
	if p.alone {
		key.name = pod.Name
	}
	m.Name, m.UID, m.Node, m.created = pod.Name, string(pod.UID), pod.nodeName, pod.CreationTimestamp.Time
	if m.Node != "" {
		m.Started, m.Ends = lifetime(pod.started, m.runTime)
	}
	return key, &m
}

// join converts a pod and makes it a member of a group, unless it will never run.
func (l *loader) join(key groupKey, c *podConverter) *member {
	d, pod := l.declaration(key), c.pod
	d.hasHadPods, c.groupClaims = true, d.claims
	if pod.Status.Phase == corev1.PodSucceeded {
		d.succeeded++
	}
	if isFinished(pod) || pod.Spec.NodeName == "" && pod.DeletionTimestamp != nil {
		return nil
	}
	_, named := namedGroup(&pod.ObjectMeta, &pod.Spec)
	c.require(pod.Spec.SchedulingGroup == nil || named || len(c.source.unknown) > 0, "spec.schedulingGroup.podGroupName", "is missing")
	c.require(len(pod.Spec.Containers) > 0 || pod.Spec.NodeName != "", "spec.containers", "is missing")
	m := &member{
		Pod:         c.convert(),
		created:     pod.CreationTimestamp.Time,
		runTime:     runTime(pod),
		scheduler:   cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName),
		annotations: pod.Annotations,
		request:     c.topologyRequest(pod.Annotations),
	}
	c.warnOfUnknownPriority(d)
	policy := ptr.Deref(pod.Spec.PreemptionPolicy, "")
	c.checkPreemptionPolicy("spec.preemptionPolicy", policy)
	m.neverPreempts = l.catalog.neverPreempts(policy, pod.Spec.Priority, pod.Spec.PriorityClassName)
	switch key.api {
	case kueueAPI:
		m.groupSize = c.positive("metadata.annotations."+kueueGroupSize, pod.Annotations[kueueGroupSize])
	case labelsAPI:
		m.groupSize = c.positive("metadata.labels."+earlyGroupSize, pod.Labels[earlyGroupSize])
	}
	m.shareWith(l.previous)
	l.previous = m
	d.add(m)
	return m
}

// shareWith makes m use the memory of another pod wherever the two are equal. That
// also lets the solver see that they have one shape without reading them.
func (m *member) shareWith(other *member) {
	if other == nil {
		return
	}
	shareMap(&m.Labels, other.Labels)
	shareMap(&m.annotations, other.annotations)
	shareMap(&m.Requests, other.Requests)
	shareMap(&m.Draws, other.Draws)
	if len(m.Portions) > 0 && maps.EqualFunc(m.Portions, other.Portions, slices.Equal) {
		m.Portions = other.Portions
	}
	if len(m.Claims) > 0 && slices.Equal(m.Claims, other.Claims) {
		m.Claims = other.Claims
	}
	if reflect.DeepEqual(m.Constraints, other.Constraints) {
		m.Constraints = other.Constraints
	}
}

func shareMap[M ~map[string]V, V comparable](own *M, other M) {
	if len(other) > 0 && maps.Equal(*own, other) {
		*own = other
	}
}

func (d *declaration) add(m *member) {
	if n := len(d.members); n > 0 {
		m.shareWith(d.members[n-1])
	}
	d.members = append(d.members, m)
}

func (f *findings) positive(field, text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		f.failf(field, "must be a whole number of at least 1, not %q", text)
	}
	return int(n)
}
