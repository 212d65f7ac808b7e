package problem

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

func compileNodePreferences(c *compiler) {
	for i := range c.Shapes {
		s := &c.Shapes[i]
		for _, preferred := range s.Pod.Constraints.PreferredNodes {
			if nodes, possible := c.matchingNodes(preferred.Term); possible {
				s.preferences = append(s.preferences, forNodes(nodes, pointsPerWeight*int64(preferred.Weight)))
			}
		}
	}
}

func preferenceSelectors(all []snapshot.Selector, c *snapshot.Constraints) []snapshot.Selector {
	for i := range c.PreferredPods {
		all = append(all, c.PreferredPods[i].Term.Selector)
	}
	return all
}

// compilePodPreferences makes a term work both ways, as in Kubernetes: it draws its owner to
// the pods that it selects, and those to its owner.
func compilePodPreferences(c *compiler) {
	for i := range c.Shapes {
		s := &c.Shapes[i]
		for _, t := range s.selectedBy {
			if t.Kind == ledger.Preference {
				s.preferences = append(s.preferences, perPodByKey(c, newCounterFrom(ByKey(c.Table, t.Key), &t.Holders), t.Key, t.Weight))
			}
		}
	}
	for _, o := range distinct(c, func(s *Shape) []snapshot.PodPreference { return s.Pod.Constraints.PreferredPods }) {
		key, selected := o.rule.Term.TopologyKey, c.selectedShapes(o.rule.Term)
		domains := ByKey(c.Table, key)
		c.prefer(o.owners, perPodByKey(c, c.counting(c.selected(domains, o.pod, ledger.Preference, o.index), selected), key, o.rule.Weight))
		c.prefer(selected, perPodByKey(c, c.counting(newCounter(domains), o.owners), key, o.rule.Weight))
	}
}

// perPodByKey is perPod for the domains of a key. The nodes that lack it count as one more.
func perPodByKey(c *compiler, pods *counter, key string, weight int32) preference {
	column := c.Table.Column(key)
	return perPod(pods, column.Len()+oneIf(!c.Table.OnAll(column)), pointsPerWeight*int64(weight))
}
