package write

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/snapshot"
)

// A Reservation is a kube.Reservation, which says what the fields mean.
type Reservation struct {
	Claim      string
	UID        types.UID
	Allocation *resourcev1.AllocationResult
	Pods       []resourcev1.ResourceClaimConsumerReference
}

// Reservations returns one for each claim that the pods of a plan use, in order of name. It passes
// over what the plan gives to pods that it does not bind.
func Reservations(c *convert.Catalog, snap *snapshot.Snapshot, plan snapshot.Plan) (all []Reservation, err error) {
	namespace, byClaim, placed := plan.Group.Namespace, map[string]*Reservation{}, map[string]types.UID{}
	for _, b := range plan.Bindings {
		placed[b.Pod] = types.UID(b.PodUID)
	}
	for queue := []*snapshot.PodGroup{plan.Group}; len(queue) > 0; queue = append(queue[1:], queue[0].Subgroups...) {
		for pod := range queue[0].Members() {
			uid, isPlaced := placed[pod.Name]
			consumer := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: uid}
			for _, entry := range pod.Claims {
				claim := snap.ClaimOf(namespace, queue[0], pod.Name, entry).Claim
				if !isPlaced || claim == nil {
					continue
				}
				if byClaim[claim.Name] == nil {
					byClaim[claim.Name] = &Reservation{Claim: claim.Name, UID: types.UID(claim.UID)}
				}
				// A pod may name one claim in several entries.
				byClaim[claim.Name].Pods = slices.Compact(append(byClaim[claim.Name].Pods, consumer))
			}
		}
	}
	entries := map[entryID]entry{}
	collectEntries(entries, plan.Group)
	plan.Claims = slices.DeleteFunc(slices.Clone(plan.Claims), func(b snapshot.ClaimBinding) bool {
		_, isPlaced := placed[b.Pod]
		return !isPlaced && byClaim[entries[idOf(b)].Claim] == nil
	})
	allocations, err := Allocations(c, plan)
	if err != nil {
		return nil, err
	}
	for i, allocation := range allocations {
		if byClaim[allocation.Claim] == nil {
			return nil, &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: fmt.Sprintf("pod %q", namespace+"/"+plan.Claims[i].Pod),
				Detail: "needs a ResourceClaim to be made for its extended resources",
			}
		}
		byClaim[allocation.Claim].Allocation = &allocations[i].Result
	}
	for _, name := range slices.Sorted(maps.Keys(byClaim)) {
		all = append(all, *byClaim[name])
	}
	return all, nil
}
