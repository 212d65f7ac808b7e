package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/kube"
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

func loadFile(t *testing.T, path string) *kube.Cluster {
	t.Helper()
	var in kube.Input
	require.NoError(t, in.ReadPath(path))
	cluster, err := in.Load()
	require.NoError(t, err)
	return cluster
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
	cluster := loadFile(t, nodes)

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
		"volcano/job.yaml":                                       `^Scheduled: 6 pods`,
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

// driverCluster is a node with four GPUs of each of two drivers, and the partitions
// that the samples ask for.
func driverCluster() string {
	var out strings.Builder
	out.WriteString("- {apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 96, memory: 1Ti, pods: 110}}}\n")
	for class, selector := range map[string]string{
		"gpu.example.com": `device.driver == "gpu.example.com"`,
		"gpu.nvidia.com":  `device.driver == "gpu.nvidia.com" && device.attributes["gpu.nvidia.com"].type == "gpu"`,
		"mig.nvidia.com":  `device.driver == "gpu.nvidia.com" && device.attributes["gpu.nvidia.com"].type == "mig"`,
	} {
		fmt.Fprintf(&out, "- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %s}, spec: {selectors: [{cel: {expression: %q}}]}}\n", class, selector)
	}
	var example, nvidia []string
	for gpu := range 4 {
		example = append(example, fmt.Sprintf("{name: gpu-%d, attributes: {model: {string: LATEST-GPU-MODEL}}, capacity: {memory: {value: 80Gi}}}", gpu))
		nvidia = append(nvidia, fmt.Sprintf("{name: gpu-%d, attributes: {type: {string: gpu}, productName: {string: A100}, index: {int: %d}}}", gpu, 2*gpu))
		for i, profile := range []string{"1g.5gb", "1g.5gb", "2g.10gb", "3g.20gb", "1g.12gb"} {
			nvidia = append(nvidia, fmt.Sprintf("{name: mig-%d-%d, attributes: {type: {string: mig}, profile: {string: %s}, parentUUID: {string: GPU-%[1]d}}}", gpu, i, profile))
		}
	}
	for driver, devices := range map[string][]string{"gpu.example.com": example, "gpu.nvidia.com": nvidia} {
		fmt.Fprintf(&out, "- {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %s},"+
			" spec: {driver: %[1]s, nodeName: n1, pool: {name: n1, resourceSliceCount: 1}, devices: [%s]}}\n", driver, strings.Join(devices, ", "))
	}
	return out.String()
}

// TestDriversSamples plans the samples of two drivers on devices that suit them.
func TestDriversSamples(t *testing.T) {
	for name, want := range map[string][]string{ // the requests of each group's devices
		"dra-example-driver/podgroup-resourceclaimtemplate.yaml": {"gpu", "gpu"},
		"dra-example-driver/prioritized-alternatives.yaml":       {"gpu/older-gpu", "gpu/latest-gpu"},
		"nvidia/gpu-test4.yaml":                                  slices.Repeat([]string{"mig-1g-5gb-0 mig-1g-5gb-1 mig-2g-10gb mig-3g-20gb"}, 4),
		"nvidia/gpu-test6.yaml":                                  slices.Repeat([]string{"gpu"}, 4),
		"nvidia/mig-1g-12gb.yaml":                                {"nvidia.com/mig-1g.12gb"},
	} {
		t.Run(name, func(t *testing.T) {
			status, groups := planJSON(t, driverCluster(), "-f", "-", "-f", publicData(t, "manifests/"+name))
			require.Equal(t, exitScheduled, status, groups)
			var got []string
			for _, g := range groups {
				var requests []string
				for _, claim := range g.Claims {
					for _, device := range claim.Devices {
						requests = append(requests, device.Request)
					}
				}
				got = append(got, strings.Join(requests, " "))
			}
			assert.Equal(t, want, got)
		})
	}
}
