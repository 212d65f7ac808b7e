package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// An Input gathers objects, in any order, for [Input.Load]. Kinds that have no
// bearing on scheduling are passed over. The zero value is empty and ready to
// use. It is not safe for concurrent use.
type Input struct {
	objects  []*object
	warnings []error

	read      tally
	templates map[[sha256.Size]byte]*podTemplate // by the hash of their text
	splitter  manifest.Splitter
}

// Add adds copies of objects: those of k8s.io/api, of this package, unstructured
// ones, or any that encode to the same JSON. All but the first sort must have
// their apiVersion and kind set.
func (in *Input) Add(objects ...metav1.Object) error {
	for i, value := range objects {
		if isNil(value) {
			return errNil(item("objects", i))
		}
		if err := in.addTyped(&object{value: value, gvk: kindOf(value)}); err != nil {
			return err
		}
	}
	return nil
}

func isNil(value metav1.Object) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func (in *Input) addTyped(o *object) error {
	if o.gvk.Kind == "" || o.gvk.Version == "" {
		o.gvk.Kind = fmt.Sprintf("%T", o.value)
		return o.errorf(snapshot.ErrInvalid, "", "has no apiVersion or no kind")
	}
	// Nodes and pods are nearly all of a cluster, and copying beats encoding.
	switch value := o.value.(type) {
	case *corev1.Node:
		o.value = value.DeepCopy()
		return in.keep(o, clusterWide)
	case *corev1.Pod:
		o.value = value.DeepCopy()
		return in.keep(o, namespaced)
	}
	document, err := json.Marshal(o.value)
	if err != nil {
		return o.errorf(snapshot.ErrInvalid, "", "%v", err)
	}
	k, err := o.kind()
	if k == nil {
		return err
	}
	if err := o.decode(k, document); err != nil {
		return err
	}
	return in.keep(o, k.scope)
}

// kind returns nil for a kind that is of no use.
func (o *object) kind() (*kind, error) {
	k, err := lookUpKind(o.gvk)
	if err != nil {
		return nil, o.errorf(snapshot.ErrInvalid, "kind", "%v", err)
	}
	return k, nil
}

// decode replaces the value of o, which so far serves to name it.
func (o *object) decode(k *kind, document []byte) error {
	value, _ := reflect.New(k.goType).Interface().(metav1.Object) // true of all kinds
	unknown, fault := manifest.Decode(document, value)
	if fault != nil {
		return o.errorf(snapshot.ErrInvalid, fault.Field, "%s", fault.Detail)
	}
	if o.gvk.Group == resourcev1.GroupName {
		o.keepUnimplemented(unknown, document)
		unknown = slices.DeleteFunc(unknown, func(path string) bool { return !strings.HasPrefix(path, "metadata.") })
	}
	if _, unread := value.(*foreignWorkload); !unread {
		if err := o.judgeUnknown(value, unknown); err != nil {
			return err
		}
	}
	o.value = value
	return nil
}

func (in *Input) keep(o *object, s scope) error {
	if s == namespaced {
		o.value.SetNamespace(cmp.Or(o.value.GetNamespace(), metav1.NamespaceDefault))
	} else {
		o.value.SetNamespace("")
	}
	switch name := cmp.Or(o.value.GetName(), o.value.GetGenerateName()); {
	case name == "":
		return o.errorf(snapshot.ErrInvalid, "metadata.name", "is missing")
	case strings.Contains(name, "/"):
		return o.errorf(snapshot.ErrInvalid, "metadata.name", "may not contain a slash")
	}
	in.objects = append(in.objects, o)
	return nil
}
