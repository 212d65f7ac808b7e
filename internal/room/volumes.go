package room

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// volumeSteps is about what it takes to count the volumes of one pod.
const volumeSteps = 16

// volumesFit reports whether the volumes of n might allow a pattern once the occupants with the
// chosen indexes are gone. g must have Volumes.
func (g *group) volumesFit(n *node, pattern []int, gone func(int) bool) bool {
	var going []*snapshot.Pod
	for i := range n.occupants {
		if o := &n.occupants[i]; o.hasVolumes && gone(i) {
			going = append(going, o.Pods...)
		}
	}
	return g.Volumes.HoldsWithout(n.slot, pattern, func(pod *snapshot.Pod) bool { return slices.Contains(going, pod) })
}
