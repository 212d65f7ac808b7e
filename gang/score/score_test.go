package score_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

const (
	cpu    = snapshot.CPU
	memory = snapshot.Memory
	gpu    = "example.com/gpu"
)

// view returns a node of which the plan so far takes some CPU.
func view(t *testing.T, allocatable snapshot.Resources, takenCPU int64) score.Node {
	t.Helper()
	snap, err := snapshot.New([]snapshot.Node{{Name: "a", Allocatable: allocatable}}, nil)
	require.NoError(t, err)
	group, err := problem.Prepare(&snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "p", Requests: snapshot.Resources{cpu: takenCPU}}}})
	require.NoError(t, err)
	p, err := group.Compile(snap, problem.Options{Meter: budget.New(context.Background(), 0)})
	require.NoError(t, err)
	p.Shapes[0].Requests[len(p.Resources)-1] = 0 // the node's place for the pod
	slot, _ := p.Table.Slot("a")
	_, after := p.Viewer().Views(0, slot)
	return score.Node(after)
}

func TestNode(t *testing.T) {
	n := view(t, snapshot.Resources{cpu: 8, gpu: 2}, 3)
	assert.Equal(t, "a", n.Node().Name)
	assert.Equal(t, []int64{5, 2, 0}, []int64{n.Free(cpu), n.Free(gpu), n.Free(memory)})
}

func TestPackAndSpreadRankNodesInOppositeOrders(t *testing.T) {
	const huge = math.MaxInt64
	tightestFirst := []score.Node{
		view(t, snapshot.Resources{snapshot.Pods: huge, "ephemeral-storage": huge, "hugepages-1Gi": huge}, 0),
		view(t, snapshot.Resources{memory: huge}, 0),
		view(t, snapshot.Resources{cpu: 9}, 8),
		view(t, snapshot.Resources{cpu: 2}, 0),
		view(t, snapshot.Resources{cpu: 2, memory: 1}, 0),
		view(t, snapshot.Resources{cpu: huge, memory: huge}, 0),
		view(t, snapshot.Resources{gpu: 1}, 0),
		view(t, snapshot.Resources{gpu: huge, "example.com/fpga": huge, cpu: huge, memory: huge}, 0),
	}
	var packs, spreads []int64
	for _, n := range tightestFirst {
		packs = append(packs, score.Pack{}.ScoreNode(&snapshot.Pod{}, n, n))
		spreads = append(spreads, score.Spread{}.ScoreNode(&snapshot.Pod{}, n, n))
	}
	assert.IsDecreasing(t, packs)
	assert.IsIncreasing(t, spreads)
}
