package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// An attempt is a plan that is being carried out.
type attempt struct {
	id     types.NamespacedName
	group  group
	result muster.Result

	reservations []kube.Reservation
	volumes      []snapshot.VolumeBinding
	unbound      []snapshot.Binding
	err          error
}

// newAttempt leaves out what is planned for pods that do not exist yet, for which the mirror holds room.
func newAttempt(id types.NamespacedName, g group, result muster.Result) *attempt {
	a := &attempt{id: id, group: g, result: result}
	a.unbound = slices.DeleteFunc(slices.Clone(result.Plan.Bindings), func(b snapshot.Binding) bool { return b.PodUID == "" })
	for _, o := range g.Outcomes(result, nil) {
		a.volumes = append(a.volumes, o.Volumes...)
	}
	return a
}

func (a *attempt) unboundPods() (names []string) {
	for _, b := range a.unbound {
		names = append(names, b.Pod)
	}
	return names
}

// carryOut makes the writes of a plan that is assumed. No pod is bound until the volumes and the
// devices of all are ready, so that one which fails leaves no gang bound in part.
func (s *scheduler) carryOut(ctx context.Context, snap *snapshot.Snapshot, a *attempt) {
	if len(a.result.Plan.WaitFor) > 0 {
		// The pods are nominated, and decided afresh when the victims have gone.
		a.err = s.evict(ctx, a)
		s.conclude(ctx, a)
		return
	}
	var unready []kube.Reservation
	if a.err = s.chooseVolumes(ctx, a.id.Namespace, a.volumes); a.err == nil {
		unready, a.err = s.reserve(ctx, a.id.Namespace, a.reservations)
	}
	if a.err != nil || len(a.volumes)+len(unready) == 0 {
		s.finish(ctx, a)
		s.conclude(ctx, a)
		return
	}
	s.waiting.Go(func() {
		a.err = s.await(ctx, snap, a, unready)
		s.finish(ctx, a)
		select {
		case s.finished <- a:
		case <-ctx.Done():
		}
	})
}

func (s *scheduler) await(ctx context.Context, snap *snapshot.Snapshot, a *attempt, unready []kube.Reservation) error {
	if len(unready) > 0 {
		for _, b := range a.unbound {
			s.events.Eventf(podReference(a.id.Namespace, b.Pod, b.PodUID), corev1.EventTypeNormal, "BindingConditionsPending",
				"Assigned to %s once the devices of its group are ready", b.Node)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, bindingTimeout)
	defer cancel()
	if err := s.awaitVolumes(ctx, snap, a.id.Namespace, a.volumes); err != nil {
		return err
	}
	return s.awaitDevices(ctx, a.id.Namespace, unready)
}

// finish binds the pods, unless the attempt has failed. Those that are not bound give back their claims.
func (s *scheduler) finish(ctx context.Context, a *attempt) {
	if a.err == nil {
		a.unbound, a.err = s.bind(ctx, a.id.Namespace, a.unbound)
	}
	if pods := a.unboundPods(); len(pods) > 0 {
		for _, r := range a.reservations {
			s.unreserve(ctx, a.id.Namespace, r.Claim, pods)
		}
	}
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
//
// The message names no preemptor, of which the owner of a victim may not be allowed to know.
func (s *scheduler) evict(ctx context.Context, a *attempt) error {
	plan, preemptor := a.result.Plan, "podgroup"
	if a.group.PodGroup.Name == "" {
		preemptor = "pod"
	}
	message := fmt.Sprintf("%s: preempting to accommodate a higher priority %s", s.name, preemptor)
	for i, v := range plan.Victims {
		err := s.setPodCondition(ctx, podReference(v.Namespace, v.Pod, v.UID), corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: message,
		}, nil)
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
		return err != nil && !errors.Is(err, errClaimChanged) && !errors.Is(err, errDeviceUnusable)
	}
	return answer.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
}
