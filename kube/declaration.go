package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A declaration is a group as the input has it, in whichever API.
type declaration struct {
	key groupKey
	// source is nil if pods alone declare the group, or its object is missing.
	source  *object
	created time.Time

	profile  string
	minCount int
	required string // a node label
	priority *int32 // nil for that of the members
	floor    corev1.ResourceList
	claims   map[PodGroupResourceClaim]claimUse

	neverPreempts, evictedWhole bool
	// gates and unsupported hold for every pending pod below the group.
	gates, unsupported []string

	parent     *declaration
	children   []*declaration
	members    []*member
	hasHadPods bool
	succeeded  int

	// These are set when the tree is formed.
	treePriority *int32 // nil if the group is missing, and each pod keeps its own
	claimant     string // the name of the part that has the claims
	reshaped     bool   // it has parts or segments
}

func (l *loader) declaration(key groupKey) *declaration {
	d := l.groups[key]
	if d == nil {
		d = &declaration{key: key}
		l.groups[key] = d
	}
	return d
}

// isMissing reports whether d is named as a group that has an object, and the
// input lacks it.
func (d *declaration) isMissing() bool {
	return d.source == nil && slices.Contains([]api{nativeAPI, compositeAPI, coschedulingAPI, volcanoAPI}, d.key.api)
}

// coschedulingGroup is the PodGroup of scheduler-plugins.
type coschedulingGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec quorumSpec `json:"spec"`
}

// quorumSpec is what the PodGroups of scheduler-plugins and Volcano share.
type quorumSpec struct {
	MinMember    int32               `json:"minMember"`
	MinResources corev1.ResourceList `json:"minResources"`
}

// declare notes the source of f, if it is a group of some API.
func (l *loader) declare(f *findings) {
	switch value := f.source.value.(type) {
	case *PodGroup:
		key := groupKey{nativeAPI, value.Namespace, value.Name}
		if f.source.gvk.Kind == "CompositePodGroup" {
			key.api = compositeAPI
		}
		f.checkScheduling("spec", key.api, &value.Spec.Scheduling)
		d := l.declareBy(f.source, key)
		l.applyScheduling(d, value)
		if name := value.Spec.ParentCompositePodGroupName; name != "" {
			d.parent = l.declaration(groupKey{compositeAPI, value.Namespace, name})
			d.parent.children = append(d.parent.children, d)
		}
	case *coschedulingGroup:
		f.applyQuorum(l.declareBy(f.source, groupKey{coschedulingAPI, value.Namespace, value.Name}), value.Spec)
	case *volcanoGroup:
		d := l.declareBy(f.source, groupKey{volcanoAPI, value.Namespace, value.Name})
		f.applyQuorum(d, value.Spec.quorumSpec)
		f.checkVolcano(value)
		l.applyPriority(d, &Scheduling{PriorityClassName: value.Spec.PriorityClassName})
	}
}

func (l *loader) declareBy(source *object, key groupKey) *declaration {
	d := l.declaration(key)
	d.source, d.created, d.unsupported = source, source.value.GetCreationTimestamp().Time, slices.Clone(source.unknown)
	d.profile = source.value.GetAnnotations()[musterProfile]
	return d
}

func (f *findings) applyQuorum(d *declaration, spec quorumSpec) {
	f.require(spec.MinMember >= 0, "spec.minMember", "is negative")
	f.checkQuantities("spec.minResources", spec.MinResources)
	d.minCount, d.floor = int(spec.MinMember), spec.MinResources
}

func (l *loader) applyScheduling(d *declaration, group *PodGroup) {
	s := &group.Spec.Scheduling
	if gang := s.SchedulingPolicy.Gang; gang != nil {
		d.minCount = int(max(gang.MinCount, gang.MinGroupCount))
	}
	if topology := s.SchedulingConstraints.Topology; len(topology) > 0 {
		d.required = topology[0].Key
	}
	d.evictedWhole, _ = parseDisruptionMode(s.DisruptionMode)
	l.applyPriority(d, s)
	l.applyClaims(d, group)
}

func (f *findings) checkScheduling(field string, of api, s *Scheduling) {
	policy, topology := s.SchedulingPolicy, s.SchedulingConstraints.Topology
	f.checkClaims(field+".resourceClaims", s.ResourceClaims)
	if len(f.source.unknown) > 0 {
		return // it may be valid in a later release, and fails its own group
	}
	f.require((policy.Basic == nil) != (policy.Gang == nil), field+".schedulingPolicy", "must have exactly one of basic and gang")
	if gang := policy.Gang; gang != nil && of == compositeAPI {
		f.require(gang.MinCount == 0, field+".schedulingPolicy.gang.minCount", "is called minGroupCount in a CompositePodGroup")
		f.require(gang.MinGroupCount >= 1, field+".schedulingPolicy.gang.minGroupCount", "must be at least 1")
	} else if gang != nil {
		f.require(gang.MinGroupCount == 0, field+".schedulingPolicy.gang.minGroupCount", "is only for a CompositePodGroup")
		f.require(gang.MinCount >= 1, field+".schedulingPolicy.gang.minCount", "must be at least 1")
	}
	f.require(of != compositeAPI || len(s.ResourceClaims) == 0, field+".resourceClaims", "is not for a CompositePodGroup")
	f.require(len(topology) <= 1, field+".schedulingConstraints.topology", "may have one entry at most")
	f.require(len(topology) == 0 || topology[0].Key != "", field+".schedulingConstraints.topology[0].key", "is missing")
	f.require(ptr.Deref(s.Priority, 0) <= 2*maxUserPriority+1000, field+".priority", "is above that of every class")
	f.checkPreemptionPolicy(field+".preemptionPolicy", corev1.PreemptionPolicy(s.PreemptionPolicy))
	_, valid := parseDisruptionMode(s.DisruptionMode)
	f.require(valid, field+".disruptionMode", "must be Pod, PodGroup, {single: {}} or {all: {}}")
}
