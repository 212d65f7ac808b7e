package read

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// unwrap decodes the components of an AppWrapper, in its namespace. If it is about to be
// applied, those that make no pods are kept as if they stood beside it.
func (in *Input) unwrap(o *object.Object) error {
	wrapper, isWrapper := o.Value.(*kinds.AppWrapper)
	if !isWrapper {
		return nil
	}
	for i := range wrapper.Spec.Components {
		c := &wrapper.Spec.Components[i]
		if err := in.decodeComponent(o, i, c); err != nil {
			return err
		}
		if c.Object != nil && !c.Kind.MakesPods() && !o.IsStored() {
			if err := in.keep(c.Object, c.Kind); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Input) decodeComponent(wrapper *object.Object, index int, c *kinds.Component) error {
	var head metav1.PartialObjectMetadata
	field := object.Item("spec.components", index) + ".template"
	if _, fault := manifest.Decode(c.Template, &head); fault != nil || head.Kind == "" || head.APIVersion == "" {
		return wrapper.Errorf(snapshot.ErrInvalid, field, "is not an object with an apiVersion, a kind and valid metadata")
	}
	o := &object.Object{Value: &head, GVK: head.GroupVersionKind(), File: wrapper.File}
	k, err := kindFor(o)
	switch {
	case err != nil:
		return err
	case k == nil && !in.decodeUnknown(o, c.Template):
		return nil
	case k != nil:
		if err := decode(o, k, c.Template); err != nil {
			return err
		}
	}
	o.Value.SetNamespace(cmp.Or(wrapper.Value.GetNamespace(), metav1.NamespaceDefault))
	o.Value.SetName(cmp.Or(head.Name, cmp.Or(head.GenerateName, "component-")+strconv.Itoa(index)))
	o.Value.SetCreationTimestamp(wrapper.Value.GetCreationTimestamp())
	c.Object, c.Kind = o, kinds.Of(o)
	return nil
}
