package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// fellBack checks the event and the counter.
func (s *scheduler) fellBack(group, reason string) {
	s.cluster.t.Helper()
	s.cluster.awaitEvent(group, "MusterFallback: Left to the stock plugins ("+reason+")")
	assert.Positive(s.cluster.t, s.fallbacks("reason", reason, "profile", "muster"))
}

// inlineDisk is a constraint that muster does not implement.
const inlineDisk = "volumes: [{name: data, iscsi: {targetPortal: storage.example, iqn: 'iqn.2026-01.com.example:data', lun: 0}}]"

func TestFallbackForAnUnsupportedConstraint(t *testing.T) {
	c := start(t, withTopology, nodes("a", 1, "rack: a"), nodes("b", 2, "rack: b"), podGroup("train", 2, inOneRack), members("train", 2, inlineDisk))
	s := c.run(options{})
	assert.ElementsMatch(t, []string{"b0", "b1"}, c.awaitBound("train", 2), "the rack is still required")
	s.fellBack("train", "unsupported")
}

func TestFallbackPreemptsAsStockDoes(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		c := start(t, gates, fullCluster(), podGroup("urgent", 2, high), members("urgent", 2, high, inlineDisk))
		s := c.run(options{})
		victims := s.awaitVictims()
		assert.Len(t, victims, 8)
		c.remove(victims...)
		c.awaitBound("urgent", 2)
		s.fellBack("urgent", "unsupported")

		c.create(podGroup("next", 1), members("next", 1))
		c.awaitCondition("next", "Unschedulable")
		assert.Positive(t, s.decisions("result", "unschedulable"), "muster did not take the trials for the cluster")
	})
}

func TestFallbackWhenUndecided(t *testing.T) {
	// Greedy placement does not find 4+3+3 for each node, and there is no budget to search.
	in := memberOf("train")
	c := start(t, withTopology, node("n0", 10, 0), node("n1", 10, 0), podGroup("train", 6),
		pod("train-0", 4, 0, in), pod("train-1", 4, 0, in), pod("train-2", 3, 0, in), pod("train-3", 3, 0, in), pod("train-4", 3, 0, in), pod("train-5", 3, 0, in))
	s := c.run(options{pluginConfig: `[{name: Muster, args: {profiles: [{name: default, budget: -1}]}}]`})
	c.awaitBound("train", 6)
	s.fellBack("train", "undecided")
}

// notSingle is a rule of the profile, which muster does not know.
const notSingle = `[{name: NodeAffinity, args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [single0, single1]}]}]}}}}]`

func TestFallbackWhenAFilterRejectsThePlan(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		c := start(t, gates, node("single0", 1, 8), node("single1", 1, 8), nodes("z", 2), podGroup("train", 2), members("train", 2))
		s := c.run(options{pluginConfig: notSingle})
		assert.ElementsMatch(t, []string{"z0", "z1"}, c.awaitBound("train", 2))
		s.fellBack("train", "plan_rejected")
	})
}

func TestNobodyIsEvictedForARejectedPlan(t *testing.T) {
	c := start(t, withTopology, fullCluster(), podGroup("urgent", 2, high), members("urgent", 2, high))
	s := c.run(options{pluginConfig: notSingle})
	victims := s.awaitVictims()
	assert.NotContains(t, strings.Join(victims, " "), "single")
	c.remove(victims...)
	assert.ElementsMatch(t, []string{"crowded0", "crowded1"}, c.awaitBound("urgent", 2))
	s.fellBack("urgent", "plan_rejected")
}

func TestFallbackWhenStockOverrulesARefusal(t *testing.T) {
	inBothModes(t, func(t *testing.T, gates string) {
		t.Helper()
		c := start(t, gates, node("n0", 64, 0), podGroup("train", 2), members("train", 2))
		s := c.run(options{pluginConfig: `[{name: NodeResourcesFit, args: {ignoredResources: [example.com/gpu]}}, {name: Muster, args: {recheckInterval: 1s}}]`})
		c.awaitBound("train", 2)
		s.fellBack("train", "refusal_overruled")
	})
}

func TestFallbackGivesBackDevicesThatTieAGroupDown(t *testing.T) {
	c := start(t, withTopology, node("full", 1, 0), node("free", 1, 0), pod("other-0", 1, 0, "nodeName: full"), deviceClass, slice("full", "x"), slice("free", "x"),
		podGroup("train", 1), podWithClaim("train-0", "x", memberOf("train")))
	c.setAllocation("train-0", "full", "d0")
	s := c.run(options{})
	assert.Equal(t, []string{"free"}, c.awaitBound("train", 1))
	s.fellBack("train", "claims_held")
}
