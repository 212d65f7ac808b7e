package queue

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// A twin is a queue that decides every entry at every call, from the front. It shares with
// Queue only the choice of the room to hold, for which it has a Queue without entries.
type twin struct {
	Options
	entries []*entry
	holder  Queue
	seen    ledger.History
}

// next returns the first decision that would change the cluster or the queue.
func (w *twin) next(t *testing.T, snap *snapshot.Snapshot, now time.Time) (Decision, bool) {
	t.Helper()
	if h := w.holder.hold; h != nil {
		var members memberIndex
		members.add(h.head)
		c := changesSince(snap, w.seen)
		h.update(snap, &c, members)
		if scheduler, _ := w.SchedulerFor(h.head.Group); scheduler != h.head.scheduler {
			h.broken = true
		}
	}
	w.seen = ledger.Read(snap).History()
	slices.SortFunc(w.entries, w.compare)

	var head *heldRoom
	var behind int
	for _, e := range w.entries {
		if !w.Admit(e.Entry) || w.Lookahead > 0 && behind >= w.Lookahead {
			continue
		}
		d := w.decide(snap, now, e, head)
		if plan := d.Result.Plan; d.Result.Verdict == gang.Scheduled && len(plan.WaitFor) == 0 && allBound(snap, plan) {
			w.remove(e.name)
			return d, true
		}
		if changesCluster(t, snap, d.Result.Plan) {
			return d, true
		}
		if head != nil {
			behind++
		} else if d.Result.Verdict == gang.Unschedulable {
			head = w.hold(t, snap, now, e)
		}
	}
	w.holder.hold = head
	return Decision{}, false
}

func (w *twin) hold(t *testing.T, snap *snapshot.Snapshot, now time.Time, e *entry) *heldRoom {
	t.Helper()
	answer, err := w.holder.holdFor(context.Background(), snap, now, e)
	require.NoError(t, err)
	if answer != budget.Yes {
		return nil
	}
	// Whatever changes were taken not to matter, the room must be usable.
	h, then := w.holder.hold, snap.Fork()
	for _, pod := range (&heldRoom{awaited: maps.Clone(h.awaited), counted: h.counted, nodes: h.nodes, plan: h.plan}).measure(snap, h.measured) {
		then.Release(pod.Namespace, pod.Name)
	}
	require.NoError(t, then.Verify(h.plan))
	return h
}

func (w *twin) decide(snap *snapshot.Snapshot, now time.Time, e *entry, head *heldRoom) (d Decision) {
	d.Entry = e.Entry
	e.scheduler, d.Err = w.SchedulerFor(e.Group)
	if d.Err != nil {
		return d
	}
	d.Result, d.Err = e.scheduler.SchedulePrepared(context.Background(), snap, e.prepared)
	if head == nil || len(d.Result.Plan.Bindings) == 0 || head.allowsFor(snap, d.Result.Plan) {
		return d
	}
	short := !w.NoBackfill && e.RunTime > 0 && !head.until.IsZero() && !now.Add(e.RunTime).After(head.until)
	if !short || len(d.Result.Plan.WaitFor) > 0 {
		d.Result, d.Err = e.scheduler.SchedulePrepared(context.Background(), head.on(snap), e.prepared)
	}
	return d
}

func (w *twin) remove(n name) {
	w.entries = slices.DeleteFunc(w.entries, func(e *entry) bool { return e.name == n })
	if h := w.holder.hold; h != nil && h.head.name == n {
		w.holder.hold = nil
	}
}

// A cycle solves and, failing that, preempts, as package muster does.
type cycle struct {
	settings  Settings
	solver    *gang.Solver
	preemptor *preempt.Preemptor
}

func (c *cycle) Settings() Settings { return c.settings }

func (c *cycle) SchedulePrepared(ctx context.Context, snap *snapshot.Snapshot, group *gang.Prepared) (preempt.Result, error) {
	result, err := c.solver.Solve(ctx, snap, group)
	if result.Verdict != gang.Unschedulable || c.settings.NoPreempt {
		return preempt.Result{Result: result}, err
	}
	return c.preemptor.Preempt(ctx, snap, group)
}

func changesCluster(t *testing.T, snap *snapshot.Snapshot, plan snapshot.Plan) bool {
	t.Helper()
	after := snap.Fork()
	require.NoError(t, after.Apply(plan))
	return ledger.Read(after).History() != ledger.Read(snap).History()
}

// A trial puts one random history to a queue and its twin.
type trial struct {
	*rand.Rand
	t        *testing.T
	features tiny.Features
	snap     *snapshot.Snapshot
	now      time.Time
	queue    *Queue
	twin     twin
	log      []string

	// What the hooks read.
	profiles map[string]Scheduler
	barred   map[string]bool
	reversed bool

	models []*snapshot.PodGroup // reused, so that groups have shapes in common
	names  int
	saved  *snapshot.Snapshot
	acts   int
}

// hooks keep pods labelled b off nodes of kind y, protect units of two and pods that have not
// started, and offer the domains with an odd number of free CPUs.
type (
	nodeFilter   struct{}
	victimFilter struct{}
	oddDomains   struct{}
)

func (nodeFilter) Labels() []string { return []string{"app"} }
func (nodeFilter) Allows(pod *snapshot.Pod, node *snapshot.Node) bool {
	return pod.Labels["app"] != "b" || node.Labels["kind"] != "y"
}
func (victimFilter) Allows(unit []*snapshot.Pod) bool {
	return len(unit) != 2 && !unit[0].Started.IsZero()
}
func (oddDomains) Domains(cluster *topology.Domain, _ *snapshot.PodGroup, keys []string) []*topology.Domain {
	return slices.DeleteFunc(cluster.Split(keys...), func(d *topology.Domain) bool { return d.Free(snapshot.CPU)%2 == 0 })
}

func pick[T any](r *trial, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *trial) someCase() tiny.Case { return tiny.Decode(tiny.Seeded(r.features, r.Uint64())) }

func (r *trial) someScheduler() Scheduler {
	s := pick(r, Settings{}, Settings{}, Settings{}, Settings{NoPreempt: true},
		Settings{Preempt: preempt.Options{HardBudgets: true}}, Settings{Preempt: preempt.Options{Filter: victimFilter{}}},
		Settings{Gang: gang.Options{Filter: nodeFilter{}}}, Settings{Gang: gang.Options{Enforced: []string{"magic"}}},
		Settings{Gang: gang.Options{Domains: oddDomains{}}, NoPreempt: true})
	solver := gang.New(s.Gang)
	return &cycle{s, solver, preempt.New(solver, s.Preempt)}
}

func newTrial(t *testing.T, features tiny.Features, seed uint64) *trial {
	t.Helper()
	r := &trial{Rand: rand.New(rand.NewPCG(seed, uint64(features))), t: t, features: features, now: time.Unix(0, 0), barred: map[string]bool{}}
	var err error
	r.snap, err = r.someCase().Snapshot()
	require.NoError(t, err)
	r.profiles = map[string]Scheduler{"": r.someScheduler()}
	options := Options{
		NoBackfill: r.IntN(6) == 0, Lookahead: pick(r, 0, 0, 0, 2), MaxHold: pick(r, 0, 0, 3*time.Hour),
		Admit: func(e Entry) bool { return !r.barred[e.Group.Name] },
		Compare: func(a, b Entry) int {
			if r.reversed {
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(b.Group.Priority, a.Group.Priority), a.Created.Compare(b.Created))
		},
		SchedulerFor: func(g *snapshot.PodGroup) (Scheduler, error) {
			if r.profiles[g.Profile] == nil {
				return nil, errors.New("no such profile")
			}
			return r.profiles[g.Profile], nil
		},
	}
	r.queue, r.twin = &Queue{Options: options}, twin{Options: options, holder: Queue{Options: options}}
	return r
}

// renamed returns a copy of a group, with a prefix on its names.
func renamed(g *snapshot.PodGroup, prefix, app string) *snapshot.PodGroup {
	twin := *g
	twin.Name, twin.Pods, twin.Subgroups = prefix+g.Name, nil, nil
	for _, pod := range g.Pods {
		pod.Name, pod.Labels = prefix+pod.Name, maps.Clone(pod.Labels)
		pod.Labels["app"] = cmp.Or(app, pod.Labels["app"])
		twin.Pods = append(twin.Pods, pod)
	}
	for _, sub := range g.Subgroups {
		twin.Subgroups = append(twin.Subgroups, renamed(sub, prefix, app))
	}
	return &twin
}

func (r *trial) push() {
	if len(r.models) == 0 || r.IntN(3) == 0 {
		g := r.someCase().Group
		if len(g.Pods) > 2 && r.IntN(2) == 0 { // small groups start more often
			g.Pods = g.Pods[:1+r.IntN(2)]
			g.MinCount = min(g.MinCount, len(g.Pods))
		}
		if len(g.Pods) > 0 && r.IntN(15) == 0 {
			g.Pods[0].Constraints = &snapshot.Constraints{Unsupported: []string{"magic"}}
		}
		g.Priority, g.NeverPreempts, g.EvictedWhole, g.Profile = r.Int32N(4), r.IntN(5) == 0, r.IntN(3) == 0, pick(r, "", "", "", "other")
		r.models = append(r.models, g)
	}
	r.names++
	given := Entry{Group: renamed(pick(r, r.models...), fmt.Sprint("e", r.names), pick(r, "", "", "a", "b")), Created: r.now, RunTime: r.hours()}
	e, err := newEntry(given)
	r.must(err)
	r.must(r.queue.Push(given))
	e.needs, r.twin.entries = needsOf(e.Group), append(r.twin.entries, e)
}

func (r *trial) hours() time.Duration { return time.Duration(r.IntN(6)) * time.Hour }

// withOne calls use with one of some items, if there are any.
func withOne[T any](r *trial, items []T, use func(T)) {
	if len(items) > 0 {
		use(pick(r, items...))
	}
}

func (r *trial) withPod(use func(*snapshot.Pod)) { withOne(r, slices.Collect(r.snap.Pods()), use) }

func (r *trial) someNode() string { return fmt.Sprint("n", r.IntN(4)) }

func (r *trial) must(err error) { require.NoError(r.t, err) }

func (r *trial) editPod(old *snapshot.Pod) {
	pod := *old
	pick(r,
		func() { pod.Terminating = !pod.Terminating },
		func() { pod.Permanent = !pod.Permanent },
		func() { pod.Priority = r.Int32N(5) - 1 },
		func() { pod.Started = r.now },
		func() { pod.Ends = pick(r, time.Time{}, r.now.Add(r.hours())) },
		func() { pod.Labels = map[string]string{"app": pick(r, "a", "b", "c")} },
		func() { pod.Requests, pod.Portions = snapshot.Resources{snapshot.CPU: 1 + r.Int64N(3)}, nil },
		func() { pod.Constraints, pod.Draws = nil, nil },
		func() { pod.EvictedWith = pick(r, "", "unit-0") },
	)()
	r.must(r.snap.SetPod(pod))
}

// setMember tells the snapshot of a pod of a waiting group.
func (r *trial) setMember(e *entry) {
	g := pick(r, slices.Collect(tree(e.Group))...)
	withOne(r, g.Pods, func(pod snapshot.Pod) {
		pod.Group, pod.Priority, pod.NominatedNode = g.Name, e.Group.Priority, ""
		pick(r,
			func() { pod.Node = r.someNode() },
			func() { pod.Node, pod.Name = r.someNode(), pod.Name+"-unlisted" },
			func() { pod.NominatedNode = r.someNode() },
			func() { pod.Terminating = true },
		)()
		r.must(r.snap.SetPod(pod))
	})
}

// advance moves the clock on. Most pods that are due or terminating end.
func (r *trial) advance() {
	r.now = r.now.Add(time.Hour)
	for pod := range r.snap.Fork().Pods() {
		if (pod.Terminating || pod.Node != "" && !pod.Ends.IsZero() && !pod.Ends.After(r.now)) && r.IntN(6) > 0 {
			r.snap.Release(pod.Namespace, pod.Name)
		}
	}
}

// overflow gives the snapshot more writes than its history keeps.
func (r *trial) overflow() {
	for range 2100 {
		r.must(r.snap.SetPod(snapshot.Pod{Name: "noise"}))
		r.snap.RemovePod("", "noise")
	}
}

type event struct {
	name   string
	weight int
	happen func()
}

func (r *trial) events() []event {
	return []event{
		{"push", 60, r.push},
		{"advance", 30, r.advance},
		{"release", 40, func() { r.withPod(func(p *snapshot.Pod) { r.snap.Release(p.Namespace, p.Name) }) }},
		{"remove pod", 5, func() { r.withPod(func(p *snapshot.Pod) { r.snap.RemovePod(p.Namespace, p.Name) }) }},
		{"edit pod", 25, func() { r.withPod(r.editPod) }},
		{"add pod", 20, func() {
			withOne(r, r.someCase().Pods, func(pod snapshot.Pod) {
				pod.Namespace, pod.Group, pod.Permanent = pick(r, "", "", "other"), "", r.IntN(5) == 0
				r.must(r.snap.SetPod(pod))
			})
		}},
		{"set member", 8, func() { withOne(r, r.twin.entries, r.setMember) }},
		{"set node", 10, func() {
			node := pick(r, r.someCase().Nodes...)
			node.Unschedulable = r.IntN(8) == 0
			r.must(r.snap.SetNode(node))
		}},
		{"remove node", 3, func() { r.snap.RemoveNode(r.someNode()) }},
		{"namespace", 4, func() { r.snap.SetNamespace(pick(r, "", "other"), pick(r, nil, map[string]string{"team": "x"})) }},
		{"repel by namespace", 3, func() {
			term := snapshot.PodTerm{TopologyKey: tiny.Rack, NamespaceSelector: snapshot.MatchLabels(map[string]string{"team": "x"})}
			r.must(r.snap.SetPod(snapshot.Pod{Name: "loner", Node: r.someNode(), Priority: 9, Constraints: &snapshot.Constraints{AntiAffinity: []snapshot.PodTerm{term}}}))
		}},
		{"set limit", 3, func() {
			withOne(r, r.someCase().Limits, func(l snapshot.Limit) { r.must(r.snap.SetLimit("limit-0", l)) })
		}},
		{"remove limit", 3, func() { r.snap.RemoveLimit(pick(r, "limit-0", "limit-1")) }},
		{"set budget", 5, func() {
			withOne(r, r.someCase().Budgets, func(b snapshot.DisruptionBudget) { r.must(r.snap.SetDisruptionBudget(b)) })
		}},
		{"remove budget", 3, func() { r.snap.RemoveDisruptionBudget("", pick(r, "budget-0", "budget-1")) }},
		{"set slice", 5, func() { withOne(r, r.someCase().Slices, func(s snapshot.Slice) { r.must(r.snap.SetSlice(s)) }) }},
		{"remove slice", 2, func() { withOne(r, r.someCase().Slices, func(s snapshot.Slice) { r.snap.RemoveSlice(s.Name) }) }},
		{"set claim", 4, func() { withOne(r, r.someCase().Claims, func(c snapshot.Claim) { r.must(r.snap.SetClaim(c)) }) }},
		{"remove claim", 4, func() { withOne(r, r.someCase().Claims, func(c snapshot.Claim) { r.snap.RemoveClaim("", c.Name) }) }},
		{"set class", 5, func() {
			withOne(r, r.someCase().Classes, func(c snapshot.DeviceClass) { r.must(r.snap.SetDeviceClass(c)) })
		}},
		{"remove class", 2, func() {
			withOne(r, r.someCase().Classes, func(c snapshot.DeviceClass) { r.snap.RemoveDeviceClass(c.Name) })
		}},
		{"remove entry", 6, func() {
			withOne(r, r.twin.entries, func(e *entry) {
				require.True(r.t, r.queue.Remove("", e.name.name))
				r.twin.remove(e.name)
			})
		}},
		{"admit", 6, func() { withOne(r, r.twin.entries, func(e *entry) { r.barred[e.name.name] = !r.barred[e.name.name] }) }},
		{"reorder", 2, func() {
			r.reversed = !r.reversed
			r.queue.Reorder()
		}},
		{"load profile", 5, func() { r.profiles[pick(r, "", "other", "other")] = r.someScheduler() }},
		{"save", 2, func() { r.saved = r.snap.Fork() }},
		{"go back", 2, func() { r.snap = cmp.Or(r.saved, r.snap).Fork() }},
		{"overflow", 1, r.overflow},
	}
}

func (r *trial) volumeEvents() []event {
	return []event{
		{"set volume", 20, func() {
			withOne(r, r.someCase().Storage.Volumes, func(v snapshot.Volume) { r.must(r.snap.SetVolume(v)) })
		}},
		{"remove volume", 2, func() {
			withOne(r, r.someCase().Storage.Volumes, func(v snapshot.Volume) { r.snap.RemoveVolume(v.Name) })
		}},
		{"set attach limits", 8, func() { r.must(r.snap.SetAttachLimits(r.someNode(), r.someCase().Storage.AttachLimits["n0"])) }},
		{"remove attachment", 2, func() { r.snap.RemoveAttachment(r.someNode()) }},
	}
}

func (r *trial) change() {
	events := r.events()
	if r.features&tiny.Volumes != 0 {
		events = append(events, r.volumeEvents()...)
	}
	var total int
	for _, e := range events {
		total += e.weight
	}
	n := r.IntN(total)
	for ; n >= events[0].weight; events = events[1:] {
		n -= events[0].weight
	}
	r.log = append(r.log, events[0].name)
	events[0].happen()
}

// next is the twin's next for the queue, which is given a new fork at each call.
func (r *trial) next() (Decision, bool) {
	for range 1000 {
		entries := r.queue.Len()
		d, ok, err := r.queue.Next(context.Background(), r.snap.Fork(), r.now)
		r.must(err)
		if !ok || r.queue.Len() < entries || changesCluster(r.t, r.snap, d.Result.Plan) {
			return d, ok
		}
	}
	require.Fail(r.t, "the queue must come to rest")
	return Decision{}, false
}

func outcome(d Decision, ok bool, h *heldRoom) string {
	if plan := d.Result.Plan; ok {
		return fmt.Sprint(d.Entry.Group.Name, " ", plan.Bindings, plan.WaitFor, plan.Claims, plan.Volumes)
	}
	if h == nil {
		return "rest"
	}
	return fmt.Sprint("rest, holding for ", h.head.name.name, h.plan.Bindings, h.until.Unix())
}

func (r *trial) drain(seed uint64) {
	for range 100 {
		want, wanted := r.twin.next(r.t, r.snap, r.now)
		got, ok := r.next()
		r.log = append(r.log, "  "+outcome(want, wanted, r.twin.holder.hold))
		require.Equal(r.t, outcome(want, wanted, r.twin.holder.hold), outcome(got, ok, r.queue.hold),
			"seed %d after\n%s", seed, lazyLog(r.log))
		if !ok {
			return
		}
		r.acts++
		r.must(r.snap.Apply(got.Result.Plan))
	}
}

type lazyLog []string

func (l lazyLog) String() string { return strings.Join(l[max(len(l)-12, 0):], "\n") }

func TestTheQueueDoesWhatRetryingEverythingWould(t *testing.T) {
	for _, kind := range append(tiny.Kinds(), tiny.Kind{Name: "victims", Features: tiny.Victims | tiny.Required},
		tiny.Kind{Name: "victims and neighbours", Features: tiny.Victims | tiny.Neighbours | tiny.Nominated | tiny.Limits},
		tiny.Kind{Name: "victims and devices", Features: tiny.Victims | tiny.Devices},
		tiny.Kind{Name: "victims and volumes", Features: tiny.Victims | tiny.Volumes}) {
		t.Run(kind.Name, func(t *testing.T) {
			var acts int
			// In some histories almost nothing fits, so a few more make up for those.
			for seed := uint64(0); seed < uint64(*seeds) || acts <= *seeds && seed < 4*uint64(*seeds); seed++ {
				r := newTrial(t, kind.Features, seed)
				for range 50 {
					for range pick(r, 1, 1, 1, 3) {
						r.change()
					}
					r.drain(seed)
				}
				acts += r.acts
			}
			require.Greater(t, acts, *seeds)
		})
	}
}

var seeds = flag.Int("seeds", 2, "the number of histories of each kind")
