package snapshot_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/snapshot"
)

func TestMembers(t *testing.T) {
	template := pod(named("w"), ranked(1))
	template.UID = "shared"
	g := group{Pods: pods{pod(named("lead"), ranked(0))}, Replicas: []snapshot.Replicas{{Template: template, Count: 2}}}
	want := []string{"lead 0 ", "w-0 1 ", "w-1 2 "}
	for stop := 1; stop <= len(want); stop++ {
		var got []string
		for p := range g.Members() {
			if got = append(got, fmt.Sprintf("%s %d %s", p.Name, *p.Rank, p.UID)); len(got) == stop {
				break
			}
		}
		assert.Equal(t, want[:stop], got)
	}
}

func TestTopologyPath(t *testing.T) {
	topology := snapshot.Topology{Levels: []string{"zone", "block", "rack"}}
	assert.Equal(t, []string{"zone", "block", "host"}, append(topology.Path("block"), "host"))
	assert.Equal(t, []string{"zone", "block", "rack"}, topology.Path("rack"), "appending to a path leaves the levels alone")
	assert.Equal(t, []string{"model"}, topology.Path("model"))
	assert.Empty(t, topology.Path(""))
}

func TestSetCondition(t *testing.T) {
	scheduled := func(status bool, reason string) snapshot.Condition {
		return snapshot.Condition{Type: snapshot.PodGroupScheduled, Status: status, Reason: reason}
	}
	disrupted := func(status bool) snapshot.Condition {
		return snapshot.Condition{Type: "DisruptionTarget", Status: status}
	}
	var g group
	for _, step := range []struct {
		set  snapshot.Condition
		want []snapshot.Condition
	}{
		{scheduled(false, "full"), []snapshot.Condition{scheduled(false, "full")}},
		{scheduled(false, "tainted"), []snapshot.Condition{scheduled(false, "tainted")}},
		{scheduled(true, "placed"), []snapshot.Condition{scheduled(true, "placed")}},
		{scheduled(false, "full"), []snapshot.Condition{scheduled(true, "placed")}},
		{scheduled(true, "grown"), []snapshot.Condition{scheduled(true, "grown")}},
		{disrupted(true), []snapshot.Condition{scheduled(true, "grown"), disrupted(true)}},
		{disrupted(false), []snapshot.Condition{scheduled(true, "grown"), disrupted(false)}},
	} {
		g.SetCondition(step.set)
		require.Equal(t, step.want, g.Conditions)
	}
}

func serving() *snapshot.Workload {
	return &snapshot.Workload{Namespace: home, Name: "llm", Templates: []*group{nil, {Name: "broken", MinCount: -1}, {
		Name: "replica", MinCount: 2, Topology: snapshot.Topology{Required: "rack"},
		Conditions: []snapshot.Condition{{Type: snapshot.PodGroupScheduled, Status: true}},
		Subgroups: []*group{
			{Name: "router", Pods: pods{{Name: "lead", UID: "u", Group: "router"}}},
			{Name: "decode", MinCount: 2, Replicas: []snapshot.Replicas{{Template: snapshot.Pod{Name: "w"}, Count: 2}}},
		},
	}}}
}

func TestStamp(t *testing.T) {
	workload := serving()
	got, err := workload.Stamp("replica", "r1")
	require.NoError(t, err)
	assert.Equal(t, &group{
		Namespace: home, Name: "r1", MinCount: 2, Topology: snapshot.Topology{Required: "rack"},
		Subgroups: []*group{
			{Namespace: home, Name: "r1-router", Pods: pods{pod(named("r1-lead"))}},
			{Namespace: home, Name: "r1-decode", MinCount: 2, Replicas: []snapshot.Replicas{{Template: pod(named("r1-w")), Count: 2}}},
		},
	}, got)
	assert.Equal(t, serving(), workload, "the template is not written")
}

func TestStampErrors(t *testing.T) {
	for _, c := range []struct{ template, name, want string }{
		{"missing", "r1", `workload "home/llm": Templates: none is named "missing"`},
		{"broken", "r1", `group "broken": MinCount: is negative`},
		{"replica", "", `workload "home/llm": cannot stamp a group without a name`},
	} {
		_, err := serving().Stamp(c.template, c.name)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.EqualError(t, err, c.want)
	}
}
