package kube

import (
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/read"
)

// An Input gathers objects, in any order, for [Input.Load]. Kinds that make no
// pods and have no bearing on scheduling are passed over. The zero value is empty and ready to
// use. It is not safe for concurrent use.
type Input struct {
	// Namespace is given to the objects that name none as they are added or read. Empty is "default".
	Namespace string

	read read.Input
}

// Add adds copies of objects: those of k8s.io/api, of this package, unstructured
// ones, or any that encode to the same JSON. All but the first sort must have
// their apiVersion and kind set.
func (in *Input) Add(objects ...metav1.Object) error {
	in.read.Namespace = in.Namespace
	for i, value := range objects {
		if object.IsNil(value) {
			return object.ErrNil(object.Item("objects", i))
		}
		if err := in.read.Add(value); err != nil {
			return err
		}
	}
	return nil
}

// ReadPath reads a file, or the .yaml, .yml and .json files in and below a
// folder, hidden ones excepted.
func (in *Input) ReadPath(path string) error { return manifest.EachFile(path, in.Read) }

// Read reads a stream of YAML or JSON documents, each an object or a list of
// them. Errors about its objects begin with name. A list is read item by item, and
// of a cluster's nodes and running pods only what bears on scheduling is kept.
func (in *Input) Read(name string, r io.Reader) error {
	in.read.Namespace = in.Namespace
	return in.read.Read(name, r)
}

// Load converts the objects gathered so far. An object that cannot be used is an
// error, which wraps a [snapshot.Error]; a constraint that cannot be judged is
// not, and fails only the group that has it.
func (in *Input) Load() (*Cluster, error) {
	objects, err := in.read.Distinct()
	if err != nil {
		return nil, err
	}
	l := kinds.NewLoader(convert.NewCatalog())
	l.Warn(in.read.Warnings...)
	snap, err := l.Load(objects)
	if err != nil {
		return nil, err
	}
	if passedOver := in.read.PassedOver(); len(l.Pending) == 0 && len(passedOver) > 0 {
		l.Warn(fmt.Errorf("there is nothing to plan, and these kinds were passed over: %s", strings.Join(passedOver, ", ")))
	}
	return newCluster(snap, l), nil
}

// Load converts typed objects. It is short for [Input.Add] and [Input.Load].
func Load(objects ...metav1.Object) (*Cluster, error) {
	var in Input
	if err := in.Add(objects...); err != nil {
		return nil, err
	}
	return in.Load()
}
