package track

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/object"
)

// A store holds the latest of each object that is followed.
type store struct {
	objects   map[string]map[object.Ref]*object.Object // by kind
	objectsIn map[string]int                           // by namespace
}

func (s *store) object(r object.Ref) *object.Object { return s.objects[r.Kind][r] }

// all returns the objects of a kind in order of name, as Load reads them.
func (s *store) all(kind string) (objects []*object.Object) {
	for _, r := range slices.SortedFunc(maps.Keys(s.objects[kind]), object.Ref.Compare) {
		objects = append(objects, s.object(r))
	}
	return objects
}

// observedPod returns a pod as the API server has it, or nil.
func (s *store) observedPod(r object.Ref) (pod *corev1.Pod) {
	if o := s.object(r); o != nil {
		pod, _ = o.Value.(*corev1.Pod)
	}
	return pod
}

// put files an object, or with nil removes it, and returns the one that it replaces.
func (s *store) put(r object.Ref, o *object.Object) (old *object.Object) {
	old = s.object(r)
	if old != nil {
		delete(s.objects[r.Kind], r)
		s.objectsIn[r.Namespace]--
	}
	if o != nil {
		if s.objects[r.Kind] == nil {
			s.objects[r.Kind] = map[object.Ref]*object.Object{}
		}
		s.objects[r.Kind][r] = o
		s.objectsIn[r.Namespace]++
	}
	if len(s.objects[r.Kind]) == 0 {
		delete(s.objects, r.Kind)
	}
	if s.objectsIn[r.Namespace] == 0 {
		delete(s.objectsIn, r.Namespace)
	}
	return old
}
