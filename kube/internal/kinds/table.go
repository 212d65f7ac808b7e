// Package kinds has the table of the kinds of object that bear on scheduling, and a
// [Loader] that takes objects through it. Reading, loading and following a live cluster
// all go by the table, so a new kind is a row in it, and a file with the type that its
// objects are decoded into and the function that the row names.
package kinds

import (
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
)

// table has every kind that bears on scheduling.
var table = []*Kind{
	row("", "LimitRange", namespaced, AdmissionStage, inCatalog((*convert.Catalog).AddLimitRange)),
	row("node.k8s.io", "RuntimeClass", clusterWide, AdmissionStage, inCatalog((*convert.Catalog).AddRuntimeClass)),

	row("scheduling.k8s.io", "PriorityClass", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddPriorityClass)),
	row("storage.k8s.io", "StorageClass", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddStorageClass)),
	row("storage.k8s.io", "CSINode", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddCSINode)),
	row("resource.k8s.io", "DeviceTaintRule", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddTaintRule)),
	row("kueue.x-k8s.io", "Topology", clusterWide, SettingStage, addTopology),

	row("", "Namespace", clusterWide, IndependentStage, addNamespace),
	row("", "Node", clusterWide, IndependentStage, addNode),
	row("", "PersistentVolume", clusterWide, IndependentStage, inCatalog((*convert.Catalog).AddVolume)),
	row("", "PersistentVolumeClaim", namespaced, IndependentStage, inCatalog((*convert.Catalog).AddVolumeClaim)),
	row("policy", "PodDisruptionBudget", namespaced, BudgetStage, addBudget),

	row("resource.k8s.io", "ResourceSlice", clusterWide, SliceStage, notePool, addSlice),
	row("resource.k8s.io", "DeviceClass", clusterWide, ClassStage, addDeviceClass),
	row("resource.k8s.io", "ResourceClaim", namespaced, ClaimStage, addClaim),

	row("resource.k8s.io", "ResourceClaimTemplate", namespaced, TemplateStage, inCatalog((*convert.Catalog).AddClaimTemplate)),
	row[workloadTemplates]("scheduling.k8s.io", "Workload", namespaced, TemplateStage),
	row("topology.volcano.sh", "HyperNode", clusterWide, TemplateStage, addHyperNode),

	gang("scheduling.k8s.io", "PodGroup", group.Native, declareNative),
	gang("scheduling.k8s.io", "CompositePodGroup", group.Composite, declareNative),
	gang("scheduling.x-k8s.io", "PodGroup", group.Coscheduling, declareCoscheduling),
	gang("scheduling.volcano.sh", "PodGroup", group.Volcano, declareVolcano),

	row("", "Pod", namespaced, PodStage, addPod),

	workload("batch", "Job", expandJob),
	workload("apps", "Deployment", expandDeployment),
	workload("apps", "ReplicaSet", expandReplicaSet),
	workload("apps", "StatefulSet", expandStatefulSet),

	workload("apps", "DaemonSet", warnUnexpanded),
	workload("batch", "CronJob", warnUnexpanded),
	workload("", "ReplicationController", refuseUnexpanded),
	workload("batch.volcano.sh", "Job", refuseUnexpanded),
	workload("jobset.x-k8s.io", "JobSet", refuseUnexpanded),
	workload("leaderworkerset.x-k8s.io", "LeaderWorkerSet", refuseUnexpanded),
	workload("kubeflow.org", "MPIJob", refuseUnexpanded),
	workload("kubeflow.org", "PyTorchJob", refuseUnexpanded),
	workload("kubeflow.org", "TFJob", refuseUnexpanded),
	workload("kubeflow.org", "JAXJob", refuseUnexpanded),
	workload("trainer.kubeflow.org", "TrainJob", refuseUnexpanded),
	workload("ray.io", "RayCluster", refuseUnexpanded),
	workload("ray.io", "RayJob", refuseUnexpanded),
}
