package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

// The test stands in for the provisioner and the controller that binds claims.
func TestEndToEndAGangIsBoundOnceAllItsVolumesAre(t *testing.T) {
	const storage = `storageClassName: late, accessModes: [ReadWriteOnce]`
	claim := func(name string) string {
		return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: ` + name + `}, spec: {resources: {requests: {storage: 1Gi}}, ` + storage + `}}`
	}
	disk := func(name, spec string) string {
		return `{apiVersion: v1, kind: PersistentVolume, metadata: {name: ` + name + `}, spec: {capacity: {storage: 1Gi}, hostPath: {path: /v}, ` + storage + spec + `}}`
	}
	c := newCluster(t)
	claims, volumes := c.client.CoreV1().PersistentVolumeClaims("default"), c.client.CoreV1().PersistentVolumes()
	c.create(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}`,
		node("a1", "a"), disk("free", ""), claim("db-0"), claim("db-1"), gangOf("db", 2, "volumes: [{name: v, persistentVolumeClaim: {claimName: @}}]"))
	free, err := volumes.Get(t.Context(), "free", metav1.GetOptions{})
	require.NoError(t, err)
	free.Status.Phase = corev1.VolumeAvailable
	_, err = volumes.UpdateStatus(t.Context(), free, metav1.UpdateOptions{})
	require.NoError(t, err)
	c.startScheduler()

	c.eventually(func(collect *assert.CollectT) {
		free, err := volumes.Get(t.Context(), "free", metav1.GetOptions{})
		require.NoError(collect, err)
		require.NotNil(collect, free.Spec.ClaimRef)
		assert.Equal(collect, "db-0", free.Spec.ClaimRef.Name)
		other, err := claims.Get(t.Context(), "db-1", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.Equal(collect, "a1", other.Annotations[volume.AnnSelectedNode])
	})
	c.create(node("b1", "b"), pod("other", "", "nodeSelector: {rack: b}"))
	c.awaitBound("other", "b1") // the wait holds up nothing else

	c.create(disk("made", ", claimRef: {namespace: default, name: db-1}"))
	for name, disk := range map[string]string{"db-0": "free", "db-1": "made"} {
		assert.Empty(t, c.nodesOf(t, "db"))
		claim, err := claims.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		claim.Spec.VolumeName = disk
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		_, err = claims.Update(t.Context(), claim, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	c.awaitBound("db", "a1", "a1")
}
