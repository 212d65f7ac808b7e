package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// Unexpanded is an object that makes pods in a way that muster does
// not know. It is read so that it can be reported.
type Unexpanded struct{ metav1.PartialObjectMetadata }

const cannotExpand = "%s %s cannot be expanded: give its pods instead"

// warnUnexpanded is for a workload whose pods come later, if at all.
func warnUnexpanded(_ *Loader, f *object.Findings, _ *Unexpanded) {
	f.Warnf("kind", cannotExpand, f.Source.GVK.GroupVersion(), f.Source.GVK.Kind)
}

// refuseUnexpanded fails a workload that is about to be applied, since its pods are
// what the caller asks about. One that is stored is a warning.
func refuseUnexpanded(l *Loader, f *object.Findings, w *Unexpanded) {
	if w.UID != "" {
		warnUnexpanded(l, f, w)
		return
	}
	o := f.Source
	l.Pending = append(l.Pending, group.Failed(o, o.Errorf(snapshot.ErrUnsupported, "kind", cannotExpand, o.GVK.GroupVersion(), o.GVK.Kind)))
}
