// Package object has what every step from a manifest to a plan passes on: a Kubernetes
// object with its origin, a name for it, and what is found wrong with it.
package object

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/snapshot"
)

// An Object is a Kubernetes object and where it came from.
type Object struct {
	Value metav1.Object
	GVK   schema.GroupVersionKind
	File  string // empty for a typed object
	// Unknown are the paths of the fields, inside constraints, that value lacks.
	Unknown []string
	// Replaces is the stored object of the same name, if the input has one and this has no UID.
	Replaces *Object
}

// IsStored reports whether o came from a cluster. Any other is about to be applied.
func (o *Object) IsStored() bool { return o.Value.GetUID() != "" }

// New returns a typed value as an object, with the kind that its type shows.
func New(value metav1.Object) *Object { return &Object{Value: value, GVK: kindOf(value)} }

// kindOf returns the kind of a typed object. Clients leave TypeMeta empty, and
// a scheme would import one release's PodGroup, so the type's name is used.
func kindOf(value metav1.Object) schema.GroupVersionKind {
	if typed, ok := value.(interface{ GetObjectKind() schema.ObjectKind }); ok {
		if gvk := typed.GetObjectKind().GroupVersionKind(); gvk.Kind != "" && gvk.Version != runtime.APIVersionInternal {
			return gvk
		}
	}
	t := reflect.Indirect(reflect.ValueOf(value)).Type()
	path, builtIn := strings.CutPrefix(t.PkgPath(), "k8s.io/api/")
	if !builtIn {
		return schema.GroupVersionKind{}
	}
	group, version, _ := strings.Cut(path, "/")
	switch group {
	case "core":
		group = ""
	case "apps", "batch", "policy":
	default:
		group += ".k8s.io"
	}
	return schema.GroupVersionKind{Group: group, Version: version, Kind: t.Name()}
}

// IsNil also sees a nil pointer inside the interface.
func IsNil(value metav1.Object) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// Errorf returns an error that names the file, the object and the field.
func (o *Object) Errorf(code snapshot.Code, field, format string, args ...any) error {
	name := o.Value.GetName()
	if name == "" {
		name = o.Value.GetGenerateName()
	}
	if namespace := o.Value.GetNamespace(); namespace != "" && name != "" {
		name = namespace + "/" + name
	}
	err := &snapshot.Error{Code: code, Object: o.GVK.Kind + " " + strconv.Quote(name), Field: field, Detail: fmt.Sprintf(format, args...)}
	if o.File == "" {
		return err
	}
	return fmt.Errorf("%s: %w", o.File, err)
}

// ErrNil returns the error for an argument that may not be nil.
func ErrNil(what string) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: what, Detail: "is nil"}
}
