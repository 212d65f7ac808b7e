package kube_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/muster/muster/internal/golden"
	"github.com/muster/muster/kube"
)

func TestExpandJob(t *testing.T) {
	golden.Run(t, "testdata/expand/*.txt", expandJob)
}

// expandJob prints the Workload, the PodGroup and the first pod as JSON.
func expandJob(t *testing.T, manifest string) string {
	t.Helper()
	var job unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &job))
	objects, err := kube.ExpandJob(&job)
	if err != nil {
		return fmt.Sprintf("error: %v\n", err)
	}
	out := ""
	for _, object := range []any{objects.Workload, objects.PodGroup, objects.Pods[0]} {
		text, err := json.Marshal(object)
		require.NoError(t, err)
		out += string(text) + "\n"
	}
	return out + fmt.Sprintf("pods: %d\n", len(objects.Pods))
}

func TestExpandedObjectsLoadAsOneGang(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: named("j"), Spec: batchv1.JobSpec{
		Parallelism: new(int32(2)), Completions: new(int32(2)), CompletionMode: new(batchv1.IndexedCompletion),
		Template: corev1.PodTemplateSpec{Spec: podSpec("1")},
	}}
	before := job.DeepCopy()
	objects, err := kube.ExpandJob(job)
	require.NoError(t, err)
	assert.Equal(t, before, job, "the caller's Job was changed")

	assert.Equal(t, `pending default/j
  group {Name:j MinCount:2}
    pod {Name:j-0 Rank:0 Requests:{cpu=1000}}
    pod {Name:j-1 Rank:1 Requests:{cpu=1000}}
`, describe(kube.Load(job, objects.Workload, objects.PodGroup, objects.Pods[0], objects.Pods[1])))
}
