package group

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/snapshot"
)

// raiseFloor raises a floor, which may be nil, to the minResources that still bear on d and the
// groups below it. An amount that every quorum requests is left out: a placement proves that the
// cluster has it, and may evict pods to get it. A group that runs has been admitted already.
func (d *Declaration) raiseFloor(floor snapshot.Resources) snapshot.Resources {
	for _, child := range d.children {
		floor = child.raiseFloor(floor)
	}
	quorum := max(d.MinCount, 1)
	if len(d.MinResources) == 0 || len(d.members) < quorum || d.hasQuorum() {
		return floor
	}
	for name, quantity := range d.MinResources {
		amount := quantity.ScaledValue(convert.Unit(name))
		if isQuotaName(name) || d.quorumRequests(quorum, name, amount) {
			continue
		}
		if floor == nil {
			floor = snapshot.Resources{}
		}
		floor[string(name)] = max(floor[string(name)], amount)
	}
	return floor
}

// isQuotaName reports whether a name is that of a ResourceQuota, under which Volcano repeats
// the amounts.
func isQuotaName(name corev1.ResourceName) bool {
	return slices.ContainsFunc([]string{"count/", "requests.", "limits."}, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}

// quorumRequests reports whether even the lightest quorum of members requests an amount.
func (d *Declaration) quorumRequests(quorum int, name corev1.ResourceName, amount int64) bool {
	requests := make([]int64, len(d.members))
	for i, m := range d.members {
		requests[i] = m.Requests[string(name)]
		if name == corev1.ResourcePods {
			requests[i] = 1
		}
	}
	slices.Sort(requests)
	for _, request := range requests[:quorum] {
		amount -= min(amount, request)
	}
	return amount == 0
}
