package group

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// The limits on what all templates together may expand to.
const (
	maxExpandedPods  = 150_000   // what Kubernetes supports in a cluster
	maxExpandedBytes = 256 << 20 // each pod is a copy of its template
)

// An Expansion makes the pods of the workloads that have none in the input.
type Expansion struct {
	owners    map[object.Ref]bool   // those that have pods, or a controller of pods
	podGroups map[object.Ref]string // the PodGroup that a workload already has
	podNames  map[object.Ref]bool

	replicas    []*Replicas
	pods, bytes int // of all those
}

// NewExpansion returns an empty one.
func NewExpansion() *Expansion {
	return &Expansion{owners: map[object.Ref]bool{}, podGroups: map[object.Ref]string{}, podNames: map[object.Ref]bool{}}
}

// NoteOwners records the workloads that o shows to be expanded already.
func (e *Expansion) NoteOwners(o *object.Object) {
	namespace, labels := o.Value.GetNamespace(), o.Value.GetLabels()
	isPod := o.GVK.Kind == "Pod"
	for _, by := range o.Value.GetOwnerReferences() {
		owner := object.Ref{Kind: by.Kind, Namespace: namespace, Name: by.Name}
		switch {
		case o.GVK.Kind == "PodGroup" && o.GVK.Group == "scheduling.k8s.io":
			e.podGroups[owner] = o.Value.GetName()
		case isPod || o.GVK.Group == "apps" || o.GVK.Group == "batch":
			e.owners[owner] = true
		}
		// The ReplicaSet between a Deployment and its pods may not be in the input.
		if name, ok := strings.CutSuffix(by.Name, "-"+labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && by.Kind == "ReplicaSet" {
			e.owners[object.Ref{Kind: "Deployment", Namespace: namespace, Name: name}] = true
		}
	}
	if isPod {
		e.podNames[object.PodRef(namespace, o.Value.GetName())] = true
		if name := cmp.Or(labels[batchv1.JobNameLabel], labels["job-name"]); name != "" {
			e.owners[object.Ref{Kind: "Job", Namespace: namespace, Name: name}] = true
		}
	}
}

func asOwner(o *object.Object) object.Ref {
	return object.Ref{Kind: o.GVK.Kind, Namespace: o.Value.GetNamespace(), Name: o.Value.GetName()}
}

// AwaitsPods reports whether a workload is to be expanded, once all owners are noted.
func (e *Expansion) AwaitsPods(o *object.Object) bool {
	return !e.owners[asOwner(o)] && o.Value.GetDeletionTimestamp() == nil
}

// PodGroupOf returns the PodGroup that the controller of a workload has made, if any.
func (e *Expansion) PodGroupOf(o *object.Object) (Key, bool) {
	name := e.podGroups[asOwner(o)]
	return Key{Native, o.Value.GetNamespace(), name}, name != ""
}

// Add takes the pods of the source of f. It fails if they pass a limit, before any is made.
func (e *Expansion) Add(f *object.Findings, pods *Replicas) {
	const entryBytes = 64 // what a map takes for a label or annotation, beside its text
	template := pods.Template
	switch size := template.Size() + entryBytes*(len(template.Labels)+len(template.Annotations)); {
	case pods.Count < 0:
		f.Failf(pods.CountField, "is negative")
	case pods.Count > maxExpandedPods-e.pods:
		f.Failf(pods.CountField, "%d would make more than %d pods from templates", pods.Count, maxExpandedPods)
	case pods.Count > (maxExpandedBytes-e.bytes)/size:
		f.Failf(pods.CountField, "%d would make more than %d MiB of pods from templates", pods.Count, maxExpandedBytes>>20)
	default:
		pods.owner, e.replicas = f.Source, append(e.replicas, pods)
		e.pods, e.bytes = e.pods+pods.Count, e.bytes+pods.Count*size
	}
}

// Expand makes all the pods and adds them to their groups. It converts each through
// check, which deals with the findings, and stops at its first error.
func (e *Expansion) Expand(b *Builder, check func(*object.Object, func(*object.Findings)) error) error {
	for _, r := range e.replicas {
		e.takeNames(r)
		var like prototype
		for index := r.First; index < r.First+r.Count; index++ {
			if like.member != nil {
				b.addLike(&like, r.name(index))
				continue
			}
			pod := r.Pod(index)
			pod.CreationTimestamp = r.owner.Value.GetCreationTimestamp()
			key := cmp.Or(r.Group, OfPod(pod))
			err := check(r.owner, func(f *object.Findings) {
				f.Prefix = r.TemplateField + "."
				m := b.Join(f, key, pod, convert.PodOptions{Expected: true})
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
		name := object.PodRef(r.owner.Value.GetNamespace(), r.name(r.First+len(names)))
		names = append(names, name)
		if e.podNames[name] {
			r.Prefix, names = r.Prefix+"-"+strings.ToLower(r.owner.GVK.Kind), names[:0]
		}
	}
	for _, name := range names {
		e.podNames[name] = true
	}
}
