// Package kinds has the table of the kinds of object that bear on scheduling, and a
// [Loader] that takes objects through it. Reading, loading and following a live cluster
// all go by the table, so a new kind is a row in it, and a file with the type that its
// objects are decoded into and the function that the row names.
package kinds

import (
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/queues"
)

// table has every kind that bears on scheduling.
var table = []*Kind{
	row("", "LimitRange", namespaced, AdmissionStage, inCatalog((*convert.Catalog).AddLimitRange)),
	row("node.k8s.io", "RuntimeClass", clusterWide, AdmissionStage, inCatalog((*convert.Catalog).AddRuntimeClass)),

	row("scheduling.k8s.io", "PriorityClass", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddPriorityClass)),
	row("storage.k8s.io", "StorageClass", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddStorageClass)),
	row("storage.k8s.io", "CSIDriver", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddCSIDriver)),
	row("resource.k8s.io", "DeviceTaintRule", clusterWide, SettingStage, inCatalog((*convert.Catalog).AddTaintRule)),
	row("kueue.x-k8s.io", "Topology", clusterWide, SettingStage, addTopology),
	row("kai.scheduler", "Topology", clusterWide, SettingStage, addTopology),

	row("", "Namespace", clusterWide, IndependentStage, addNamespace),
	row("", "Node", clusterWide, IndependentStage, addNode),
	row("storage.k8s.io", "CSINode", clusterWide, IndependentStage, asEntry((*convert.Catalog).CSINode)),
	row("storage.k8s.io", "CSIStorageCapacity", namespaced, IndependentStage, asEntry((*convert.Catalog).StorageCapacity)),
	row("", "PersistentVolumeClaim", namespaced, IndependentStage, asEntry((*convert.Catalog).AddVolumeClaim)),
	row("", "PersistentVolume", clusterWide, VolumeStage, asEntry((*convert.Catalog).AddVolume)),
	row("storage.k8s.io", "VolumeAttachment", clusterWide, AttachmentStage, asEntry((*convert.Catalog).Attachment)),
	row("policy", "PodDisruptionBudget", namespaced, BudgetStage, addBudget),

	row("", "ResourceQuota", namespaced, QuotaStage, inQuota((*queues.Set).AddResourceQuota)),
	row("kueue.x-k8s.io", "ClusterQueue", clusterWide, QuotaStage, inQuota((*queues.Set).AddClusterQueue)),
	row("kueue.x-k8s.io", "Cohort", clusterWide, QuotaStage, inQuota((*queues.Set).AddCohort)),
	row("kueue.x-k8s.io", "LocalQueue", namespaced, QuotaStage, inQuota((*queues.Set).AddLocalQueue)),
	row("kueue.x-k8s.io", "ResourceFlavor", clusterWide, QuotaStage, inQuota((*queues.Set).AddFlavor)),
	row("kueue.x-k8s.io", "WorkloadPriorityClass", clusterWide, QuotaStage, inQuota((*queues.Set).AddPriorityClass)),
	row("config.kueue.x-k8s.io", "Configuration", clusterWide, QuotaStage, inQuota((*queues.Set).AddConfiguration)),
	row("scheduling.volcano.sh", "Queue", clusterWide, QuotaStage, inQuota((*queues.Set).AddVolcanoQueue)),
	row("scheduling.run.ai", "Queue", clusterWide, QuotaStage, inQuota((*queues.Set).AddKAIQueue)),

	row("resource.k8s.io", "ResourceSlice", clusterWide, SliceStage, notePool, addSlice),
	row("resource.k8s.io", "DeviceClass", clusterWide, ClassStage, addDeviceClass),
	row("resource.k8s.io", "ResourceClaim", namespaced, ClaimStage, addClaim),

	row("resource.k8s.io", "ResourceClaimTemplate", namespaced, TemplateStage, inCatalog((*convert.Catalog).AddClaimTemplate)),
	row[workloadTemplates]("scheduling.k8s.io", "Workload", namespaced, TemplateStage),
	row("topology.volcano.sh", "HyperNode", clusterWide, TemplateStage, addHyperNode),
	row("resource.nvidia.com", "ComputeDomain", namespaced, TemplateStage, addComputeDomain),
	row("trainer.kubeflow.org", "TrainingRuntime", namespaced, TemplateStage, addTrainingRuntime),
	row("trainer.kubeflow.org", "ClusterTrainingRuntime", clusterWide, TemplateStage, addTrainingRuntime),
	row(OwnGroup, "NodeOffer", clusterWide, TemplateStage, addOffer),

	gang("scheduling.k8s.io", "PodGroup", group.Native, declareNative),
	gang("scheduling.k8s.io", "CompositePodGroup", group.Composite, declareNative),
	gang("scheduling.x-k8s.io", "PodGroup", group.Coscheduling, declareCoscheduling),
	gang("scheduling.volcano.sh", "PodGroup", group.Volcano, declareVolcano),
	gang("scheduling.run.ai", "PodGroup", group.KAI, declareKAI),

	followed(workload("batch", "Job", expandJob), missingFromJob),
	editable(workload("batch", "CronJob", expandCronJob)),
	editable(workload("apps", "Deployment", expandDeployment)),
	editable(workload("apps", "ReplicaSet", expandReplicaSet)),
	followed(editable(workload("apps", "StatefulSet", expandStatefulSet)), missingFromStatefulSet),
	editable(workload("apps", "DaemonSet", expandDaemonSet)),
	editable(workload("", "ReplicationController", expandReplicationController)),

	followed(workload("jobset.x-k8s.io", "JobSet", expandJobSet), missingFromJobSet),
	followed(editable(workload("leaderworkerset.x-k8s.io", "LeaderWorkerSet", expandLeaderWorkerSet)), missingFromLeaderWorkerSet),
	followedByRoles(workload("kubeflow.org", "PyTorchJob", expandReplicaJob)),
	followedByRoles(workload("kubeflow.org", "TFJob", expandReplicaJob)),
	followedByRoles(workload("kubeflow.org", "XGBoostJob", expandReplicaJob)),
	followedByRoles(workload("kubeflow.org", "PaddleJob", expandReplicaJob)),
	followedByRoles(workload("kubeflow.org", "JAXJob", expandReplicaJob)),
	followedByRoles(workload("kubeflow.org", "MPIJob", expandReplicaJob)),
	workload("trainer.kubeflow.org", "TrainJob", expandTrainJob),
	followedByRoles(workload("ray.io", "RayCluster", expandRayCluster)),
	workload("ray.io", "RayJob", expandRayJob),
	workload("ray.io", "RayService", expandRayService),
	editable(workload("ray.io", "RayCronJob", expandRayCronJob)),
	workload("batch.volcano.sh", "Job", expandVolcanoJob),
	editable(workload("batch.volcano.sh", "CronJob", expandVolcanoCronJob)),
	workload("workload.codeflare.dev", "AppWrapper", expandAppWrapper),
	workload("kueue.x-k8s.io", "Workload", expandKueueWorkload),

	row("", "Pod", namespaced, PodStage, addPod),
}
