package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

// alignedGang has what the samples of DRANET lack: the node, the class of its
// GPUs, and a gang whose pods each want a GPU and an EFA under one PCIe root.
func alignedGang(size int) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: ip-192-168-153-160.ec2.internal}
status: {allocatable: {cpu: 96, memory: 1152Gi, pods: 110}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors: [{cel: {expression: 'device.driver == "gpu.nvidia.com" && device.attributes["gpu.nvidia.com"].type == "gpu"'}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: %[1]d
  completions: %[1]d
  completionMode: Indexed
  template:
    spec:
      containers: [{name: main}]
      resourceClaims: [{name: pair, resourceClaimTemplateName: gpu-efa-aligned}]
`, size)
}

// TestP4d plans on the slices of a real p4d.24xlarge, which has 8 GPUs and 4 EFAs.
func TestP4d(t *testing.T) {
	dir := publicData(t, "manifests/dranet")
	args := []string{"-f", "-"}
	for _, name := range []string{"resourceslice-gpu.yaml", "resourceslice-dranet.yaml", "device-class.yaml", "resource-claim-template.yaml"} {
		args = append(args, "-f", filepath.Join(dir, name))
	}
	cluster := loadFile(t, dir)
	require.Empty(t, cluster.Warnings)
	attribute := func(d jsonDevice, name string) []string {
		device, found := cluster.Snapshot.Device(snapshot.DeviceID{Driver: d.Driver, Pool: d.Pool, Device: d.Device})
		require.True(t, found, d)
		require.Contains(t, device.Attributes, name)
		return device.Attributes[name].Values
	}

	status, groups := planJSON(t, alignedGang(4), args...)
	require.Equal(t, exitScheduled, status, groups)
	var roots []string
	for _, claim := range groups[0].Claims {
		require.Len(t, claim.Devices, 2)
		gpu, efa := claim.Devices[0], claim.Devices[1]
		assert.Equal(t, []string{"gpu"}, attribute(gpu, "type"))
		assert.Equal(t, []string{"Elastic Fabric Adapter (EFA)"}, attribute(efa, "dra.net/pciDevice"))
		const root = "resource.kubernetes.io/pcieRoot"
		assert.Equal(t, attribute(gpu, root), attribute(efa, root))
		roots = append(roots, attribute(gpu, root)...)
	}
	assert.ElementsMatch(t, []string{"pci0000:10", "pci0000:20", "pci0000:90", "pci0000:a0"}, roots)

	status, groups = planJSON(t, alignedGang(5), args...)
	require.Equal(t, exitNotScheduled, status)
	assert.Equal(t, "Unschedulable", groups[0].Result)
	assert.Empty(t, groups[0].Claims)
	assert.Regexp(t, `needs 5 pods.* takes 4 .*efa`, groups[0].Message)

	// The folder also has a claim that holds one of the EFAs.
	_, groups = planJSON(t, alignedGang(4), "-f", "-", "-f", dir)
	assert.Equal(t, "Unschedulable", groups[0].Result)
	assert.Regexp(t, `needs 4 pods.* takes 3 .*efa`, groups[0].Message)
}
