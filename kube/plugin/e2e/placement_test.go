package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
)

// decide returns what the library makes of the first pending group of some manifests.
func decide(t *testing.T, manifests ...string) muster.Result {
	t.Helper()
	var in kube.Input
	require.NoError(t, in.Read("manifests", strings.NewReader(join(manifests...))))
	loaded, err := in.Load()
	require.NoError(t, err)
	result, err := muster.New(muster.Options{}).Schedule(t.Context(), loaded.Snapshot, loaded.Pending[0].PodGroup)
	require.NoError(t, err)
	return result
}

func TestGangWaitsWholeAndBindsWhole(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		objects := join(nodes("n", 3), podGroup("train", 4), members("train", 4))
		refusal := decide(t, objects)
		require.Equal(t, muster.Unschedulable, refusal.Verdict)
		c := start(t, gates, objects)
		s := c.run(options{})

		message := c.awaitCondition("train", "Unschedulable")
		t.Log(message)
		assert.Contains(t, message, refusal.Explanation.Message)
		for _, pod := range c.pods("train") {
			c.awaitEvent(pod.Name, refusal.Explanation.Message)
		}
		s.awaitAttempts(1)
		assert.Empty(t, c.nodesOf("train"))

		c.create(node("n3", 64, 8))
		assert.ElementsMatch(t, []string{"n0", "n1", "n2", "n3"}, c.awaitBound("train", 4))
		c.awaitCondition("train", "Scheduled")
		assert.Equal(t, 1, s.decisions("result", "scheduled", "profile", "muster"))
		assert.Zero(t, s.fallbacks())
	})
}

// stockRefuses checks that kube-scheduler binds no pod of a group in several attempts.
func (c *cluster) stockRefuses(group string) {
	c.t.Helper()
	stock := c.run(options{stock: true})
	c.awaitCondition(group, "Unschedulable")
	stock.awaitAttempts(1)
	require.Empty(c.t, c.nodesOf(group))
	stock.stop()
}

// bindsWhatStockRefuses returns the nodes of a group's pods.
func (c *cluster) bindsWhatStockRefuses(group string, pods int) []string {
	c.t.Helper()
	c.stockRefuses(group)
	s := c.run(options{})
	bound := c.awaitBound(group, pods)
	assert.Zero(c.t, s.fallbacks())
	return bound
}

func TestMixedGang(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		// kube-scheduler gives the launcher the emptiest node, which only the worker needs.
		c := start(t, gates, node("large", 64, 8), node("small", 8, 0), podGroup("mpi", 2),
			pod("mpi-launcher", 4, 0, memberOf("mpi")), pod("mpi-worker", 64, 8, memberOf("mpi")))
		assert.Equal(t, []string{"small", "large"}, c.bindsWhatStockRefuses("mpi", 2))
	})
}

func TestRequiredRack(t *testing.T) {
	c := start(t, withTopology, nodes("a", 3, "rack: a"), nodes("b", 4, "rack: b"), nodes("c", 6, "rack: c"))
	s := c.run(options{})
	c.create(podGroup("four", 4, inOneRack), members("four", 4))
	assert.ElementsMatch(t, []string{"b0", "b1", "b2", "b3"}, c.awaitBound("four", 4), "the tightest rack")

	c.create(podGroup("seven", 7, inOneRack), members("seven", 7))
	assert.Contains(t, c.awaitCondition("seven", "Unschedulable"), "rack=c", "the nearest rack")
	assert.Empty(t, c.nodesOf("seven"), "nine nodes are free, but not in one rack")
	assert.Zero(t, s.fallbacks())
}

func TestElasticGang(t *testing.T) {
	c := start(t, withTopology, nodes("a", 3, "rack: a"), nodes("b", 2, "rack: b"), podGroup("train", 2, inOneRack), members("train", 4))
	s := c.run(options{})
	c.awaitBound("train", 3)
	s.awaitAttempts(1)
	assert.ElementsMatch(t, []string{"a0", "a1", "a2"}, c.nodesOf("train"))
	c.create(node("a3", 64, 8, "rack: a"))
	assert.Contains(t, c.awaitBound("train", 4), "a3")
	assert.Zero(t, s.fallbacks())
}

func TestAffinityToALaterMember(t *testing.T) {
	const nearLeader = `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchLabels: {app: serve-leader}}}]}}`
	c := start(t, withTopology, nodes("a", 2, "rack: a"), nodes("b", 3, "rack: b"), podGroup("serve", 3),
		members("serve", 2, nearLeader), pod("serve-leader-0", 1, 8, memberOf("serve")))
	assert.ElementsMatch(t, []string{"b0", "b1", "b2"}, c.bindsWhatStockRefuses("serve", 3))
}

func TestSpreadInAnyOrderOfArrival(t *testing.T) {
	const spread = `topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`
	c := start(t, withTopology, nodes("a", 4, "rack: a"), nodes("b", 4, "rack: b"), podGroup("web", 6))
	s := c.run(options{})
	for _, i := range []int{0, 2, 4, 5, 3, 1} {
		c.create(pod(fmt.Sprint("web-", i), 1, 8, memberOf("web"), spread))
	}
	assert.Equal(t, 3, strings.Count(strings.Join(c.awaitBound("web", 6), ""), "a"))
	assert.Zero(t, s.fallbacks())
}

func TestCompositeGroup(t *testing.T) {
	const inTree = "parentCompositePodGroupName: job, workloadRef: {workloadName: job, templateName: part}"
	// The first part fits either rack of block y, and the second needs the larger.
	c := start(t, withComposites, nodes("xa", 3, "block: bx", "rack: xa"), nodes("ya", 3, "block: by", "rack: ya"), nodes("yb", 2, "block: by", "rack: yb"),
		`{apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, metadata: {name: job, namespace: default}, spec: {
		  workloadRef: {workloadName: job, templateName: job}, schedulingPolicy: {gang: {minGroupCount: 2}}, schedulingConstraints: {topology: [{key: block}]}}}`,
		podGroup("first", 2, inOneRack, inTree), members("first", 2), podGroup("second", 3, inOneRack, inTree), members("second", 3))
	s := c.run(options{})
	assert.ElementsMatch(t, []string{"yb0", "yb1"}, c.awaitBound("first", 2))
	assert.ElementsMatch(t, []string{"ya0", "ya1", "ya2"}, c.awaitBound("second", 3))
	assert.Equal(t, 1, s.decisions(), "one for the tree")
	assert.Zero(t, s.fallbacks())
}

func TestLonePodsAreAsBefore(t *testing.T) {
	outcome := func(t *testing.T, o options) (placed, victims []string) {
		t.Helper()
		c := start(t, withTopology, node("n0", 10, 0), node("n1", 17, 0), node("n2", 29, 0), deviceClass, slice("n0", "x"))
		s := c.run(o)
		for i, cpus := range []int{8, 5, 7, 3} {
			c.create(pod(fmt.Sprint("web-", i), cpus, 0))
			c.awaitBound("web", i+1)
		}
		c.create(podWithClaim("web-device", "x"))
		placed = c.awaitBound("web", 5)
		c.create(pod("urgent-0", 29, 0, high))
		c.eventually(func(collect *assert.CollectT) {
			victims = c.victims()
			assert.Len(collect, victims, strings.Count(strings.Join(placed, ""), "n2"))
		})
		c.remove(victims...)
		assert.Zero(t, s.decisions())
		return append(placed, c.awaitBound("urgent", 1)...), victims
	}
	var placed, victims [2][]string
	t.Run("stock", func(t *testing.T) { placed[0], victims[0] = outcome(t, options{stock: true}) })
	t.Run("plugin", func(t *testing.T) { placed[1], victims[1] = outcome(t, options{}) })
	assert.Equal(t, placed[0], placed[1])
	assert.Equal(t, victims[0], victims[1])
	assert.NotEmpty(t, victims[1])
}
