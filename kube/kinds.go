package kube

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A kind is a sort of object that has a bearing on scheduling, in any version.
type kind struct {
	group, name string
	scope       scope
	goType      reflect.Type
}

type scope bool

const (
	clusterWide scope = false
	namespaced  scope = true
)

// foreignWorkload is an object that makes pods in a way that this package does
// not know. It is read so that it can be reported.
type foreignWorkload struct{ metav1.PartialObjectMetadata }

var kinds = []kind{
	{"", "Node", clusterWide, reflect.TypeFor[corev1.Node]()},
	{"", "Pod", namespaced, reflect.TypeFor[corev1.Pod]()},
	{"", "Namespace", clusterWide, reflect.TypeFor[corev1.Namespace]()},
	{"", "LimitRange", namespaced, reflect.TypeFor[corev1.LimitRange]()},
	{"", "PersistentVolume", clusterWide, reflect.TypeFor[corev1.PersistentVolume]()},
	{"", "PersistentVolumeClaim", namespaced, reflect.TypeFor[corev1.PersistentVolumeClaim]()},
	{"storage.k8s.io", "StorageClass", clusterWide, reflect.TypeFor[storagev1.StorageClass]()},
	{"storage.k8s.io", "CSINode", clusterWide, reflect.TypeFor[storagev1.CSINode]()},
	{"node.k8s.io", "RuntimeClass", clusterWide, reflect.TypeFor[nodev1.RuntimeClass]()},
	{"resource.k8s.io", "DeviceClass", clusterWide, reflect.TypeFor[resourcev1.DeviceClass]()},
	{"resource.k8s.io", "DeviceTaintRule", clusterWide, reflect.TypeFor[deviceTaintRule]()},
	{"resource.k8s.io", "ResourceSlice", clusterWide, reflect.TypeFor[resourcev1.ResourceSlice]()},
	{"resource.k8s.io", "ResourceClaim", namespaced, reflect.TypeFor[resourcev1.ResourceClaim]()},
	{"resource.k8s.io", "ResourceClaimTemplate", namespaced, reflect.TypeFor[resourcev1.ResourceClaimTemplate]()},
	{"scheduling.k8s.io", "PriorityClass", clusterWide, reflect.TypeFor[schedulingv1.PriorityClass]()},
	{"policy", "PodDisruptionBudget", namespaced, reflect.TypeFor[disruptionBudget]()},

	{"scheduling.k8s.io", "Workload", namespaced, reflect.TypeFor[Workload]()},
	{"scheduling.k8s.io", "PodGroup", namespaced, reflect.TypeFor[PodGroup]()},
	{"scheduling.k8s.io", "CompositePodGroup", namespaced, reflect.TypeFor[PodGroup]()},
	{"scheduling.x-k8s.io", "PodGroup", namespaced, reflect.TypeFor[coschedulingGroup]()},
	{"scheduling.volcano.sh", "PodGroup", namespaced, reflect.TypeFor[volcanoGroup]()},
	{"topology.volcano.sh", "HyperNode", clusterWide, reflect.TypeFor[hyperNode]()},
	{"kueue.x-k8s.io", "Topology", clusterWide, reflect.TypeFor[kueueTopology]()},

	{"batch", "Job", namespaced, reflect.TypeFor[job]()},
	{"apps", "Deployment", namespaced, reflect.TypeFor[appsv1.Deployment]()},
	{"apps", "ReplicaSet", namespaced, reflect.TypeFor[appsv1.ReplicaSet]()},
	{"apps", "StatefulSet", namespaced, reflect.TypeFor[appsv1.StatefulSet]()},

	foreign("", "ReplicationController"),
	foreign("apps", "DaemonSet"),
	foreign("batch", "CronJob"),
	foreign("batch.volcano.sh", "Job"),
	foreign("jobset.x-k8s.io", "JobSet"),
	foreign("leaderworkerset.x-k8s.io", "LeaderWorkerSet"),
	foreign("kubeflow.org", "MPIJob"),
	foreign("kubeflow.org", "PyTorchJob"),
	foreign("kubeflow.org", "TFJob"),
	foreign("kubeflow.org", "JAXJob"),
	foreign("trainer.kubeflow.org", "TrainJob"),
	foreign("ray.io", "RayCluster"),
	foreign("ray.io", "RayJob"),
}

func foreign(group, name string) kind {
	return kind{group, name, namespaced, reflect.TypeFor[foreignWorkload]()}
}

// lookUpKind returns nil for a kind that is of no use here, and an error for a
// slip of the pen that would otherwise pass for one.
func lookUpKind(gvk schema.GroupVersionKind) (*kind, error) {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == gvk.Kind && k.group == gvk.Group }); i >= 0 {
		return &kinds[i], nil
	}
	var meant *kind
	for i := range kinds {
		k := &kinds[i]
		// Only Kubernetes itself has groups without a dot.
		misplaced := !strings.Contains(gvk.Group, ".") && strings.EqualFold(k.name, gvk.Kind)
		misspelt := k.group == gvk.Group && withinEdits(strings.ToLower(gvk.Kind), strings.ToLower(k.name), 1)
		if misspelt || misplaced && meant == nil {
			meant = k
		}
	}
	switch {
	case len(validation.IsDNS1035Label(strings.ToLower(gvk.Kind))) > 0: // the API server's rule
		return nil, errors.New("may hold only ASCII letters, digits and hyphens")
	case meant == nil:
		return nil, nil
	case meant.group == gvk.Group:
		return nil, fmt.Errorf("is spelt %s", meant.name)
	default:
		return nil, fmt.Errorf("%s is not in %s but in the %s API group", meant.name, gvk.GroupVersion(), cmp.Or(meant.group, "core"))
	}
}

func isRead(gvk schema.GroupVersionKind) bool {
	k, _ := lookUpKind(gvk)
	return k != nil
}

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
