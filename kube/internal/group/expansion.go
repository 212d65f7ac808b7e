package group

import (
	"cmp"
	"strings"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// The limits on what all templates together may expand to.
const (
	maxExpandedPods  = 150_000   // what Kubernetes supports in a cluster
	maxExpandedBytes = 256 << 20 // each pod is a copy of its template
)

// An Expansion makes the pods that controllers are yet to create.
type Expansion struct {
	exists func(pod object.Ref) bool
	names  map[object.Ref]bool // of the pods that it has made

	replicas    []*Replicas
	pods, bytes int // of all those
}

// NewExpansion returns one whose pods avoid the names of those that exist.
func NewExpansion(exists func(pod object.Ref) bool) *Expansion {
	return &Expansion{exists: exists, names: map[object.Ref]bool{}}
}

// CheckCount reports whether so many more pods may be made, and fails the field if not.
func (e *Expansion) CheckCount(f *object.Findings, field string, count int) bool {
	switch {
	case count < 0:
		f.Failf(field, "is negative")
	case count > maxExpandedPods-e.pods:
		f.Failf(field, "%d would make more than %d pods from templates", count, maxExpandedPods)
	}
	return f.Err == nil
}

// Add takes the pods of the source of f. It fails if they pass a limit, before any is made.
func (e *Expansion) Add(f *object.Findings, pods *Replicas) {
	const entryBytes = 64 // what a map takes for a label or annotation, beside its text
	template := pods.Template
	switch size := template.Size() + entryBytes*(len(template.Labels)+len(template.Annotations)); {
	case !e.CheckCount(f, pods.CountField, pods.Count):
	case pods.Count > (maxExpandedBytes-e.bytes)/size:
		f.Failf(pods.CountField, "%d would make more than %d MiB of pods from templates", pods.Count, maxExpandedBytes>>20)
	default:
		pods.owner, pods.TemplateField = f.Source, f.Prefix+pods.TemplateField
		e.replicas = append(e.replicas, pods)
		e.pods, e.bytes = e.pods+pods.Count, e.bytes+pods.Count*size
	}
}

// Replicas returns all that have been added.
func (e *Expansion) Replicas() []*Replicas { return e.replicas }

// Expand makes all the pods and adds them to their groups. It converts each through
// check, which deals with the findings, and stops at its first error.
func (e *Expansion) Expand(b *Builder, check func(*object.Object, func(*object.Findings)) error) error {
	for _, r := range e.replicas {
		e.takeNames(r)
		var like prototype
		for index := r.First; index < r.First+r.Count; index++ {
			if like.member != nil {
				b.addLike(&like, r.Name(index))
				continue
			}
			pod := r.Pod(r.owner, index)
			pod.CreationTimestamp = r.owner.Value.GetCreationTimestamp()
			if pod.Spec.NodeName != "" {
				unbind(&pod.Spec)
			}
			key := cmp.Or(r.Group, OfPod(pod))
			err := check(r.owner, func(f *object.Findings) {
				f.Prefix = strings.TrimPrefix(r.TemplateField+".", ".")
				m := b.Join(f, key, pod, convert.PodOptions{Expected: true})
				m.role = r.Role
				if r.Finish == nil && !hasEphemeralVolume(pod) {
					like = prototype{member: m, group: key}
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// takeNames lengthens the prefix of r until the names are free. Workloads of two kinds
// may have one name, and their pods may not.
func (e *Expansion) takeNames(r *Replicas) {
	names := make([]object.Ref, 0, r.Count)
	for len(names) < r.Count {
		name := object.PodRef(r.owner.Value.GetNamespace(), r.Name(r.First+len(names)))
		names = append(names, name)
		if e.names[name] || e.exists(name) {
			r.Prefix, names = r.Prefix+"-"+strings.ToLower(r.owner.GVK.Kind), names[:0]
		}
	}
	for _, name := range names {
		e.names[name] = true
	}
}
