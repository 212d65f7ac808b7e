package kube_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func TestAssumedVolumes(t *testing.T) {
	const (
		volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: v, uid: v1}, spec: {storageClassName: s}, status: {phase: Available}}`
		claim  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, uid: %[1]s1}, spec: {storageClassName: s}}`
		pod    = `{apiVersion: v1, kind: Pod, metadata: {name: p, uid: p1}, spec: {%s containers: [{name: c}],
  volumes: [{name: a, persistentVolumeClaim: {claimName: a}}, {name: b, persistentVolumeClaim: {claimName: b}}]}}`
	)
	stored := objectsOf(`{apiVersion: v1, kind: Node, metadata: {name: n}, status: {allocatable: {pods: 1}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: s}, provisioner: d, volumeBindingMode: WaitForFirstConsumer}
---
` + volume + "\n---\n" + fmt.Sprintf(claim, "a") + "\n---\n" + fmt.Sprintf(claim, "b") + "\n---\n" + fmt.Sprintf(pod, ""))
	settled := func(tr *tracked) string {
		of := func(claim string) snapshot.VolumeBinding {
			return tr.snap.VolumeOf("default", "p", &snapshot.Mount{Claim: claim, ClaimUID: claim + "1", Request: &snapshot.VolumeRequest{Class: "s"}})
		}
		return of("a").Volume + "," + of("b").Node
	}

	tr := track(stored...)
	tr.assume(t)
	assert.Equal(t, "v,n", settled(tr))
	require.NoError(t, tr.set(stored...))
	assert.Equal(t, "v,n", settled(tr), "older events change nothing")
	tr.Forget("default", "p")
	require.NoError(t, tr.sync())
	assert.Equal(t, ",", settled(tr))

	tr.assume(t)
	bound := objectsOf(fmt.Sprintf(pod, "nodeName: n,"))[0]
	require.NoError(t, tr.set(bound))
	assert.Equal(t, "v,n", settled(tr), "the binding may be seen first")
	tr.Delete(bound)
	require.NoError(t, tr.sync())
	assert.Equal(t, ",", settled(tr))
}
