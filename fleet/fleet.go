// Package fleet places groups on several clusters, each group whole in one.
//
// A [Fleet] chooses a cluster for a group, divides the replicas of a workload among
// clusters, and places again what a failed cluster ran. Whether a group fits is for each
// cluster's own scheduler to say, so a plan is as valid, and a refusal as proved, as
// theirs. As there, nothing is written: the caller applies each plan to its cluster.
//
// A group that has members in a cluster, bound or nominated, stays in that cluster. To
// move it, release them first.
//
// Several groups are placed one after another, each on what those before it leave. A
// refusal is proved for that state, and not for every way to arrange them all.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// A Scheduler decides for one cluster. [muster.Scheduler] is one, and so is a set of profiles.
type Scheduler interface {
	SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (muster.Result, error)
}

// A SchedulerFunc is a function that is a [Scheduler].
type SchedulerFunc func(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (muster.Result, error)

// SchedulePrepared calls f.
func (f SchedulerFunc) SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (muster.Result, error) {
	return f(ctx, snap, group)
}

// A Cluster is one member of a fleet.
type Cluster struct {
	Name string
	// Snapshot is read afresh by each call, and must not be written during one.
	Snapshot *snapshot.Snapshot
	// Scheduler is the default one if it is nil.
	Scheduler Scheduler
}

// A Fleet is the clusters that are up. It is safe for concurrent use, and cheap to
// make again when one comes or goes. The zero value has none.
type Fleet struct {
	clusters []Cluster // in order of name
	scorers  []Scorer
}

// New returns a fleet whose clusters are ranked by the first scorer that tells them
// apart, and then by name. An error is a [*snapshot.Error].
func New(clusters []Cluster, scorers ...Scorer) (*Fleet, error) {
	if i := slices.Index(scorers, nil); i >= 0 {
		return nil, invalid("fleet", fmt.Sprintf("scorers[%d]", i), "is nil")
	}
	f, standard := &Fleet{slices.Clone(clusters), slices.Clone(scorers)}, muster.New(muster.Options{})
	slices.SortFunc(f.clusters, func(a, b Cluster) int { return strings.Compare(a.Name, b.Name) })
	for i, c := range f.clusters {
		switch object := fmt.Sprintf("cluster %q", c.Name); {
		case c.Name == "" || i > 0 && c.Name == f.clusters[i-1].Name:
			return nil, invalid(object, "Name", "is empty or is used twice")
		case c.Snapshot == nil:
			return nil, invalid(object, "Snapshot", "is nil")
		case c.Scheduler == nil:
			f.clusters[i].Scheduler = standard
		}
	}
	return f, nil
}

// A Placement is the decision for one group.
type Placement struct {
	Group *snapshot.PodGroup
	// Cluster is the one that the plan is for. It is empty unless the verdict is Scheduled.
	Cluster string
	// Result is that cluster's. If there is none, it has only a verdict and a sentence,
	// and is Unschedulable only if every cluster that the group may use proved that.
	Result muster.Result
	// Refusals are the results, by name, of the clusters that were asked and said no.
	Refusals map[string]muster.Result
	// Err is set only by [Fleet.Recover], for a group that cannot be judged.
	Err error
}

// Choose finds the cluster for a group. It takes one where the group starts at once over
// one where it must evict or wait, then the one that takes most pods, then the one with
// the fewest victims, and then the one that ranks highest. It asks the clusters in order
// of rank, and stops at one that takes all pods at once.
//
// Errors are as for [muster.Scheduler.Schedule].
func (f *Fleet) Choose(ctx context.Context, group *snapshot.PodGroup) (Placement, error) {
	prepared, err := gang.Prepare(group)
	if err != nil {
		return Placement{}, err
	}
	candidates, err := f.homeOf(group)
	if err == nil && candidates == nil {
		candidates, err = f.ranked(group)
	}
	if err != nil {
		return Placement{}, err
	}
	return choose(ctx, candidates, prepared)
}

func choose(ctx context.Context, candidates []Cluster, group *gang.Prepared) (Placement, error) {
	p, listed := Placement{Group: group.Group(), Refusals: map[string]muster.Result{}}, 0
	for range pods(p.Group) {
		listed++
	}
	interrupted := false
	for _, c := range candidates {
		result, err := c.Scheduler.SchedulePrepared(ctx, c.Snapshot, group)
		if err != nil {
			return Placement{}, fmt.Errorf("cluster %q: %w", c.Name, err)
		}
		interrupted = interrupted || result.Interrupted
		if result.Verdict != muster.Scheduled {
			p.Refusals[c.Name] = result
		} else if p.Cluster == "" || better(result.Plan, p.Result.Plan) {
			p.Cluster, p.Result = c.Name, result
			if len(result.Plan.WaitFor) == 0 && len(result.Plan.Bindings) == listed {
				break
			}
		}
	}
	if p.Cluster == "" {
		p.Result = refusal(candidates, p.Refusals)
	}
	p.Result.Interrupted = interrupted
	return p, nil
}

func better(a, b snapshot.Plan) bool {
	return cmp.Or(
		min(len(a.WaitFor), 1)-min(len(b.WaitFor), 1),
		len(b.Bindings)-len(a.Bindings),
		len(a.Victims)-len(b.Victims),
	) < 0
}

// refusal sums up those of all the candidates, and claims no more than the weakest.
func refusal(candidates []Cluster, refusals map[string]muster.Result) (sum muster.Result) {
	sum.Verdict, sum.Explanation.Message = muster.Unschedulable, "no cluster takes the group"
	for _, c := range candidates {
		r := refusals[c.Name]
		if r.Verdict != muster.Unschedulable && sum.Verdict != muster.Undecided {
			sum.Verdict = r.Verdict
		}
		sum.Explanation.Message += fmt.Sprintf("; in %s, %v", c.Name, r.Explanation)
	}
	return sum
}

// homeOf returns the one cluster that has members of a valid group, or nil.
func (f *Fleet) homeOf(group *snapshot.PodGroup) (home []Cluster, err error) {
	for _, c := range f.clusters {
		if hasMembers(c.Snapshot, group.Namespace, group) {
			home = append(home, c)
		}
	}
	if len(home) > 1 {
		return nil, invalid(fmt.Sprintf("group %q", group.Name), "", "has members in both %q and %q", home[0].Name, home[1].Name)
	}
	return home, nil
}

func hasMembers(snap *snapshot.Snapshot, namespace string, g *snapshot.PodGroup) bool {
	for range snap.Members(namespace, g.Name) {
		return true
	}
	for pod := range g.Members() {
		if known, ok := snap.Pod(namespace, pod.Name); ok && (known.Node != "" || known.NominatedNode != "") {
			return true
		}
	}
	return slices.ContainsFunc(g.Subgroups, func(sub *snapshot.PodGroup) bool { return hasMembers(snap, namespace, sub) })
}

// pods yields all that the tree of a valid group lists.
func pods(g *snapshot.PodGroup) iter.Seq[snapshot.Pod] {
	return func(yield func(snapshot.Pod) bool) {
		for todo := []*snapshot.PodGroup{g}; len(todo) > 0; todo = append(todo[1:], todo[0].Subgroups...) {
			for pod := range todo[0].Members() {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// fork returns a fleet whose snapshots may be written.
func (f *Fleet) fork() *Fleet {
	fork := &Fleet{slices.Clone(f.clusters), f.scorers}
	for i, c := range fork.clusters {
		fork.clusters[i].Snapshot = c.Snapshot.Fork()
	}
	return fork
}

// assume applies a placement, if it has a cluster, to a fork.
func (f *Fleet) assume(p Placement) error {
	if c, ok := f.cluster(p.Cluster); ok {
		return c.Snapshot.Apply(p.Result.Plan)
	}
	return nil
}

func (f *Fleet) cluster(name string) (Cluster, bool) {
	i, ok := slices.BinarySearchFunc(f.clusters, name, func(c Cluster, name string) int { return strings.Compare(c.Name, name) })
	if !ok {
		return Cluster{}, false
	}
	return f.clusters[i], true
}

func invalid(object, field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Field: field, Detail: fmt.Sprintf(format, args...)}
}
