package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/snapshot"
)

// Recover places again, as by [Fleet.Choose], each group whose cluster is not in the
// fleet: make one of those that are left, and pass it all that ran. It reads only the
// Group and Cluster of each, and so also retries the groups that had no cluster.
//
// It returns placements for those groups alone, the highest priority first and then by
// name. Apply them in that order. Each is for a copy of its group with every pod pending.
// The error is for a placement without a group, or is the context's.
func (f *Fleet) Recover(ctx context.Context, ran []Placement) ([]Placement, error) {
	var placements []Placement
	for i, p := range ran {
		if p.Group == nil {
			return nil, invalid("recovery", fmt.Sprintf("ran[%d].Group", i), "is nil")
		}
		if _, up := f.cluster(p.Cluster); !up {
			placements = append(placements, Placement{Group: p.Group, Err: p.Group.Validate()})
		}
	}
	slices.SortStableFunc(placements, func(a, b Placement) int {
		g, h := a.Group, b.Group
		return cmp.Or(cmp.Compare(h.Priority, g.Priority), strings.Compare(g.Namespace, h.Namespace), strings.Compare(nameOf(g), nameOf(h)))
	})
	f = f.fork()
	for i, lost := range placements {
		if lost.Err != nil {
			continue
		}
		p, err := f.Choose(ctx, pending(lost.Group))
		if err == nil {
			err = f.assume(p)
		}
		switch {
		case err == nil:
			placements[i] = p
		case ctx.Err() != nil:
			return nil, ctx.Err()
		default:
			placements[i].Err = err
		}
	}
	return placements, nil
}

// nameOf goes by the first pod of a group without a name.
func nameOf(g *snapshot.PodGroup) string {
	if g.Name == "" {
		for pod := range g.Members() {
			return pod.Name
		}
	}
	return g.Name
}

// pending returns a copy of a valid group without what tied it to its old cluster.
func pending(group *snapshot.PodGroup) *snapshot.PodGroup {
	g := *group
	g.Pods, g.Replicas, g.Subgroups, g.Conditions = slices.Clone(g.Pods), slices.Clone(g.Replicas), slices.Clone(g.Subgroups), nil
	reset := func(pod *snapshot.Pod) {
		pod.UID, pod.Node, pod.NominatedNode, pod.NominatedDevices, pod.Terminating = "", "", "", nil, false
		pod.Started, pod.Ends = time.Time{}, time.Time{}
	}
	for i := range g.Pods {
		reset(&g.Pods[i])
	}
	for i := range g.Replicas {
		reset(&g.Replicas[i].Template)
	}
	for i, sub := range g.Subgroups {
		g.Subgroups[i] = pending(sub)
	}
	return &g
}
