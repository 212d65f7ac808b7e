package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// A Ref names an object, or something that is worked out from objects. One
// without a name stands for all of its kind. The kind of a group is its API.
type Ref struct{ Kind, Namespace, Name string }

// KindResource is the kind of ref for which class serves a resource, and whether a node has any.
const KindResource = "resource"

// PodRef names a pod.
func PodRef(namespace, name string) Ref { return Ref{"Pod", namespace, name} }

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(strings.Compare(r.Namespace, other.Namespace), strings.Compare(r.Name, other.Name), strings.Compare(r.Kind, other.Kind))
}

// NamespacedName leaves out the kind.
func (r Ref) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// Reads are what a conversion has looked up. Nil ones note nothing.
type Reads []Ref

// Note records that some things were looked up.
func (r *Reads) Note(refs ...Ref) {
	if r != nil {
		*r = append(*r, refs...)
	}
}
