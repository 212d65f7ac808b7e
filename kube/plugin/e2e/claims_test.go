package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// devices returns that of each allocated claim, as "pool/device".
func (c *cluster) devices() map[string]string {
	list, err := c.client.ResourceV1().ResourceClaims(namespace).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	devices := map[string]string{}
	for _, claim := range list.Items {
		if allocation := claim.Status.Allocation; allocation != nil {
			require.Len(c.t, allocation.Devices.Results, 1)
			devices[claim.Name] = allocation.Devices.Results[0].Pool + "/" + allocation.Devices.Results[0].Device
		}
	}
	return devices
}

// setAllocation gives a claim a device of a node and no consumer or, if node is empty, takes all that away.
func (c *cluster) setAllocation(name, node, device string) {
	claims := c.client.ResourceV1().ResourceClaims(namespace)
	claim, err := claims.Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	claim.Status = resourcev1.ResourceClaimStatus{}
	if node != "" {
		claim.Status.Allocation = &resourcev1.AllocationResult{
			Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Request: "device", Driver: "example.com", Pool: node, Device: device}}},
			NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}},
		}
	}
	_, err = claims.UpdateStatus(c.t.Context(), claim, metav1.UpdateOptions{})
	require.NoError(c.t, err)
}

func TestClaimsGetThePlannedDevices(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		// kube-scheduler gives the first pods the first devices, which only the last two can use.
		in := memberOf("train")
		objects := join(node("n0", 64, 0), deviceClass, slice("n0", "x-large", "x-large", "x-small", "x-small", "x-small", "y"), podGroup("train", 6),
			podWithClaim("train-0", "x", in), podWithClaim("train-1", "x", in),
			claim("shared", "x"), pod("train-2", 1, 0, in, claiming("shared")), pod("train-3", 1, 0, in, claiming("shared")),
			podWithClaim("train-4", "x-large", in), podWithClaim("train-5", "x-large", in))
		planned := map[string]string{}
		for _, b := range decide(t, objects).Plan.Claims {
			claim := strings.NewReplacer("train-2", "shared", "train-3", "shared").Replace(b.Pod)
			planned[claim] = b.Allocation.Devices[0].Pool + "/" + b.Allocation.Devices[0].Device
		}
		require.Len(t, planned, 5)

		c := start(t, gates, objects)
		c.bindsWhatStockRefuses("train", 6)
		assert.Equal(t, planned, c.devices())
	})
}

func TestDevicesInFlightAreNotPlannedTwice(t *testing.T) {
	const gangs = 12
	c := start(t, withTopology, nodes("n", 6), deviceClass, each(6, func(i int) string { return slice(fmt.Sprint("n", i), "x", "x", "x", "x") }),
		each(gangs, func(i int) string {
			name := fmt.Sprint("train", i)
			return join(podGroup(name, 2), podWithClaim(name+"-0", "x", memberOf(name)), podWithClaim(name+"-1", "x", memberOf(name)))
		}))
	s := c.run(options{})
	c.awaitBound("train", 2*gangs)
	users := map[string]string{}
	for claim, device := range c.devices() {
		users[device] = claim
	}
	assert.Len(t, users, 2*gangs)
	assert.Equal(t, gangs, s.decisions())
	assert.Zero(t, s.fallbacks())
}

func TestExtendedResourceServedByDevices(t *testing.T) {
	extended := strings.ReplaceAll(pod("train-0", 1, 1, memberOf("train")), gpu, "example.com/accelerator")
	c := start(t, withTopology, node("n0", 64, 0), deviceClass, slice("n0", "x-large", "x-small"), podGroup("train", 2),
		extended, podWithClaim("train-1", "x-large", memberOf("train")))
	c.bindsWhatStockRefuses("train", 2)
	assert.Equal(t, "n0/d0", c.devices()["train-1"])
	assert.Len(t, c.devices(), 2)
}

const storageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`

func (c *cluster) addLocalVolume(node string, gibibytes int) {
	c.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: local, capacity: {storage: %dGi}, accessModes: [ReadWriteOnce],
  local: {path: /mnt/disk}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]}]}}}}`, node, gibibytes))
	_, err := c.client.CoreV1().PersistentVolumes().Patch(c.t.Context(), node, types.MergePatchType, []byte(`{"status": {"phase": "Available"}}`), metav1.PatchOptions{}, "status")
	require.NoError(c.t, err)
}

// memberWithVolume returns a pod, and its claim of the same name.
func memberWithVolume(group string, i, gibibytes int) string {
	name := fmt.Sprint(group, "-", i)
	return join(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: default},
  spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: %dGi}}}}`, name, gibibytes),
		pod(name, 1, 0, memberOf(group), "volumes: [{name: data, persistentVolumeClaim: {claimName: "+name+"}}]"))
}

// bindVolumes does what the volume controller does, once the scheduler has chosen so many.
func (c *cluster) bindVolumes(n int) {
	volumeOf := map[string]string{}
	c.eventually(func(collect *assert.CollectT) {
		list, err := c.client.CoreV1().PersistentVolumes().List(c.t.Context(), metav1.ListOptions{})
		require.NoError(collect, err)
		for _, volume := range list.Items {
			if volume.Spec.ClaimRef != nil {
				volumeOf[volume.Spec.ClaimRef.Name] = volume.Name
			}
		}
		assert.Len(collect, volumeOf, n)
	})
	for claim, volume := range volumeOf {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": %q}}`, volume)
		_, err := c.client.CoreV1().PersistentVolumeClaims(namespace).Patch(c.t.Context(), claim, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(c.t, err)
	}
}

func TestVolumesCountInTheDecision(t *testing.T) {
	// The first pod fits both volumes, and kube-scheduler prefers the node of the one that the second needs.
	c := start(t, withTopology, storageClass, node("large", 64, 0), node("small", 2, 0), node("diskless", 64, 0),
		podGroup("db", 2), memberWithVolume("db", 0, 10), memberWithVolume("db", 1, 100))
	c.addLocalVolume("large", 100)
	c.addLocalVolume("small", 99)
	c.stockRefuses("db")
	s := c.run(options{})
	c.bindVolumes(2)
	assert.Equal(t, []string{"small", "large"}, c.awaitBound("db", 2))
	assert.Zero(t, s.fallbacks())
}

func TestVolumesInFlightAreNotPlannedTwice(t *testing.T) {
	const gangs = 4
	c := start(t, withTopology, storageClass, nodes("n", gangs), each(gangs, func(i int) string {
		return join(podGroup(fmt.Sprint("db", i), 1), memberWithVolume(fmt.Sprint("db", i), 0, 10))
	}))
	for i := range gangs {
		c.addLocalVolume(fmt.Sprint("n", i), 10)
	}
	// The server hears of no choice until all have been made.
	decided := make(chan struct{})
	s := c.run(options{kubeconfig: c.KubeconfigBehind(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/persistentvolumes/") {
			select {
			case <-decided:
			case <-t.Context().Done():
			}
		}
		return false
	})})
	c.eventually(func(collect *assert.CollectT) { assert.GreaterOrEqual(collect, s.decisions(), gangs) })
	close(decided)
	c.bindVolumes(gangs)
	c.awaitBound("db", gangs)
	assert.Zero(t, s.fallbacks())
}
