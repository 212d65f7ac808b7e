package kube_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/golden"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// planFirst loads manifests and schedules the first group, which must fit.
func planFirst(t *testing.T, manifests string) (*kube.Cluster, snapshot.Plan) {
	t.Helper()
	cluster, err := load(manifests)
	require.NoError(t, err)
	require.NotEmpty(t, cluster.Pending)
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), cluster.Snapshot, cluster.Pending[0].PodGroup)
	require.NoError(t, err)
	require.Equal(t, muster.Scheduled, result.Verdict, result.Explanation)
	require.NoError(t, muster.Verify(cluster.Snapshot, result.Plan))
	return cluster, result.Plan
}

func compact(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestAllocations(t *testing.T) {
	golden.Run(t, "testdata/allocations/*.txt", func(t *testing.T, manifests string) string {
		t.Helper()
		cluster, plan := planFirst(t, manifests)
		allocations, err := cluster.Allocations(plan)
		require.NoError(t, err)
		require.Len(t, allocations, len(plan.Claims))
		var out strings.Builder
		shares := map[string]bool{}
		for i, a := range allocations {
			entry := plan.Claims[i]
			fmt.Fprintf(&out, "entry %s of pod %q, group %q: claim %q\n", entry.Name, entry.Pod, entry.Group, a.Claim)
			if entry.Name == snapshot.ExtendedResources {
				fmt.Fprintf(&out, "  spec %s\n", compact(t, a.Spec))
			}
			for _, result := range a.Result.Devices.Results {
				fmt.Fprintf(&out, "  result %s\n", compact(t, result))
				if result.ShareID != nil {
					id := string(*result.ShareID)
					require.NoError(t, uuid.Validate(id))
					assert.False(t, shares[id], "two shares have the ID %s", id)
					shares[id] = true
				}
			}
			for _, config := range a.Result.Devices.Config {
				fmt.Fprintf(&out, "  config %s\n", compact(t, config))
			}
			fmt.Fprintf(&out, "  nodes %s\n", compact(t, a.Result.NodeSelector))
			assertReadsBack(t, entry.Allocation, &a)
		}
		return out.String()
	})
}

// assertReadsBack checks that a claim with the allocation holds what the plan gave it.
func assertReadsBack(t *testing.T, planned snapshot.Allocation, a *kube.Allocation) {
	t.Helper()
	cluster, err := load(fmt.Sprintf(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "c"},
		"spec": %s, "status": {"allocation": %s}}`, compact(t, a.Spec), compact(t, a.Result)))
	require.NoError(t, err)
	claim, found := cluster.Snapshot.Claim("default", "c")
	require.True(t, found)
	require.Len(t, claim.Allocation.Devices, len(planned.Devices))
	for i, want := range planned.Devices {
		got := claim.Allocation.Devices[i]
		assert.Equal(t, fmt.Sprint(want.DeviceID, want.AdminAccess, want.Shared, want.Consumed), fmt.Sprint(got.DeviceID, got.AdminAccess, got.Shared, got.Consumed))
	}
}

func TestAllocationsOfAnotherCluster(t *testing.T) {
	cluster, err := load(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{}]}}`)
	require.NoError(t, err)
	for _, name := range []string{"unlisted", snapshot.ExtendedResources} {
		devices := []snapshot.AllocatedDevice{{Request: "example.com/gpu"}}
		plan := snapshot.Plan{Claims: []snapshot.ClaimBinding{{Pod: "p", Name: name, Allocation: snapshot.Allocation{Devices: devices}}}}
		_, err = cluster.Allocations(plan)
		require.ErrorIs(t, err, snapshot.ErrInvalid)

		plan.Group = cluster.Pending[0].PodGroup
		_, err = cluster.Allocations(plan)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		_, err = new(kube.Cluster).Allocations(plan)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
	}
}

func TestEqualClaimsShareASpecAndEqualExpressionsASelector(t *testing.T) {
	const spec = `{devices: {requests: [{name: r, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: "true"}}]}}]}}`
	cluster, err := load(`[
		{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: "true"}}]}},
		{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: t}, spec: {spec: ` + spec + `}},
		{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: generated}, spec: ` + spec + `},
		{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2, template: {spec: {
			containers: [{}], resourceClaims: [{name: e, resourceClaimTemplateName: t}]}}}}]`)
	require.NoError(t, err)
	generated, _ := cluster.Snapshot.Claim("default", "generated")
	require.Len(t, cluster.Pending, 2)
	for _, g := range cluster.Pending {
		assert.Same(t, generated.Spec, g.PodGroup.Pods[0].Claims[0].Spec)
	}
	class, _ := cluster.Snapshot.DeviceClassFor(snapshot.ClassResourcePrefix + "gpu")
	assert.Same(t, class.Selectors[0], generated.Spec.Requests[0].Selectors[0])
}
