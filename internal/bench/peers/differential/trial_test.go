package differential

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/muster/muster/internal/bench/peers/object"
)

// A trial is one random case. Its objects are as a user writes them, without the
// defaults of the API server.
type trial struct {
	*rand.Rand
	cluster object.Cluster
	// gang.Group is nil if the trial is of one pod.
	gang object.Gang
	// lists allows attributes that are lists.
	lists bool
}

// A family is one way of making trials.
type family struct {
	name    string
	lists   bool
	cluster func(*trial)
	// role returns a function that makes pods which ask for the same.
	role func(*trial) func(name string) *corev1.Pod
}

var families = []family{
	{name: "nodes", cluster: (*trial).addNodes, role: (*trial).ruledRole},
	{name: "volumes", cluster: (*trial).addStorage, role: (*trial).mountingRole},
	{name: "devices", cluster: (*trial).addDevices, role: (*trial).claimingRole},
	{name: "lists", cluster: (*trial).addDevices, role: (*trial).claimingRole, lists: true},
}

const subject = "subject"

func (f family) begin(seed, stream uint64) *trial {
	c := &trial{Rand: rand.New(rand.NewPCG(seed, stream)), lists: f.lists}
	f.cluster(c)
	return c
}

func (f family) onePod(seed uint64) *trial {
	c := f.begin(seed, 0)
	pod := f.role(c)(subject)
	pod.Spec.Priority = new(int32(10))
	if c.chance(10) {
		pod.Status.NominatedNodeName = c.node()
	}
	c.gang.Pods = []*corev1.Pod{pod}
	return c
}

func (f family) oneGang(seed uint64) *trial {
	c := f.begin(seed, 1)
	var pods []*corev1.Pod
	for role := range c.between(1, 2) {
		pod := f.role(c)
		for i := range c.between(2-role, 3-role) {
			pods = append(pods, pod(fmt.Sprint(subject, "-", role, "-", i)))
		}
	}
	c.gang = object.NewGang(subject, pick(c, "", "", "", zone, object.Rack), 10, pods)
	if c.chance(50) {
		c.gang.Group.Spec.SchedulingPolicy.Gang.MinCount = int32(c.between(1, len(pods)))
	}
	c.shareWithGroup()
	return c
}

func (c *trial) objects() []metav1.Object {
	if c.gang.Group == nil {
		return append(c.cluster.Objects(), c.gang.Pods[0])
	}
	return slices.Concat(c.cluster.Objects(), c.gang.Objects())
}

// save writes a manifest that the muster command reads. go test -artifacts keeps it.
func (c *trial) save(t *testing.T) {
	t.Helper()
	objects := c.objects()
	for _, o := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(o.(object.Object))
		require.NoError(t, err)
		o.(object.Object).GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	manifest, err := json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "case.json"), manifest, 0o644))
}

func (c *trial) add(o object.Object)       { c.cluster.Others = append(c.cluster.Others, o) }
func (c *trial) chance(percent int) bool   { return c.IntN(100) < percent }
func (c *trial) between(low, high int) int { return low + c.IntN(high-low+1) }
func (c *trial) node() string              { return pick(c, c.cluster.Nodes...).Name }

// fresh returns a name that no other object has, if one is added before the next call.
func (c *trial) fresh(prefix string) string { return fmt.Sprint(prefix, "-", len(c.cluster.Others)) }

func pick[T any](c *trial, choices ...T) T { return choices[c.IntN(len(choices))] }

// some returns one or two things at the given odds, and otherwise none.
func some[T any](c *trial, percent int, thing func() T) []T {
	if !c.chance(percent) {
		return nil
	}
	things := []T{thing()}
	if c.chance(30) {
		things = append(things, thing())
	}
	return things
}
