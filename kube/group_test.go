package kube_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

func onlyGroup(t *testing.T, manifests string) *kube.Group {
	t.Helper()
	cluster, err := load(manifests)
	require.NoError(t, err)
	require.Len(t, cluster.Pending, 1)
	return cluster.Pending[0]
}

func scheduledOnN1(g *kube.Group, pod string) muster.Result {
	binding := snapshot.Binding{Pod: pod, PodUID: "u1", Node: "n1", NodeUID: "u2"}
	var result muster.Result
	result.Verdict, result.Plan = muster.Scheduled, snapshot.Plan{Group: g.PodGroup, Bindings: []snapshot.Binding{binding}}
	return result
}

func TestConditions(t *testing.T) {
	const wasScheduled = `{conditions: [{type: PodGroupScheduled, status: "True"}]}`
	for _, test := range []struct {
		version, status string
		verdict         muster.Verdict
		err             error
		want            string
	}{
		{"v1alpha2", "{}", muster.Scheduled, nil, "PodGroupScheduled True Scheduled 3"},
		{"v1beta1", "{}", muster.Scheduled, nil, "PodGroupInitiallyScheduled True Scheduled 3"},
		{"v1alpha2", "{}", muster.Unschedulable, nil, "PodGroupScheduled False Unschedulable 3"},
		{"v1alpha2", "{}", muster.Undecided, nil, "PodGroupScheduled False Unschedulable 3"},
		{"v1alpha2", "{}", "", errors.New("two domains"), "PodGroupScheduled False SchedulerError 3"},
		{"v1alpha2", "{}", muster.Waiting, nil, ""},
		{"v1alpha2", wasScheduled, muster.Unschedulable, nil, ""},
	} {
		g := onlyGroup(t, fmt.Sprintf(`[
			{apiVersion: scheduling.k8s.io/%s, kind: PodGroup, metadata: {name: g, generation: 3}, spec: {schedulingPolicy: {basic: {}}}, status: %s},
			{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulingGroup: {podGroupName: g}, containers: [{}]}}]`, test.version, test.status))
		var result muster.Result
		if result.Verdict = test.verdict; test.verdict == muster.Scheduled {
			result = scheduledOnN1(g, "p")
		}
		got := ""
		if c := g.Outcomes(result, test.err)[0].Condition; c != nil {
			got = fmt.Sprintf("%s %s %s %d", c.Type, c.Status, c.Reason, c.ObservedGeneration)
		}
		assert.Equal(t, test.want, got, "%+v", test)
	}
}

func TestAGroupThatAwaitsVictimsIsNotYetScheduled(t *testing.T) {
	g := onlyGroup(t, `[
		{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: g}, spec: {schedulingPolicy: {basic: {}}}},
		{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulingGroup: {podGroupName: g}, containers: [{}]}}]`)
	result := scheduledOnN1(g, "p")
	result.Plan.WaitFor = []snapshot.Eviction{{Namespace: "default", Pod: "old", Node: "n1"}}
	o := g.Outcomes(result, nil)[0]
	assert.Equal(t, muster.Scheduled, o.Verdict)
	assert.Equal(t, result.Plan.WaitFor, o.WaitFor)
	assert.Equal(t, metav1.ConditionFalse, o.Condition.Status)
	assert.Equal(t, "Unschedulable", o.Condition.Reason)
}

func TestEachLeafOfACompositeHasAnOutcome(t *testing.T) {
	manifests := "{apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, metadata: {name: root}, spec: {schedulingPolicy: {basic: {}}}}"
	for name, minCount := range map[string]int{"a": 1, "b": 1, "c": 2} {
		manifests += fmt.Sprintf(`,
			{apiVersion: scheduling.k8s.io/v1alpha3, kind: PodGroup, metadata: {name: %[1]s},
			 spec: {parentCompositePodGroupName: root, schedulingPolicy: {gang: {minCount: %[2]d}}}},
			{apiVersion: v1, kind: Pod, metadata: {name: %[1]s-0}, spec: {schedulingGroup: {podGroupName: %[1]s}, containers: [{}]}}`, name, minCount)
	}
	g := onlyGroup(t, "["+manifests+"]")
	result := scheduledOnN1(g, "a-0")
	verdicts := func() (all []muster.Verdict) {
		for _, o := range g.Outcomes(result, nil) {
			all = append(all, o.Verdict)
		}
		return all
	}
	assert.Equal(t, []muster.Verdict{muster.Scheduled, muster.Undecided, muster.Waiting}, verdicts())
	result.Optimal = true
	assert.Equal(t, []muster.Verdict{muster.Scheduled, muster.Unschedulable, muster.Waiting}, verdicts())

	assert.Equal(t, []corev1.Binding{{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a-0", UID: "u1"},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "n1", UID: "u2"},
	}}, g.Outcomes(result, nil)[0].Bindings)
}
