package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// publicData returns the path of a data set that is kept beside the repository,
// and skips the test if it is not there.
func publicData(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(moduleRoot, "../../shared/data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("no data: %v", err)
	}
	return path
}

const gpuModel = "alibabacloud.com/gpu-card-model"

func gangOnOneModel(size int) string {
	return fmt.Sprintf(`
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: train}
spec:
  schedulingPolicy: {gang: {minCount: %[1]d}}
  schedulingConstraints: {topology: [{key: %[2]s}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: %[1]d
  template:
    spec:
      schedulingGroup: {podGroupName: train}
      containers: [{name: main, resources: {limits: {alibabacloud.com/gpu-count: 8}}}]
`, size, gpuModel)
}

// TestOpenB plans on the 1,213 GPU nodes of Alibaba's openb trace.
func TestOpenB(t *testing.T) {
	nodes := publicData(t, "openb/openb_node_list_gpu_node.yaml")
	cluster, err := load([]string{nodes}, nil)
	require.NoError(t, err)

	status, groups := planJSON(t, gangOnOneModel(64), "-f", nodes, "-f", "-")
	require.Equal(t, exitScheduled, status)
	require.Len(t, groups, 1)
	podsByModel := map[string]int{}
	for _, binding := range groups[0].Bindings {
		node, found := cluster.Snapshot.Node(binding.Node)
		require.True(t, found)
		podsByModel[node.Labels[gpuModel]]++
	}
	assert.Equal(t, map[string]int{"G2": 64}, podsByModel, "no other model has 64 nodes of 8 GPUs")

	status, groups = planJSON(t, gangOnOneModel(600), "-f", nodes, "-f", "-")
	require.Equal(t, exitNotScheduled, status)
	require.Len(t, groups, 1)
	assert.Equal(t, "Unschedulable", groups[0].Result)
	assert.Empty(t, groups[0].Bindings)
	assert.Contains(t, groups[0].Message, gpuModel+"=G2")
	assert.Regexp(t, `\b549\b.*\b51 short`, groups[0].Message, "G2 has 549 nodes")
}

// TestOtherProjectsManifests plans each sample of Kueue, Volcano,
// scheduler-plugins and three device drivers on the sample cluster.
func TestOtherProjectsManifests(t *testing.T) {
	const claims = `^Waiting: .*missing DeviceClass`
	want := map[string]string{ // for every group; the other files have none
		"dra-example-driver/podgroup-resourceclaimtemplate.yaml": claims,
		"dra-example-driver/prioritized-alternatives.yaml":       claims,
		"nvidia/gpu-test4.yaml":                                  claims,
		"nvidia/gpu-test6.yaml":                                  claims,
		"nvidia/mig-1g-12gb.yaml":                                `^Unschedulable: .*nvidia.com/mig-1g.12gb`,
		"kueue/kueue-pod-group.yaml":                             `^Scheduled: 2 pods`,
		"kueue/sample-job-required.yaml":                         `^Unschedulable: .*cloud.provider.com/topology-rack`,
		"scheduler-plugins/coscheduling-demo.yaml":               `^Scheduled: 6 pods`,
		"volcano/job.yaml":                                       `^Error: .*batch.volcano.sh/v1alpha1 Job cannot be expanded`,
		"volcano/podgroup.yaml":                                  `^Waiting`,
	}
	paths, err := filepath.Glob(filepath.Join(publicData(t, "manifests"), "*", "*.yaml"))
	require.NoError(t, err)
	require.Greater(t, len(paths), len(want))
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			_, groups := planJSON(t, "", "-f", clusterFile, "-f", path)
			require.Equal(t, want[name] == "", len(groups) == 0, "groups: %v", groups)
			for _, g := range groups {
				assert.Regexp(t, want[name], g.Result+": "+g.Message)
			}
		})
	}
}
