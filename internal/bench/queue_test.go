package bench_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench"
	"github.com/muster/muster/snapshot"
)

// The three things that a queue may know of the running pods. If all are permanent it can
// hold no room.
const (
	noHolds     = "none"
	endsUnknown = "ends-unknown"
	endsKnown   = "ends-known"
)

// A waitingRoom is a full cluster whose pods end over a day, and a queue of constant length.
type waitingRoom struct {
	tb       testing.TB
	holds    string
	distinct bool
	teams    *teams // nil unless the groups are in queues
	snap     *snapshot.Snapshot
	ending   []snapshot.Pod // in order of their Ends, which snap may not have
	now      time.Time

	queue          *muster.Queue
	length, pushed int
	turns, started int
}

func newWaitingRoom(tb testing.TB, nodeCount int, holds string) waitingRoom {
	tb.Helper()
	nodes, pods, _ := bench.Production{Nodes: nodeCount, Full: true, Seed: 1}.Objects()
	w, random := waitingRoom{tb: tb, holds: holds, now: time.Unix(2e9, 0)}, rand.New(rand.NewPCG(1, 0))
	var end time.Time
	for i := range pods {
		pod := &pods[i]
		if pod.Permanent {
			continue
		}
		if pod.EvictedWith == "" || pod.EvictedWith != pods[i-1].EvictedWith { // a gang's pods end together
			end = w.now.Add(time.Duration(random.Int64N(int64(24 * time.Hour))))
		}
		pod.Permanent, pod.Ends = holds == noHolds, end
		w.ending = append(w.ending, *pod)
		if holds != endsKnown {
			pod.Ends = time.Time{}
		}
	}
	slices.SortStableFunc(w.ending, func(a, b snapshot.Pod) int { return a.Ends.Compare(b.Ends) })
	var err error
	w.snap, err = snapshot.New(nodes, pods)
	require.NoError(tb, err)
	return w
}

// job returns a gang of one of 32 shapes, or of a shape of its own. None preempts.
func (w *waitingRoom) job(i int) muster.Entry {
	random := rand.New(rand.NewPCG(uint64(i), 4))
	name, gpus, size := fmt.Sprint("queued-", i), int64(1)<<random.IntN(4), 2<<random.IntN(4)
	g := &snapshot.PodGroup{Namespace: "backlog", Name: name, NeverPreempts: true, Topology: snapshot.Topology{Required: []string{"", bench.Rack}[random.IntN(2)]}}
	pod := snapshot.Pod{
		Name: name, Labels: map[string]string{"job": name}, Requests: bench.Requests(16*gpus, 160*gpus, gpus), Permanent: w.holds == noHolds,
		Constraints: &snapshot.Constraints{Tolerations: []snapshot.Toleration{{Key: bench.GPU, Operator: snapshot.Exists}}},
	}
	if w.distinct {
		size, g.Priority = 2+random.IntN(15), random.Int32N(1000)
		pod.Requests[snapshot.CPU] = gpus * (8000 + random.Int64N(12_000))
		pod.Requests[snapshot.Memory] = gpus*(60+random.Int64N(140))<<30 + int64(i)
	}
	g.MinCount, g.Replicas = size, []snapshot.Replicas{{Template: pod, Count: size}}
	w.teams.enrol(g, i)
	entry := muster.Entry{Group: g, Created: time.Unix(int64(i), 0)}
	if w.holds == endsKnown {
		entry.RunTime = time.Duration(1+random.IntN(24)) * time.Hour
	}
	return entry
}

func (w *waitingRoom) drain() {
	for {
		d, ok, err := w.queue.Next(context.Background(), w.snap, w.now)
		if !ok && err == nil {
			return
		}
		require.NoError(w.tb, err)
		require.NoError(w.tb, d.Err)
		w.turns++
		if d.Result.Verdict == muster.Scheduled {
			require.NoError(w.tb, w.snap.Apply(d.Result.Plan))
			w.started++
		}
		for _, e := range d.Result.Plan.Victims { // which stop at once, and do not come back
			w.snap.Release(e.Namespace, e.Pod)
		}
	}
}

// fill replaces the groups that have started.
func (w *waitingRoom) fill() {
	for w.queue.Len() < w.length {
		for ; w.queue.Len() < w.length; w.pushed++ {
			require.NoError(w.tb, w.queue.Push(w.job(w.pushed)))
		}
		w.drain()
	}
}

// endPods times the first ends of the day on a copy of w, each with all the turns, plans and
// holds that follow from it. The first turns of new groups are not timed.
func (w waitingRoom) endPods(length, ends int) (times []time.Duration, turns, started int) {
	w.snap, w.queue, w.length = w.snap.Fork(), muster.NewQueue(nil, muster.QueueOptions{}), length
	for _, pod := range w.ending[:ends] {
		w.fill()
		w.now, w.turns, w.started = pod.Ends, 0, 0
		start := time.Now()
		w.snap.Release(pod.Namespace, pod.Name)
		w.drain()
		times, turns, started = append(times, time.Since(start)), turns+w.turns, started+w.started
	}
	return times, turns, started
}

// BenchmarkQueue compares what a pod's end costs with 50 groups waiting and with 5,000.
func BenchmarkQueue(b *testing.B) {
	const ends = 3000
	for _, holds := range []string{noHolds, endsUnknown, endsKnown} {
		for _, shapes := range []string{"few", "distinct"} {
			b.Run(fmt.Sprintf("holds=%s/shapes=%s", holds, shapes), func(b *testing.B) {
				w := newWaitingRoom(b, 5000, holds)
				w.distinct = shapes == "distinct"
				for _, length := range []int{50, 5000} {
					var all []time.Duration
					var sum time.Duration
					for range b.N {
						times, turns, started := w.endPods(length, ends)
						all = append(all, times...)
						b.ReportMetric(float64(started), fmt.Sprint("starts@", length))
						b.ReportMetric(float64(turns-started), fmt.Sprint("refusals@", length))
					}
					for _, took := range all {
						sum += took
					}
					slices.Sort(all)
					b.ReportMetric(sum.Seconds()*1e6/float64(len(all)), fmt.Sprint("mean-µs@", length))
					b.ReportMetric(all[len(all)/2].Seconds()*1e6, fmt.Sprint("median-µs@", length))
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkFirstRefusal is all that a new queue does for a gang that does not fit: its turn,
// reading the cluster for its counts, and its hold.
func BenchmarkFirstRefusal(b *testing.B) {
	for _, holds := range []string{noHolds, endsUnknown, endsKnown} {
		b.Run("holds="+holds, func(b *testing.B) {
			w := newWaitingRoom(b, 5000, holds)
			b.ResetTimer()
			for i := range b.N {
				w.queue, w.length, w.pushed = muster.NewQueue(nil, muster.QueueOptions{}), 1, i
				w.fill()
			}
		})
	}
}

func TestALongQueueIsNotRetriedForEachPodThatEnds(t *testing.T) {
	for _, holds := range []string{noHolds, endsUnknown, endsKnown} {
		w := newWaitingRoom(t, 200, holds)
		w.distinct = true
		_, turns, started := w.endPods(500, 500)
		require.Positive(t, started, holds)
		require.Less(t, turns-started, 100, "refusals with holds=%s", holds)
	}
}
