package kube_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

func TestNilAndZeroObjectsAreInvalid(t *testing.T) {
	for _, object := range []metav1.Object{
		nil, (*corev1.Pod)(nil), (*unstructured.Unstructured)(nil), &corev1.Pod{}, &corev1.Node{}, &batchv1.Job{}, &resourcev1.ResourceSlice{},
		&unstructured.Unstructured{}, &metav1.ObjectMeta{}, &kube.Workload{}, &kube.PodGroup{ObjectMeta: named("no kind")},
	} {
		name := fmt.Sprintf("%T", object)
		_, err := kube.Load(object)
		require.ErrorIs(t, err, snapshot.ErrInvalid, name)
		_, err = kube.ExpandJob(object)
		require.ErrorIs(t, err, snapshot.ErrInvalid, name)
		require.ErrorIs(t, new(kube.Tracker).Set(object), snapshot.ErrInvalid, name)
		require.NotPanics(t, func() { new(kube.Tracker).Delete(object) }, name)
	}
}

func TestNilAndZeroArgumentsAreNamed(t *testing.T) {
	errOf := func(_ any, err error) error { return err }
	podErr := func(pod *corev1.Pod) error {
		_, _, err := new(kube.Cluster).Pod(pod)
		return err
	}
	for want, err := range map[string]error{
		"Node: is nil":                       errOf(kube.Node(nil)),
		`Node "": metadata.name: is missing`: errOf(kube.Node(&corev1.Node{})),
		"Pod: is nil":                        podErr(nil),
		`Pod "": metadata.name: is missing`:  podErr(&corev1.Pod{}),
		`reader of "in": is nil`:             new(kube.Input).Read("in", nil),
		"snapshot: is nil":                   errOf(new(kube.Tracker).Sync(nil)),
	} {
		require.ErrorIs(t, err, snapshot.ErrInvalid, want)
		require.EqualError(t, err, want)
	}
	require.Error(t, new(kube.Input).ReadPath(""))
	require.Error(t, errOf(kube.CELSelector("")))
	require.Error(t, errOf(new(kube.Cluster).Allocations(snapshot.Plan{Claims: []snapshot.ClaimBinding{{}}})))
	require.Error(t, errOf(new(kube.Tracker).Assume(nil, snapshot.Plan{Bindings: []snapshot.Binding{{}}})))
}

func TestZeroValuesAreEmpty(t *testing.T) {
	assert.Empty(t, describe(kube.Load()))
	assert.Empty(t, new(kube.Group).Outcomes(muster.Result{}, nil))

	allocations, err := new(kube.Cluster).Allocations(snapshot.Plan{})
	require.NoError(t, err)
	assert.Empty(t, allocations)

	var tracker kube.Tracker
	reservations, err := tracker.Assume(nil, snapshot.Plan{})
	require.NoError(t, err)
	assert.Empty(t, reservations)
	tracker.Forget("", "")
	changes, err := tracker.Sync(new(snapshot.Snapshot))
	require.NoError(t, err)
	assert.Empty(t, changes)
}
