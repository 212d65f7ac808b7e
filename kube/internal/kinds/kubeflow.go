package kinds

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
)

// The labels of the pods of Kubeflow's jobs.
const (
	kubeflowJob   = "training.kubeflow.org/job-name"
	kubeflowRole  = "training.kubeflow.org/job-role"
	kubeflowType  = "training.kubeflow.org/replica-type"
	kubeflowIndex = "training.kubeflow.org/replica-index"
)

// A replicaJob is any of Kubeflow's jobs, each of which has one of the maps.
type replicaJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		PyTorch replicaSpecs `json:"pytorchReplicaSpecs"`
		TF      replicaSpecs `json:"tfReplicaSpecs"`
		XGBoost replicaSpecs `json:"xgbReplicaSpecs"`
		Paddle  replicaSpecs `json:"paddleReplicaSpecs"`
		JAX     replicaSpecs `json:"jaxReplicaSpecs"`
		MPI     replicaSpecs `json:"mpiReplicaSpecs"`

		RunLauncherAsWorker bool `json:"runLauncherAsWorker"`
		RunPolicy           struct {
			SchedulingPolicy struct {
				MinAvailable  *int32              `json:"minAvailable"`
				MinResources  corev1.ResourceList `json:"minResources"`
				PriorityClass string              `json:"priorityClass"`
			} `json:"schedulingPolicy"`
		} `json:"runPolicy"`
	} `json:"spec"`
	Status conditionList `json:"status"`
}

// replicaSpecs are by replica type, in any case.
type replicaSpecs map[string]*struct {
	Replicas *int32                 `json:"replicas"`
	Template corev1.PodTemplateSpec `json:"template"`
}

func (j *replicaJob) isFinished() bool { return j.Status.hasAny("Succeeded", "Failed") }

// replicaSpecs returns the map of a kind, its field, and the types that it may have.
func (j *replicaJob) replicaSpecs(kind string) (specs replicaSpecs, field string, types []string) {
	switch kind {
	case "PyTorchJob":
		return j.Spec.PyTorch, "spec.pytorchReplicaSpecs", []string{"master", "worker"}
	case "TFJob":
		return j.Spec.TF, "spec.tfReplicaSpecs", []string{"chief", "master", "ps", "worker", "evaluator"}
	case "XGBoostJob":
		return j.Spec.XGBoost, "spec.xgbReplicaSpecs", []string{"master", "worker"}
	case "PaddleJob":
		return j.Spec.Paddle, "spec.paddleReplicaSpecs", []string{"master", "worker"}
	case "JAXJob":
		return j.Spec.JAX, "spec.jaxReplicaSpecs", []string{"worker"}
	default:
		return j.Spec.MPI, "spec.mpiReplicaSpecs", []string{"launcher", "worker"}
	}
}

func expandReplicaJob(x *expander, j *replicaJob) {
	const policyField = "spec.runPolicy.schedulingPolicy"
	policy, ofMPIOperator := j.Spec.RunPolicy.SchedulingPolicy, x.Source.GVK.Version == "v2beta1"
	byType := x.replicaPods(j, ofMPIOperator)
	if ofMPIOperator {
		policy.PriorityClass = cmp.Or(policy.PriorityClass, priorityClassOf(byType["launcher"]), priorityClassOf(byType["worker"]))
		x.labelMPIPods(j, byType)
	} else {
		x.labelReplicaPods(byType)
	}
	convert.CheckQuantities(x.Findings, policyField+".minResources", policy.MinResources)
	g := gangSpec{declare: func(d *group.Declaration) {
		d.MinResources = policy.MinResources
		x.applyPriorityClass(d, policy.PriorityClass)
	}}
	if policy.MinAvailable != nil && !x.isAdmittedWhole() {
		g.minCount = max(x.count(policyField+".minAvailable", policy.MinAvailable, 0), 1)
	}
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		g.podSets = append(g.podSets, byType[name])
	}
	x.addGang(g)
}

// replicaPods returns the pods of each replica type, by its name in lower case.
func (x *expander) replicaPods(j *replicaJob, ofMPIOperator bool) map[string]*group.Replicas {
	specs, field, types := j.replicaSpecs(x.Source.GVK.Kind)
	x.Require(len(specs) > 0, field, "is missing")
	byType := map[string]*group.Replicas{}
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		spec, name, field := specs[key], strings.ToLower(key), field+"."+key
		if !slices.Contains(types, name) || byType[name] != nil || spec == nil {
			x.Failf(field, "is empty, is repeated, or is not one of the replica types: %s", strings.Join(types, ", "))
			continue
		}
		absent := int32(1)
		if ofMPIOperator && name == "worker" {
			absent = 0
		}
		byType[name] = &group.Replicas{
			Prefix: j.Name + "-" + name, Count: x.count(field+".replicas", spec.Replicas, absent), CountField: field + ".replicas", Role: name,
			Template: labelled(&spec.Template, map[string]string{kubeflowJob: j.Name}), TemplateField: field + ".template",
		}
	}
	return byType
}

func priorityClassOf(pods *group.Replicas) string {
	if pods == nil {
		return ""
	}
	return pods.Template.Spec.PriorityClassName
}

// labelReplicaPods adds what the training operator would.
func (x *expander) labelReplicaPods(byType map[string]*group.Replicas) {
	kind, master := x.Source.GVK.Kind, cmp.Or(byType["chief"], byType["master"], byType["launcher"])
	if workers := byType["worker"]; workers != nil && master != nil && kind == "PyTorchJob" {
		addInitContainer(workers.Template, "50m", "10Mi")
	}
	if master == nil && (kind == "TFJob" || kind == "JAXJob") {
		master = byType["worker"]
	}
	for name, pods := range byType {
		pods.Template.Labels[kubeflowType] = name
		pods.Finish = func(pod *corev1.Pod, index int) {
			pod.Labels[kubeflowIndex] = strconv.Itoa(index)
			if pods == master && index == 0 {
				pod.Labels[kubeflowRole] = "master"
			}
		}
	}
}

// labelMPIPods adds what the MPI operator would. It runs one launcher, through a Job.
func (x *expander) labelMPIPods(j *replicaJob, byType map[string]*group.Replicas) {
	launcher, offset := byType["launcher"], 0
	if launcher == nil {
		x.Failf("spec.mpiReplicaSpecs.Launcher", "is missing")
		return
	}
	x.Require(launcher.Count == 1, launcher.CountField, "must be 1")
	launcher.Template.Labels[kubeflowRole] = "launcher"
	new(jobSpec).labelPod(launcher.Template.Labels, launcher.Prefix, x.distinctID(launcher.Prefix))
	if j.Spec.RunLauncherAsWorker {
		launcher.Template.Labels[kubeflowIndex], offset = "0", 1
	}
	if workers := byType["worker"]; workers != nil {
		workers.Template.Labels[kubeflowRole] = "worker"
		workers.Finish = func(pod *corev1.Pod, index int) { pod.Labels[kubeflowIndex] = strconv.Itoa(index + offset) }
	}
}

// addInitContainer adds one that an operator puts after those of the template.
func addInitContainer(template *corev1.PodTemplateSpec, cpu, memory string) {
	template.Spec.InitContainers = append(template.Spec.InitContainers, container("wait", cpu, memory))
}

func container(name, cpu, memory string) corev1.Container {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: requests}}
}
