package read

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// An identity tells objects apart, whatever their API version.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func identify(o *object.Object) identity {
	return identity{o.GVK.GroupKind(), o.Value.GetNamespace(), o.Value.GetName()}
}

// Distinct names the objects that have only a generateName, drops exact repeats and what
// an edit replaces, and sorts the rest, so that nothing after it depends on the order of input.
func (in *Input) Distinct() ([]*object.Object, error) {
	objects := in.Objects
	seen, kept := make(map[identity]*object.Object, len(objects)), make([]*object.Object, 0, len(objects))
	edits := map[identity]*object.Object{} // the second of two, of which one is stored
	for _, o := range objects {
		switch first := seen[identify(o)]; {
		case o.Value.GetName() == "":
		case first == nil:
			seen[identify(o)], kept = o, append(kept, o)
		case first.IsStored() != o.IsStored():
			if edits[identify(o)] != nil && !edits[identify(o)].Equals(o) {
				return nil, errRepeated(o, edits[identify(o)])
			}
			edits[identify(o)] = o
		case !first.Equals(o):
			return nil, errRepeated(o, first)
		}
	}
	for i := 0; i < len(kept) && len(edits) > 0; i++ {
		if other := edits[identify(kept[i])]; other != nil {
			kept[i] = prevailing(kept[i], other)
		}
	}
	generated := map[string]int{}
	for _, o := range objects {
		if prefix := o.Value.GetGenerateName(); o.Value.GetName() == "" {
			for o.Value.GetName() == "" || seen[identify(o)] != nil {
				generated[prefix]++
				o.Value.SetName(prefix + strconv.Itoa(generated[prefix]))
			}
			seen[identify(o)], kept = o, append(kept, o)
		}
	}
	sortByName(kept)
	return kept, nil
}

func errRepeated(o, first *object.Object) error {
	return o.Errorf(snapshot.ErrInvalid, "metadata.name", "is also that of another %s in %s", o.GVK.Kind, cmp.Or(first.File, "the input"))
}

// prevailing returns, of an object as it is stored and as it is about to be applied, the one that
// holds. That is the latter, except for a claim, which stays bound or allocated.
func prevailing(stored, applied *object.Object) *object.Object {
	if applied.IsStored() {
		stored, applied = applied, stored
	}
	if kind := stored.GVK.Kind; kind == "PersistentVolumeClaim" || kind == "ResourceClaim" {
		return stored
	}
	applied.Replaces = stored
	return applied
}

// sortByName fetches each name once, since a sort would spend most of its time on that.
func sortByName(objects []*object.Object) {
	type named struct {
		namespace, name string
		*object.Object
	}
	sorted := make([]named, len(objects))
	for i, o := range objects {
		sorted[i] = named{o.Value.GetNamespace(), o.Value.GetName(), o}
	}
	slices.SortFunc(sorted, func(a, b named) int {
		if order := cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name)); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.GVK.Kind, b.GVK.Kind), strings.Compare(a.GVK.Group, b.GVK.Group))
	})
	for i := range sorted {
		objects[i] = sorted[i].Object
	}
}
