package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A fakeResource is served one object to a page.
type fakeResource struct {
	groupVersion, kind, name string
	objects                  []string
}

func (r fakeResource) prefix() string {
	if r.groupVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + r.groupVersion
}

// fakeResources have three nodes of two CPUs, one of them full, and a pending pod.
var fakeResources = []fakeResource{
	{"v1", "Node", "nodes", []string{fakeNode("n1"), fakeNode("n2"), fakeNode("n3")}},
	{"v1", "Pod", "pods", []string{fakePod("runs", "n1"), fakePod("waits", "")}},
	{"v1", "LimitRange", "limitranges", nil},
	{"v1", "Secret", "secrets", nil},
	{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", nil},
	{"batch/v1", "Job", "jobs", nil},
	{"scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", nil},
	{"metrics.k8s.io/v1beta1", "NodeMetrics", "nodes", nil},
}

func fakeNode(name string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "uid": %[1]q}, "status": {"allocatable": {"cpu": "2", "pods": "9"}}}`, name)
}

func fakePod(name, node string) string {
	return fmt.Sprintf(`{"metadata": {"namespace": "ml", "name": %q, "uid": %[1]q, "creationTimestamp": "2026-01-01T00:00:00Z"},
		"spec": {"nodeName": %q, "containers": [{"resources": {"requests": {"cpu": "2"}}}]}}`, name, node)
}

const newJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: new}, spec: {parallelism: 2, template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}}`

// serveCluster returns a kubeconfig of fakeResources, whose context has the namespace "team". A request
// for which refuse returns a status other than zero gets that.
func serveCluster(t *testing.T, refuse func(*http.Request) int) (kubeconfig string) {
	t.Helper()
	discovery, groups := map[string]*metav1.APIResourceList{}, new(metav1.APIGroupList)
	mux := http.NewServeMux()
	for _, r := range fakeResources {
		if discovery[r.prefix()] == nil {
			discovery[r.prefix()] = &metav1.APIResourceList{GroupVersion: r.groupVersion}
			mux.Handle(r.prefix(), serveJSON(discovery[r.prefix()]))
			if group, version, ok := strings.Cut(r.groupVersion, "/"); ok {
				v := metav1.GroupVersionForDiscovery{GroupVersion: r.groupVersion, Version: version}
				groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{v}, PreferredVersion: v})
			}
		}
		list := discovery[r.prefix()]
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: r.name, Kind: r.kind, Verbs: []string{"list"}})
		mux.HandleFunc(r.prefix()+"/"+r.name, r.servePage)
	}
	mux.Handle("/api", serveJSON(metav1.APIVersions{Versions: []string{"v1"}}))
	mux.Handle("/apis", serveJSON(groups))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		assert.NotContains(t, r.URL.Path, "secrets")
		if status := refuse(r); status != 0 {
			http.Error(w, "refused\x1b[2J", status)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return writeKubeconfig(t, fmt.Sprintf(`{clusters: [{name: c, cluster: {server: %q}}], current-context: work,
  contexts: [{name: work, context: {cluster: c, namespace: team}}, {name: "plain\e", context: {cluster: c}}]}`, server.URL))
}

func writeKubeconfig(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, []byte("# YAML\n"+text), 0o600))
	return file
}

func serveJSON(value any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	}
}

// servePage has the metadata last, as the list of a custom resource does.
func (r fakeResource) servePage(w http.ResponseWriter, request *http.Request) {
	index, _ := strconv.Atoi(request.FormValue("continue"))
	items, next := strings.Join(r.objects[index:min(index+1, len(r.objects))], ""), ""
	if index+1 < len(r.objects) {
		next = strconv.Itoa(index + 1)
	}
	_, _ = fmt.Fprintf(w, `{"apiVersion": %q, "items": [%s], "kind": "%sList", "metadata": {"continue": %q}}`, r.groupVersion, items, r.kind, next)
}

// refusing returns a status for the paths that end in one of some names.
func refusing(status int, names ...string) func(*http.Request) int {
	return func(r *http.Request) int {
		for _, name := range names {
			if strings.HasSuffix(r.URL.Path, "/"+name) {
				return status
			}
		}
		return 0
	}
}

func TestAClusterIsReadBesideTheFiles(t *testing.T) {
	kubeconfig := serveCluster(t, refusing(http.StatusServiceUnavailable, "metrics.k8s.io/v1beta1"))
	status, stdout, stderr := runWith(t, newJob, "plan", "--kubeconfig", kubeconfig, "-f", "-")
	assert.Equal(t, exitNotScheduled, status)
	assert.Regexp(t, `^ml/waits: Scheduled.*\n  n2 .*\nteam/new-0: Scheduled.*\n  n3 .*\nteam/new-1: Unschedulable`, stdout)
	assert.Regexp(t, `^muster: note: the cluster does not serve.* CronJob\.batch, .* ray\.io.*\n$`, stderr)

	status, stdout, _ = runWith(t, newJob, "plan", "--kubeconfig", kubeconfig, "-f", "-", "--only-new", "-n", "other")
	assert.Equal(t, exitScheduled, status)
	assert.Regexp(t, `^other/new-0: (?s:.*)2 of 2 groups scheduled.*1 stored group left out`, stdout)
}

func TestOnlyTheFlagsOrKubectlLeadToACluster(t *testing.T) {
	var requests atomic.Int32
	t.Setenv("KUBECONFIG", serveCluster(t, func(*http.Request) int { requests.Add(1); return 0 }))

	status, _, _ := runWith(t, "", "plan")
	assert.Equal(t, exitBadInput, status)
	_, stdout, _ := runWith(t, newJob, "plan", "-f", "-", "--kubeconfig", "", "--context", "")
	assert.Contains(t, stdout, "default/new-0: Unschedulable")
	_, stdout, _ = runWith(t, "", "__complete", "plan", "--context", "")
	assert.Equal(t, "plain\\u001b\nwork\n:4\n", stdout)
	assert.Zero(t, requests.Load())

	_, stdout, _ = runWith(t, newJob, "plan", "-f", "-", "--context", "plain\x1b")
	assert.Contains(t, stdout, "default/new-0: Scheduled")
	_, stdout, _ = runAs(t, newJob, pluginProgram, "plan", "-f", "-")
	assert.Contains(t, stdout, "team/new-0: Scheduled")
	_, _, stderr := runWith(t, "", "plan", "--context", "absent")
	assert.Regexp(t, `^muster: kubeconfig: .*absent`, stderr)
}

func TestAKubeconfigWithoutACluster(t *testing.T) {
	empty := writeKubeconfig(t, "")
	t.Setenv("KUBECONFIG", empty)
	status, _, stderr := runWith(t, "", "plan", "--kubeconfig", empty, "-f", clusterFile)
	assert.Equal(t, exitBadInput, status)
	assert.Contains(t, stderr, "names no cluster")

	status, _, stderr = runAs(t, "", pluginProgram, "plan", "-f", clusterFile, "-f", trainFile)
	assert.Equal(t, exitScheduled, status)
	assert.Contains(t, stderr, "only the files are read")
}

func TestWhatAClusterRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		refuse func(*http.Request) int
		args   []string
		status int
		says   string
	}{
		"kinds that decide what fits": {
			refusing(http.StatusForbidden, "limitranges", "poddisruptionbudgets"), nil, exitBadInput,
			`not allowed to list limitranges, poddisruptionbudgets\.policy in .* --skip limitranges,poddisruptionbudgets\.policy\n$`,
		},
		"the same, skipped":  {refusing(http.StatusForbidden, "limitranges", "poddisruptionbudgets"), []string{"--skip", "limitranges,poddisruptionbudgets.policy"}, exitScheduled, `^muster: note: .*\n$`},
		"a slip in --skip":   {refusing(0), []string{"--skip", "limitrange"}, exitBadInput, `cannot skip "limitrange"`},
		"a workload":         {refusing(http.StatusForbidden, "jobs"), nil, exitScheduled, `warning: planning without the cluster's jobs\.batch: refused`},
		"a custom resource":  {refusing(http.StatusForbidden, "podgroups"), nil, exitScheduled, `warning: planning without the cluster's podgroups\.scheduling\.volcano\.sh`},
		"a custom API":       {refusing(http.StatusServiceUnavailable, "scheduling.volcano.sh/v1beta1"), nil, exitScheduled, `warning: .*PodGroup\.scheduling\.volcano\.sh, whose API is down`},
		"an API of its own":  {refusing(http.StatusServiceUnavailable, "policy/v1"), nil, exitBadInput, `cannot discover .*PodDisruptionBudget\.policy`},
		"the core API":       {refusing(http.StatusNotFound, "api"), nil, exitBadInput, `does not serve the kind Node`},
		"the user":           {refusing(http.StatusUnauthorized, "api"), nil, exitBadInput, `cannot discover .*credentials`},
		"a failure of pods":  {refusing(http.StatusInternalServerError, "pods"), nil, exitBadInput, `cannot list pods: `},
		"a page that is not": {refusing(http.StatusOK, "jobs"), nil, exitBadInput, `cannot list jobs\.batch: the server's answer is not JSON`},
		"every list expires": {refusing(http.StatusGone, "nodes"), nil, exitBadInput, `cannot list nodes: the list expired 3 times`},
	} {
		status, _, stderr := runWith(t, "", append([]string{"plan", "--kubeconfig", serveCluster(t, c.refuse)}, c.args...)...)
		assert.Equal(t, c.status, status, name)
		assert.Regexp(t, c.says, stderr, name)
		assert.NotContains(t, stderr, "\x1b", name)
	}
}

func TestAListThatExpiresIsReadAgain(t *testing.T) {
	var firstPages atomic.Int32
	kubeconfig := serveCluster(t, func(r *http.Request) int {
		switch token := r.FormValue("continue"); {
		case path.Base(r.URL.Path) != "nodes":
		case token == "":
			firstPages.Add(1)
		case token == "2" && firstPages.Load() == 1:
			return http.StatusGone
		}
		return 0
	})
	status, groups := planJSON(t, newJob, "--kubeconfig", kubeconfig, "-f", "-", "--only-new")
	assert.Equal(t, exitScheduled, status)
	assert.Len(t, groups, 2)
	assert.EqualValues(t, 2, firstPages.Load())
}
