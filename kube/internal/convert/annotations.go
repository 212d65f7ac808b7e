package convert

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The annotations of a pod that ask for a topology.
const (
	podSetPrefix        = "kueue.x-k8s.io/podset-"
	PodSetRequired      = podSetPrefix + "required-topology"
	PodSetPreferred     = podSetPrefix + "preferred-topology"
	PodSetUnconstrained = podSetPrefix + "unconstrained-topology"
	PodSetSlice         = podSetPrefix + "slice-required-topology"
	PodSetSliceSize     = podSetPrefix + "slice-size"
	PodSetNestedSlices  = podSetPrefix + "slice-required-topology-constraints"
	PodSetGroupName     = podSetPrefix + "group-name"
)

// The annotations for what no other API can say.
const (
	musterPrefix      = "muster/"
	musterBalanced    = musterPrefix + "balanced" // on a pod
	musterDraws       = musterPrefix + "draws"    // on a pod
	LimitsAnnotation  = musterPrefix + "limits"   // on a Kueue Topology
	ProfileAnnotation = musterPrefix + "profile"  // on a PodGroup, a Job or a pod
)

// AnnotationsField begins the path of an annotation in an error.
const AnnotationsField = "metadata.annotations."

// AsksForTopology reports whether any of Kueue's annotations makes a request.
func AsksForTopology(annotations map[string]string) bool {
	for key := range annotations {
		if strings.HasPrefix(key, podSetPrefix) {
			return true
		}
	}
	return false
}

// unknownAnnotations returns the keys that look like constraints on a pod and
// are not known to be.
func unknownAnnotations(annotations map[string]string) (keys []string) {
	for key := range annotations {
		switch key {
		case PodSetRequired, PodSetPreferred, PodSetUnconstrained, PodSetSlice, PodSetSliceSize, PodSetNestedSlices,
			PodSetGroupName, musterBalanced, musterDraws, ProfileAnnotation:
		default:
			if strings.HasPrefix(key, podSetPrefix) || strings.HasPrefix(key, musterPrefix) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// A TopologyRequest is what the annotations of a pod ask for its pod set.
type TopologyRequest struct {
	snapshot.Topology        // without levels
	SharedWith        string // names the pod sets that take one domain together
}

// IsZero reports whether the pod asks for no topology.
func (r *TopologyRequest) IsZero() bool {
	return r.Required == "" && r.Preferred == "" && len(r.Segments) == 0
}

// ParseTopologyRequest reads the topology annotations of a pod.
func ParseTopologyRequest(f *object.Findings, annotations map[string]string) TopologyRequest {
	r := TopologyRequest{SharedWith: annotations[PodSetGroupName]}
	r.Required, r.Preferred = annotations[PodSetRequired], annotations[PodSetPreferred]
	r.Balanced, r.Segments = parseFlag(f, annotations, musterBalanced), parseSegments(f, annotations)
	hasLevel := r.Required != "" || r.Preferred != ""

	f.Require(r.Required == "" || r.Preferred == "", AnnotationsField+PodSetPreferred, "cannot stand beside a required topology")
	f.Require(!parseFlag(f, annotations, PodSetUnconstrained) || !hasLevel, AnnotationsField+PodSetUnconstrained, "cannot stand beside a required or preferred topology")
	f.Require(r.SharedWith == "" || hasLevel && r.Segments == nil, AnnotationsField+PodSetGroupName, "needs a required or preferred topology, and no slices")
	f.Require(!r.Balanced || r.Preferred != "", AnnotationsField+musterBalanced, "needs a preferred topology")
	return r
}

func parseFlag(f *object.Findings, annotations map[string]string, key string) bool {
	text, set := annotations[key]
	if !set {
		return false
	}
	value, err := strconv.ParseBool(text)
	f.Require(err == nil, AnnotationsField+key, "must be true or false")
	return value
}

func parseSegments(f *object.Findings, annotations map[string]string) (segments []snapshot.Segment) {
	key, size := annotations[PodSetSlice], annotations[PodSetSliceSize]
	if _, nested := annotations[PodSetNestedSlices]; !nested {
		if key == "" && size == "" {
			return nil
		}
		f.Require(key != "", AnnotationsField+PodSetSlice, "is missing beside a slice size")
		return []snapshot.Segment{{Key: key, Size: ParsePositive(f, AnnotationsField+PodSetSliceSize, size)}}
	}
	const field = AnnotationsField + PodSetNestedSlices
	f.Require(key == "" && size == "", field, "cannot stand beside a slice topology or size")
	outer := 0
	for i, layer := range DecodeAnnotation[[]struct {
		Topology string `json:"topology"`
		Size     int    `json:"size"`
	}](f, annotations, PodSetNestedSlices) {
		f.Require(layer.Topology != "", object.Item(field, i)+".topology", "is missing")
		f.Require(layer.Size >= 1 && outer%layer.Size == 0, object.Item(field, i)+".size", "must be at least 1 and divide the size before it")
		segments, outer = append(segments, snapshot.Segment{Key: layer.Topology, Size: layer.Size}), layer.Size
	}
	f.Require(len(segments) <= snapshot.MaxGroupDepth, field, "has too many entries")
	return segments
}

func parseDraws(f *object.Findings, annotations map[string]string) snapshot.Resources {
	if _, set := annotations[musterDraws]; !set {
		return nil
	}
	return Amounts(f, AnnotationsField+musterDraws, DecodeAnnotation[corev1.ResourceList](f, annotations, musterDraws))
}

// DecodeAnnotation returns the value of an annotation that holds JSON.
func DecodeAnnotation[T any](f *object.Findings, annotations map[string]string, key string) T {
	var value, zero T
	unknown, fault := manifest.Decode([]byte(annotations[key]), &value)
	switch {
	case fault != nil:
		f.Failf(AnnotationsField+key, "%v", fault)
	case len(unknown) > 0:
		f.Failf(AnnotationsField+key, "%s: unknown field", unknown[0])
	default:
		return value
	}
	return zero
}

// ParsePositive reads a count from a label or an annotation.
func ParsePositive(f *object.Findings, field, text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		f.Failf(field, "must be a whole number of at least 1, not %q", text)
	}
	return int(n)
}
