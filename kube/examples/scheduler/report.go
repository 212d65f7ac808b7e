package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// A podStatus is why a pod is not bound yet.
type podStatus struct{ reason, message, nominatedNode string }

// report writes conditions and events. A failure here changes no placement, and is
// only logged.
func (s *scheduler) report(ctx context.Context, g group, outcomes []kube.Outcome) {
	pods := map[string]snapshot.Pod{}
	collectPods(pods, g.PodGroup)
	for _, o := range outcomes {
		slog.Info(o.Message, "namespace", o.Namespace, "group", o.Name, "verdict", o.Verdict)
		switch {
		case len(o.Bindings) > 0 && len(o.WaitFor) == 0: // any pods that are left get a turn of their own
		case o.Err == nil && o.Verdict == muster.Waiting && !slices.ContainsFunc(o.Pending, func(name string) bool { return awaitsVolume(pods[name]) }):
			s.reportWaiting(ctx, g, &o, pods)
		default:
			s.reportFailure(ctx, g, &o, pods)
		}
		if o.Condition != nil {
			if err := s.setGroupCondition(ctx, o.Namespace, o.Name, *o.Condition); err != nil {
				slog.Warn("a condition could not be written", "namespace", o.Namespace, "group", o.Name, "error", err)
			}
		}
	}
}

func isGated(pod snapshot.Pod) bool { return pod.Constraints != nil && len(pod.Constraints.Gates) > 0 }

// awaitsVolume reports whether volumes are all that a pod waits for. kube-scheduler tries
// such a pod and refuses it, and says nothing of one that waits for anything else.
func awaitsVolume(pod snapshot.Pod) bool {
	return isGated(pod) && !slices.ContainsFunc(pod.Constraints.Gates, func(gate string) bool { return !strings.Contains(gate, "PersistentVolume") })
}

func (s *scheduler) reportFailure(ctx context.Context, g group, o *kube.Outcome, pods map[string]snapshot.Pod) {
	reason := corev1.PodReasonUnschedulable
	if o.Err != nil {
		reason = corev1.PodReasonSchedulerError
	}
	nominations := map[string]string{}
	for _, b := range o.Bindings {
		nominations[b.Name] = b.Target.Name
	}
	for _, name := range o.Pending {
		pod := pods[name]
		if o.Err == nil && o.Verdict == muster.Undecided { // its victims may have gone, and their volumes not yet
			nominations[name] = pod.NominatedNode
		}
		if !isGated(pod) || awaitsVolume(pod) || pod.NominatedNode != "" {
			s.tell(ctx, g, pod, podStatus{reason, o.Message, nominations[name]})
		}
	}
}

// reportWaiting tells only the first pod, since each that arrives changes the message, and takes
// back any nominations.
func (s *scheduler) reportWaiting(ctx context.Context, g group, o *kube.Outcome, pods map[string]snapshot.Pod) {
	for _, name := range o.Pending[:min(len(o.Pending), 1)] {
		s.events.Event(podReference(o.Namespace, name, pods[name].UID), corev1.EventTypeNormal, "Waiting", o.Message)
	}
	for _, name := range o.Pending {
		if pods[name].NominatedNode != "" {
			s.tell(ctx, g, pods[name], podStatus{corev1.PodReasonUnschedulable, o.Message, ""})
		}
	}
}

func collectPods(pods map[string]snapshot.Pod, g *snapshot.PodGroup) {
	for pod := range g.Members() {
		pods[pod.Name] = pod
	}
	for _, subgroup := range g.Subgroups {
		collectPods(pods, subgroup)
	}
}

// tell sets the PodScheduled condition and the nomination of a pod. Each attempt has its event.
func (s *scheduler) tell(ctx context.Context, g group, pod snapshot.Pod, status podStatus) {
	if pod.NominatedNode != "" && status.nominatedNode == "" {
		s.mirror.Forget(pod.Namespace, pod.Name)
	}
	ref := podReference(pod.Namespace, pod.Name, pod.UID)
	s.events.Event(ref, corev1.EventTypeWarning, "FailedScheduling", status.message)
	if g.told[pod.UID] == status {
		return
	}
	condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: status.reason, Message: status.message}
	if err := s.setPodCondition(ctx, ref, condition, &status.nominatedNode); err != nil && !apierrors.IsNotFound(err) {
		slog.Warn("a condition could not be written", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		return
	}
	g.told[pod.UID] = status
}

func podReference(namespace, name, uid string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: types.UID(uid)}
}
