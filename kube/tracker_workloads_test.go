package kube_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// The parts of manifests, in which @ and a name stand for one of these.
var parts = strings.NewReplacer(
	"@spec", "containers: [{name: c, resources: {requests: {cpu: 1}}}]",
	"@rack", "kueue.x-k8s.io/podset-required-topology: rack",
	"@index", "batch.kubernetes.io/job-completion-index",
	"@J/", "jobset.sigs.k8s.io/", "@L/", "leaderworkerset.sigs.k8s.io/",
)

// following has racks a, b and c of 2, 4 and 6 CPUs. A pod on its own would take the first.
func following(t *testing.T, manifests ...string) *tracked {
	t.Helper()
	tr := &tracked{&kube.Tracker{Workloads: true}, new(snapshot.Snapshot), kube.Changes{}}
	for _, name := range strings.Fields("a1 b1 b2 c1 c2 c3") {
		tr.apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {rack: %c}}, status: {allocatable: {cpu: 2, pods: 9}}}`, name, name[0]))
	}
	tr.apply(t, manifests...)
	return tr
}

func (tr *tracked) apply(t *testing.T, manifests ...string) {
	t.Helper()
	objects := objectsOfKinds(parts.Replace(strings.Join(manifests, "\n---\n")), func(string) bool { return true })
	require.Len(t, objects, len(manifests))
	require.NoError(t, tr.set(objects...))
}

// decide assumes the plan of the one pending group. It returns the verdict and the racks of the pods that
// exist, and after a plus those of stand-ins.
func (tr *tracked) decide(t *testing.T) (string, []kube.Reservation) {
	t.Helper()
	require.Len(t, tr.pending, 1)
	g := slices.Collect(maps.Values(tr.pending))[0]
	require.NoError(t, g.Err)
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), tr.snap, g.PodGroup)
	require.NoError(t, err)
	reservations, err := tr.Assume(tr.snap, result.Plan)
	require.NoError(t, err)
	require.NoError(t, tr.sync())
	var bound, held []string
	for _, b := range g.Outcomes(result, nil)[0].Bindings {
		bound = append(bound, b.Target.Name[:1])
	}
	for _, b := range result.Plan.Bindings {
		if b.PodUID == "" {
			held = append(held, b.Node[:1])
		}
	}
	slices.Sort(bound)
	slices.Sort(held)
	return strings.Trim(fmt.Sprintf("%v %s+%s", result.Verdict, strings.Join(bound, ""), strings.Join(held, "")), " +"), reservations
}

func (tr *tracked) held() (pods []string) {
	for pod := range tr.snap.Pods() {
		if pod.NominatedNode != "" {
			pods = append(pods, pod.Name)
		}
	}
	slices.Sort(pods)
	return pods
}

func livePod(name, metadata, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, uid: %[1]s, %s}, spec: {@spec, %s}, status: {%s}}`, name, metadata, spec, status)
}

func controlled(apiVersion, kind string, count int) (pods []string) {
	owner := fmt.Sprintf(`annotations: {@rack}, ownerReferences: [{apiVersion: %s, kind: %s, name: w, controller: true}]`, apiVersion, kind)
	for i := range count {
		pods = append(pods, livePod(fmt.Sprint("w-", i), owner, "", ""))
	}
	return pods
}

func ofJobSet(replicated string, job, index int, spec, status string) string {
	name := fmt.Sprintf("w-%s-%d", replicated, job)
	return livePod(fmt.Sprintf("%s-%d-x", name, index), fmt.Sprintf(`labels: {@J/jobset-name: w, @J/replicatedjob-name: %s, @J/job-index: "%d",
  @J/job-key: %[3]s, batch.kubernetes.io/job-name: %[3]s, @index: "%d"}`, replicated, job, name, index), spec, status)
}

func leaderOfJob(job int) string {
	return ofJobSet("r", job, 0, exclusiveRack("@J/job-key", fmt.Sprint("w-r-", job)), "")
}

func ofGroup(name string, index int, labels, spec string) string {
	return livePod(name, fmt.Sprintf(`labels: {@L/name: w, @L/group-index: "0", @L/group-key: k, @L/worker-index: "%d", %s}`, index, labels), spec, "")
}

// exclusiveRack is what a webhook gives a leader.
func exclusiveRack(label, key string) string {
	return fmt.Sprintf(`affinity: {
  podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchLabels: {%[1]s: %[2]s}}}]},
  podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchExpressions: [
    {key: %[1]s, operator: Exists}, {key: %[1]s, operator: NotIn, values: [%[2]s]}]}}]}}`, label, key)
}

func storedWorkload(apiVersion, kind, annotations, rest string) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: w, uid: w, annotations: {%s}}, %s}`, apiVersion, kind, annotations, rest)
}

func storedJobSet(annotations, spec string) string {
	return storedWorkload("jobset.x-k8s.io/v1alpha2", "JobSet", annotations, "spec: {"+spec+"}")
}

func replicated(name string, pods int, more string) string {
	return fmt.Sprintf(`{name: %s, template: {spec: {parallelism: %[2]d, completions: %[2]d, template: {spec: {@spec}}}}, %s}`, name, pods, more)
}

func storedLeaderWorkerSet(annotations, spec, worker string) string {
	return storedWorkload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", annotations,
		fmt.Sprintf(`spec: {leaderWorkerTemplate: {size: 3, workerTemplate: {spec: {%s}}}, %s}`, worker, spec))
}

const (
	rackTemplate    = "template: {metadata: {annotations: {@rack}}, spec: {@spec}}"
	exclusiveJobs   = "alpha.@J/exclusive-topology: rack"
	exclusiveGroups = "@L/exclusive-topology: rack"
)

func TestAGangWaitsForThePodsThatAreAboutToBeMade(t *testing.T) {
	for name, c := range map[string]struct{ apiVersion, kind, rest string }{
		"parallelism":      {"batch/v1", "Job", "spec: {parallelism: 4, " + rackTemplate + "}"},
		"the last wave":    {"batch/v1", "Job", "spec: {parallelism: 6, completions: 10, " + rackTemplate + "}, status: {succeeded: 6}"},
		"failed indexes":   {"batch/v1", "Job", "spec: {parallelism: 8, completions: 8, " + rackTemplate + "}, status: {failedIndexes: '1,3-5'}"},
		"a StatefulSet":    {"apps/v1", "StatefulSet", "spec: {replicas: 4, podManagementPolicy: Parallel, " + rackTemplate + "}"},
		"a role that asks": {"kubeflow.org/v1", "PyTorchJob", "spec: {pytorchReplicaSpecs: {Master: {template: {spec: {@spec}}}, Worker: {replicas: 4, " + rackTemplate + "}}}"},
		"no launcher":      {"kubeflow.org/v2beta1", "MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {" + rackTemplate + "}, Worker: {replicas: 4, " + rackTemplate + "}}}"},
		"Ray":              {"ray.io/v1", "RayCluster", "spec: {headGroupSpec: {" + rackTemplate + "}, workerGroupSpecs: [{groupName: g, replicas: 3, " + rackTemplate + "}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			pods := controlled(c.apiVersion, c.kind, 4)
			tr := following(t, pods[:3]...)
			got, _ := tr.decide(t)
			assert.Equal(t, "Waiting", got, "for its workload")
			tr.apply(t, storedWorkload(c.apiVersion, c.kind, "", c.rest))
			got, _ = tr.decide(t)
			assert.Equal(t, "Waiting", got)
			tr.apply(t, pods[3])
			got, _ = tr.decide(t)
			assert.Equal(t, "Scheduled bbbb", got)

			// Once it runs, a pod is replaced whether or not another is, and however long that takes to end.
			ending, _ := tr.snap.Pod("default", "w-0")
			tr.apply(t, strings.NewReplacer("uid:", "deletionTimestamp: '2026-01-01T00:00:00Z', uid:", "@spec", "@spec, nodeName: "+ending.Node).Replace(pods[0]))
			tr.Delete(objectsOf(parts.Replace(pods[1]))[0])
			tr.apply(t, pods[1])
			got, _ = tr.decide(t)
			assert.Equal(t, "Scheduled b", got)
		})
	}
}

func TestTheFirstPodsOfAWorkload(t *testing.T) {
	const group = `{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {minMember: %d}}`
	const inGroup = "scheduling.x-k8s.io/pod-group: g"
	leader := ofGroup("w-0", 0, "", exclusiveRack("@L/group-key", "k"))
	phases := storedJobSet("", "replicatedJobs: ["+replicated("init", 1, "")+", "+replicated("r", 2, "dependsOn: [{name: init, status: Complete}]")+"]")
	initialized := ofJobSet("init", 0, 0, "nodeName: a1", "phase: Succeeded")
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"one leader of two Jobs": {[]string{storedJobSet(exclusiveJobs, "replicatedJobs: ["+replicated("r", 3, "replicas: 2")+"]"), leaderOfJob(0)}, "Waiting"},
		"both leaders": {
			[]string{storedJobSet(exclusiveJobs, "replicatedJobs: ["+replicated("r", 3, "replicas: 2")+"]"), leaderOfJob(0), leaderOfJob(1)}, "Scheduled bc+bbcc",
		},
		"a Job that fits no rack":         {[]string{storedJobSet(exclusiveJobs, "replicatedJobs: ["+replicated("r", 7, "")+"]"), leaderOfJob(0)}, "Unschedulable"},
		"a JobSet that makes all at once": {[]string{storedJobSet("", "replicatedJobs: ["+replicated("r", 2, "")+"]"), ofJobSet("r", 0, 0, "", "")}, "Waiting"},
		"a driver that must be ready": {
			[]string{storedJobSet("", "replicatedJobs: ["+replicated("d", 1, "")+", "+replicated("r", 11, "dependsOn: [{name: d, status: Ready}]")+"]"),
				ofJobSet("d", 0, 0, "nodeSelector: {rack: a}", "")},
			"Scheduled a+abbbbcccccc",
		},
		"a driver whose workers do not fit": {
			[]string{storedJobSet("", "startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: ["+replicated("d", 1, "")+", "+replicated("r", 12, "")+"]"), ofJobSet("d", 0, 0, "", "")},
			"Unschedulable",
		},
		"an initializer":        {[]string{phases, ofJobSet("init", 0, 0, "", "")}, "Scheduled a"},
		"one pod after it":      {[]string{phases, initialized, ofJobSet("r", 0, 0, "", "")}, "Waiting"},
		"all the pods after it": {[]string{phases, initialized, ofJobSet("r", 0, 0, "", ""), ofJobSet("r", 0, 1, "", "")}, "Scheduled aa"},

		"an exclusive group": {[]string{storedLeaderWorkerSet(exclusiveGroups, "", "@spec"), leader}, "Scheduled b+bb"},
		"workers of another shape": {
			[]string{storedLeaderWorkerSet(exclusiveGroups, "", "runtimeClassName: gpu, schedulingGates: [{name: g}], containers: [{name: c, resources: {requests: {cpu: 2}}}]"), leader},
			"Scheduled c+cc",
		},
		"workers with volumes that bind at once": {
			[]string{storedLeaderWorkerSet(exclusiveGroups, "", "@spec, volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: now}}}}]"), leader,
				`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: now}, provisioner: example.com/disk}`},
			"Scheduled b+bb",
		},
		"workers that are about to be made": {[]string{storedLeaderWorkerSet("", "", "@spec"), ofGroup("w-0", 0, "", "")}, "Waiting"},
		"a PodGroup that counts the workers": {
			[]string{storedLeaderWorkerSet("", "startupPolicy: LeaderReady", "@spec, nodeSelector: {rack: c}"), fmt.Sprintf(group, 3), ofGroup("w-0", 0, inGroup, "nodeSelector: {rack: b}")},
			"Scheduled b+cc",
		},
		"a PodGroup that does not": {
			[]string{storedLeaderWorkerSet("", "startupPolicy: LeaderReady", "@spec"), fmt.Sprintf(group, 1), ofGroup("w-0", 0, inGroup, "")}, "Scheduled a",
		},
		"a StatefulSet in order": {
			append(controlled("apps/v1", "StatefulSet", 1), storedWorkload("apps/v1", "StatefulSet", "", "spec: {replicas: 5, "+rackTemplate+"}")), "Scheduled c+cccc",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := following(t, c.manifests...)
			got, _ := tr.decide(t)
			assert.Equal(t, c.want, got)

			reversed := slices.Clone(c.manifests)
			slices.Reverse(reversed)
			again := following(t)
			for _, manifest := range reversed {
				again.apply(t, manifest)
			}
			got, _ = again.decide(t)
			assert.Equal(t, c.want, got, "in another order")

			for _, o := range objectsOfKinds(parts.Replace(strings.Join(c.manifests, "\n---\n")), func(string) bool { return true }) {
				tr.Delete(o)
			}
			require.NoError(t, tr.sync())
			assert.Equal(t, following(t).Tables(), tr.Tables(), "nothing is left behind")
		})
	}
}

func TestRoomIsHeldUntilAFollowerComes(t *testing.T) {
	tr := following(t, storedJobSet(exclusiveJobs, "replicatedJobs: ["+replicated("r", 3, "")+"]"), leaderOfJob(0))
	tr.decide(t)
	assert.Empty(t, tr.pending)
	assert.Equal(t, []string{"w-r-0-1 (expected)", "w-r-0-2 (expected)"}, tr.held())

	tr.Forget("default", "w-r-0-0-x")
	require.NoError(t, tr.sync())
	assert.Empty(t, tr.held(), "the leader could not be bound")

	tr.decide(t)
	tr.apply(t, ofJobSet("r", 0, 2, "nodeSelector: {rack: b}", ""))
	assert.True(t, tr.group("jobset/w").Partial)
	got, _ := tr.decide(t)
	assert.Equal(t, "Scheduled b+b", got)
	assert.Equal(t, []string{"w-r-0-1 (expected)"}, tr.held())

	tr.apply(t, ofJobSet("r", 0, 1, "nodeName: b1", "phase: Succeeded"))
	assert.Empty(t, tr.held(), "it needs no replacement")
}

func TestAStandInHasTheDevicesOfItsTemplate(t *testing.T) {
	const request = `devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}`
	slice := func(node string) string {
		return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
  spec: {driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, resourceSliceCount: 1}, devices: [{name: gpu}]}}`, node)
	}
	tr := following(t, slice("b1"), slice("b2"), slice("c1"), slice("c2"), slice("c3"),
		`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}`,
		`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: own, uid: own}, spec: {`+request+`}}`,
		storedLeaderWorkerSet(exclusiveGroups, "", "@spec, resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]"),
		ofGroup("w-0", 0, "", exclusiveRack("@L/group-key", "k")+", resourceClaims: [{name: gpu, resourceClaimName: own}]"))
	got, _ := tr.decide(t)
	assert.Equal(t, "Waiting", got)

	tr.apply(t, `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {spec: {`+request+`}}}`)
	got, reservations := tr.decide(t)
	assert.Equal(t, "Scheduled c+cc", got)
	require.Len(t, reservations, 1)
	assert.Equal(t, "own", reservations[0].Claim)
	held, _ := tr.snap.Pod("default", "w-0-1 (expected)")
	assert.Len(t, held.NominatedDevices, 1)

	tr.apply(t, ofGroup("w-0-1", 1, "", "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]"))
	got, _ = tr.decide(t)
	assert.Equal(t, "Waiting", got, "a pod that exists needs its claim")
}

func TestWorkloadsAreFollowedOnlyIfAskedFor(t *testing.T) {
	tr := track()
	tr.apply(t, storedJobSet(exclusiveJobs, "replicatedJobs: ["+replicated("r", 3, "")+"]"), leaderOfJob(0))
	assert.Len(t, tr.group("pod/w-r-0-0-x").PodGroup.Pods, 1)
}
