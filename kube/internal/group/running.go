package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/snapshot"
)

// Running has what moving a bound pod takes, beside the pod.
type Running struct {
	// Groups are the trees that have one.
	Groups []*snapshot.PodGroup
	// pins has an entry for each that is not a node's own, which is empty if it may move.
	pins map[types.NamespacedName]string
}

// Clone returns an independent copy.
func (r *Running) Clone() Running { return Running{slices.Clip(r.Groups), maps.Clone(r.pins)} }

// Pin returns why a pod cannot move, or "".
func (r *Running) Pin(pod *snapshot.Pod) string {
	if reason, known := r.pins[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; known || pod.Permanent {
		return reason
	}
	return "it was not running when the cluster was read"
}

// add notes the bound members of a tree that has been formed. It does nothing if r is nil.
func (r *Running) add(root *Declaration, g *Pending, members []*Member) {
	if r == nil || !slices.ContainsFunc(members, (*Member).isRunning) {
		return
	}
	if g.PodGroup.Name != "" {
		r.Groups = append(r.Groups, g.PodGroup)
	}
	ofGroup := root.pin()
	if g.Err != nil {
		ofGroup = g.Err.Error()
	}
	for _, m := range members {
		if !m.isRunning() || m.Permanent {
			continue
		}
		if r.pins == nil {
			r.pins = map[types.NamespacedName]string{}
		}
		reason := cmp.Or(m.pin, ofGroup)
		if reason == "" && m.HasCards {
			reason = "it has GPUs of a node that shares them, and such moves are not supported"
		}
		r.pins[types.NamespacedName{Namespace: m.Namespace, Name: m.Name}] = reason
	}
}

// pin returns why no member of a tree can be placed again, or "".
func (d *Declaration) pin() string {
	switch {
	case d.isMissing():
		return "the rules of its group are not known, for the " + convert.Missing(d.Key.API.objectKind(), d.Key.Name)
	case len(d.Unsupported) > 0:
		return fmt.Sprintf("the constraint %q of its group is not supported", d.Unsupported[0])
	}
	for _, child := range d.children {
		if reason := child.pin(); reason != "" {
			return reason
		}
	}
	return ""
}
