package pack_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
)

func TestAnEmptyDemandAlwaysFits(t *testing.T) {
	in := &instance{demand: []int{}}
	in.addNode([]int64{1}, 1)
	assert.Equal(t, [][]int{{}}, in.requirePacked(t, 0))
}

func TestEarlierNodesArePreferred(t *testing.T) {
	in := &instance{shapes: []pack.Shape{{Requests: []int64{2}}}, demand: []int{3}}
	for _, free := range []int64{2, 5, 9} {
		in.addNode([]int64{free}, 110)
	}
	assert.Equal(t, [][]int{{1}, {2}, {0}}, in.requirePacked(t, 1e3))
}

func TestMostMayBeUnlimited(t *testing.T) {
	node := pack.Node{Free: []int64{10}, Most: []int{math.MaxInt, math.MaxInt}}
	in := &instance{shapes: []pack.Shape{{Requests: []int64{0}}, {Requests: []int64{4}}}, nodes: []pack.Node{node, node, node}}

	in.demand = []int{1 << 20, 6}
	in.requirePacked(t, 1e3)

	in.demand = []int{1 << 20, 7}
	assert.Equal(t, pack.Result{Answer: budget.No, Weights: []int64{0, 1}, Limit: 6}, in.pack(1e3))
}
