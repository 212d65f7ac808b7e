package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// traceStart is the time from which a trace counts. Any but the zero time would do.
var traceStart = time.Unix(0, 0)

// A replay runs one trace through a queue, from one event to the next.
type replay struct {
	snap       *snapshot.Snapshot
	queue      *muster.Queue
	topology   snapshot.Topology // That of each gang.
	checkpoint time.Duration
	mayMove    bool // Whether smaller jobs move for a gang.

	now     time.Duration
	tasks   map[string]*task // By the name of their group.
	running []*task          // The last to end comes first.
	waiting map[*task]bool

	// busy counts GPU-hours up to the last submission. After it the cluster only drains.
	lastSubmission time.Duration
	busy, lost     float64
	moves          int

	waits            sample // In hours, for each job that has finished.
	gangWaits, racks sample // For each of those that spans several hosts.
	largeWaits       sample // For each that spans largeGang or more.

	teams map[string]*teamRecord // Empty unless the jobs have teams.
}

// largeGang is a number of hosts.
const largeGang = 4

// A task is a job and how far it has come.
type task struct {
	job
	group    *snapshot.PodGroup
	left     time.Duration // Of work, when it last started.
	started  time.Duration
	bindings []snapshot.Binding
}

func (t *task) ends() time.Duration { return t.started + t.left }

// A jobsOutcome is the figures of one replay.
type jobsOutcome struct {
	Utilisation  float64 `json:"utilisationPercent"`
	MeanWait     float64 `json:"meanWaitHours"`
	P99Wait      float64 `json:"p99WaitHours"`
	GangWait     float64 `json:"meanGangWaitHours"`
	LargeWait    float64 `json:"meanLargeGangWaitHours"`
	Moves        int     `json:"jobsMoved"`
	RacksPerGang float64 `json:"racksPerGang"`
	Lost         float64 `json:"lostGPUHours"`
}

// run replays jobs, which are in order of submission, until all have finished.
func (r *replay) run(ctx context.Context, jobs []job, urgent func() bool, progress *progress) error {
	r.tasks, r.waiting, r.lastSubmission = make(map[string]*task), make(map[*task]bool), jobs[len(jobs)-1].submitted
	for next := 0; next < len(jobs) || len(r.running) > 0; {
		last := r.now
		r.now = math.MaxInt64
		if next < len(jobs) {
			r.now = jobs[next].submitted
		}
		if due, ok := r.queue.Due(traceStart.Add(last)); ok {
			r.now = min(r.now, due.Sub(traceStart))
		}
		for n := len(r.running); n > 0 && r.running[n-1].ends() <= r.now; n-- {
			r.now = r.running[n-1].ends()
			r.finish(r.running[n-1])
			progress.advance(1)
		}
		for ; next < len(jobs) && jobs[next].submitted == r.now; next++ {
			if err := r.submit(next, jobs[next], urgent()); err != nil {
				return err
			}
		}
		if err := r.drain(ctx); err != nil {
			return err
		}
	}
	if n := r.queue.Len(); n > 0 {
		return fmt.Errorf("%d jobs do not fit even the empty cluster; raise --hosts", n)
	}
	return nil
}

func (r *replay) submit(index int, j job, urgent bool) error {
	name := strconv.Itoa(index)
	pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{jobGPU: min(j.gpus, hostGPUs)}}
	group := &snapshot.PodGroup{
		Name: name, Queue: j.team, MinCount: j.hosts(), EvictedWhole: true, Replicas: []snapshot.Replicas{{Template: pod, Count: j.hosts()}},
	}
	if j.hosts() > 1 {
		group.Topology = r.topology
	}
	if urgent {
		group.Priority = 1
	}
	r.tasks[name] = &task{job: j, group: group, left: j.length}
	return r.push(r.tasks[name])
}

func (r *replay) push(t *task) error {
	r.waiting[t] = true
	return r.queue.Push(muster.Entry{Group: t.group, Created: traceStart.Add(t.submitted), RunTime: t.left})
}

// drain carries out decisions until the queue has no more to make.
func (r *replay) drain(ctx context.Context) error {
	for {
		d, ok, err := r.queue.Next(ctx, r.snap, traceStart.Add(r.now))
		switch {
		case !ok && err == nil && r.mayMove:
			if moved, err := r.moveForFirst(ctx); !moved || err != nil {
				return err
			}
		case !ok:
			return err
		case d.Err != nil:
			return d.Err
		case d.Result.Verdict == muster.Scheduled:
			if err := r.start(r.tasks[d.Entry.Group.Name], d.Result.Plan); err != nil {
				return err
			}
		}
	}
}

// start carries out a plan. Its victims stop at once, so it never has to wait.
func (r *replay) start(t *task, plan snapshot.Plan) error {
	for _, victim := range plan.Victims {
		if pod, ok := r.snap.Pod(victim.Namespace, victim.Pod); ok {
			if err := r.evict(r.tasks[pod.Group]); err != nil {
				return err
			}
		}
	}
	if len(plan.WaitFor) > 0 {
		r.queue.Remove(t.group.Namespace, t.group.Name)
	}
	delete(r.waiting, t)
	r.enter(t, plan.Bindings)
	return r.snap.Apply(plan)
}

// enter and leave keep the books of a task that starts or stops.
func (r *replay) enter(t *task, bindings []snapshot.Binding) {
	t.started, t.bindings = r.now, bindings
	i := sort.Search(len(r.running), func(i int) bool { return r.running[i].ends() <= t.ends() })
	r.running = slices.Insert(r.running, i, t)
}

func (r *replay) leave(t *task) {
	i := slices.Index(r.running, t)
	r.running = slices.Delete(r.running, i, i+1)
	r.busy += float64(t.gpus) * max(min(r.now, r.lastSubmission)-t.started, 0).Hours()
	if team := r.teams[t.team]; team != nil {
		team.ran(t.gpus, t.started, min(r.now, r.lastSubmission))
	}
}

// evict sends a task back to the queue.
func (r *replay) evict(t *task) error {
	r.stop(t)
	r.rewind(t)
	return r.push(t)
}

// rewind leaves a task that has stopped with the work up to its last checkpoint done.
func (r *replay) rewind(t *task) {
	ran := r.now - t.started
	saved := ran.Truncate(r.checkpoint)
	r.lost += float64(t.gpus) * (ran - saved).Hours()
	t.left -= saved
}

func (r *replay) stop(t *task) {
	for _, b := range t.bindings {
		r.snap.Release(t.group.Namespace, b.Pod)
	}
	r.leave(t)
}

func (r *replay) finish(t *task) {
	r.stop(t)
	delete(r.tasks, t.group.Name)
	// All the time by which it is late counts as waiting, work done twice included.
	wait := (r.now - t.submitted - t.length).Hours()
	r.waits = append(r.waits, wait)
	if team := r.teams[t.team]; team != nil {
		team.waits = append(team.waits, wait)
	}
	if t.hosts() >= largeGang {
		r.largeWaits = append(r.largeWaits, wait)
	}
	if t.hosts() > 1 {
		racks := make(map[rack]bool)
		for _, b := range t.bindings {
			node, _ := r.snap.Node(b.Node)
			racks[rack{block: node.Labels[blockLabel], name: node.Labels[rackLabel]}] = true
		}
		r.racks, r.gangWaits = append(r.racks, float64(len(racks))), append(r.gangWaits, wait)
	}
}

// outcome sums up a finished replay on so many hosts.
func (r *replay) outcome(hosts int) jobsOutcome {
	slices.Sort(r.waits)
	o := jobsOutcome{
		MeanWait: r.waits.mean(), P99Wait: r.waits[(99*len(r.waits)+99)/100-1],
		GangWait: r.gangWaits.mean(), LargeWait: r.largeWaits.mean(), Moves: r.moves, RacksPerGang: r.racks.mean(), Lost: r.lost,
	}
	if r.lastSubmission > 0 {
		o.Utilisation = 100 * r.busy / (float64(hosts*hostGPUs) * r.lastSubmission.Hours())
	}
	return o
}
