package snapshot_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

// Short names keep a case on one line.
type (
	rules     = snapshot.Constraints
	resources = snapshot.Resources
	group     = snapshot.PodGroup
	nodes     = []snapshot.Node
	pods      = []snapshot.Pod
)

const (
	home = "home" // the namespace of the pods being placed
	cpu  = snapshot.CPU
	gpu  = "example.com/gpu"
)

// labels parses "key=value key=value".
func labels(text string) map[string]string {
	parsed := map[string]string{}
	for _, label := range strings.Fields(text) {
		key, value, _ := strings.Cut(label, "=")
		parsed[key] = value
	}
	return parsed
}

func selector(text string) snapshot.Selector { return snapshot.MatchLabels(labels(text)) }

func requirement(key string, op snapshot.Operator, values ...string) snapshot.Selector {
	return snapshot.Selector{{Key: key, Operator: op, Values: values}}
}

// node has 4 of CPU, room for 8 pods, and the label "host" beside the given ones.
func node(name, labelText string) snapshot.Node {
	return snapshot.Node{Name: name, Labels: labels(labelText + " host=" + name), Allocatable: resources{cpu: 4, snapshot.Pods: 8}}
}

// An option sets some fields of a pod.
type option func(*snapshot.Pod)

func pod(options ...option) snapshot.Pod {
	p := snapshot.Pod{Namespace: home}
	for _, set := range options {
		set(&p)
	}
	return p
}

func named(name string) option    { return func(p *snapshot.Pod) { p.Name = name } }
func in(namespace string) option  { return func(p *snapshot.Pod) { p.Namespace = namespace } }
func on(node string) option       { return func(p *snapshot.Pod) { p.Node = node } }
func labelled(text string) option { return func(p *snapshot.Pod) { p.Labels = labels(text) } }
func asking(r resources) option   { return func(p *snapshot.Pod) { p.Requests = r } }
func drawing(r resources) option  { return func(p *snapshot.Pod) { p.Draws = r } }
func with(r rules) option         { return func(p *snapshot.Pod) { p.Constraints = &r } }
func memberOf(name string) option { return func(p *snapshot.Pod) { p.Group = name } }
func ranked(rank int) option      { return func(p *snapshot.Pod) { p.Rank = &rank } }
func terminating(p *snapshot.Pod) { p.Terminating = true }

func nominated(node string, priority int32) option {
	return func(p *snapshot.Pod) { p.NominatedNode, p.Priority = node, priority }
}

// build names the pods that have no name.
func build(t *testing.T, machines nodes, present pods) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(machines, nil)
	require.NoError(t, err)
	for i, p := range present {
		if p.Name == "" {
			p.Name = "other" + strings.Repeat("+", i)
		}
		require.NoError(t, snap.SetPod(p))
	}
	return snap
}

// copies returns a group of pods p-0, p-1 and so on.
func copies(count int, options ...option) *group {
	template := pod(append(options, named("p"))...)
	return &group{Namespace: home, Name: "g", Replicas: []snapshot.Replicas{{Template: template, Count: count}}}
}

// plan parses "pod:node pod:node".
func plan(g *group, bindings string) snapshot.Plan {
	p := snapshot.Plan{Group: g}
	for _, binding := range strings.Fields(bindings) {
		pod, node, _ := strings.Cut(binding, ":")
		p.Bindings = append(p.Bindings, snapshot.Binding{Pod: pod, Node: node})
	}
	return p
}

// fitting returns the names of the nodes on which Verify accepts a lone pod.
func fitting(t *testing.T, snap *snapshot.Snapshot, p snapshot.Pod) string {
	t.Helper()
	p.Name = "incoming"
	lone := &group{Namespace: p.Namespace, Priority: p.Priority, Pods: pods{p}}
	var names []string
	for n := range snap.Nodes() {
		if err := snap.Verify(plan(lone, "incoming:"+n.Name)); err != nil {
			require.ErrorIs(t, err, snapshot.ErrConflict)
		} else {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, " ")
}

// A fitCase says on which nodes a pod fits, given the pods that are present.
type fitCase struct {
	name     string
	present  pods
	incoming snapshot.Pod
	want     string
}

func runFitCases(t *testing.T, machines nodes, cases []fitCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			require.Equal(t, c.want, fitting(t, build(t, machines, c.present), c.incoming))
		})
	}
}

// requireConflict expects a conflict that mentions why, or no error if why is empty.
func requireConflict(t *testing.T, err error, why string) {
	t.Helper()
	if why == "" {
		require.NoError(t, err)
		return
	}
	require.ErrorIs(t, err, snapshot.ErrConflict)
	require.ErrorContains(t, err, why)
}
