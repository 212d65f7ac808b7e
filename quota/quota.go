package quota

import (
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/admit"
	"github.com/muster/muster/snapshot"
)

// An Admission says whether quota alone lets a group start.
type Admission struct {
	// Groups are alternatives: the group once for each combination of flavors in which its quorum has quota, in
	// the order of its queue. Each is a copy whose pods select the nodes of those flavors and are
	// charged to them, or the group itself if that would change nothing. It is empty if quota
	// keeps the group out.
	Groups []*snapshot.PodGroup
	// Explanation says why, if it does.
	Explanation gang.Explanation
}

// Admit says whether a group's queue and caps have enough available for its quorum, without
// evicting anybody. It reads no node, so it suits a caller that is about to add some. A group
// that has neither, or has no pod to place, is admitted as it is. The error is for a group
// that cannot be judged.
func Admit(snap *snapshot.Snapshot, group *snapshot.PodGroup) (Admission, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return Admission{}, err
	}
	groups, why, err := admit.Screen(snap, prepared)
	return Admission{groups, why}, err
}
