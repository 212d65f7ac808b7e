package tiny

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/snapshot"
)

// jobLabel names the set that a pod is in.
const jobLabel = "job"

// addExclusiveSets cuts the members into jobs, most of which want a domain to themselves. Some
// jobs are not quite exclusive sets, or reach into the next leaf or the running pods.
func (d *decoder) addExclusiveSets() {
	key, jobs, left := oneOf(d, Rack, Rack, Host, Block), 0, 0
	var rules func(snapshot.Pod) snapshot.Pod
	walk(d.Group, nil, 0, func(g *snapshot.PodGroup, _ snapshot.Topology, _ int) {
		if d.pick(4) > 0 {
			left = 0
		}
		g.Pods = slices.Clone(g.Pods) // a twin may share them
		for i := range g.Pods {
			if left == 0 {
				jobs++
				rules, left = d.job(fmt.Sprint("j", jobs), key), oneOf(d, 1, 2, 2, 3)
			}
			g.Pods[i], left = rules(g.Pods[i]), left-1
		}
	})
	for i := range d.Pods {
		if d.pick(4) == 3 {
			d.Pods[i] = d.job(oneOf(d, "other", "other", "another", "j1"), key)(d.Pods[i])
		}
	}
}

// job returns a function that gives a pod the label and the rules of one job. Pods that had
// the same constraints have the same again.
func (d *decoder) job(name, key string) func(snapshot.Pod) snapshot.Pod {
	if d.pick(10) == 9 {
		key = oneOf(d, Rack, Host, Block)
	}
	own := snapshot.MatchLabels(map[string]string{jobLabel: name})
	others := snapshot.Selector{{Key: jobLabel, Operator: snapshot.Exists}, {Key: jobLabel, Operator: snapshot.NotIn, Values: []string{name}}}
	affinity := []snapshot.PodTerm{{Selector: own, TopologyKey: key}}
	antiAffinity := []snapshot.PodTerm{{Selector: others, TopologyKey: key, AllNamespaces: true}}
	switch d.pick(16) {
	case 10, 11:
		affinity, antiAffinity = nil, nil
	case 12:
		affinity = append(affinity, snapshot.PodTerm{Selector: own, TopologyKey: Block})
	case 13:
		antiAffinity[0].Selector = slices.Concat(others, d.selector())
	case 14:
		antiAffinity[0].Selector = others[1:]
	case 15:
		affinity[0].Selector = slices.Concat(own, d.selector())
	}
	made := map[*snapshot.Constraints]*snapshot.Constraints{}
	return func(pod snapshot.Pod) snapshot.Pod {
		if made[pod.Constraints] == nil {
			c := *pod.Constraints
			c.Affinity, c.AntiAffinity = slices.Concat(c.Affinity, affinity), slices.Concat(antiAffinity, c.AntiAffinity)
			made[pod.Constraints] = &c
		}
		pod.Labels, pod.Constraints = maps.Clone(pod.Labels), made[pod.Constraints]
		pod.Labels[jobLabel] = name
		return pod
	}
}
