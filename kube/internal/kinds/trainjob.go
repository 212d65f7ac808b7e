package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// trainerNode names the Job and the container that train.
const trainerNode = "node"

// A trainingRuntime, of a namespace or of the cluster, has the JobSet that a TrainJob adjusts.
type trainingRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Template jobSetTemplate `json:"template"`
		MLPolicy struct {
			NumNodes *int32 `json:"numNodes"`
			MPI      *struct {
				RunLauncherAsNode bool `json:"runLauncherAsNode"`
			} `json:"mpi"`
		} `json:"mlPolicy"`
		PodGroupPolicy struct {
			Volcano struct {
				NetworkTopology *volcanoNetwork `json:"networkTopology"`
			} `json:"volcano"`
		} `json:"podGroupPolicy"`
	} `json:"spec"`
}

type jobSetTemplate struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     jobSetSpec        `json:"spec"`
}

// A trainJob has the patches of three releases: 2.0, 2.1, and 2.2 onwards.
type trainJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		RuntimeRef struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"runtimeRef"`
		Annotations map[string]string `json:"annotations"`
		Trainer     struct {
			NumNodes  *int32                      `json:"numNodes"`
			Resources corev1.ResourceRequirements `json:"resourcesPerNode"`
		} `json:"trainer"`

		PodSpecOverrides []struct {
			targetJobs     `json:",inline"`
			corev1.PodSpec `json:",inline"`
		} `json:"podSpecOverrides"`
		PodTemplateOverrides []struct {
			targetJobs             `json:",inline"`
			corev1.PodTemplateSpec `json:",inline"`
		} `json:"podTemplateOverrides"`
		RuntimePatches []struct {
			Runtime struct {
				Template jobSetTemplate `json:"template"`
			} `json:"trainingRuntimeSpec"`
		} `json:"runtimePatches"`
	} `json:"spec"`
	Status conditionList `json:"status"`
}

type targetJobs struct {
	Targets []struct {
		Name string `json:"name"`
	} `json:"targetJobs"`
}

func (j *trainJob) isFinished() bool { return j.Status.hasAny("Complete", "Failed") }

func addTrainingRuntime(l *Loader, f *object.Findings, runtime *trainingRuntime) {
	checkNetwork(f, "spec.podGroupPolicy.volcano.networkTopology", runtime.Spec.PodGroupPolicy.Volcano.NetworkTopology)
	l.runtimes[object.Ref{Kind: f.Source.GVK.Kind, Namespace: runtime.Namespace, Name: runtime.Name}] = f.Source
}

func expandTrainJob(x *expander, j *trainJob) {
	ref := object.Ref{Kind: cmp.Or(j.Spec.RuntimeRef.Kind, "ClusterTrainingRuntime"), Name: j.Spec.RuntimeRef.Name}
	x.Require(ref.Name != "", "spec.runtimeRef.name", "is missing")
	x.Require(ref.Kind == "ClusterTrainingRuntime" || ref.Kind == "TrainingRuntime", "spec.runtimeRef.kind", "must be ClusterTrainingRuntime or TrainingRuntime")
	convert.CheckQuantities(x.Findings, "spec.trainer.resourcesPerNode.requests", j.Spec.Trainer.Resources.Requests)
	convert.CheckQuantities(x.Findings, "spec.trainer.resourcesPerNode.limits", j.Spec.Trainer.Resources.Limits)
	x.loader.expansion.CheckCount(x.Findings, "spec.trainer.numNodes", x.count("spec.trainer.numNodes", j.Spec.Trainer.NumNodes, 1))
	if ref.Kind == "TrainingRuntime" {
		ref.Namespace = j.Namespace
	}
	source := x.loader.runtimes[ref]
	if source == nil {
		x.awaitRuntime(j, ref)
		return
	}
	runtime, _ := source.Value.(*trainingRuntime)
	set := jobSetSpec{ReplicatedJobs: slices.Clone(runtime.Spec.Template.Spec.ReplicatedJobs)}
	x.annotations = merged(merged(x.annotations, runtime.Spec.Template.Metadata.Annotations), j.Spec.Annotations)
	x.patchRuntime(j, &set)
	sizeTrainer(j, runtime, &set)

	// From here on the fields are the runtime's, and so are some of the unknown ones.
	job := *x.Source
	job.Unknown = object.Union(job.Unknown, source.Unknown)
	x.Source, x.Prefix = &job, fmt.Sprintf("%s %q: spec.template.", ref.Kind, ref.Name)
	x.addGang(gangSpec{podSets: x.jobSetPods(&set), declare: func(d *group.Declaration) {
		if asked := runtime.Spec.PodGroupPolicy.Volcano.NetworkTopology; asked != nil {
			d.Divide = func(whole *group.Part) { whole.Topology = x.loader.network.topology(d, asked) }
		}
	}})
}

// awaitRuntime makes a group that waits, of as many pods as the job itself states.
func (x *expander) awaitRuntime(j *trainJob, runtime object.Ref) {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: trainerNode}}}}
	count := max(x.count("spec.trainer.numNodes", j.Spec.Trainer.NumNodes, 1), 1)
	x.addGang(gangSpec{
		podSets: []*group.Replicas{{Prefix: j.Name + "-" + trainerNode + "-0", Count: count, Template: template}},
		declare: func(d *group.Declaration) { d.Gate(convert.Missing(runtime.Kind, runtime.Name)) },
	})
}

// sizeTrainer gives the Job that trains its number of pods and their resources.
func sizeTrainer(j *trainJob, runtime *trainingRuntime, set *jobSetSpec) {
	policy := runtime.Spec.MLPolicy
	nodes := *cmp.Or(j.Spec.Trainer.NumNodes, policy.NumNodes, new(int32(1)))
	launcherTrains := policy.MPI != nil && policy.MPI.RunLauncherAsNode
	if launcherTrains {
		nodes = max(nodes-1, 1)
	}
	for i := range set.ReplicatedJobs {
		r := &set.ReplicatedJobs[i]
		isTrainer := r.Template.Labels["trainer.kubeflow.org/trainjob-ancestor-step"] == "trainer"
		isMPINode := policy.MPI != nil && r.Name == trainerNode
		if isTrainer && policy.MPI == nil || isMPINode {
			r.Replicas, r.Template.Spec.Parallelism, r.Template.Spec.Completions = nil, &nodes, &nodes
		}
		if !isTrainer && (!isMPINode || !launcherTrains) {
			continue
		}
		spec := &r.Template.Spec.Template.Spec
		spec.Containers = slices.Clone(spec.Containers)
		if at := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == trainerNode }); at >= 0 {
			own, asked := &spec.Containers[at].Resources, j.Spec.Trainer.Resources
			own.Requests, own.Limits = merged(own.Requests, asked.Requests), merged(own.Limits, asked.Limits)
		}
	}
}

// patchRuntime applies a job's patches to its copy of the runtime's Jobs.
func (x *expander) patchRuntime(j *trainJob, set *jobSetSpec) {
	for i := range j.Spec.PodSpecOverrides {
		override := &j.Spec.PodSpecOverrides[i]
		for _, target := range override.Targets {
			x.patchJob(object.Item("spec.podSpecOverrides", i), set, target.Name, nil, corev1.PodTemplateSpec{Spec: override.PodSpec})
		}
	}
	for i := range j.Spec.PodTemplateOverrides {
		override := &j.Spec.PodTemplateOverrides[i]
		for _, target := range override.Targets {
			x.patchJob(object.Item("spec.podTemplateOverrides", i), set, target.Name, nil, override.PodTemplateSpec)
		}
	}
	for i := range j.Spec.RuntimePatches {
		patch := &j.Spec.RuntimePatches[i].Runtime.Template
		x.annotations = merged(x.annotations, patch.Metadata.Annotations)
		for k := range patch.Spec.ReplicatedJobs {
			r := &patch.Spec.ReplicatedJobs[k]
			x.patchJob(object.Item("spec.runtimePatches", i), set, r.Name, r.Template.Annotations, r.Template.Spec.Template)
		}
	}
}

func (x *expander) patchJob(field string, set *jobSetSpec, name string, annotations map[string]string, patch corev1.PodTemplateSpec) {
	i := slices.IndexFunc(set.ReplicatedJobs, func(r replicatedJob) bool { return r.Name == name })
	if i < 0 {
		x.Failf(field, "names the Job %q, which the runtime lacks", name)
		return
	}
	job := &set.ReplicatedJobs[i].Template
	patched, err := patchTemplate(&job.Spec.Template, patch)
	if err != nil {
		x.Failf(field, "%v", err)
	}
	job.Annotations, job.Spec.Template = merged(job.Annotations, annotations), patched
}

// patchTemplate merges two templates as the API server would.
func patchTemplate(original *corev1.PodTemplateSpec, patch corev1.PodTemplateSpec) (patched corev1.PodTemplateSpec, err error) {
	patch.Spec.Containers = append([]corev1.Container{}, patch.Spec.Containers...) // a null would delete them
	under, underErr := json.Marshal(original)
	over, overErr := json.Marshal(patch)
	text, err := strategicpatch.StrategicMergePatch(under, over, original)
	if err := cmp.Or(underErr, overErr, err); err != nil {
		return patched, err
	}
	err = json.Unmarshal(text, &patched)
	return patched, err
}
