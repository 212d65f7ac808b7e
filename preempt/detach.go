package preempt

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/storage"
	"github.com/muster/muster/snapshot"
)

// awaitedDetach returns an attachment that no pod uses, on a node to which one of a plan's pods is
// nominated already, or nil. A volume is detached some time after its last pod has gone, and a group
// that evicted that pod must not evict another meanwhile.
func awaitedDetach(snap *snapshot.Snapshot, plan snapshot.Plan) *snapshot.Attachment {
	store, volumes := ledger.Read(snap), storage.Of(snap)
	for i := 0; !volumes.Attachments.Empty() && i < len(plan.Bindings); i++ {
		pod, known := snap.Pod(plan.Group.Namespace, plan.Bindings[i].Pod)
		if !known {
			continue
		}
		slot, present := store.Slot(pod.NominatedNode)
		if !present {
			continue
		}
		own := slices.Collect(pod.Attaches())
		for _, id := range own {
			for a := range volumes.AttachedTo.Under(pod.NominatedNode, id.Driver) {
				users := slices.Collect(store.TaggedOn(ledger.VolumeTag(a.Driver, a.Handle), slot))
				if len(users) == 0 && !slices.Contains(own, a.VolumeID) {
					return a
				}
			}
		}
	}
	return nil
}
