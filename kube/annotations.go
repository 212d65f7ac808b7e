package kube

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// The annotations of a pod that ask for a topology.
const (
	podSetPrefix        = "kueue.x-k8s.io/podset-"
	podSetRequired      = podSetPrefix + "required-topology"
	podSetPreferred     = podSetPrefix + "preferred-topology"
	podSetUnconstrained = podSetPrefix + "unconstrained-topology"
	podSetSlice         = podSetPrefix + "slice-required-topology"
	podSetSliceSize     = podSetPrefix + "slice-size"
	podSetNestedSlices  = podSetPrefix + "slice-required-topology-constraints"
	podSetGroupName     = podSetPrefix + "group-name"
)

// The annotations for what no other API can say.
const (
	musterPrefix   = "muster/"
	musterBalanced = musterPrefix + "balanced" // on a pod
	musterDraws    = musterPrefix + "draws"    // on a pod
	musterLimits   = musterPrefix + "limits"   // on a Kueue Topology
	musterProfile  = musterPrefix + "profile"  // on a PodGroup, a Job or a pod
)

const annotationsField = "metadata.annotations."

func asksForTopology(annotations map[string]string) bool {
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
		case podSetRequired, podSetPreferred, podSetUnconstrained, podSetSlice, podSetSliceSize, podSetNestedSlices,
			podSetGroupName, musterBalanced, musterDraws, musterProfile:
		default:
			if strings.HasPrefix(key, podSetPrefix) || strings.HasPrefix(key, musterPrefix) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// A topologyRequest is what the annotations of a pod ask for its pod set.
type topologyRequest struct {
	snapshot.Topology        // without levels
	sharedWith        string // names the pod sets that take one domain together
}

func (r *topologyRequest) isZero() bool {
	return r.Required == "" && r.Preferred == "" && len(r.Segments) == 0
}

func (f *findings) topologyRequest(annotations map[string]string) topologyRequest {
	r := topologyRequest{sharedWith: annotations[podSetGroupName]}
	r.Required, r.Preferred = annotations[podSetRequired], annotations[podSetPreferred]
	r.Balanced, r.Segments = f.flag(annotations, musterBalanced), f.segments(annotations)
	hasLevel := r.Required != "" || r.Preferred != ""

	f.require(r.Required == "" || r.Preferred == "", annotationsField+podSetPreferred, "cannot stand beside a required topology")
	f.require(!f.flag(annotations, podSetUnconstrained) || !hasLevel, annotationsField+podSetUnconstrained, "cannot stand beside a required or preferred topology")
	f.require(r.sharedWith == "" || hasLevel && r.Segments == nil, annotationsField+podSetGroupName, "needs a required or preferred topology, and no slices")
	f.require(!r.Balanced || r.Preferred != "", annotationsField+musterBalanced, "needs a preferred topology")
	return r
}

func (f *findings) flag(annotations map[string]string, key string) bool {
	text, set := annotations[key]
	if !set {
		return false
	}
	value, err := strconv.ParseBool(text)
	f.require(err == nil, annotationsField+key, "must be true or false")
	return value
}

func (f *findings) segments(annotations map[string]string) (segments []snapshot.Segment) {
	key, size := annotations[podSetSlice], annotations[podSetSliceSize]
	if _, nested := annotations[podSetNestedSlices]; !nested {
		if key == "" && size == "" {
			return nil
		}
		f.require(key != "", annotationsField+podSetSlice, "is missing beside a slice size")
		return []snapshot.Segment{{Key: key, Size: f.positive(annotationsField+podSetSliceSize, size)}}
	}
	const field = annotationsField + podSetNestedSlices
	f.require(key == "" && size == "", field, "cannot stand beside a slice topology or size")
	outer := 0
	for i, layer := range decodeAnnotation[[]struct {
		Topology string `json:"topology"`
		Size     int    `json:"size"`
	}](f, annotations, podSetNestedSlices) {
		f.require(layer.Topology != "", item(field, i)+".topology", "is missing")
		f.require(layer.Size >= 1 && outer%layer.Size == 0, item(field, i)+".size", "must be at least 1 and divide the size before it")
		segments, outer = append(segments, snapshot.Segment{Key: layer.Topology, Size: layer.Size}), layer.Size
	}
	f.require(len(segments) <= snapshot.MaxGroupDepth, field, "has too many entries")
	return segments
}

func (f *findings) draws(annotations map[string]string) snapshot.Resources {
	if _, set := annotations[musterDraws]; !set {
		return nil
	}
	return f.amounts(annotationsField+musterDraws, decodeAnnotation[corev1.ResourceList](f, annotations, musterDraws))
}

// decodeAnnotation returns the value of an annotation that holds JSON.
func decodeAnnotation[T any](f *findings, annotations map[string]string, key string) T {
	var value, zero T
	switch unknown, fault := manifest.Decode([]byte(annotations[key]), &value); {
	case fault != nil:
		f.failf(annotationsField+key, "%v", fault)
	case len(unknown) > 0:
		f.failf(annotationsField+key, "%s: unknown field", unknown[0])
	default:
		return value
	}
	return zero
}
