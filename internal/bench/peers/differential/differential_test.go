package differential

import (
	"cmp"
	"flag"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/upstream"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Int("seeds", 1000, "how many cases of each family each test tries")

// For one pod, the two agree on each node, and on the devices that muster chooses.
func TestPod(t *testing.T) {
	each(t, family.onePod, func(t *testing.T, c *trial, seen tally) {
		t.Helper()
		cluster, pending := c.stored(t)
		theirs, ours := start(t, cluster), load(t, c)
		for _, node := range cluster.Nodes {
			status := theirs.Filter(t.Context(), pending.Pods[0], node.Name)
			result, err := ours.schedule(t, onlyNode(node.Name))
			d := difference{trial: c, node: node.Name, result: result, err: err}
			switch {
			case status.IsSuccess() && d.placed():
				seen[accepted]++
				d.refusal = newReplay(t, theirs, cluster, pending, ours.cluster, result.Plan).accepts(result.Plan.Bindings[0])
				if d.refusal == nil {
					continue
				}
			case !status.IsSuccess() && !d.placed():
				seen["both reject: "+cmp.Or(status.Plugin(), "by name")]++
				continue
			case len(result.Plan.Volumes) > 1 && status.Plugin() == "VolumeBinding":
				// Upstream never takes back its choice for one claim to serve the next.
				d.refusal = newReplay(t, theirs, cluster, pending, ours.cluster, result.Plan).accepts(result.Plan.Bindings[0])
				if d.refusal == nil {
					seen["muster matches more"]++
					continue
				}
			default:
				d.refusal = status.AsError()
			}
			seen.excuse(t, d)
		}
	})
}

// muster places as many pods of a gang as kube-scheduler does, and kube-scheduler's
// filters accept its bindings in order.
func TestGang(t *testing.T) {
	each(t, family.oneGang, func(t *testing.T, c *trial, seen tally) {
		t.Helper()
		cluster, pending := c.stored(t)
		theirs, ours := start(t, cluster), load(t, c)
		attempt, failure := theirs.Try(t.Context(), pending)
		result, err := ours.schedule(t, nil)
		d := difference{trial: c, result: result, err: err}
		switch placed := len(result.Plan.Bindings); {
		case placed < attempt.Bound:
			seen.excuse(t, d)
		case placed == 0:
			seen["both reject"]++
		case placed == attempt.Bound:
			seen[accepted]++
		case failure != nil:
			seen["kube-scheduler fails"]++
		default:
			seen["muster places more"]++
		}
		if d.placed() {
			d.refusal = newReplay(t, theirs, cluster, pending, ours.cluster, result.Plan).run()
			if d.refusal != nil {
				seen.excuse(t, d)
			}
		}
	})
}

// A tally counts outcomes, to show that the cases are neither all easy nor all hopeless.
type tally map[string]int

const (
	accepted = "both accept"
	excused  = "known differences"
)

func each(t *testing.T, generate func(family, uint64) *trial, check func(*testing.T, *trial, tally)) {
	t.Helper()
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			// Lists select another implementation of the allocator than the default.
			require.NoError(t, upstream.Configure(map[string]bool{
				"TaintTolerationComparisonOperators": true, "DRAWorkloadResourceClaims": true,
				"DRAFractionalCapacityRange": true, "DRAListTypeAttributes": f.lists,
			}))
			seen, ran := tally{}, 0
			for seed := range *seeds {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					ran++
					c := generate(f, uint64(seed))
					t.Cleanup(func() {
						if t.Failed() {
							c.save(t)
						}
					})
					check(t, c, seen)
				})
			}
			for _, outcome := range slices.Sorted(maps.Keys(seen)) {
				t.Logf("%6d %s", seen[outcome], outcome)
			}
			if ran >= 100 {
				assert.Greater(t, seen[accepted], ran/10)
				assert.Less(t, seen[excused], seen[accepted]/4)
			}
		})
	}
}

func start(t *testing.T, cluster object.Cluster) *upstream.Scheduler {
	t.Helper()
	scheduler, err := upstream.New(t.Context(), cluster)
	require.NoError(t, err)
	return scheduler
}

// A loaded trial is one in muster's terms.
type loaded struct {
	cluster *kube.Cluster
	group   *kube.Group
}

func load(t *testing.T, c *trial) loaded {
	t.Helper()
	cluster, err := kube.Load(c.objects()...)
	require.NoError(t, err)
	i := slices.IndexFunc(cluster.Pending, func(g *kube.Group) bool { return g.Name == subject })
	require.GreaterOrEqual(t, i, 0)
	return loaded{cluster, cluster.Pending[i]}
}

func (l loaded) schedule(t *testing.T, filter gang.Filter) (muster.Result, error) {
	t.Helper()
	if l.group.Err != nil {
		return muster.Result{}, l.group.Err
	}
	scheduler := muster.New(muster.Options{NoPreempt: true, Gang: gang.Options{Filter: filter}})
	result, err := scheduler.Schedule(t.Context(), l.cluster.Snapshot, l.group.PodGroup)
	require.NotEqual(t, muster.Undecided, result.Verdict)
	require.NoError(t, muster.Verify(l.cluster.Snapshot, result.Plan))
	return result, err
}

type onlyNode string

func (n onlyNode) Allows(_ *snapshot.Pod, node *snapshot.Node) bool { return node.Name == string(n) }
func (onlyNode) Labels() []string                                   { return nil }
