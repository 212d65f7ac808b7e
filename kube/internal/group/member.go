package group

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// A Member is a pod that has not finished, and what its group must know of it.
type Member struct {
	snapshot.Pod
	created     time.Time
	runTime     time.Duration // zero if it has no deadline
	scheduler   string
	Annotations map[string]string
	groupSize   int // what the pod says its group's quorum is, if it says
	request     convert.TopologyRequest
	role        string // set if a workload made it
	Share       convert.GPUShare
	HasCards    bool         // it is bound, and its GPUs have become a claim
	quota       *memberQuota // nil unless groups are charged to queues
	fault       error        // fails its group alone, if it is pending
	pin         convert.Pin  // zero unless it is bound

	neverPreempts bool
	stored        bool // it has a UID, or the workload that makes it has
	isStandIn     bool
}

// IsPending reports whether the pod is yet to be bound.
func (m *Member) IsPending() bool { return m.Node == "" }

// Role returns the role that a workload made the pod for, or else the one that its labels show.
func (m *Member) Role() string {
	return cmp.Or(
		m.role,
		m.Labels["kueue.x-k8s.io/podset"],
		m.Labels["jobset.sigs.k8s.io/replicatedjob-name"],
		m.Labels["training.kubeflow.org/replica-type"],
		m.Labels["ray.io/group"],
		m.Annotations["kueue.x-k8s.io/role-hash"],
	)
}

// VolcanoTask is the annotation, and the label, that names the task of a pod.
const VolcanoTask = "volcano.sh/task-spec"

// Task returns the pod's task in Volcano, if any.
func (m *Member) Task() string { return cmp.Or(m.Annotations[VolcanoTask], m.Labels[VolcanoTask]) }

func (m *Member) isRunning() bool { return m.Node != "" && !m.Terminating }

// AddPod makes the source of f, which is a pod, a member of its group.
func (b *Builder) AddPod(f *object.Findings) {
	packed, _ := f.Source.Value.(*object.PackedPod)
	if b.prototype.fits(packed) {
		m := b.addLike(&b.prototype, packed.Name)
		m.UID, m.Node, m.created = string(packed.UID), packed.NodeName, packed.CreationTimestamp.Time
		if m.Node != "" {
			m.Started, m.Ends = convert.Lifetime(packed.Started, m.runTime)
		}
		return
	}
	pod := b.unpacker.Pod(f.Source)
	key := b.Quota.GroupOf(f.Source, pod)
	m := b.Join(f, key, pod, convert.PodOptions{})
	if packed != nil && m != nil && m.fault == nil && len(f.Warnings) == 0 && !hasEphemeralVolume(pod) { // those name their pod
		b.prototype = prototype{packed, m, key}
	}
}

// A prototype is a converted pod from which others of its template can be copied.
type prototype struct {
	pod    *object.PackedPod // nil if a workload made it
	member *Member
	group  Key
}

// fits reports whether two pods differ in nothing that conversion depends on.
func (p *prototype) fits(pod *object.PackedPod) bool {
	return pod != nil && p.pod != nil && pod.Template == p.pod.Template &&
		(pod.UID == "") == (p.pod.UID == "") && (pod.NodeName == "") == (p.pod.NodeName == "") &&
		maps.Equal(pod.Labels, p.pod.Labels) && maps.Equal(pod.Annotations, p.pod.Annotations)
}

// hasEphemeralVolume reports whether the conversion of a pod depends on its name.
func hasEphemeralVolume(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
}

// addLike adds a copy of a prototype under another name.
func (b *Builder) addLike(p *prototype, name string) *Member {
	m := *p.member
	m.Name = name
	var d *Declaration
	if p.group == (Key{LonePod, m.Namespace, p.member.Name}) {
		d = &Declaration{Key: Key{LonePod, m.Namespace, name}}
		b.all = append(b.all, d)
	} else {
		d = b.Declaration(p.group)
	}
	d.HasHadPods, d.members = true, append(d.members, &m)
	return &m
}

// Join converts a pod and makes it a member of a group, unless it will never run.
func (b *Builder) Join(f *object.Findings, key Key, pod *corev1.Pod, options convert.PodOptions) *Member {
	d := b.Declaration(key)
	d.HasHadPods, options.GroupClaims = true, d.Claims
	if pod.Status.Phase == corev1.PodSucceeded {
		d.Succeeded = append(d.Succeeded, cmp.Or(pod.Annotations[VolcanoTask], pod.Labels[VolcanoTask]))
	}
	if convert.IsFinished(pod) || pod.Spec.NodeName == "" && pod.DeletionTimestamp != nil {
		return nil
	}
	m := b.convert(f, d, pod, options)
	if by := key.API.membership(); by != nil && by.size != nil {
		m.groupSize = by.size(f, &pod.ObjectMeta)
	}
	d.Add(m)
	return m
}

func (b *Builder) convert(f *object.Findings, d *Declaration, pod *corev1.Pod, options convert.PodOptions) *Member {
	_, named := Named(&pod.ObjectMeta, &pod.Spec)
	f.Require(pod.Spec.SchedulingGroup == nil || named || len(f.Source.Unknown) > 0, "spec.schedulingGroup.podGroupName", "is missing")
	f.Require(len(pod.Spec.Containers) > 0 || pod.Spec.NodeName != "", "spec.containers", "is missing")
	b.warnOfUnequalLimit(f, pod, options)
	m := &Member{
		created:     pod.CreationTimestamp.Time,
		runTime:     convert.RunTime(pod),
		scheduler:   cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName),
		stored:      f.Source.IsStored(),
		Annotations: pod.Annotations,
	}
	options.Pin = &m.pin
	b.Quota.convert(f, b.catalog, pod, options, m)
	m.request = convert.ParseTopologyRequest(f, pod.Annotations)
	m.Share, m.fault = convert.ParseGPUShare(f, pod.Annotations, m.Requests)
	b.warnOfUnknownPriority(f, d, &pod.Spec)
	policy := ptr.Deref(pod.Spec.PreemptionPolicy, "")
	convert.CheckPreemptionPolicy(f, "spec.preemptionPolicy", policy)
	m.neverPreempts = b.catalog.NeverPreempts(policy, pod.Spec.Priority, pod.Spec.PriorityClassName)
	m.ShareWith(b.previous)
	b.previous = m
	return m
}

// warnOfUnequalLimit reports a new pod that an API server would refuse.
func (b *Builder) warnOfUnequalLimit(f *object.Findings, pod *corev1.Pod, options convert.PodOptions) {
	if f.Source.IsStored() || pod.Spec.NodeName != "" || b.catalog.Inventory.Live || b.warnedOfLimit && !options.Expected {
		return
	}
	if field, found := convert.RequestWithoutLimit(&pod.Spec); found {
		f.Warnf(field, "has no equal limit, which an API server requires of an extended resource: it is planned by the request")
		b.warnedOfLimit = b.warnedOfLimit || !options.Expected
	}
}

// ShareWith makes m use the memory of another pod wherever the two are equal. That
// also lets the solver see that they have one shape without reading them.
func (m *Member) ShareWith(other *Member) {
	if other == nil {
		return
	}
	shareMap(&m.Labels, other.Labels)
	shareMap(&m.Annotations, other.Annotations)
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

// Add appends a member.
func (d *Declaration) Add(m *Member) {
	if n := len(d.members); n > 0 {
		m.ShareWith(d.members[n-1])
	}
	d.members = append(d.members, m)
}

// KeepIdentity keeps enough of a pod that cannot be used for it to hold its room, and
// for its group to be told.
func (m *Member) KeepIdentity(pod *corev1.Pod) {
	m.Namespace, m.Name, m.UID, m.Node = pod.Namespace, pod.Name, string(pod.UID), pod.Spec.NodeName
	m.NominatedNode, m.request = "", convert.TopologyRequest{}
}

// ConvertOne converts a pod that comes after the groups have been formed.
func (b *Builder) ConvertOne(f *object.Findings, pod *corev1.Pod, findNode func(name string) (snapshot.Node, bool)) (snapshot.Pod, error) {
	key := b.Quota.GroupOf(f.Source, pod)
	d, m := cmp.Or(b.groups[key], &Declaration{Key: key}), &Member{}
	b.Quota.convert(f, b.catalog, pod, convert.PodOptions{GroupClaims: d.Claims}, m)
	switch {
	case f.Err != nil:
		return snapshot.Pod{}, f.Err
	case d.reshaped:
		return snapshot.Pod{}, f.Source.Errorf(snapshot.ErrUnsupported, "", "must be loaded with the rest of group %q", key.Name)
	}
	if b.Quota != nil {
		as, alone := Assembler{Quota: b.Quota, FindNode: findNode, Demand: queues.Demand{}}, *d
		alone.gates = nil
		as.account(&Pending{Created: cmp.Or(d.created, pod.CreationTimestamp.Time)}, &alone, []*Member{m})
		d = &alone
	}
	d.applyToPod(&m.Pod, key.ModelName(), d.MinCount)
	return m.Pod, nil
}
