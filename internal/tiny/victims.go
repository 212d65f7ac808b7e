package tiny

import (
	"cmp"
	"slices"

	"github.com/muster/muster/snapshot"
)

// UnitOf returns a name that is equal for the pods which can only go together.
func UnitOf(snap *snapshot.Snapshot, pod *snapshot.Pod) string {
	if pod.EvictedBelow > 0 && running(snap, pod.EvictedWith) > pod.EvictedBelow {
		return pod.Name
	}
	return cmp.Or(pod.EvictedWith, pod.Name)
}

// VictimSets returns every union of some units that leaves of each gang nothing, or as many pods
// as it needs.
func VictimSets(snap *snapshot.Snapshot, units [][]*snapshot.Pod) [][]*snapshot.Pod {
	sets := [][]*snapshot.Pod{nil}
	for _, unit := range units {
		for _, set := range sets {
			sets = append(sets, slices.Concat(set, unit))
		}
	}
	return slices.DeleteFunc(sets, func(victims []*snapshot.Pod) bool {
		return slices.ContainsFunc(victims, func(pod *snapshot.Pod) bool {
			fellows := slices.DeleteFunc(slices.Clone(victims), func(other *snapshot.Pod) bool { return other.EvictedWith != pod.EvictedWith })
			left := running(snap, pod.EvictedWith) - len(fellows)
			return pod.EvictedWith != "" && left > 0 && (pod.EvictedBelow == 0 || left < pod.EvictedBelow)
		})
	})
}

func running(snap *snapshot.Snapshot, unit string) (pods int) {
	for pod := range snap.Pods() {
		if pod.EvictedWith == unit && !pod.Terminating {
			pods++
		}
	}
	return pods
}

// HasQuorum reports whether enough members of a group run.
func HasQuorum(snap *snapshot.Snapshot, g *snapshot.PodGroup) bool {
	running := len(slices.Collect(snap.Members("", g.Name)))
	for _, sub := range g.Subgroups {
		if HasQuorum(snap, sub) && !sub.Optional {
			running++
		}
	}
	return running >= max(g.MinCount, 1)
}
