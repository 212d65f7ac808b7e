package read

import (
	"cmp"
	"slices"
	"strconv"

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

// Distinct names the objects that have only a generateName, drops exact repeats
// and sorts the rest, so that nothing after it depends on the order of input.
func (in *Input) Distinct() ([]*object.Object, error) {
	objects := in.Objects
	seen, kept := make(map[identity]*object.Object, len(objects)), make([]*object.Object, 0, len(objects))
	for _, o := range objects {
		switch first := seen[identify(o)]; {
		case o.Value.GetName() == "":
		case first == nil:
			seen[identify(o)], kept = o, append(kept, o)
		case !first.Equals(o):
			return nil, o.Errorf(snapshot.ErrInvalid, "metadata.name", "is also that of another %s in %s", o.GVK.Kind, cmp.Or(first.File, "the input"))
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
	slices.SortFunc(kept, (*object.Object).Compare)
	return kept, nil
}
