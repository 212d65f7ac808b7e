package move_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/move"
	"github.com/muster/muster/snapshot"
)

// nodesOf returns nodes n0, n1, … of 8 GPUs, two to a rack.
func nodesOf(count int) (nodes []snapshot.Node) {
	for i := range count {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, snapshot.Node{
			Name: name, Labels: map[string]string{"host": name, "rack": fmt.Sprint("r", i/2)}, Allocatable: snapshot.Resources{"gpu": 8, snapshot.Pods: 110},
		})
	}
	return nodes
}

func podOn(node, name string, gpus int64) snapshot.Pod {
	return snapshot.Pod{Name: name, Node: node, Labels: map[string]string{"app": "a"}, Requests: snapshot.Resources{"gpu": gpus}}
}

func clusterOf(t *testing.T, nodes []snapshot.Node, pods ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	return snap
}

func wholeNodes(count int) *snapshot.PodGroup {
	return &snapshot.PodGroup{Name: "train", MinCount: count, Replicas: []snapshot.Replicas{{Count: count, Template: snapshot.Pod{Name: "w", Requests: snapshot.Resources{"gpu": 8}}}}}
}

// drained applies a drain that must succeed, and returns its result.
func drained(t *testing.T, snap *snapshot.Snapshot, options move.Options, nodes ...string) move.Result {
	t.Helper()
	result, err := move.Drain(context.Background(), snap, nodes, options)
	require.NoError(t, err)
	require.Equal(t, gang.Scheduled, result.Verdict, result.Refusal.Message)
	require.NoError(t, result.Plan.Apply(snap))
	return result
}

func refusalOf(t *testing.T, snap *snapshot.Snapshot, nodes ...string) move.Refusal {
	t.Helper()
	result, err := move.Drain(context.Background(), snap, nodes, move.Options{})
	require.NoError(t, err)
	require.Equal(t, gang.Unschedulable, result.Verdict, result.Refusal.Message)
	require.Zero(t, result.Plan)
	return result.Refusal
}

func podOf(t *testing.T, snap *snapshot.Snapshot, name string) *snapshot.Pod {
	t.Helper()
	pod, ok := snap.Pod("", name)
	require.True(t, ok, name)
	return pod
}

// manyNodes is too many for the integer program.
const manyNodes = 80

// packed fills every node from the given one on with a pod that stays.
func packed(first int) (pods []snapshot.Pod) {
	for i := first; i < manyNodes; i++ {
		pod := podOn(fmt.Sprint("n", i), fmt.Sprint("full-", i), 8)
		pod.NeverEvicted = true
		pods = append(pods, pod)
	}
	return pods
}

func TestAPodThatDoesNotFitDisplacesOthersInALargeCluster(t *testing.T) {
	snap := clusterOf(t, nodesOf(manyNodes), append(packed(3), podOn("n0", "big", 6), podOn("n1", "small", 3), podOn("n2", "other", 5))...)
	result := drained(t, snap, move.Options{}, "n0")
	assert.Equal(t, move.Cost{Moves: 2}, result.Cost)
	assert.Equal(t, "n1", podOf(t, snap, "big").Node)
	assert.Equal(t, "n2", podOf(t, snap, "small").Node)
}

func TestRoomIsMadeWithoutThePodsThatFindNoPlaceInALargeCluster(t *testing.T) {
	snap := clusterOf(t, nodesOf(manyNodes), append(packed(3), podOn("n0", "big", 6), podOn("n1", "a", 2), podOn("n1", "b", 2), podOn("n2", "c", 3), podOn("n2", "d", 2), podOn("n2", "e", 1))...)
	result, err := move.MakeRoom(context.Background(), snap, wholeNodes(1), move.Options{})
	require.NoError(t, err)
	assert.Equal(t, move.Cost{Moves: 2}, result.Cost)
	require.NoError(t, result.Plan.Apply(snap))
	assert.Equal(t, "n1", podOf(t, snap, "w-0").Node)
}

func TestAGangChangesItsDomainInALargeCluster(t *testing.T) {
	inOneRack := snapshot.Topology{Required: "rack"}
	inPairs := snapshot.Topology{Segments: []snapshot.Segment{{Key: "rack", Size: 2}}}
	for name, c := range map[string]struct {
		topology       snapshot.Topology
		members, moves int
	}{"a group": {inOneRack, 2, 2}, "one segment of two": {inPairs, 4, 2}} {
		t.Run(name, func(t *testing.T) {
			pods := packed(6)
			for rank := range c.members {
				pod := podOn(fmt.Sprint("n", rank), fmt.Sprint("train-", rank), 8)
				pod.Group, pod.GroupMinCount, pod.Rank = "train", c.members, &rank
				pods = append(pods, pod)
			}
			snap := clusterOf(t, nodesOf(manyNodes), pods...)
			options := move.Options{Running: []*snapshot.PodGroup{{Name: "train", MinCount: c.members, Topology: c.topology}}}
			assert.Equal(t, move.Cost{Moves: c.moves}, drained(t, snap, options, "n0").Cost)
			assert.NotEqual(t, "n1", podOf(t, snap, "train-1").Node)
		})
	}
}

func TestRefusalsAreProvedInALargeCluster(t *testing.T) {
	short := clusterOf(t, nodesOf(manyNodes), append(packed(2), podOn("n0", "p", 6), podOn("n1", "q", 3))...)
	assert.Equal(t, "p", refusalOf(t, short, "n0").Pod)

	local := podOn("n0", "p", 1)
	local.Constraints = &snapshot.Constraints{VolumeAffinity: []snapshot.NodeTerms{{{Labels: snapshot.MatchLabels(map[string]string{"host": "n0"})}}}}
	refusal := refusalOf(t, clusterOf(t, nodesOf(manyNodes), local), "n0")
	assert.Equal(t, "p", refusal.Pod)
	assert.Contains(t, refusal.Message, "volume")

	// The GPUs are there in all, and only the integer program could show that no node has enough.
	tight := clusterOf(t, nodesOf(manyNodes), append(packed(3), podOn("n0", "p", 5), podOn("n1", "q", 5), podOn("n2", "r", 5))...)
	result, err := move.Drain(context.Background(), tight, []string{"n0"}, move.Options{})
	require.NoError(t, err)
	assert.Equal(t, gang.Undecided, result.Verdict)
	assert.Equal(t, "p", result.Refusal.Pod)
}

func TestWhatStays(t *testing.T) {
	for reason, change := range map[string]func(*snapshot.Pod){
		"never evicted":          func(p *snapshot.Pod) { p.NeverEvicted = true },
		"group are not known":    func(p *snapshot.Pod) { p.Group = "g" },
		`"odd" is not supported`: func(p *snapshot.Pod) { p.Constraints = &snapshot.Constraints{Unsupported: []string{"odd"}} },
	} {
		pod := podOn("n0", "p", 1)
		change(&pod)
		refusal := refusalOf(t, clusterOf(t, nodesOf(2), pod), "n0")
		assert.Equal(t, "p", refusal.Pod)
		assert.Contains(t, refusal.Message, reason)
	}

	agent, leaving, service := podOn("n0", "agent", 1), podOn("n0", "leaving", 1), podOn("n0", "service", 1)
	agent.Permanent, agent.NeverEvicted, leaving.Terminating, service.Permanent = true, true, true, true
	service.Constraints = &snapshot.Constraints{Unsupported: []string{"odd"}, Tolerations: []snapshot.Toleration{{Operator: snapshot.Exists}}}
	snap := clusterOf(t, nodesOf(2), agent, leaving, service)
	result := drained(t, snap, move.Options{Gang: gang.Options{Enforced: []string{"odd"}}}, "n0", "n0")
	assert.Equal(t, []move.Move{{Eviction: snapshot.Eviction{Pod: "service", Node: "n0"}, To: "n1"}}, result.Plan.Waves[0].Moves)
	node, _ := snap.Node("n0")
	assert.True(t, node.Unschedulable)
	assert.Equal(t, int64(110), node.Allocatable[snapshot.Pods])
}

func TestAMovedPodKeepsItsFlavorAndItsCharge(t *testing.T) {
	pod := podOn("n0", "p", 4)
	pod.UID, pod.Started, pod.Charge = "old", time.Unix(1, 0), &snapshot.Charge{Queue: "q", Flavors: map[string]string{"gpu": "fast"}}
	nodes := nodesOf(3)
	nodes[0].Labels["speed"], nodes[2].Labels["speed"] = "fast", "fast"
	snap := clusterOf(t, nodes, pod, podOn("n1", "fuller", 4))
	require.NoError(t, snap.SetFlavor(snapshot.Flavor{Name: "fast", NodeLabels: map[string]string{"speed": "fast"}}))
	// The queue is overdrawn, which would keep a new pod out.
	require.NoError(t, snap.SetQueue(snapshot.Queue{Name: "q", Flavors: []snapshot.FlavorQuota{{Flavor: "fast", Resources: map[string]snapshot.Quota{"gpu": {Nominal: 1}}}}}))
	drained(t, snap, move.Options{}, "n0")
	pod.UID, pod.Started, pod.Node = "", time.Time{}, "n2"
	assert.Equal(t, pod, *podOf(t, snap, "p"))
}

func TestAMovedPodGetsDevicesAgain(t *testing.T) {
	spec := &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{{Name: "nic"}}}
	for name, refs := range map[string][]snapshot.ClaimRef{"listed": {{Name: "nic", Claim: "c"}}, "for an extended resource": nil} {
		t.Run(name, func(t *testing.T) {
			pod := podOn("n0", "p", 1)
			pod.Claims = refs
			snap := clusterOf(t, nodesOf(3), pod, podOn("n1", "fuller", 4))
			for _, node := range []string{"n0", "n2"} {
				require.NoError(t, snap.SetSlice(snapshot.Slice{Name: node, Driver: "d", Pool: node, Reach: snapshot.Reach{Node: node}, Devices: []snapshot.Device{{Name: "nic"}}}))
			}
			held := []snapshot.AllocatedDevice{{Request: "nic", DeviceID: snapshot.DeviceID{Driver: "d", Pool: "n0", Device: "nic"}}}
			require.NoError(t, snap.SetClaim(snapshot.Claim{Name: "c", Spec: spec, Pods: []string{"p"}, Allocation: &snapshot.Allocation{Devices: held}}))
			drained(t, snap, move.Options{}, "n0")
			claim, _ := snap.Claim("", "c")
			assert.Equal(t, "n2", podOf(t, snap, "p").Node)
			assert.Equal(t, "n2", claim.Allocation.Devices[0].Pool)
		})
	}
}

func TestASubgroupMovesWithinTheDomainOfItsTree(t *testing.T) {
	tree := &snapshot.PodGroup{Name: "root", MinCount: 2, Topology: snapshot.Topology{Required: "rack"}, Subgroups: []*snapshot.PodGroup{{Name: "a", MinCount: 1}, {Name: "b", MinCount: 1}}}
	a, b := podOn("n2", "a-0", 4), podOn("n3", "b-0", 1)
	a.Group, a.GroupMinCount, b.Group, b.GroupMinCount = "a", 1, "b", 1
	snap := clusterOf(t, nodesOf(4), a, b, podOn("n0", "fuller", 4))
	assert.Equal(t, move.Cost{Moves: 1}, drained(t, snap, move.Options{Running: []*snapshot.PodGroup{tree}}, "n2").Cost)
	a.Node = "n3"
	assert.Equal(t, a, *podOf(t, snap, "a-0"))
}

func TestWavesEachHaveTheBudget(t *testing.T) {
	snap := clusterOf(t, nodesOf(2), podOn("n0", "p", 1), podOn("n0", "q", 1), podOn("n0", "r", 1))
	budget := snapshot.DisruptionBudget{Name: "b", Allowed: 2}
	require.NoError(t, snap.SetDisruptionBudget(budget))
	assert.Equal(t, "b", refusalOf(t, snap, "n0").Budget)

	result, err := move.DrainInWaves(context.Background(), snap, []string{"n0"}, move.Options{})
	require.NoError(t, err)
	require.Len(t, result.Plan.Waves, 2)
	assert.True(t, result.Least)
	after := snap.Fork()
	require.NoError(t, result.Plan.Apply(after))
	assert.Equal(t, 1, slices.Collect(after.DisruptionBudgets(""))[0].Allowed)

	budget.Allowed = 0
	require.NoError(t, snap.SetDisruptionBudget(budget))
	result, err = move.DrainInWaves(context.Background(), snap, []string{"n0"}, move.Options{})
	require.NoError(t, err)
	assert.Equal(t, gang.Unschedulable, result.Verdict)
	assert.Equal(t, "b", result.Refusal.Budget)
}

func TestShrinkKeepsTheNodesThatItMust(t *testing.T) {
	nominee := snapshot.Pod{Name: "nominee", NominatedNode: "n1"}
	agent := podOn("n3", "agent", 0)
	agent.Permanent, agent.NeverEvicted = true, true
	snap := clusterOf(t, nodesOf(5), nominee, agent)
	result, err := move.Shrink(context.Background(), snap, map[string]float64{"n0": 0.1, "n1": 0.2, "n2": 0, "n3": 5}, 0, move.Options{KeptNodes: []string{"n0"}})
	require.NoError(t, err)
	assert.Equal(t, move.Plan{Removed: []string{"n3"}}, result.Plan)
	assert.Equal(t, move.Cost{Price: 0.3}, result.Cost)
	assert.True(t, result.Least)
	require.NoError(t, result.Plan.Apply(snap))
	assert.Len(t, slices.Collect(snap.Nodes()), 4)
	assert.Len(t, slices.Collect(snap.Pods()), 1)
}

func TestShrinkMovesAPodOnAtNoCostInALargeCluster(t *testing.T) {
	var pods []snapshot.Pod
	prices := map[string]float64{}
	for _, node := range nodesOf(manyNodes) {
		pods, prices[node.Name] = append(pods, podOn(node.Name, "p-"+node.Name, 1)), 1
	}
	result, err := move.Shrink(context.Background(), clusterOf(t, nodesOf(manyNodes), pods...), prices, math.MaxInt, move.Options{})
	require.NoError(t, err)
	assert.Equal(t, move.Cost{Price: manyNodes / 8, Moves: manyNodes - manyNodes/8}, result.Cost)
	assert.InDelta(t, result.Cost.Price, result.LowerBound.Price, 0)
}

func TestAStalePlanIsRejectedWhole(t *testing.T) {
	unit := podOn("n0", "q", 1)
	unit.EvictedWith = "u"
	pod := podOn("n0", "p", 2)
	pod.UID = "1"
	snap := clusterOf(t, nodesOf(3), pod, unit)
	plan := drained(t, snap.Fork(), move.Options{}, "n0").Plan
	with := func(pod snapshot.Pod, change func(*snapshot.Pod)) func(*snapshot.Snapshot, *move.Plan) error {
		return func(s *snapshot.Snapshot, _ *move.Plan) error { change(&pod); return s.SetPod(pod) }
	}
	edit := func(change func(*move.Plan, *move.Wave)) func(*snapshot.Snapshot, *move.Plan) error {
		return func(_ *snapshot.Snapshot, p *move.Plan) error {
			p.Waves = []move.Wave{{Moves: slices.Clone(p.Waves[0].Moves), Placements: slices.Clone(p.Waves[0].Placements)}}
			change(p, &p.Waves[0])
			return nil
		}
	}
	for why, spoil := range map[string]func(*snapshot.Snapshot, *move.Plan) error{
		"no longer runs": with(pod, func(p *snapshot.Pod) { p.UID = "2" }),
		"never evicted":  with(pod, func(p *snapshot.Pod) { p.NeverEvicted = true }),
		"is not one that was evicted": with(pod, func(p *snapshot.Pod) {
			p.Constraints = &snapshot.Constraints{NodeSelector: map[string]string{"rack": "r1"}}
		}),
		"stays on the node":        with(pod, func(p *snapshot.Pod) { p.Name = "new" }),
		"cannot be bound":          with(podOn("n1", "new", 7), func(*snapshot.Pod) {}),
		`without the pod "fellow"`: with(unit, func(p *snapshot.Pod) { p.Name, p.Node = "fellow", "n2" }),
		"allows only 1 eviction": func(s *snapshot.Snapshot, _ *move.Plan) error {
			return s.SetDisruptionBudget(snapshot.DisruptionBudget{Name: "b", Allowed: 1})
		},
		"does not exist":             edit(func(p *move.Plan, _ *move.Wave) { p.Removed = []string{"gone"} }),
		"is to be empty, and takes":  edit(func(p *move.Plan, _ *move.Wave) { p.Removed = []string{"n1"} }),
		`pod "p": is listed twice`:   edit(func(_ *move.Plan, w *move.Wave) { w.Moves = append(w.Moves, w.Moves[0]) }),
		"is not bound to the node":   edit(func(_ *move.Plan, w *move.Wave) { w.Placements = w.Placements[1:] }),
		"is waited for":              edit(func(_ *move.Plan, w *move.Wave) { w.Placements[0].WaitFor = []snapshot.Eviction{{Pod: "x"}} }),
		"a higher priority than the": edit(func(p *move.Plan, _ *move.Wave) { p.Group.Group = &snapshot.PodGroup{Priority: -1} }),
	} {
		stale, spoilt := snap.Fork(), plan
		require.NoError(t, spoil(stale, &spoilt))
		before, err := snapshot.Record{Snapshot: stale}.Save()
		require.NoError(t, err)
		require.ErrorContains(t, spoilt.Verify(stale), why)
		require.ErrorIs(t, spoilt.Apply(stale), snapshot.ErrConflict, why)
		after, err := snapshot.Record{Snapshot: stale}.Save()
		require.NoError(t, err)
		assert.Equal(t, string(before), string(after), why)
	}
}

func TestBadInputIsAnError(t *testing.T) {
	ctx, snap := context.Background(), twoRacks()
	errorOf := func(_ move.Result, err error) error { return err }
	for why, err := range map[string]error{
		`node "x": does not exist`: errorOf(move.Drain(ctx, snap, []string{"x"}, move.Options{})),
		`node "y": does not exist`: errorOf(move.DrainInWaves(ctx, snap, []string{"y"}, move.Options{})),
		`node "z": does not exist`: errorOf(move.Shrink(ctx, snap, map[string]float64{"z": 1}, 1, move.Options{})),
		"negative, or no number":   errorOf(move.Shrink(ctx, snap, map[string]float64{"n0": math.NaN()}, 1, move.Options{})),
		"maxMoves: is negative":    errorOf(move.Shrink(ctx, snap, nil, -1, move.Options{})),
		"snapshot: is nil":         errorOf(move.Shrink(ctx, nil, nil, 1, move.Options{})),
		"group: is nil":            errorOf(move.MakeRoom(ctx, snap, nil, move.Options{})),
		"Running: has a group":     errorOf(move.MakeRoom(ctx, snap, wholeNodes(1), move.Options{Running: []*snapshot.PodGroup{nil}})),
		"is nil":                   move.Plan{}.Apply(nil),
	} {
		require.ErrorIs(t, err, snapshot.ErrInvalid, why)
		assert.ErrorContains(t, err, why)
	}
}

// searches returns one of each kind, all of which move pods in twoRacks.
func searches(snap *snapshot.Snapshot, options move.Options) []func(context.Context) (move.Result, error) {
	return []func(context.Context) (move.Result, error){
		func(ctx context.Context) (move.Result, error) {
			return move.MakeRoom(ctx, snap, wholeNodes(2), options)
		},
		func(ctx context.Context) (move.Result, error) { return move.Drain(ctx, snap, []string{"n0"}, options) },
		func(ctx context.Context) (move.Result, error) {
			return move.DrainInWaves(ctx, snap, []string{"n0"}, options)
		},
		func(ctx context.Context) (move.Result, error) {
			return move.Shrink(ctx, snap, map[string]float64{"n0": 1, "n1": 2, "n2": 3, "n3": 3}, 3, options)
		},
	}
}

// An endingContext reaches its deadline once it has been asked so many times.
type endingContext struct {
	context.Context
	asks *int
}

func (c endingContext) Err() error {
	if *c.asks--; *c.asks < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestADeadlineNeverGivesAWrongAnswer(t *testing.T) {
	snap := twoRacks()
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	for i, search := range searches(snap, move.Options{Gang: gang.Options{Parallelism: 1}}) {
		best, err := search(context.Background())
		require.NoError(t, err)
		for asks := range 20 {
			result, err := search(endingContext{context.Background(), &asks})
			require.NoError(t, err)
			require.NoError(t, result.Plan.Verify(snap))
			require.NotEqual(t, gang.Unschedulable, result.Verdict, i)
			require.False(t, less(best.Cost, result.LowerBound), i)
			require.True(t, result.Interrupted || result.Cost == best.Cost, i)
		}
		_, err = search(cancelled)
		assert.ErrorIs(t, err, context.Canceled, i)
	}
}

func TestThePlanDoesNotDependOnTheHistoryOfTheSnapshot(t *testing.T) {
	snap, random := twoRacks(), rand.New(rand.NewPCG(1, 1))
	nodes, pods := slices.Collect(snap.Nodes()), slices.Collect(snap.Pods())
	for range 5 {
		shuffled := new(snapshot.Snapshot)
		for _, i := range random.Perm(len(nodes)) {
			require.NoError(t, shuffled.SetPod(*pods[i]))
			require.NoError(t, shuffled.SetNode(*nodes[len(nodes)-1-i]))
		}
		for i, search := range searches(shuffled, move.Options{}) {
			want, err := searches(snap, move.Options{})[i](context.Background())
			require.NoError(t, err)
			got, err := search(context.Background())
			require.NoError(t, err)
			assert.Equal(t, want.Plan, got.Plan)
		}
	}
}
