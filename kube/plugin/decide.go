package plugin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/muster/muster"
	"github.com/muster/muster/snapshot"
)

// A fallback is why a group is left to the stock plugins. The zero value is none.
type fallback struct {
	reason string // a label of the counter
	detail string
}

var (
	planRejected     = fallback{"plan_rejected", "the stock plugins rejected muster's plan"}
	refusalOverruled = fallback{"refusal_overruled", "the stock plugins place it, though muster refused it"}
	claimsHeld       = fallback{"claims_held", "it does not fit with the devices that its claims hold, which the stock plugins may give back"}
)

func undecided(message string) fallback { return fallback{"undecided", message} }

func failed(err error) fallback {
	if errors.Is(err, snapshot.ErrUnsupported) {
		return fallback{"unsupported", err.Error()}
	}
	return fallback{"error", err.Error()}
}

// A history is what one attempt at a group leaves for the next. Losing it loses only time.
type history struct {
	// next holds for the next attempt, and for all that begin before until.
	next  fallback
	until time.Time
	// recheck is when the stock plugins are asked about a refusal. It is zero unless muster last refused.
	recheck time.Time
	// victims were evicted for the group at the time evicted.
	victims []snapshot.Eviction
	evicted time.Time
	// These were last said in events.
	announced fallback
	explained string
}

// historyLifetime is far longer than the queue's backoff.
const historyLifetime = 15 * time.Minute

func (g *gangs) historyOf(group fwk.PodGroupInfo) *history {
	uid := objectOf(group).GetUID()
	kept, _ := g.histories.Get(uid)
	h, found := kept.(*history)
	if !found {
		h = new(history)
	}
	g.histories.Set(uid, h, historyLifetime)
	return h
}

type object interface {
	metav1.Object
	runtime.Object
}

func objectOf(group fwk.PodGroupInfo) object {
	if composite := group.GetCompositePodGroup(); composite != nil {
		return composite
	}
	return group.GetPodGroup()
}

// decide begins an attempt at a group that is the root of its tree.
func (g *gangs) decide(ctx context.Context, group fwk.PodGroupInfo) *decision {
	start, h := time.Now(), g.historyOf(group)
	var d *decision
	why := h.next
	if !start.Before(h.until) {
		h.next = fallback{}
	}
	if why == (fallback{}) {
		d, why = g.search(ctx, group, h)
	}
	if d == nil {
		d = &decision{outcome: fellBack}
		g.announce(ctx, group, h, why)
	}
	d.history = h
	if d.outcome != refused {
		h.recheck = time.Time{}
	}
	if d.outcome == placed {
		h.next = planRejected // unless Permit is reached
		g.cluster.holdVolumes(d.plan)
		g.dropNominations(group)
	}
	decisionDuration.WithLabelValues(string(d.outcome), g.handle.ProfileName()).Observe(metrics.SinceInSeconds(start))
	klog.FromContext(ctx).V(3).Info("Muster decided a pod group", "result", d.outcome, "message", d.message)
	return d
}

// search returns muster's decision, or nil and the reason why it has none.
func (g *gangs) search(ctx context.Context, group fwk.PodGroupInfo, h *history) (d *decision, why fallback) {
	defer func() {
		// One group must not take down the scheduler of all the others.
		if value := recover(); value != nil {
			err := fmt.Errorf("muster panicked: %v", value)
			klog.FromContext(ctx).Error(err, "Leaving a pod group to the stock plugins", "stack", string(debug.Stack()))
			g.cluster.reset()
			d, why = nil, failed(err)
			h.next, h.until = why, time.Now().Add(g.recheckInterval)
		}
	}()
	snap, pending, err := g.cluster.update(ctx, g.handle, group)
	if err != nil {
		return nil, failed(err)
	}
	result, err := g.profiles.Schedule(ctx, snap, pending)
	switch {
	case err != nil:
		return nil, failed(err)
	case len(result.Plan.Bindings) > 0 && len(result.Plan.WaitFor) == 0:
		return g.planned(placed, snap, result), fallback{}
	case time.Since(h.evicted) < evictionLag && slices.ContainsFunc(h.victims, func(e snapshot.Eviction) bool { return lingers(snap, e) }):
		return &decision{outcome: preempting, message: "waiting for the pods that were evicted for it, and their devices"}, fallback{}
	case len(result.Plan.Bindings) > 0:
		return g.planned(preempting, snap, result), fallback{}
	case result.Verdict == muster.Undecided:
		// Spending the whole budget at every attempt would hold up all other pods.
		h.next, h.until = undecided(result.Explanation.Message), time.Now().Add(g.recheckInterval)
		return nil, h.next
	case holdsIdleClaim(snap, pending):
		return nil, claimsHeld
	}
	return &decision{outcome: refused, message: result.Explanation.Message}, fallback{}
}

func (g *gangs) planned(o outcome, snap *snapshot.Snapshot, result muster.Result) *decision {
	d := &decision{
		outcome: o, message: result.Explanation.Message, plan: result.Plan,
		members: map[string]*corev1.Pod{}, position: map[string]int{}, devices: plannedDevices(snap, result.Plan),
	}
	for i, b := range d.plan.Bindings {
		d.members[b.Pod], d.position[b.Pod] = g.cluster.pod(d.plan.Group.Namespace, b.Pod), i
	}
	return d
}

// dropNominations keeps the members from holding room, against each other, on nodes that the plan may not
// give them. If the cycle fails, the scheduler restores each nomination from the pod's status.
func (g *gangs) dropNominations(group fwk.PodGroupInfo) {
	for _, pod := range group.GetUnscheduledPods() {
		g.handle.DeleteNominatedPodIfExists(pod)
	}
}

// holdsIdleClaim reports whether a pending member has a claim with devices that no running pod uses,
// as a scheduler leaves it that is stopped before it binds. To muster those devices are fixed.
func holdsIdleClaim(snap *snapshot.Snapshot, group *snapshot.PodGroup) bool {
	runs := func(name string) bool {
		pod, found := snap.Pod(group.Namespace, name)
		return found && pod.Node != ""
	}
	for leaf, pod := range membersOf(group) {
		for _, entry := range pod.Claims {
			claim := snap.ClaimOf(group.Namespace, leaf, pod.Name, entry).Claim
			if claim != nil && claim.Allocation != nil && !slices.ContainsFunc(claim.Pods, runs) {
				return true
			}
		}
	}
	return false
}

// membersOf yields each pod of a tree with the group that it is in.
func membersOf(root *snapshot.PodGroup) iter.Seq2[*snapshot.PodGroup, snapshot.Pod] {
	return func(yield func(*snapshot.PodGroup, snapshot.Pod) bool) {
		for queue := []*snapshot.PodGroup{root}; len(queue) > 0; queue = append(queue[1:], queue[0].Subgroups...) {
			for pod := range queue[0].Members() {
				if !yield(queue[0], pod) {
					return
				}
			}
		}
	}
}

// announce counts every attempt that falls back, and records an event when the cause is new.
func (g *gangs) announce(ctx context.Context, group fwk.PodGroupInfo, h *history, why fallback) {
	fallbacks.WithLabelValues(why.reason, g.handle.ProfileName()).Inc()
	if h.announced != why {
		h.announced = why
		g.warn(ctx, objectOf(group), "MusterFallback", fmt.Sprintf("Left to the stock plugins (%s): %s", why.reason, why.detail))
	}
}

// warn records an event. The server would reject one whose note is too long.
func (g *gangs) warn(ctx context.Context, about runtime.Object, reason, note string) {
	const ellipsis = "..."
	if len(note) > validation.NoteLengthLimit {
		note = strings.ToValidUTF8(note[:validation.NoteLengthLimit-len(ellipsis)], "") + ellipsis
	}
	g.handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(about, nil, corev1.EventTypeWarning, reason, "Scheduling", "%s", note)
}
