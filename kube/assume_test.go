package kube_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// oneGPU is a node with room for one pod, and one device.
func oneGPU() []metav1.Object {
	return objectsOf(`
{apiVersion: v1, kind: Node, metadata: {name: n}, status: {allocatable: {pods: 1}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: a}, spec: {extendedResourceName: example.com/gpu}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s},
 spec: {driver: d, nodeName: n, pool: {name: p, generation: 1, resourceSliceCount: 1}, devices: [{name: a}]}}`)
}

func gpuClaim(status string) metav1.Object {
	return objectsOf(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a, uid: c1},
  spec: {devices: {requests: [{name: r, exactly: {deviceClassName: a}}]}}, status: {%s}}`, status))[0]
}

func gpuPod(uid, spec, status string) metav1.Object {
	return objectsOf(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p, uid: %s},
  spec: {priority: 9, containers: [{name: c}], resourceClaims: [{name: gpu, resourceClaimName: a}], %s}, status: {%s}}`, uid, spec, status))[0]
}

func (tr *tracked) plan(t *testing.T) snapshot.Plan {
	t.Helper()
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), tr.snap, tr.group("pod/p").PodGroup)
	require.NoError(t, err)
	require.Equal(t, muster.Scheduled, result.Verdict, result.Explanation)
	return result.Plan
}

func (tr *tracked) assume(t *testing.T) {
	t.Helper()
	_, err := tr.Assume(tr.snap, tr.plan(t))
	require.NoError(t, err)
	require.NoError(t, tr.sync())
}

func TestAnAssumedPod(t *testing.T) {
	pending, bound, free := gpuPod("p1", "", ""), gpuPod("p1", "nodeName: n", ""), gpuClaim("")
	reserved := gpuClaim(`reservedFor: [{resource: pods, name: p, uid: p1}], allocation: {
  devices: {results: [{request: r, driver: d, pool: p, device: a}]},
  nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}`)
	with := func(objects ...metav1.Object) *tracked {
		all := append(oneGPU(), objects...)
		return track(all...)
	}

	for name, c := range map[string]struct {
		events, want []metav1.Object
	}{
		"is as good as bound":          {nil, []metav1.Object{bound, reserved}},
		"outlasts older events":        {[]metav1.Object{pending, free}, []metav1.Object{bound, reserved}},
		"has its binding seen first":   {[]metav1.Object{bound, free}, []metav1.Object{bound, reserved}},
		"has its claim seen first":     {[]metav1.Object{reserved, pending}, []metav1.Object{bound, reserved}},
		"is replaced":                  {[]metav1.Object{gpuPod("p2", "", "")}, []metav1.Object{gpuPod("p2", "", ""), free}},
		"finishes during an outage":    {[]metav1.Object{gpuPod("p1", "nodeName: n", "phase: Succeeded")}, []metav1.Object{free}},
		"follows its claim once it is": {[]metav1.Object{reserved, bound, free}, []metav1.Object{bound, free}},
	} {
		t.Run(name, func(t *testing.T) {
			tr := with(pending, free)
			tr.assume(t)
			for _, event := range c.events {
				require.NoError(t, tr.set(event))
			}
			assert.Equal(t, with(c.want...).String(), tr.String())
		})
	}
	t.Run("is forgotten", func(t *testing.T) {
		tr := with(pending, free)
		tr.assume(t)
		tr.Forget("default", "p")
		require.NoError(t, tr.sync())
		assert.Equal(t, with(pending, free).String(), tr.String())
	})
	t.Run("has gone since the plan was made", func(t *testing.T) {
		tr := with(pending, free)
		plan := tr.plan(t)
		require.NoError(t, tr.set(gpuPod("p2", "", "")))
		_, err := tr.Assume(tr.snap, plan)
		assert.ErrorIs(t, err, snapshot.ErrConflict)
	})
	t.Run("would need a claim to be made", func(t *testing.T) {
		tr := with(objectsOf(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{resources: {limits: {example.com/gpu: 1}}}]}}`)...)
		_, err := tr.Assume(tr.snap, tr.plan(t))
		assert.ErrorIs(t, err, snapshot.ErrUnsupported)
	})
}

func TestAnAssumedPreemption(t *testing.T) {
	objects := slices.Concat(oneGPU(), []metav1.Object{gpuClaim(""), gpuPod("p1", "", "")}, objectsOf(`
{apiVersion: v1, kind: Pod, metadata: {name: victim, uid: v1, labels: {app: a}}, spec: {nodeName: n}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {app: a}}}, status: {disruptionsAllowed: 1}}`))
	tr := track(objects...)
	before := tr.String()
	tr.assume(t)
	require.NoError(t, tr.set(objects...))

	victim, _ := tr.snap.Pod("default", "victim")
	assert.True(t, victim.Terminating)
	assert.Zero(t, slices.Collect(tr.snap.DisruptionBudgets("default"))[0].Allowed)

	require.NoError(t, tr.set(gpuPod("p1", "", "nominatedNodeName: n")))
	nominee, _ := tr.snap.Pod("default", "p")
	assert.Equal(t, "n", nominee.NominatedNode)
	assert.Len(t, nominee.NominatedDevices, 1)

	tr.Forget("default", "victim")
	require.NoError(t, tr.set(gpuPod("p1", "", "")))
	assert.Equal(t, before, tr.String(), "the victim is spared, and the nomination withdrawn")
}
