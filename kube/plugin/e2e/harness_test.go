package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-base/metrics/testutil"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/kube/internal/controlplane"
)

const (
	namespace = metav1.NamespaceDefault
	account   = "system:serviceaccount:kube-system:muster-scheduler"

	withoutTopology = "GenericWorkload=true"
	withTopology    = withoutTopology + ",TopologyAwareWorkloadScheduling=true"
	withComposites  = withTopology + ",CompositePodGroup=true"
)

// A cluster is a control plane to which the manifests of deploy have been applied.
type cluster struct {
	*controlplane.ControlPlane
	t      *testing.T
	client kubernetes.Interface
	gates  string
}

func start(t *testing.T, gates string, manifests ...string) *cluster {
	t.Helper()
	plane := controlplane.Start(t, account, "--feature-gates", gates, "--runtime-config", "scheduling.k8s.io/v1beta1=true,scheduling.k8s.io/v1alpha3=true")
	config := plane.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	c := &cluster{plane, t, kubernetes.NewForConfigOrDie(config), gates}
	for _, name := range []string{"rbac.yaml", "scheduler.yaml"} {
		text, err := os.ReadFile(filepath.Join("..", "deploy", name))
		require.NoError(t, err)
		c.create(string(text))
	}
	c.create(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}`)
	c.create(manifests...)
	return c
}

// inBothModes runs a test with and without the topology gate, which decides where a group's cycle begins.
func inBothModes(t *testing.T, test func(t *testing.T, gates string)) {
	t.Helper()
	t.Run("with topology", func(t *testing.T) { test(t, withTopology) })
	t.Run("without topology", func(t *testing.T) { test(t, withoutTopology) })
}

func (c *cluster) create(manifests ...string) {
	c.t.Helper()
	if len(manifests) > 0 {
		c.Create(c.t, manifests...)
	}
}

// A scheduler is a running one, which holds the lease that the manifests name.
type scheduler struct {
	*controlplane.Process
	cluster *cluster
	metrics kubernetes.Interface // only its REST client is of use
}

type options struct {
	stock        bool   // run kube-scheduler with its default plugins
	pluginConfig string // in YAML
	kubeconfig   string
	unthrottled  bool
}

// run starts a scheduler with the arguments, configuration and account of the manifests. The test
// fails if the API server forbids it anything.
func (c *cluster) run(o options) *scheduler {
	t := c.t
	t.Helper()
	dir, program := t.TempDir(), "muster-scheduler"
	if o.stock {
		program = "kube-scheduler"
	}
	if o.kubeconfig == "" {
		o.kubeconfig = c.Kubeconfig(t)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), c.configuration(o), 0o600))
	address := controlplane.FreeAddresses(t, 1)[0]
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	cmd := exec.Command(filepath.Join(os.Getenv("MUSTER_TEST_BIN"), program),
		"--bind-address", host, "--secure-port", port, "--cert-dir", dir,
		"--authentication-kubeconfig", o.kubeconfig, "--authorization-kubeconfig", o.kubeconfig)
	cmd.Env = []string{} // nothing may lead it to another cluster
	deployed := strings.NewReplacer("/etc/muster", dir, withTopology, c.gates)
	for _, arg := range c.deployment().Spec.Template.Spec.Containers[0].Args {
		cmd.Args = append(cmd.Args, deployed.Replace(arg))
	}
	s := &scheduler{Process: controlplane.StartProcess(t, cmd), cluster: c}

	config := c.Config()
	config.Host, config.CAFile = "https://"+address, filepath.Join(dir, "kube-scheduler.crt")
	c.eventually(func(collect *assert.CollectT) {
		s.metrics, err = kubernetes.NewForConfig(config) // fails until the certificate is written
		require.NoError(collect, err)
		require.NoError(collect, s.metrics.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(t.Context()).Error())
	})
	t.Cleanup(func() {
		select {
		case <-s.Exited:
		default:
			assert.Zero(t, s.count("rest_client_requests_total", "code", "403"), "requests that were forbidden")
		}
	})
	return s
}

func (c *cluster) deployment() *appsv1.Deployment {
	deployment, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(c.t.Context(), "muster-scheduler", metav1.GetOptions{})
	require.NoError(c.t, err)
	return deployment
}

func (c *cluster) configuration(o options) []byte {
	stored, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.t.Context(), "muster-scheduler", metav1.GetOptions{})
	require.NoError(c.t, err)
	var config configv1.KubeSchedulerConfiguration
	require.NoError(c.t, yaml.UnmarshalStrict([]byte(stored.Data["config.yaml"]), &config))
	require.NoError(c.t, yaml.UnmarshalStrict([]byte(o.pluginConfig), &config.Profiles[0].PluginConfig))
	config.ClientConnection.Kubeconfig = o.kubeconfig
	if o.stock {
		config.Profiles[0].Plugins = nil
	}
	if o.unthrottled {
		config.ClientConnection.QPS = -1
	}
	text, err := yaml.Marshal(config)
	require.NoError(c.t, err)
	return text
}

// stop ends it in good order, so that it gives up its lease.
func (s *scheduler) stop() {
	require.NoError(s.cluster.t, s.Cmd.Process.Signal(os.Interrupt))
	<-s.Exited
}

// count adds up the samples of a metric that have some labels, given as names and values.
func count(t *testing.T, of kubernetes.Interface, metric string, labels ...string) (sum float64) {
	t.Helper()
	text, err := of.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(context.WithoutCancel(t.Context()))
	require.NoError(t, err)
	all := testutil.NewMetrics()
	require.NoError(t, testutil.ParseMetrics(string(text), &all))
	for _, sample := range all[metric] {
		matches := true
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && string(sample.Metric[testutil.LabelName(pair[0])]) == pair[1]
		}
		if matches {
			sum += float64(sample.Value)
		}
	}
	return sum
}

func (s *scheduler) count(metric string, labels ...string) float64 {
	return count(s.cluster.t, s.metrics, metric, labels...)
}

func (s *scheduler) decisions(labels ...string) int {
	return int(s.count("scheduler_muster_decision_duration_seconds_count", labels...))
}

func (s *scheduler) fallbacks(labels ...string) float64 {
	return s.count("scheduler_muster_fallbacks_total", labels...)
}

// awaitAttempts returns once groups have been tried so many more times.
func (s *scheduler) awaitAttempts(more float64) {
	s.cluster.t.Helper()
	const attempts = "scheduler_podgroup_schedule_attempts_total"
	want := s.count(attempts) + more
	s.cluster.eventually(func(collect *assert.CollectT) { assert.GreaterOrEqual(collect, s.count(attempts), want) })
}

func (c *cluster) eventually(check func(*assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, check, controlplane.Deadline, 4*controlplane.Tick)
}

// pods returns those whose names have a prefix, in order of name.
func (c *cluster) pods(prefix string) []corev1.Pod {
	list, err := c.client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, prefix) })
}

// nodesOf returns the nodes of those of some pods that are bound.
func (c *cluster) nodesOf(prefix string) (nodes []string) {
	for _, pod := range c.pods(prefix) {
		if pod.Spec.NodeName != "" {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes
}

func (c *cluster) awaitBound(prefix string, pods int) (nodes []string) {
	c.t.Helper()
	c.eventually(func(collect *assert.CollectT) {
		nodes = c.nodesOf(prefix)
		assert.Len(collect, nodes, pods)
	})
	return nodes
}

// awaitCondition returns the message of a PodGroup's condition, once that has a reason.
func (c *cluster) awaitCondition(group, reason string) (message string) {
	c.t.Helper()
	c.eventually(func(collect *assert.CollectT) {
		stored, err := c.client.SchedulingV1beta1().PodGroups(namespace).Get(c.t.Context(), group, metav1.GetOptions{})
		require.NoError(collect, err)
		condition := meta.FindStatusCondition(stored.Status.Conditions, "PodGroupInitiallyScheduled")
		require.NotNil(collect, condition)
		require.Equal(collect, reason, condition.Reason, condition.Message)
		message = condition.Message
	})
	return message
}

// awaitEvent waits for one about an object whose reason and note, joined by a colon, contain some text.
func (c *cluster) awaitEvent(about, text string) {
	c.t.Helper()
	c.eventually(func(collect *assert.CollectT) {
		list, err := c.client.EventsV1().Events(namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "regarding.name=" + about})
		require.NoError(collect, err)
		var all bytes.Buffer
		for _, event := range list.Items {
			fmt.Fprintf(&all, "%s: %s\n", event.Reason, event.Note)
		}
		assert.Contains(collect, all.String(), text)
	})
}

// victims returns the pods that are being deleted, each of which must have been told why.
func (c *cluster) victims() (names []string) {
	for _, pod := range c.pods("") {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
			assert.True(c.t, slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonPreemptionByScheduler
			}), "%s has the condition of a victim", pod.Name)
		}
	}
	return names
}

// awaitVictims returns them once all that the scheduler has chosen for groups are being deleted.
func (s *scheduler) awaitVictims() (names []string) {
	s.cluster.t.Helper()
	s.cluster.eventually(func(collect *assert.CollectT) {
		names = s.cluster.victims()
		require.NotEmpty(collect, names)
		assert.Len(collect, names, int(s.count("scheduler_workload_preemption_victims_sum")))
	})
	return names
}

// remove does what a kubelet does once some pods have stopped.
func (c *cluster) remove(pods ...string) {
	for _, name := range pods {
		require.NoError(c.t, c.client.CoreV1().Pods(namespace).Delete(c.t.Context(), name, *metav1.NewDeleteOptions(0)))
	}
}
