package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fullCluster has two nodes with one pod each, and two with four each. kube-scheduler prefers
// the latter once they are empty, since they have more processors.
func fullCluster() string {
	return each(2, func(i int) string {
		single, crowded := fmt.Sprint("single", i), fmt.Sprint("crowded", i)
		return join(node(single, 4, 8), pod(single+"-0", 1, 8, "nodeName: "+single), node(crowded, 64, 8),
			each(4, func(k int) string { return pod(fmt.Sprint(crowded, "-", k), 1, 2, "nodeName: "+crowded) }))
	})
}

func (c *cluster) awaitNominated(prefix string) (nodes []string) {
	c.t.Helper()
	c.eventually(func(collect *assert.CollectT) {
		nodes = nil
		for _, pod := range c.pods(prefix) {
			nodes = append(nodes, pod.Status.NominatedNodeName)
		}
		assert.NotContains(collect, nodes, "")
	})
	return nodes
}

func TestPreemptionEvictsFewerThanStock(t *testing.T) {
	evict := func(t *testing.T, gates string, o options) []string {
		t.Helper()
		c := start(t, gates, fullCluster(), podGroup("urgent", 2, high), members("urgent", 2, high))
		s := c.run(o)
		victims := s.awaitVictims()
		nominated := c.awaitNominated("urgent")
		if !o.stock { // which tries no more until a victim has gone
			s.awaitAttempts(2)
		}
		assert.Equal(t, victims, c.victims())
		assert.Empty(t, c.nodesOf("urgent"), "its victims are still there")
		c.awaitEvent(victims[0], "Preempted: Preempted by podgroup")
		c.remove(victims...)
		assert.Equal(t, nominated, c.awaitBound("urgent", 2))
		assert.Empty(t, c.victims())
		assert.Zero(t, s.fallbacks())
		return victims
	}
	t.Run("stock", func(t *testing.T) { assert.Len(t, evict(t, withTopology, options{stock: true}), 8) })
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		assert.Equal(t, []string{"single0-0", "single1-0"}, evict(t, gates, options{}))
	})
}

func TestPreemptionFreesDevices(t *testing.T) {
	c := start(t, withTopology, nodes("n", 2), deviceClass, slice("n0", "x"), slice("n1", "x"), podWithClaim("batch-0", "x"), podWithClaim("batch-1", "x"))
	s := c.run(options{})
	c.awaitBound("batch", 2)
	before := c.devices()
	c.create(podGroup("urgent", 1, high), podWithClaim("urgent-0", "x", memberOf("urgent"), high))
	victims := s.awaitVictims()
	require.Len(t, victims, 1)

	c.remove(victims...)
	s.awaitAttempts(2)
	assert.Empty(t, c.victims(), "nobody else goes while the victim's claim awaits its controller")
	c.setAllocation(victims[0], "", "")
	c.awaitBound("urgent", 1)
	assert.Equal(t, before[victims[0]], c.devices()["urgent-0"])
	assert.Zero(t, s.fallbacks())
}

func TestGroupThatNeverPreempts(t *testing.T) {
	const polite = "priorityClassName: polite"
	c := start(t, withTopology, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 1000, preemptionPolicy: Never}`,
		fullCluster(), podGroup("train", 2, polite), members("train", 2, polite))
	s := c.run(options{})
	c.awaitCondition("train", "Unschedulable")
	s.awaitAttempts(1)
	assert.Empty(t, c.victims())
}

func TestRefusalWithdrawsNominations(t *testing.T) {
	c := start(t, withTopology, fullCluster(), podGroup("urgent", 4, high), members("urgent", 4, high))
	c.run(options{}).awaitVictims()
	c.awaitNominated("urgent")
	require.NoError(t, c.client.CoreV1().Nodes().Delete(t.Context(), "single0", metav1.DeleteOptions{}))
	c.eventually(func(collect *assert.CollectT) {
		for _, pod := range c.pods("urgent") {
			assert.Empty(collect, pod.Status.NominatedNodeName)
		}
	})
}
