package main

import (
	"context"
	"encoding/json"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// A podStatus is why a pod is not bound yet.
type podStatus struct{ reason, message, nominatedNode string }

// report writes conditions and events. A failure here changes no placement, and is
// only logged.
func (s *scheduler) report(ctx context.Context, g *group, outcomes []kube.Outcome) {
	pods := map[string]snapshot.Pod{}
	collectPods(pods, g.PodGroup)
	for _, o := range outcomes {
		slog.Info(o.Message, "namespace", o.Namespace, "group", o.Name, "verdict", o.Verdict)
		nominations := map[string]string{}
		for _, b := range o.Bindings {
			nominations[b.Name] = b.Target.Name
		}
		switch {
		case len(o.Bindings) > 0 && len(o.WaitFor) == 0: // any pods that are left get a turn of their own
		case o.Verdict == muster.Waiting:
			s.reportWaiting(ctx, g, &o, pods)
		default:
			reason := corev1.PodReasonUnschedulable
			if o.Err != nil {
				reason = corev1.PodReasonSchedulerError
			}
			for _, name := range o.Pending {
				if o.Verdict == muster.Undecided { // its victims may have gone, and their volumes not yet
					nominations[name] = pods[name].NominatedNode
				}
				s.tell(ctx, g, pods[name], podStatus{reason, o.Message, nominations[name]})
			}
		}
		if o.Condition != nil {
			if err := s.setCondition(ctx, o.Namespace, o.Name, *o.Condition); err != nil {
				slog.Warn("a condition could not be written", "namespace", o.Namespace, "group", o.Name, "error", err)
			}
		}
	}
}

// reportWaiting tells only the first pod, since each that arrives changes the message, and takes
// back any nominations.
func (s *scheduler) reportWaiting(ctx context.Context, g *group, o *kube.Outcome, pods map[string]snapshot.Pod) {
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

// tell sets the PodScheduled condition and the nomination of a pod, unless it has them.
func (s *scheduler) tell(ctx context.Context, g *group, pod snapshot.Pod, status podStatus) {
	if pod.NominatedNode != "" && status.nominatedNode == "" {
		s.mirror.Forget(pod.Namespace, pod.Name)
	}
	if g.told[pod.UID] == status {
		return
	}
	err := s.patchStatus(ctx, pod.Namespace, pod.Name, pod.UID, map[string]any{
		"nominatedNodeName": status.nominatedNode,
		"conditions": []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: status.reason, Message: status.message,
		}},
	})
	if err != nil {
		slog.Warn("a condition could not be written", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		return
	}
	g.told[pod.UID] = status
	s.events.Event(podReference(pod.Namespace, pod.Name, pod.UID), corev1.EventTypeWarning, "FailedScheduling", status.message)
}

// patchStatus names the UID, so that a later pod of the same name is not written.
func (s *scheduler) patchStatus(ctx context.Context, namespace, name, uid string, status map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]string{"uid": uid}, "status": status})
	if err != nil {
		return err
	}
	return persist(ctx, func() error {
		_, err := s.client.CoreV1().Pods(namespace).Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// setCondition writes to a PodGroup of Kubernetes, in whichever version it is served.
func (s *scheduler) setCondition(ctx context.Context, namespace, name string, condition metav1.Condition) error {
	resource, _ := s.mirror.Resource(schema.GroupResource{Group: "scheduling.k8s.io", Resource: "podgroups"})
	groups := s.untyped.Resource(resource).Namespace(namespace)
	update := func() error {
		stored, err := groups.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if changed, err := addCondition(stored, condition); err != nil || !changed {
			return err
		}
		_, err = groups.UpdateStatus(ctx, stored, metav1.UpdateOptions{})
		return err
	}
	return persist(ctx, func() error { return retry.RetryOnConflict(retry.DefaultRetry, update) })
}

// addCondition never takes back a condition that is true, which the mirror may not
// have seen yet.
func addCondition(group *unstructured.Unstructured, condition metav1.Condition) (changed bool, err error) {
	var status kube.PodGroupStatus
	stored, _ := group.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &status); err != nil {
		return false, err
	}
	if meta.IsStatusConditionTrue(status.Conditions, condition.Type) || !meta.SetStatusCondition(&status.Conditions, condition) {
		return false, nil
	}
	updated, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return false, err
	}
	return true, unstructured.SetNestedField(group.Object, updated["conditions"], "status", "conditions")
}

func podReference(namespace, name, uid string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: types.UID(uid)}
}
