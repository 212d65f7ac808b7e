package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/snapshot"
)

// carryOut commits a plan and makes its writes. The mirror forgets whatever of it
// could not be written.
func (s *scheduler) carryOut(ctx context.Context, snap *snapshot.Snapshot, plan snapshot.Plan) error {
	reservations, err := s.mirror.Assume(plan)
	if err != nil {
		return err
	}
	namespace, unbound := plan.Group.Namespace, plan.Bindings
	if len(plan.WaitFor) > 0 {
		// The pods are nominated, and decided afresh when the victims have gone.
		err = s.evict(ctx, plan)
		if err == nil {
			return nil
		}
	} else {
		err = s.bindVolumes(ctx, snap, plan)
		if err == nil {
			err = s.reserve(ctx, namespace, reservations)
		}
		if err == nil {
			unbound, err = s.bind(ctx, namespace, unbound)
		}
	}
	if len(unbound) > 0 {
		pods := make([]string, len(unbound))
		for i, b := range unbound {
			pods[i] = b.Pod
		}
		for _, r := range reservations {
			s.unreserve(ctx, namespace, r.Claim, pods)
		}
		s.mirror.Forget(namespace, pods...)
	}
	return err
}

// bind binds in the order of the plan, and returns what is left after a failure.
func (s *scheduler) bind(ctx context.Context, namespace string, bindings []snapshot.Binding) ([]snapshot.Binding, error) {
	pods := s.client.CoreV1().Pods(namespace)
	for i, b := range bindings {
		err := persist(ctx, func() error {
			err := pods.Bind(ctx, &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.Pod, UID: types.UID(b.PodUID)},
				Target:     corev1.ObjectReference{Kind: "Node", Name: b.Node},
			}, metav1.CreateOptions{})
			if !apierrors.IsConflict(err) {
				return err
			}
			// An earlier try may have gone through, and only its answer been lost.
			pod, getErr := pods.Get(ctx, b.Pod, metav1.GetOptions{})
			if getErr != nil || pod.UID == types.UID(b.PodUID) && pod.Spec.NodeName == b.Node {
				return getErr
			}
			return err
		})
		if err != nil {
			return bindings[i:], fmt.Errorf("binding pod %q to node %q: %w", b.Pod, b.Node, err)
		}
		s.events.Eventf(podReference(namespace, b.Pod, b.PodUID), corev1.EventTypeNormal, "Scheduled", "Assigned to %s", b.Node)
	}
	return nil, nil
}

// evict deletes the victims as kube-scheduler does. The eviction API would refuse
// to go beyond a budget, which the plan has weighed already.
func (s *scheduler) evict(ctx context.Context, plan snapshot.Plan) error {
	message := fmt.Sprintf("%s: preempted for %s/%s", s.name, plan.Group.Namespace, plan.Group.Name)
	for i, v := range plan.Victims {
		err := s.patchStatus(ctx, v.Namespace, v.Pod, v.UID, map[string]any{"conditions": []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
			Reason: corev1.PodReasonPreemptionByScheduler, Message: message,
		}}})
		if err == nil {
			err = persist(ctx, func() error {
				return s.client.CoreV1().Pods(v.Namespace).Delete(ctx, v.Pod, *metav1.NewPreconditionDeleteOptions(v.UID))
			})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			for _, spared := range plan.Victims[i:] {
				s.mirror.Forget(spared.Namespace, spared.Pod)
			}
			return fmt.Errorf("evicting pod \"%s/%s\": %w", v.Namespace, v.Pod, err)
		}
		s.events.Event(podReference(v.Namespace, v.Pod, v.UID), corev1.EventTypeNormal, "Preempted", message)
	}
	return nil
}

// persist repeats a request, for about a minute, while the server is away or overloaded.
func persist(ctx context.Context, request func() error) (err error) {
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Jitter: 0.1, Steps: 15}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		err = request()
		return !isPassing(err), nil
	})
	if err == nil {
		return ctx.Err() // it may not have been made at all
	}
	return err
}

func isPassing(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return err != nil && !errors.Is(err, errClaimChanged)
	}
	return answer.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
}
