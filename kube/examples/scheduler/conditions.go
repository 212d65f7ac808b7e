package main

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/kube"
)

// setPodCondition writes a condition and, unless that is nil, a nomination, if the pod lacks either.
// It leaves PodScheduled to the API server once a pod is bound, and while it has scheduling gates.
func (s *scheduler) setPodCondition(ctx context.Context, ref *corev1.ObjectReference, condition corev1.PodCondition, nominatedNode *string) error {
	pods := s.client.CoreV1().Pods(ref.Namespace)
	update := func() error {
		pod, err := pods.Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case pod.UID != ref.UID:
			return apierrors.NewNotFound(corev1.Resource("pods"), ref.Name)
		case condition.Type == corev1.PodScheduled && (pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0):
			return nil
		}
		status := map[string]any{}
		if updated, changed := updateCondition(pod, condition); changed {
			status["conditions"] = []corev1.PodCondition{updated}
		}
		if nominatedNode != nil && *nominatedNode != pod.Status.NominatedNodeName {
			status["nominatedNodeName"] = *nominatedNode
		}
		if len(status) == 0 {
			return nil
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": pod.ResourceVersion}, "status": status})
		if err == nil {
			_, err = pods.Patch(ctx, ref.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		}
		return err
	}
	return persist(ctx, func() error { return retry.RetryOnConflict(retry.DefaultRetry, update) })
}

// updateCondition completes a condition for a pod. Its time is that of the last change of status.
func updateCondition(pod *corev1.Pod, c corev1.PodCondition) (_ corev1.PodCondition, changed bool) {
	c.ObservedGeneration, c.LastTransitionTime = pod.Generation, metav1.Now()
	i := slices.IndexFunc(pod.Status.Conditions, func(old corev1.PodCondition) bool { return old.Type == c.Type && old.Status == c.Status })
	if i < 0 {
		return c, true
	}
	old := &pod.Status.Conditions[i]
	c.LastTransitionTime = old.LastTransitionTime
	return c, c.Reason != old.Reason || c.Message != old.Message
}

// setGroupCondition writes to a PodGroup of Kubernetes, in whichever version it is served.
func (s *scheduler) setGroupCondition(ctx context.Context, namespace, name string, condition metav1.Condition) error {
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
