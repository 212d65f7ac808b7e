package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleVolume keeps a pod on the nodes that reach its volumes, and an exclusive volume to one pod.
const RuleVolume Rule = "volume"

func compileVolumeAffinity(c *compiler) {
	for i := range c.Shapes {
		for _, terms := range c.Shapes[i].Pod.Constraints.VolumeAffinity {
			c.require(&c.Shapes[i], Reason{Rule: RuleVolume}, c.selectedNodes(nil, terms))
		}
	}
}

func hasExclusiveVolumes(c *snapshot.Constraints) bool { return len(c.ExclusiveVolumes) > 0 }

func volumesConflict(p pair, _ *snapshot.Node) bool {
	return slices.ContainsFunc(p.pending.Constraints.ExclusiveVolumes, func(claim string) bool {
		return volume{p.pending.Namespace, claim}.mountedBy(p.other)
	})
}

func compileExclusiveVolumes(c *compiler) {
	for _, o := range distinct(c, func(s *Shape) []string { return s.volumes }) {
		reason, v := Reason{RuleVolume, o.rule}, volume{c.Source.Namespace, o.rule}
		if v.mounted(c.store) {
			c.requireOf(o.owners, reason, func(ledger.Slot) bool { return false })
		}
		c.bar(reason, o.owners, c.nominated(ByNode(), v.mountedBy))
		c.exclude(reason, allAsOne(), o.owners, o.owners)
	}
}

// A volume is an exclusive volume claim.
type volume struct{ namespace, claim string }

func (v volume) mountedBy(pod *snapshot.Pod) bool {
	return pod.Namespace == v.namespace && slices.Contains(constraintsOf(pod).ExclusiveVolumes, v.claim)
}

func (v volume) mounted(s *store) bool {
	return s.AnyTagged(ledger.Tag{Kind: ledger.ExclusiveVolume, Namespace: v.namespace, Text: v.claim}, nil)
}

// contestedVolumes returns the private volumes of a group that other pods use.
func contestedVolumes(g *Group, s *store, nominees []resident) (contested map[string]bool) {
	for _, claim := range g.private {
		v := volume{g.Source.Namespace, claim}
		if v.mounted(s) || slices.ContainsFunc(nominees, func(n resident) bool { return v.mountedBy(n.Pod) }) {
			if contested == nil {
				contested = map[string]bool{}
			}
			contested[claim] = true
		}
	}
	return contested
}
