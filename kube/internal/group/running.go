package group

import (
	"cmp"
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
	// pins has an entry for each that is not a node's own, which is zero if it may move.
	pins map[types.NamespacedName]convert.Pin
}

// Clone returns an independent copy.
func (r *Running) Clone() Running { return Running{slices.Clip(r.Groups), maps.Clone(r.pins)} }

// Pin returns why a pod cannot move if some unsupported constraints are taken as met, or "".
func (r *Running) Pin(pod *snapshot.Pod, enforced []string) string {
	if pin, known := r.pins[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; known || pod.Permanent {
		return pin.Unless(enforced)
	}
	return "it was not running when the cluster was read"
}

// Keep pins a pod for a reason that neither it nor its group shows.
func (r *Running) Keep(namespace, name, reason string) {
	r.merge(namespace, name, convert.Pin{Reason: reason})
}

func (r *Running) merge(namespace, name string, pin convert.Pin) {
	if r.pins == nil {
		r.pins = map[types.NamespacedName]convert.Pin{}
	}
	key := types.NamespacedName{Namespace: namespace, Name: name}
	r.pins[key] = either(r.pins[key], pin)
}

func either(a, b convert.Pin) convert.Pin {
	return convert.Pin{Reason: cmp.Or(a.Reason, b.Reason), Unsupported: slices.Concat(a.Unsupported, b.Unsupported)}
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
		ofGroup.Reason = g.Err.Error()
	}
	for _, m := range members {
		if !m.isRunning() || m.Permanent {
			continue
		}
		pin := either(m.pin, ofGroup)
		if pin.Reason == "" && m.HasCards {
			pin.Reason = "it has GPUs of a node that shares them, and such moves are not supported"
		}
		r.merge(m.Namespace, m.Name, pin)
	}
}

// pin returns what holds for every member of a tree.
func (d *Declaration) pin() convert.Pin {
	pin := convert.Pin{Unsupported: d.Unsupported}
	if d.isMissing() {
		pin.Reason = "the rules of its group are not known, for the " + convert.Missing(d.Key.API.objectKind(), d.Key.Name)
	}
	for _, child := range d.children {
		pin = either(pin, child.pin())
	}
	return pin
}
