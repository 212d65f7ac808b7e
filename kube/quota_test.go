package kube_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

func describeQuota(snap *snapshot.Snapshot) (text string) {
	for q := range snap.Queues() {
		text += fmt.Sprintln(q.Name, q.Parent, snap.QueueUsage(q.Name))
	}
	for pod := range snap.Pods() {
		text += fmt.Sprintln(pod.Name, pod.Queue(), pod.PriorityInQueue())
	}
	return text
}

// The objects come one by one, the pods before their queues, and then go in the other order.
func TestATrackerChargesPodsAsLoadDoes(t *testing.T) {
	sample, err := os.ReadFile("examples/quota.yaml")
	require.NoError(t, err)
	documents, err := manifest.Documents(strings.NewReader(string(sample) + `---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: maple}, spec: {weight: 3}}
---
{apiVersion: v1, kind: Pod, metadata: {name: leaf, annotations: {scheduling.volcano.sh/queue-name: maple}},
 spec: {containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}}
`))
	require.NoError(t, err)
	var objects []metav1.Object
	for _, document := range documents {
		decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(document, nil, nil)
		require.NoError(t, err)
		if list, ok := decoded.(*unstructured.UnstructuredList); ok {
			for i := range list.Items[:len(list.Items)-2] { // a tracker expands no Job
				objects = append(objects, &list.Items[i])
			}
		} else if one, ok := decoded.(*unstructured.Unstructured); ok {
			objects = append(objects, one)
		}
	}
	tr := &tracked{&kube.Tracker{Quota: true}, new(snapshot.Snapshot), kube.Changes{}}
	requireSame := func(objects []metav1.Object) {
		in := kube.Input{Quota: true}
		require.NoError(t, in.Add(objects...))
		cluster, err := in.Load()
		require.NoError(t, err)
		require.Equal(t, describeQuota(cluster.Snapshot), describeQuota(tr.snap))
	}
	for i, o := range slices.Backward(objects) {
		require.NoError(t, tr.set(o))
		requireSame(objects[i:])
	}
	require.Contains(t, describeQuota(tr.snap), "serve vision 100")
	for i, o := range slices.Backward(objects) {
		tr.Delete(o)
		require.NoError(t, tr.sync())
		requireSame(objects[:i])
	}
}
