package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/kube/internal/controlplane"
)

// asScheduler is set for a copy of the test program that is to be the scheduler.
const asScheduler = "MUSTER_TEST_AS_SCHEDULER"

func TestMain(m *testing.M) {
	if os.Getenv(asScheduler) != "" {
		main()
		return
	}
	m.Run()
}

// A cluster is a control plane with testdata/setup.yaml and rbac.yaml.
type cluster struct {
	*controlplane.ControlPlane
	t      *testing.T
	client kubernetes.Interface
}

func newCluster(t *testing.T, serverFlags ...string) *cluster {
	t.Helper()
	c := &cluster{ControlPlane: controlplane.Start(t, "system:serviceaccount:kube-system:muster", serverFlags...), t: t}
	c.connect()
	for _, file := range []string{"testdata/setup.yaml", "rbac.yaml"} {
		manifests, err := os.ReadFile(file)
		require.NoError(t, err)
		c.create(string(manifests))
	}
	c.eventually(func(t *assert.CollectT) {
		for _, version := range []string{"scheduling.x-k8s.io/v1alpha1", "jobset.x-k8s.io/v1alpha2", "leaderworkerset.x-k8s.io/v1"} {
			_, err := c.client.Discovery().ServerResourcesForGroupVersion(version)
			require.NoError(t, err)
		}
	})
	return c
}

func (c *cluster) connect() {
	c.client = kubernetes.NewForConfigOrDie(c.Config())
}

func (c *cluster) eventually(condition func(*assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, condition, controlplane.Deadline, controlplane.Tick)
}

func (c *cluster) create(manifests ...string) {
	c.t.Helper()
	c.Create(c.t, manifests...)
}

// node has room for two pods.
func node(name, rack string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {rack: %s}}, status: {allocatable: {cpu: 2, pods: 10}}}`, name, rack)
}

func pod(name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: %s, %s},
  spec: {schedulerName: muster, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}], %s}}`, name, metadata, spec)
}

// gangOf needs one rack. In spec, @ stands for the name of each pod.
func gangOf(name string, size int, spec string) string {
	manifests := fmt.Sprintf(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {namespace: default, name: %s}, spec: {minMember: %d}}`, name, size)
	metadata := fmt.Sprintf(`labels: {scheduling.x-k8s.io/pod-group: %s}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}`, name)
	for i := range size {
		member := fmt.Sprintf("%s-%d", name, i)
		manifests += "\n---\n" + pod(member, metadata, strings.ReplaceAll(spec, "@", member))
	}
	return manifests
}

// pods returns those whose names begin with a prefix, in order of name.
func (c *cluster) pods(t require.TestingT, prefix string) []corev1.Pod {
	list, err := c.client.CoreV1().Pods("default").List(c.t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return !strings.HasPrefix(p.Name, prefix) })
}

// nodesOf returns the node of each of those pods that is bound.
func (c *cluster) nodesOf(t require.TestingT, prefix string) (nodes []string) {
	for _, p := range c.pods(t, prefix) {
		if p.Spec.NodeName != "" {
			nodes = append(nodes, p.Spec.NodeName)
		}
	}
	return nodes
}

func (c *cluster) awaitBound(prefix string, nodes ...string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) { assert.ElementsMatch(t, nodes, c.nodesOf(t, prefix)) })
}

// awaitCondition waits until each of some pods has a condition with the given reason.
func (c *cluster) awaitCondition(prefix string, kind corev1.PodConditionType, reason string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		pods := c.pods(t, prefix)
		require.NotEmpty(t, pods)
		for _, p := range pods {
			has := slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Reason == reason })
			assert.True(t, has, "%s has %v", p.Name, p.Status.Conditions)
		}
	})
}

func (c *cluster) awaitEvent(pod, reason string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		options := metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod + ",reason=" + reason}
		events, err := c.client.CoreV1().Events("default").List(c.t.Context(), options)
		require.NoError(t, err)
		assert.NotEmpty(t, events.Items)
	})
}

// finish removes a pod, as its kubelet would once it had stopped.
func (c *cluster) finish(pod string) {
	c.t.Helper()
	require.NoError(c.t, c.client.CoreV1().Pods("default").Delete(c.t.Context(), pod, *metav1.NewDeleteOptions(0)))
}

func (c *cluster) startScheduler() *controlplane.Process {
	c.t.Helper()
	return c.startSchedulerWith(c.Kubeconfig(c.t))
}

func (c *cluster) startSchedulerBehind(intercept func(http.ResponseWriter, *http.Request) bool) *controlplane.Process {
	c.t.Helper()
	return c.startSchedulerWith(c.KubeconfigBehind(c.t, intercept))
}

// startSchedulerWith gives a lease that no test outlasts, however slow the machine.
func (c *cluster) startSchedulerWith(kubeconfig string) *controlplane.Process {
	c.t.Helper()
	self, err := os.Executable()
	require.NoError(c.t, err)
	cmd := exec.Command(self, "--kubeconfig", kubeconfig, "--lease-duration", "1h")
	cmd.Env = []string{asScheduler + "=1"}
	return controlplane.StartProcess(c.t, cmd)
}
