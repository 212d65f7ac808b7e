package kube_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube"
)

const (
	benchNodes = 1000
	benchGang  = 256
)

// gpuCluster has 8 GPUs a node, each with its own UUID, and half of them in use.
// Every fourth node has an older model. Each pod of the gang asks for two GPUs.
func gpuCluster(b *testing.B, selector string) *kube.Input {
	b.Helper()
	var out strings.Builder
	object := func(apiVersion, kind, name, format string, args ...any) {
		fmt.Fprintf(&out, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}, %s}`, apiVersion, kind, name, fmt.Sprintf(format, args...))
	}
	const dra = "resource.k8s.io/v1"
	order := rand.New(rand.NewPCG(1, 1)).Perm(8 * benchNodes)
	for n := range benchNodes {
		name, model, memory := fmt.Sprintf("n%04d", n), "h100", "80Gi"
		if n%4 == 3 {
			model, memory = "a100", "40Gi"
		}
		var devices, held []string
		for i := range 8 {
			devices = append(devices, fmt.Sprintf(`{"name": "gpu-%d", "capacity": {"memory": {"value": %q}},
				"attributes": {"index": {"int": %[1]d}, "model": {"string": %[3]q}, "uuid": {"string": "GPU-%032x"}}}`, i, memory, model, 8*n+i))
			if order[8*n+i] < 4*benchNodes {
				held = append(held, fmt.Sprintf(`{"request": "held", "driver": "gpu.example.com", "pool": %q, "device": "gpu-%d"}`, name, i))
			}
		}
		object("v1", "Node", name, `"status": {"allocatable": {"cpu": 128, "memory": "1Ti", "pods": 110}}`)
		object(dra, "ResourceSlice", name, `"spec": {"driver": "gpu.example.com", "nodeName": %q,
			"pool": {"name": %[1]q, "generation": 1, "resourceSliceCount": 1}, "devices": [%s]}`, name, strings.Join(devices, ","))
		object(dra, "ResourceClaim", name, `"status": {"allocation": {"devices": {"results": [%s]}}}`, strings.Join(held, ","))
	}
	object(dra, "DeviceClass", "gpu", `"spec": {"selectors": [{"cel": {"expression": "device.driver == 'gpu.example.com'"}}]}`)
	object(dra, "ResourceClaimTemplate", "worker", `"spec": {"spec": {"devices": {"requests": [
		{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 2, "selectors": [{"cel": {"expression": %q}}]}}]}}}`, selector)
	object("batch/v1", "Job", "train", `"spec": {"parallelism": %d, "completions": %[1]d, "completionMode": "Indexed", "template": {"spec": {
		"containers": [{"resources": {"requests": {"cpu": 1, "memory": "4Gi"}}}],
		"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "worker"}]}}}`, benchGang)

	var in kube.Input
	require.NoError(b, in.Read("cluster", strings.NewReader(out.String())))
	return &in
}

// BenchmarkDevices times the first decision after a load, which has to ask the
// selectors, and the later ones, which do not. The selector of "first-opaque" means
// the same, and computes a key, so that no answer serves a second device.
func BenchmarkDevices(b *testing.B) {
	const memory = ` && device.capacity["gpu.example.com"].memory.compareTo(quantity("80Gi")) >= 0`
	plain := gpuCluster(b, `device.attributes["gpu.example.com"].model == "h100"`+memory)
	opaque := gpuCluster(b, `device.attributes[device.driver].model == "h100"`+memory)

	prepare := func(b *testing.B, in *kube.Input) (decide func()) {
		b.Helper()
		cluster, err := in.Load()
		require.NoError(b, err)
		group, err := gang.Prepare(cluster.Pending[0].PodGroup)
		require.NoError(b, err)
		scheduler := muster.New(muster.Options{})
		return func() {
			result, err := scheduler.SchedulePrepared(b.Context(), cluster.Snapshot, group)
			if err != nil || len(result.Plan.Claims) != benchGang {
				b.Fatalf("%d claims: %v: %v", len(result.Plan.Claims), result.Explanation, err)
			}
		}
	}
	first := func(b *testing.B, in *kube.Input) {
		b.Helper()
		for b.Loop() {
			b.StopTimer()
			decide := prepare(b, in)
			b.StartTimer()
			decide()
		}
	}
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			prepare(b, plain)
		}
	})
	b.Run("first", func(b *testing.B) { first(b, plain) })
	b.Run("first-opaque", func(b *testing.B) { first(b, opaque) })
	b.Run("later", func(b *testing.B) {
		decide := prepare(b, plain)
		decide()
		for b.Loop() {
			decide()
		}
	})
}

// BenchmarkLoadGang times the making of a group from typed pods of one template.
func BenchmarkLoadGang(b *testing.B) {
	requests := corev1.ResourceList{"cpu": resource.MustParse("16"), "memory": resource.MustParse("160Gi"), "nvidia.com/gpu": resource.MustParse("1")}
	objects := make([]metav1.Object, benchGang)
	for i := range objects {
		objects[i] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("train-", i), Labels: map[string]string{"scheduling.x-k8s.io/pod-group": "train"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests.DeepCopy()}}}},
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := kube.Load(objects...)
		require.NoError(b, err)
	}
}
