package queue

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A shape is equal for groups that differ only in what cannot make one fit where the other
// does not: names, and labels that neither their own rules nor the scheduler's Filter read.
// Other pods' anti-affinity may read those, so a shape with all labels is kept too.
type shape struct {
	plain, labelled digest
	scheduler       Scheduler // that it was worked out for
}

type digest [sha256.Size]byte

// shapeKey returns the key of the bucket in which an entry shares its refusal.
func shapeKey(e *entry, labelled bool) bucketKey {
	if e.presence != (presence{}) || e.needs.sharesClaims || e.needs.mounts || e.scheduler.Settings().opaque() { // its names matter
		return bucketKey{only: e, scheduler: e.scheduler}
	}
	if e.shape == nil || e.shape.scheduler != e.scheduler {
		e.shape = shapeOf(e)
	}
	if labelled {
		return bucketKey{shape: e.shape.labelled, scheduler: e.scheduler}
	}
	return bucketKey{shape: e.shape.plain, scheduler: e.scheduler}
}

func shapeOf(e *entry) *shape {
	read := map[string]bool{} // label keys
	if filter := e.scheduler.Settings().Gang.Filter; filter != nil {
		for _, label := range filter.Labels() {
			read[label] = true
		}
	}
	for _, pod := range e.needs.relating {
		for _, r := range slices.Concat(problem.Selectors(pod.Constraints)...) {
			read[r.Key] = true
		}
	}
	var plain []byte
	if len(e.needs.relating) > 0 {
		plain = fingerprint.AppendString(plain, e.Group.Namespace)
	}
	for g := range tree(e.Group) {
		plain = appendGroup(plain, *g)
	}
	labels := fingerprint.AppendString(nil, e.Group.Namespace)
	for pod, count := range templates(e.Group) {
		plain = appendPod(binary.AppendUvarint(plain, uint64(count)), *pod, read)
		labels = fingerprint.Append(labels, &pod.Labels)
	}
	return &shape{sha256.Sum256(plain), sha256.Sum256(append(plain, labels...)), e.scheduler}
}

// appendGroup and appendPod clear what does not matter, so that a new field of the model
// tells shapes apart.
func appendGroup(key []byte, g snapshot.PodGroup) []byte {
	key = fingerprint.Append(key, &[]int{len(g.Subgroups), len(g.Pods), len(g.Replicas)})
	g.Namespace, g.Name, g.Pods, g.Replicas, g.Subgroups, g.Claims, g.Conditions = "", "", nil, nil, nil, nil, nil
	g.Queue, g.QueuePriority, g.Submitted = "", nil, time.Time{}
	return fingerprint.Append(key, &g)
}

func appendPod(key []byte, pod snapshot.Pod, read map[string]bool) []byte {
	key = binary.AppendUvarint(key, uint64(len(pod.Claims)))
	for _, ref := range pod.Claims { // a group that shares a claim has no shape
		key = appendRequests(fingerprint.Append(key, &ref.Spec.Constraints), ref.Spec.Requests)
	}
	pod.Labels = maps.Clone(pod.Labels)
	maps.DeleteFunc(pod.Labels, func(label, _ string) bool { return !read[label] })
	pod.Namespace, pod.Name, pod.UID, pod.Group, pod.EvictedWith, pod.Claims = "", "", "", "", "", nil
	pod.Started, pod.Ends = time.Time{}, time.Time{}
	return fingerprint.Append(key, &pod)
}

func appendRequests(key []byte, requests []snapshot.DeviceRequest) []byte {
	key = binary.AppendUvarint(key, uint64(len(requests)))
	for _, r := range requests {
		key = binary.AppendUvarint(appendRequests(key, r.FirstAvailable), uint64(len(r.Selectors)))
		for _, selector := range r.Selectors {
			key = fingerprint.AppendString(key, selector.String())
		}
		r.FirstAvailable, r.Selectors = nil, nil
		key = fingerprint.Append(key, &r)
	}
	return key
}
