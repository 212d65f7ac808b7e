package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/kube/internal/controlplane"
)

// mayList lets the user get and list some resources, and do nothing else.
func mayList(name, groups, resources string) string {
	return fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: [%[2]s], resources: [%[3]s], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: reader}]}`, name, groups, resources)
}

const storedObjects = `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: podgroups.scheduling.x-k8s.io}, spec: {
  group: scheduling.x-k8s.io, scope: Namespaced, names: {kind: PodGroup, plural: podgroups},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: z1}, status: {allocatable: {cpu: 2, pods: 9}}}
---
{apiVersion: v1, kind: Node, metadata: {name: z2}, status: {allocatable: {cpu: 2, pods: 9}}}
---
{apiVersion: v1, kind: Node, metadata: {name: z3}, status: {allocatable: {cpu: 2, pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: runs}, spec: {nodeName: z1, containers: [{name: c, image: c, resources: {requests: {cpu: 2}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: waits, labels: {scheduling.x-k8s.io/pod-group: backlog}},
 spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 2}}}]}}`

func TestEndToEndAClusterIsReadWithGetAndList(t *testing.T) {
	c := controlplane.Start(t, "reader")
	c.Create(t, storedObjects)
	for i := range 500 { // the nodes that have room are on the second page
		c.Create(t, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: small-%d}, status: {allocatable: {cpu: 1, pods: 9}}}`, i))
	}
	var laterPages, writes atomic.Int32
	proxied := c.KubeconfigBehind(t, func(w http.ResponseWriter, r *http.Request) (expires bool) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		if r.FormValue("continue") != "" {
			expires = laterPages.Add(1) == 1
		}
		if expires {
			http.Error(w, "too old", http.StatusGone)
		}
		return expires
	})
	direct := c.Kubeconfig(t)
	// A role, or a kind, takes effect a moment after it is created.
	await := func(wantStatus int, pattern string, args ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			status, stdout, stderr := runWith(t, newJob, append([]string{"plan", "-f", "-", "--kubeconfig"}, args...)...)
			assert.Equal(collect, wantStatus, status)
			assert.Regexp(collect, "(?s)"+pattern, stderr+stdout)
		}, controlplane.Deadline, controlplane.Tick)
	}

	builtIn := `"", apps, batch, node.k8s.io, resource.k8s.io, scheduling.k8s.io, storage.k8s.io`
	c.Create(t, mayList("most", builtIn, `"*"`))
	await(exitBadInput, `^muster: not allowed to list poddisruptionbudgets\.policy in .*User "reader".*--skip`, direct)
	await(exitScheduled, `does not serve.*ray\.io.*warning: planning without the cluster's podgroups\.scheduling\.x-k8s\.io.*2 of 2 groups scheduled`,
		direct, "--skip", "poddisruptionbudgets", "--only-new")

	c.Create(t, mayList("rest", "policy, scheduling.x-k8s.io", "poddisruptionbudgets, podgroups"),
		`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {namespace: default, name: backlog}, spec: {minMember: 1}}`)
	await(exitNotScheduled, `default/backlog: Scheduled.*z2  waits.*z3  new-0.*new-1: Unschedulable`, direct)

	status, stdout, stderr := runWith(t, newJob, "plan", "-f", "-", "--kubeconfig", proxied, "--only-new", "--explain", "z1")
	assert.Equal(t, exitScheduled, status, stderr)
	assert.Regexp(t, `(?s)z2  new-0.*node z1 does not take .*too little cpu.*z3  new-1`, stdout)
	assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
	assert.EqualValues(t, 2, laterPages.Load())
	assert.Zero(t, writes.Load())
}
