// Package read gathers objects from manifests and from typed values. It decodes those
// whose kind is in the table, judges the fields that their types lack, and holds an input
// to its limits.
package read

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// ErrQuotaNotRead is wrapped by the warning for an input that has an UnreadQueue.
var ErrQuotaNotRead = errors.New("quota is not checked")

// An Input gathers the objects of the kinds in the table. The zero value is empty.
type Input struct {
	Objects  []*object.Object
	Warnings []error
	// Namespace is that of the objects which name none. Empty is "default".
	Namespace string
	// Quota keeps the objects of queues and quotas. Otherwise they are not even decoded.
	Quota bool
	// UnreadQueue names the first of those that sets a limit and was not kept, or is empty.
	UnreadQueue string

	passedOver []string // the kinds that were of no use, each once
	tally      tally
	templates  map[[sha256.Size]byte]*object.PodTemplate // by the hash of their text
	splitter   manifest.Splitter
	lastTyped  *object.PodTemplate // that of the typed pod that was added last
}

// Read reads a stream of documents. After an error it has added none of them.
func (in *Input) Read(name string, r io.Reader) error {
	if r == nil {
		return object.ErrNil("reader of " + strconv.Quote(name))
	}
	l := fileReader{in: in, file: name}
	before := l.mark()
	if err := manifest.EachDocument(r, l.document); err != nil {
		l.restore(before)
		if _, named := errors.AsType[*snapshot.Error](err); !named {
			return &snapshot.Error{Code: snapshot.ErrInvalid, Object: name, Detail: err.Error()}
		}
		return err
	}
	if !l.hasContent {
		in.Warnings = append(in.Warnings, fmt.Errorf("%s: is empty", name)) // as a failed export leaves it
	}
	return nil
}

// Add adds a copy of a typed or unstructured object, which is not nil.
// It packs a typed pod.
func (in *Input) Add(value metav1.Object) error {
	return in.add(value, func(pod *corev1.Pod) metav1.Object { return in.packTyped(pod) })
}

// AddWhole is Add without the packing: the object's value has the type of its kind.
func (in *Input) AddWhole(value metav1.Object) error {
	return in.add(value, func(pod *corev1.Pod) metav1.Object { return pod.DeepCopy() })
}

func (in *Input) add(value metav1.Object, copyPod func(*corev1.Pod) metav1.Object) error {
	o := object.New(value)
	if o.GVK.Kind == "" || o.GVK.Version == "" {
		o.GVK.Kind = fmt.Sprintf("%T", o.Value)
		return o.Errorf(snapshot.ErrInvalid, "", "has no apiVersion or no kind")
	}
	k, err := kindFor(o)
	if err != nil {
		return err
	}
	// Nodes and pods are nearly all of a cluster, and copying beats encoding.
	switch value := o.Value.(type) {
	case *corev1.Node:
		o.Value = value.DeepCopy()
		return in.keep(o, k)
	case *corev1.Pod:
		o.Value = copyPod(value)
		return in.keep(o, k)
	}
	document, err := json.Marshal(o.Value)
	if err != nil {
		return o.Errorf(snapshot.ErrInvalid, "", "%v", err)
	}
	_, err = in.keepWhole(o, k, document)
	return err
}

// keepWhole decodes an object and returns the memory that it takes. Its kind is nil if the
// table lacks it, and it is then kept only if it makes pods.
func (in *Input) keepWhole(o *object.Object, k *kinds.Kind, document []byte) (size int, err error) {
	if k != nil && k.Stage == kinds.QuotaStage && !in.Quota {
		if name := k.Kind + " " + strconv.Quote(o.Value.GetName()); k.SetsLimits() && (in.UnreadQueue == "" || name < in.UnreadQueue) {
			in.UnreadQueue = name
		}
		k = nil
	}
	if k == nil && !in.decodeUnknown(o, document) {
		return 0, nil
	}
	if k != nil {
		if err := decode(o, k, document); err != nil {
			return 0, err
		}
	}
	if err := in.unwrap(o); err != nil {
		return 0, err
	}
	return objectBytes + heldBytes(o.Value), in.keep(o, kinds.Of(o))
}

// decodeUnknown reports whether an object of a kind that the table lacks makes pods.
func (in *Input) decodeUnknown(o *object.Object, document []byte) bool {
	if unknown := kinds.AsUnknown(o.GVK.GroupKind(), document); unknown != nil {
		o.Value = unknown
		return true
	}
	const mostListed = 10
	if len(in.passedOver) < mostListed && !slices.Contains(in.passedOver, o.GVK.Kind) {
		in.passedOver = append(in.passedOver, o.GVK.Kind)
	}
	return false
}

// PassedOver returns, in order, some of the kinds that were of no use.
func (in *Input) PassedOver() []string { return slices.Sorted(slices.Values(in.passedOver)) }

// kindFor returns nil for a kind that is of no use.
func kindFor(o *object.Object) (*kinds.Kind, error) {
	k, err := lookUpKind(o.GVK)
	if err != nil {
		return nil, o.Errorf(snapshot.ErrInvalid, "kind", "%v", err)
	}
	return k, nil
}

// decode replaces the value of o, which so far serves to name it.
func decode(o *object.Object, k *kinds.Kind, document []byte) error {
	value, _ := reflect.New(k.Type).Interface().(metav1.Object) // true of all kinds
	document, pathInSource := asV1(o.GVK, document)
	unknown, fault := manifest.Decode(document, value)
	if fault != nil {
		return o.Errorf(snapshot.ErrInvalid, pathInSource(fault.Field), "%s", fault.Detail)
	}
	if k.Group == kinds.OwnGroup {
		if err := refuseUnknown(o, value, object.Union(unknown, manifest.Find(document, convert.UnimplementedFields))); err != nil {
			return err
		}
	}
	if o.GVK.Group == resourcev1.GroupName {
		keepUnimplemented(o, unknown, document)
		unknown = slices.DeleteFunc(unknown, func(path string) bool { return !strings.HasPrefix(path, "metadata.") })
	}
	if err := judgeUnknown(o, k, value, unknown); err != nil {
		return err
	}
	o.Value = value
	return nil
}

func (in *Input) keep(o *object.Object, k *kinds.Kind) error {
	if k.Namespaced {
		o.Value.SetNamespace(cmp.Or(o.Value.GetNamespace(), in.Namespace, metav1.NamespaceDefault))
	} else {
		o.Value.SetNamespace("")
	}
	switch name := cmp.Or(o.Value.GetName(), o.Value.GetGenerateName()); {
	case name == "":
		return o.Errorf(snapshot.ErrInvalid, "metadata.name", "is missing")
	case strings.Contains(name, "/"):
		return o.Errorf(snapshot.ErrInvalid, "metadata.name", "may not contain a slash")
	}
	in.Objects = append(in.Objects, o)
	return nil
}
