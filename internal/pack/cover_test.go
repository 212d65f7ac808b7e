package pack_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
)

// A market is an instance with some offers.
type market struct {
	*instance
	offers []pack.Offer
}

func tinyMarket(rng *rand.Rand, huge bool) market {
	m := market{instance: tinyInstance(rng, huge)}
	given := rng.IntN(len(m.nodes)/2 + 1)
	for _, node := range m.nodes[given:] {
		m.offers = append(m.offers, pack.Offer{Node: node, Nodes: 1 + rng.IntN(4)/3, Price: rng.Int64N(20), Max: []int{1, 2, 3, 99}[rng.IntN(4)]})
	}
	m.nodes = m.nodes[:given]
	for range m.shapes {
		m.demand = append(m.demand, rng.IntN(5))
	}
	return m
}

// leastPrice tries every pattern on every node of every number of units.
func (m market) leastPrice() int64 {
	fill := func(prices map[tally]int64, node pack.Node) map[tally]int64 {
		next := map[tally]int64{}
		for _, pattern := range m.everyPattern(node, tally{}, 0) {
			for sum, price := range prices {
				for s, n := range m.demand {
					sum[s] = min(sum[s]+pattern[s], n)
				}
				if known, ok := next[sum]; !ok || price < known {
					next[sum] = price
				}
			}
		}
		return next
	}
	var demand tally
	copy(demand[:], m.demand)
	prices := map[tally]int64{{}: 0}
	for _, node := range m.nodes {
		prices = fill(prices, node)
	}
	for _, o := range m.offers {
		for range min(o.Max, demand[0]+demand[1]+demand[2]+demand[3]) {
			with := prices
			for range o.Nodes {
				with = fill(with, o.Node)
			}
			for sum, price := range with {
				if known, ok := prices[sum]; !ok || price+o.Price < known {
					prices[sum] = price + o.Price
				}
			}
		}
	}
	if price, ok := prices[demand]; ok {
		return price
	}
	return pack.Impossible
}

// cover also checks that the purchase is within the limits, costs what it says and holds what it says.
func (m market) cover(t *testing.T, steps int64) pack.Purchase {
	t.Helper()
	p := pack.Cover(m.shapes, m.demand, m.nodes, m.offers, newMeter(steps))
	left, units, price := slices.Clone(m.demand), make([]int, len(m.offers)), int64(0)
	check := func(node pack.Node, batches []pack.Batch) {
		pattern := make([]int, len(m.shapes))
		for _, b := range batches {
			pattern[b.Shape], left[b.Shape] = pattern[b.Shape]+b.Pods, left[b.Shape]-b.Pods
		}
		require.True(t, m.holds(node, pattern))
	}
	require.Len(t, p.Given, len(m.nodes))
	for i, batches := range p.Given {
		check(m.nodes[i], batches)
	}
	for _, u := range p.Units {
		o := m.offers[u.Offer]
		units[u.Offer], price = units[u.Offer]+1, price+o.Price
		require.LessOrEqual(t, units[u.Offer], o.Max)
		require.Len(t, u.Nodes, o.Nodes)
		require.NotEmpty(t, slices.Concat(u.Nodes...), "a unit is bought for nothing")
		for _, batches := range u.Nodes {
			check(o.Node, batches)
		}
	}
	require.Equal(t, price, p.Price)
	require.GreaterOrEqual(t, slices.Min(left), 0)
	require.EqualValues(t, p.Left, weight(slices.Repeat([]int64{1}, len(left)), left))
	return p
}

func TestCoverAgreesWithBruteForce(t *testing.T) {
	var possible, cheapest, proved, refuted int
	for seed := range uint64(400) {
		m := tinyMarket(rand.New(rand.NewPCG(seed, 2)), seed%2 == 1)
		least := m.leastPrice()
		var p pack.Purchase
		for _, steps := range []int64{0, 500, 2_000, 8_000, 1e6} {
			p = m.cover(t, steps)
			require.LessOrEqual(t, p.Bound, least, "seed %d, %d steps", seed, steps)
			require.True(t, p.Left > 0 || p.Price >= least, "seed %d", seed)
		}
		switch {
		case p.Bound == pack.Impossible:
			refuted++
		case least > 0 && least < pack.Impossible:
			possible++
			if p.Left == 0 && p.Price == least {
				cheapest++
			}
			if p.Bound == least {
				proved++
			}
		}
	}
	assert.Greater(t, min(possible, proved, refuted), 20, "each kind of answer must be tried")
	assert.Greater(t, cheapest, possible*95/100)
}

// perfectMarket returns pods that fill some nodes of the first offer exactly, and that offer is the
// cheapest for each resource. So the least price is theirs.
func perfectMarket(rng *rand.Rand, nodes, copies int) (m market, least int64) {
	m.instance = new(instance)
	for range nodes {
		cuts := [2][]int64{}
		for r := range cuts {
			cuts[r] = []int64{0, 150 + rng.Int64N(200), 550 + rng.Int64N(200), 1000}
		}
		for i := range 3 {
			m.shapes = append(m.shapes, pack.Shape{Requests: []int64{cuts[0][i+1] - cuts[0][i], cuts[1][i+1] - cuts[1][i]}})
			m.demand = append(m.demand, copies)
		}
	}
	for _, o := range [][3]int64{{1000, 1000, 100}, {500, 700, 75}, {1900, 1500, 205}, {1000, 900, 100}} {
		m.addNode(o[:2], 110)
		m.offers = append(m.offers, pack.Offer{Node: m.nodes[len(m.nodes)-1], Nodes: 1, Price: o[2], Max: 1 << 20})
	}
	m.nodes = nil
	return m, int64(100 * nodes * copies)
}

func TestTheProgramFindsPerfectPatterns(t *testing.T) {
	m, least := perfectMarket(rand.New(rand.NewPCG(1, 0)), 12, 50)
	greedy, p := m.cover(t, 0), m.cover(t, 2e7)
	assert.Greater(t, greedy.Price, least*102/100, "the case must be hard")
	assert.InEpsilon(t, least, p.Price, 0.003)
	assert.Equal(t, least, p.Bound)
}

// Sizes from 0.34 to 0.5 go two to a node, though their sum says far more.
func TestTheBoundKnowsWhatFitsTogether(t *testing.T) {
	m := market{instance: new(instance)}
	for s := range int64(40) {
		m.shapes, m.demand = append(m.shapes, pack.Shape{Requests: []int64{340 + 4*s}}), append(m.demand, 5)
	}
	m.addNode([]int64{1000}, 110)
	m.offers, m.nodes = []pack.Offer{{Node: m.nodes[0], Nodes: 1, Price: 7, Max: 1 << 20}}, nil
	p := m.cover(t, 1e7)
	assert.Equal(t, [2]int64{700, 700}, [2]int64{p.Price, p.Bound})
}

func TestManyVariedNodesAreUsedBeforeAnyIsBought(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	m := market{instance: planted(rng, vectors, 8, 300, 20)}
	m.offers = []pack.Offer{{Node: m.nodes[0], Nodes: 1, Price: 1, Max: 1 << 20}}
	for s := range m.demand {
		m.demand[s] *= 2
	}
	p, alone := m.cover(t, 1e7), market{&instance{shapes: m.shapes, demand: m.demand}, m.offers}.cover(t, 1e7)
	assert.Zero(t, p.Left)
	assert.Less(t, p.Price, alone.Price*60/100)
	assert.Greater(t, p.Bound, p.Price*80/100)
	assert.LessOrEqual(t, p.Bound, p.Price)
}

func TestManyShapesArePackedByRepair(t *testing.T) {
	const nodes = 40
	m, _ := perfectMarket(rand.New(rand.NewPCG(1, 0)), nodes, 1)
	m.nodes = slices.Repeat([]pack.Node{m.offers[0].Node}, nodes+2)
	first := m.requirePacked(t, 2e7)
	assert.Equal(t, first, m.requirePacked(t, 2e7), "the repair must be repeatable")

	m.nodes = m.nodes[:nodes-1]
	assert.Equal(t, budget.No, m.pack(1e6).Answer)
}

// No node takes three pods, though their sizes add up to far less than the nodes have.
func TestManyShapesAreRefutedByTheProgram(t *testing.T) {
	const shapes = 151
	rng := rand.New(rand.NewPCG(1, 0))
	in := &instance{demand: slices.Repeat([]int{1}, shapes)}
	for range shapes {
		in.shapes = append(in.shapes, pack.Shape{Requests: []int64{340 + rng.Int64N(150), rng.Int64N(600)}})
	}
	for range shapes / 2 {
		in.addNode([]int64{1000, 1000}, 1)
	}
	assert.Equal(t, budget.No, in.pack(3e7).Answer)
}

// The repair must heed every rule, not only room.
func TestManyShapesKeepApartAndWithinLimits(t *testing.T) {
	const shapes, nodes, each = 60, 13, 5
	rng := rand.New(rand.NewPCG(1, 0))
	in := &instance{shapes: make([]pack.Shape, shapes), demand: slices.Repeat([]int{1}, shapes)}
	for s := range in.shapes {
		in.shapes[s].Requests = []int64{1 + rng.Int64N(20)}
		for other := range s {
			if rng.IntN(3) == 0 && s%nodes != other%nodes {
				in.shapes[s].Apart, in.shapes[other].Apart = append(in.shapes[s].Apart, other), append(in.shapes[other].Apart, s)
			}
		}
	}
	pods := func(pattern []int) int { return int(weight(slices.Repeat([]int64{1}, shapes), pattern)) }
	for range nodes {
		in.addNode([]int64{100}, 1)
		in.nodes[len(in.nodes)-1].Limit = func(pattern []int, _, most int) int { return min(most, each-pods(pattern)) }
	}
	fullest := slices.MaxFunc(in.requirePacked(t, 2e7), func(a, b []int) int { return cmp.Compare(pods(a), pods(b)) })
	assert.Equal(t, each, pods(fullest))
}
