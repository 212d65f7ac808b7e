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
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/kube/internal/read"
)

// An Input gathers objects, in any order, for [Input.Load]. Kinds that make no
// pods and have no bearing on scheduling are passed over. The zero value is empty and ready to
// use. It is not safe for concurrent use.
type Input struct {
	// Namespace is given to the objects that name none as they are added or read. Empty is "default".
	Namespace string
	// Quota, which must be set before any object is added, reads the queues of Kueue, Volcano and
	// KAI, and ResourceQuotas, into the snapshot, and charges the pods and groups to them. Otherwise
	// they are passed over, with one warning.
	Quota bool
	// Growing is for a cluster that nodes are to be added to. Where a quota follows from what all
	// nodes have, as in Volcano and KAI, they are then taken to have as much as is needed.
	Growing bool

	read read.Input
}

// Add adds copies of objects: those of k8s.io/api, of this package, unstructured
// ones, or any that encode to the same JSON. All but the first sort must have
// their apiVersion and kind set.
func (in *Input) Add(objects ...metav1.Object) error {
	in.read.Namespace, in.read.Quota = in.Namespace, in.Quota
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
	in.read.Namespace, in.read.Quota = in.Namespace, in.Quota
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
	l.Growing = in.Growing
	l.Warn(in.read.Warnings...)
	if in.Quota || in.read.Quota {
		l.ChargeTo(queues.NewSet())
	}
	if first := in.read.UnreadQueue; first != "" {
		l.Warn(fmt.Errorf("%w: the input has queues, such as the %s", read.ErrQuotaNotRead, first))
	}
	snap, err := l.Load(objects)
	if err != nil {
		return nil, err
	}
	if passedOver := in.read.PassedOver(); len(l.Pending) == 0 && len(passedOver) > 0 {
		l.Warn(fmt.Errorf("no pod is pending, and these kinds were passed over: %s", strings.Join(passedOver, ", ")))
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
