package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/kube/internal/manifest"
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

// A cluster is a control plane with the PodGroup of scheduler-plugins and rbac.yaml.
type cluster struct {
	*controlPlane
	t       *testing.T
	client  kubernetes.Interface
	untyped dynamic.Interface
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{controlPlane: startControlPlane(t), t: t}
	c.connect()
	for _, file := range []string{"testdata/setup.yaml", "rbac.yaml"} {
		manifests, err := os.ReadFile(file)
		require.NoError(t, err)
		c.create(string(manifests))
	}
	c.eventually(func(t *assert.CollectT) {
		_, err := c.client.Discovery().ServerResourcesForGroupVersion("scheduling.x-k8s.io/v1alpha1")
		require.NoError(t, err)
	})
	return c
}

func (c *cluster) connect() {
	c.client, c.untyped = kubernetes.NewForConfigOrDie(c.config()), dynamic.NewForConfigOrDie(c.config())
}

func (c *cluster) eventually(condition func(*assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, condition, deadline, tick)
}

func parse(t *testing.T, manifests ...string) (objects []*unstructured.Unstructured) {
	t.Helper()
	documents, err := manifest.Documents(strings.NewReader(strings.Join(manifests, "\n---\n")))
	require.NoError(t, err)
	for _, document := range documents {
		object := new(unstructured.Unstructured)
		require.NoError(t, object.UnmarshalJSON(document))
		objects = append(objects, object)
	}
	return objects
}

func (c *cluster) create(manifests ...string) {
	c.t.Helper()
	for _, object := range parse(c.t, manifests...) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		// Admission reads caches, which may not yet have what the object refers to.
		require.NoError(c.t, retry.OnError(wait.Backoff{Duration: tick, Steps: int(deadline / tick)}, apierrors.IsForbidden, func() error {
			_, err := c.untyped.Resource(resource).Namespace(object.GetNamespace()).Create(c.t.Context(), object, metav1.CreateOptions{FieldValidation: "Strict"})
			return err
		}))
	}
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

func (c *cluster) startScheduler() *process {
	c.t.Helper()
	return c.startSchedulerAt(&clientcmdapi.Cluster{Server: c.config().Host, CertificateAuthority: c.config().CAFile})
}

// startSchedulerBehind shows each request to intercept, which reports whether it
// has dealt with it. The others go to the API server.
func (c *cluster) startSchedulerBehind(intercept func(http.ResponseWriter, *http.Request) bool) *process {
	c.t.Helper()
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.config()))
	require.NoError(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.address})
	proxy.Transport = transport
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return c.startSchedulerAt(&clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: authority})
}

// startSchedulerAt gives a lease that no test outlasts, however slow the machine.
func (c *cluster) startSchedulerAt(server *clientcmdapi.Cluster) *process {
	c.t.Helper()
	kubeconfig := filepath.Join(c.t.TempDir(), "kubeconfig")
	require.NoError(c.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: c.scheduler}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, kubeconfig))
	self, err := os.Executable()
	require.NoError(c.t, err)
	cmd := exec.Command(self, "--kubeconfig", kubeconfig, "--lease-duration", "1h")
	cmd.Env = []string{asScheduler + "=1"}
	return start(c.t, cmd)
}
