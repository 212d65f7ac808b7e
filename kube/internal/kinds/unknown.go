package kinds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/kube/internal/manifest"
)

// An Unknown is an object that makes pods in a way that muster does not know. It is kept so
// that it can be reported.
type Unknown struct {
	metav1.ObjectMeta
	// templateField is the path of the spec of its pods, or empty if it has none.
	templateField string
}

// unknownKind is the row of every [Unknown].
var unknownKind = editable(workload("", "", reportUnknown))

// makeOwnPods are kinds whose controllers make pods from fields that are no pod template.
var makeOwnPods = []string{
	"SparkApplication.sparkoperator.k8s.io", "ScheduledSparkApplication.sparkoperator.k8s.io", "SparkApplication.spark.apache.org",
	"FlinkDeployment.flink.apache.org", "InferenceService.serving.kserve.io", "InferenceService.serving.kubeflow.org",
	"LLMInferenceService.serving.kserve.io", "Service.serving.knative.dev", "Workflow.argoproj.io", "CronWorkflow.argoproj.io",
	"PipelineRun.tekton.dev", "TaskRun.tekton.dev", "VirtualMachine.kubevirt.io", "VirtualMachineInstance.kubevirt.io",
	"DynamoGraphDeployment.nvidia.com", "NIMService.apps.nvidia.com", "Elasticsearch.elasticsearch.k8s.elastic.co",
	"Kafka.kafka.strimzi.io", "Cluster.postgresql.cnpg.io", "Prometheus.monitoring.coreos.com", "JobFlow.flow.volcano.sh",
}

// describePods are kinds that hold containers and make no pods themselves.
var describePods = []string{
	"PodTemplate", "CustomResourceDefinition.apiextensions.k8s.io", "ServingRuntime.serving.kserve.io", "ClusterServingRuntime.serving.kserve.io",
	"LLMInferenceServiceConfig.serving.kserve.io", "WorkflowTemplate.argoproj.io", "ClusterWorkflowTemplate.argoproj.io",
	"Policy.kyverno.io", "ClusterPolicy.kyverno.io", "SidecarSet.apps.kruise.io", "JobTemplate.flow.volcano.sh",
}

// AsUnknown returns what to keep of a document whose kind is not in the table, or nil if it
// makes no pods.
func AsUnknown(kind schema.GroupKind, document []byte) *Unknown {
	var u Unknown
	makesPods := slices.Contains(makeOwnPods, kind.String())
	if bytes.Contains(document, []byte(`"containers"`)) && !slices.Contains(describePods, kind.String()) {
		for _, path := range manifest.Find(document, []string{"containers"}) {
			if strings.HasPrefix(path, "spec.") && listsContainers(document, path) {
				u.templateField, makesPods = strings.TrimSuffix(path, ".containers"), true
				break
			}
		}
	}
	if !makesPods {
		return nil
	}
	metadata, _ := manifest.At(document, "metadata")
	_ = json.Unmarshal(metadata, &u.ObjectMeta) // a fault in one field leaves the others, which suffice to name it
	return &u
}

func listsContainers(document []byte, path string) bool {
	type container struct{ Name, Image any }
	var containers []container
	list, _ := manifest.At(document, path)
	return json.Unmarshal(list, &containers) == nil && slices.ContainsFunc(containers, func(c container) bool { return c.Name != nil || c.Image != nil })
}

// reportUnknown fails a workload that is about to be applied, since its pods are what the
// caller asks about. One that is stored is a warning.
func reportUnknown(x *expander, u *Unknown) {
	const cannotExpand = "%s %s makes pods in a way that is not known: give its pods instead"
	field, gvk := cmp.Or(u.templateField, "kind"), x.Source.GVK
	if x.Source.IsStored() {
		x.Warnf(field, cannotExpand, gvk.GroupVersion(), gvk.Kind)
	} else {
		x.failGroup(field, cannotExpand, gvk.GroupVersion(), gvk.Kind)
	}
}
