package preempt

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

// movable reports whether a unit would fit on the nodes that it is not on now.
func (p *Preemptor) movable(ctx context.Context, snap *snapshot.Snapshot, unit []*snapshot.Pod) bool {
	fork := snap.Fork()
	for _, pod := range unit {
		fork.Release(pod.Namespace, pod.Name)
		fork.RemoveNode(pod.Node)
	}
	_, ok := p.placeAgain(ctx, fork, unit)
	return ok
}

// moves places the victims again, the highest priority first, on the cluster as it
// will be once the plan is carried out.
func (p *Preemptor) moves(ctx context.Context, snap *snapshot.Snapshot, o *room.Outcome) map[*snapshot.Pod]string {
	fork := snap.Fork()
	for _, e := range o.Plan.WaitFor {
		fork.Release(e.Namespace, e.Pod)
	}
	if fork.Apply(o.Plan) != nil {
		return nil
	}
	moves := map[*snapshot.Pod]string{}
	byPriority := func(a, b room.Unit) int { return cmp.Compare(b.Rank, a.Rank) }
	for _, u := range slices.SortedStableFunc(slices.Values(o.Victims), byPriority) {
		plan, ok := p.placeAgain(ctx, fork, u.Pods)
		if !ok || fork.Apply(plan) != nil {
			continue
		}
		for _, pod := range u.Pods {
			moved, _ := fork.Pod(pod.Namespace, pod.Name)
			moves[pod] = moved.Node
		}
	}
	return moves
}

// placeAgain plans a unit as a new gang. One that cannot be judged, as with a
// constraint that is not supported, is not known to fit.
func (p *Preemptor) placeAgain(ctx context.Context, snap *snapshot.Snapshot, unit []*snapshot.Pod) (snapshot.Plan, bool) {
	group := &snapshot.PodGroup{Namespace: unit[0].Namespace, MinCount: len(unit), Priority: unit[0].Priority}
	for _, pod := range unit {
		pending := *pod
		pending.Node, pending.NominatedNode, pending.Group = "", "", ""
		group.Pods = append(group.Pods, pending)
	}
	prepared, err := gang.Prepare(group)
	if err != nil {
		return snapshot.Plan{}, false
	}
	result, err := p.solver.Solve(ctx, snap, prepared)
	return result.Plan, err == nil && result.Verdict == gang.Scheduled
}
