package move

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/decimal"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// Shrink returns the nodes to give up so that those kept cost the least that it finds, and among such plans the one with
// the fewest moves. It makes at most maxMoves, in one wave, so with zero it gives up only the nodes that are empty. It never
// writes snap. Its verdict is always Scheduled, since it may keep every node.
//
// Only the nodes that have a positive price may go, and none to which a pod is nominated. Prices are in any currency and period,
// and are reckoned in decimals, to twelve digits of the highest. It stops looking once the budget is spent, which by default is
// after some 5,000 moves.
//
// An error is for a price that cannot be used or is that of no node (a [*snapshot.Error]), or a cancelled context. A context that
// reaches its deadline gives the best result so far, marked as interrupted.
func Shrink(ctx context.Context, snap *snapshot.Snapshot, prices map[string]float64, maxMoves int, options Options) (Result, error) {
	if maxMoves < 0 {
		return Result{}, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "maxMoves", Detail: "is negative"}
	}
	base, err := newSearch(ctx, snap, options)
	if err != nil {
		return Result{}, err
	}
	s := &shrinkSearch{search: base, maxMoves: maxMoves}
	if err := s.setPrices(prices); err != nil {
		return Result{}, err
	}
	s.findCandidates()
	s.emptyGreedily()
	most, fewest := s.mostSaved(), 0
	if saved := s.saved(s.best); saved < most || len(s.best.movers) > 0 {
		most, fewest = s.searchExactly(most)
	}
	return s.conclude(Result{
		Verdict:    gang.Scheduled,
		Plan:       Plan{Removed: slices.Sorted(slices.Values(s.best.closed)), Waves: s.best.waves()},
		Cost:       Cost{s.scale.Price(s.total - s.saved(s.best)), len(s.best.movers)},
		LowerBound: Cost{s.scale.Price(s.total - most), fewest},
	})
}

// A shrinkSearch is one call of Shrink.
type shrinkSearch struct {
	*search
	maxMoves int

	scale  decimal.Scale
	prices map[string]int64
	total  int64 // of all prices

	// candidates are the nodes that could go if no other did, the best for each move first.
	candidates []candidate
	best       *draft
}

// A candidate is a node that could be given up.
type candidate struct {
	node  string
	price int64
	// pods are its own that must leave, and moves counts those that go with them too.
	pods  []*snapshot.Pod
	moves int
}

func (s *shrinkSearch) setPrices(prices map[string]float64) error {
	names, highest := slices.Sorted(maps.Keys(prices)), 0.0
	for _, name := range names {
		if _, ok := s.snap.Node(name); !ok {
			return errNoNode(name)
		}
		if price := prices[name]; !(price >= 0) || math.IsInf(price, 0) {
			return &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("node %q", name), Detail: "has a price that is negative, or no number"}
		}
		highest = max(highest, prices[name])
	}
	s.scale, s.prices = decimal.For(highest), make(map[string]int64, len(prices))
	for _, name := range names {
		s.prices[name] = s.scale.Whole(prices[name])
		s.total += s.prices[name]
	}
	return nil
}

func (s *shrinkSearch) findCandidates() {
	kept := map[string]bool{}
	for _, node := range s.options.KeptNodes {
		kept[node] = true
	}
	for _, nominee := range ledger.Read(s.snap).Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}) {
		kept[nominee.Pod.NominatedNode] = true
	}
	d := s.newDraft(nil)
	for node := range s.snap.Nodes() {
		if s.prices[node.Name] == 0 || kept[node.Name] {
			continue
		}
		c := candidate{node: node.Name, price: s.prices[node.Name], pods: mustLeave(s.snap, node.Name)}
		leaving := d.withUnits(c.pods)
		if c.moves = len(leaving); c.moves <= s.maxMoves && d.obstacle(leaving) == nil {
			s.candidates = append(s.candidates, c)
		}
	}
	slices.SortStableFunc(s.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.price*int64(a.moves), a.price*int64(b.moves)), cmp.Compare(b.price, a.price))
	})
}

func (s *shrinkSearch) saved(d *draft) (price int64) {
	for _, node := range d.closed {
		price += s.prices[node]
	}
	return price
}

// mendingRounds is how often a shrink that does not hold as one wave is made again, before it is halved each time.
const mendingRounds = 2

// emptyGreedily takes each candidate in turn whose pods all find a place. The pods that were moved to it move on at no cost.
func (s *shrinkSearch) emptyGreedily() {
	d := s.newDraft(nil)
	s.best = s.newDraft(nil)
	var emptied []candidate
	s.meter.Within(s.meter.Left()/2, func() {
		for _, c := range s.candidates {
			if s.meter.Spent() && c.moves > 0 {
				break
			}
			if s.empty(d, c) {
				emptied = append(emptied, c)
			}
		}
	})
	// A later eviction can undo what an earlier pod's spread or affinity relied on. The nodes of such pods are then kept.
	for round := 1; len(emptied) > 0; round++ {
		wave, homeless := d.inOrder()
		if wave != nil {
			s.best = wave
			return
		}
		emptied = slices.DeleteFunc(emptied, func(c candidate) bool {
			return slices.ContainsFunc(homeless, func(m *mover) bool { return m.Node == c.node })
		})
		if round > mendingRounds {
			emptied = emptied[:len(emptied)/2]
		}
		d = s.newDraft(nil)
		for _, c := range emptied {
			s.empty(d, c)
		}
	}
}

func (s *shrinkSearch) empty(d *draft, c candidate) bool {
	if len(d.movers)+min(c.moves, 1) > s.maxMoves && !slices.ContainsFunc(c.pods, d.moves) {
		return false
	}
	pods := d.withUnits(c.pods)
	return len(d.movers)+len(pods) <= s.maxMoves && d.obstacle(pods) == nil && d.try(func() bool {
		d.close(c.node)
		movers := d.evict(pods)
		for _, pod := range mustLeave(d.now, c.node) {
			if p := d.placementOf[nameOf(pod)]; p != nil {
				movers = append(movers, d.withdraw(p)...)
			}
		}
		return d.settle(movers, 0) == nil
	})
}

// mostSaved bounds what any plan saves. The nodes that go have at most maxMoves pods that must leave. And of each
// resource, what they could give to pods other than their own is at most what the cluster has free.
func (s *shrinkSearch) mostSaved() int64 {
	most := s.knapsack(int64(s.maxMoves), func(c *candidate) int64 { return int64(len(c.pods)) })
	resources := map[string]bool{}
	for _, c := range s.candidates {
		node, _ := s.snap.Node(c.node)
		for resource := range node.Allocatable {
			_, byDevices := s.snap.DeviceClassFor(resource)
			resources[resource] = !byDevices
		}
	}
	for resource, counted := range resources {
		if counted {
			most = min(most, s.knapsack(s.newDraft(nil).freeInAll(resource), func(c *candidate) int64 {
				room := openRoom(s.snap, c.node, resource)
				for _, pod := range c.pods {
					room = wide.Add(room, requestOf(pod, resource))
				}
				return room
			}))
		}
	}
	return most
}

// knapsack bounds the price of candidates whose weights fit a capacity, by letting the last go in part.
func (s *shrinkSearch) knapsack(capacity int64, weigh func(*candidate) int64) (price int64) {
	type item struct{ price, weight int64 }
	items := make([]item, len(s.candidates))
	for i := range items {
		items[i] = item{s.candidates[i].price, weigh(&s.candidates[i])}
	}
	var x, y big.Int
	product := func(z *big.Int, a, b int64) *big.Int { return z.Mul(big.NewInt(a), big.NewInt(b)) }
	slices.SortFunc(items, func(a, b item) int { return product(&x, b.price, a.weight).Cmp(product(&y, a.price, b.weight)) })
	for _, it := range items {
		if it.weight > capacity {
			price += x.Div(product(&x, it.price, capacity), big.NewInt(it.weight)).Int64()
			break
		}
		price, capacity = price+it.price, capacity-it.weight
	}
	return price - price%s.step()
}

// step divides the price of every candidate.
func (s *shrinkSearch) step() (step int64) {
	for _, c := range s.candidates {
		step = wide.GCD(step, c.price)
	}
	return max(step, 1)
}

// searchExactly looks for a plan that saves more, and then for one that saves as much with fewer moves. It returns
// bounds on both.
func (s *shrinkSearch) searchExactly(most int64) (_ int64, fewest int) {
	v := s.newDraft(nil).survey()
	if v == nil {
		return most, 0
	}
	p, step := newProgram(v, ilp.New(s.meter)), s.step()
	var saving ilp.Expr
	for _, c := range s.candidates {
		saving = saving.Plus(c.price/step, p.mayClose(c.node))
	}
	p.accept = func(wave *draft) budget.Answer {
		s.best = wave
		return budget.Yes
	}
	if !p.build() {
		return most, 0
	}
	p.AtMost(p.moves, int64(s.maxMoves))
	p.AtMost(saving, most/step)
	var proved bool
	s.meter.Within(s.meter.Left()*2/3, func() { _, proved = p.Maximize(saving, s.saved(s.best)/step+1, p.judge) })
	proved = proved || s.saved(s.best) == most
	p.AtLeast(saving, s.saved(s.best)/step)
	if proved {
		most = s.saved(s.best)
	}
	if p.minimizeMoves(0, len(s.best.movers)-1) && proved {
		fewest = len(s.best.movers)
	}
	return most, fewest
}
