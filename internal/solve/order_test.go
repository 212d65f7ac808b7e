package solve

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A churn is a cluster, large enough for the indexes to be used, that changes at random.
type churn struct {
	*rand.Rand
	t             *testing.T
	snap, earlier *snapshot.Snapshot
	made          int
}

const churnNodes = 150

func newChurn(t *testing.T, seed uint64) *churn {
	t.Helper()
	c := &churn{Rand: rand.New(rand.NewPCG(seed, 7)), t: t, snap: new(snapshot.Snapshot), earlier: new(snapshot.Snapshot)}
	for i := range churnNodes {
		c.setNode(i)
	}
	return c
}

func (c *churn) setNode(i int) {
	name := fmt.Sprint("n", i)
	node := snapshot.Node{
		Name:        name,
		Labels:      map[string]string{"host": name, "zone": fmt.Sprint(i % 3), "rack": fmt.Sprint(i / 5), "disk": fmt.Sprint(c.IntN(3))},
		Allocatable: snapshot.Resources{snapshot.CPU: 2 + c.Int64N(6), snapshot.Memory: 2 + c.Int64N(6), snapshot.Pods: 10},
	}
	if c.IntN(8) == 0 {
		node.Taints = []snapshot.Taint{{Key: "t", Effect: snapshot.NoSchedule}}
	}
	require.NoError(c.t, c.snap.SetNode(node))
}

func (c *churn) change() {
	switch c.IntN(16) {
	case 0:
		c.setNode(c.IntN(churnNodes + 20))
	case 1:
		c.snap.RemoveNode(fmt.Sprint("n", c.IntN(churnNodes)))
	case 2:
		c.earlier = c.snap.Fork()
	case 3:
		if _, built := c.earlier.Node("n0"); built {
			c.snap, c.earlier = c.earlier, c.snap
		}
	case 4:
		if c.IntN(8) == 0 { // a cluster with another history
			c.snap = newChurn(c.t, c.Uint64()).snap
		}
	default:
		c.snap.Release("", fmt.Sprint("p", c.IntN(c.made+1)))
	}
}

// group returns pods of one shape, with some rules that never relent on a single node.
func (c *churn) group(topology snapshot.Topology) *snapshot.PodGroup {
	labels := map[string]string{"app": fmt.Sprint(c.IntN(2))}
	term := func(key string) snapshot.PodTerm {
		return snapshot.PodTerm{Selector: snapshot.MatchLabels(labels), TopologyKey: key}
	}
	var rules snapshot.Constraints
	for range c.IntN(3) {
		key := []string{"host", "zone", "rack"}[c.IntN(3)]
		switch c.IntN(5) {
		case 0:
			rules.AntiAffinity = append(rules.AntiAffinity, term([]string{"host", "rack"}[c.IntN(2)]))
		case 1:
			rules.Spread = []snapshot.Spread{{Selector: term(key).Selector, TopologyKey: key, MaxSkew: 1, Soft: key == "host" || c.IntN(2) == 0}}
		case 2, 3:
			rules.PreferredPods = append(rules.PreferredPods, snapshot.PodPreference{Term: term(key), Weight: []int32{-50, -3, 20}[c.IntN(3)]})
		default:
			disk := snapshot.NodeTerm{Labels: snapshot.MatchLabels(map[string]string{"disk": fmt.Sprint(c.IntN(4))})}
			rules.PreferredNodes = append(rules.PreferredNodes, snapshot.NodePreference{Term: disk, Weight: 1 + c.Int32N(60)})
		}
	}
	size := 1 + c.IntN(6)
	g := &snapshot.PodGroup{Name: fmt.Sprint("g", c.made), MinCount: size, Topology: topology}
	requests := snapshot.Resources{snapshot.CPU: 1 + c.Int64N(4), snapshot.Memory: 1 + 2*c.Int64N(2)}
	for range size {
		g.Pods = append(g.Pods, snapshot.Pod{Name: fmt.Sprint("p", c.made), Labels: labels, Requests: requests, Constraints: &rules})
		c.made++
	}
	return g
}

// run opens a search after each of many changes, and applies the placement that check leaves.
func (c *churn) run(policy Policy, topology snapshot.Topology, check func(*Search)) {
	engine := NewEngine(Config{Policy: policy, Problem: problem.Options{FilterLabels: []string{"app"}}})
	for range 150 {
		c.change()
		group, err := Prepare(c.group(topology))
		require.NoError(c.t, err)
		s, err := engine.Open(c.snap, group, engine.Meter(context.Background()))
		require.NoError(c.t, err)
		check(s)
		plan, _ := s.Plan()
		complete := s.started(s.Root)
		s.Close()
		if complete {
			require.NoError(c.t, c.snap.Apply(plan))
		}
	}
}

func nodesOf(steps []problem.Step) (nodes []ledger.Slot) {
	for _, step := range steps {
		nodes = append(nodes, slices.Repeat([]ledger.Slot{step.Slot}, step.Count)...)
	}
	return nodes
}

// fillByScan is fillLot by comparing all nodes for each pod.
func fillByScan(s *Search, lot *problem.Lot, d *domain) {
	shape := &s.Shapes[lot.Shape]
	for range lot.Pods {
		var best *option
		for _, slot := range d.Nodes() {
			if _, blocked := s.Obstacle(lot.Shape, slot); blocked {
				continue
			}
			o := option{slot: slot, name: s.Table.Ordinal(slot), points: shape.OwnPoints(slot) + shape.SharedPoints(slot)}
			o.score = s.filler.scored(lot.Shape, slot).score
			if best == nil || o.Before(*best) {
				best = &o
			}
		}
		if best != nil {
			s.Put(problem.Step{Lot: lot, Slot: best.slot, Count: 1})
		}
	}
}

func TestNodesAreChosenAsByAFullScan(t *testing.T) {
	scoreNode := func(pod *snapshot.Pod, before, after View) int64 {
		node := before.Resources().Node()
		score := 10*after.Resources().Free(snapshot.CPU)/node.Allocatable[snapshot.CPU] - pod.Requests[snapshot.Memory]
		if node.Labels["disk"] == pod.Labels["app"] {
			score += 3
		}
		return score
	}
	inputs := Inputs{Resources: []string{snapshot.CPU}, NodeLabels: []string{"disk"}, PodLabels: []string{"app"}}
	for name, policy := range map[string]Policy{
		"tightest":   {},
		"roomiest":   {Roomiest: true},
		"undeclared": {ScoreNode: scoreNode},
		"by class":   {ScoreNode: scoreNode, NodeInputs: &inputs},
		"by node":    {ScoreNode: scoreNode, NodeInputs: &Inputs{WholeNode: true, Devices: true, PodLabels: inputs.PodLabels}},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range *seeds / 4 {
				c := newChurn(t, seed)
				c.run(policy, snapshot.Topology{}, func(s *Search) {
					domains := append(s.Cluster.Split("zone"), s.Cluster, s.Cluster, s.Cluster)
					lot, d := s.Lots[0], domains[c.IntN(len(domains))]
					fillByScan(s, lot, d)
					want := nodesOf(s.Steps())
					s.Undo(min(len(want), c.IntN(2))) // so that some fills start with a touched node
					s.filler.fillLot(lot, d, s.Left(lot), false)
					require.Equal(t, want, nodesOf(s.Steps()), "seed %d, group %s", seed, s.Source.Name)
				})
			}
		})
	}
}

func TestKeptDomainsGiveWhatAListDoes(t *testing.T) {
	emptiest := func(_, after *ledger.Domain) int64 { return after.Free(after.Table().Resource(snapshot.Memory)) }
	for _, policy := range []Policy{{}, {ScoreDomain: emptiest, KeepDomainScores: true}} {
		var refused, placed int
		for seed := range *seeds / 4 {
			newChurn(t, seed).run(policy, snapshot.Topology{Required: "rack"}, func(s *Search) {
				kept, err := s.Domains()
				require.NoError(t, err)
				decide := func(domains Domains) (rack string, exact bool, nodes []ledger.Slot) {
					s.Undo(0)
					outcome := s.Decide(domains)
					if outcome.Domain == nil {
						refused++
						outcome.Domain, outcome.Proved = s.NearestAttempt(s.Root, domains)
					} else {
						placed++
					}
					_, rack = outcome.Domain.Label()
					return rack, outcome.Proved, nodesOf(s.Steps())
				}
				require.Equal(t, fmt.Sprint(decide(DomainsOf(s.Root, s.Cluster))), fmt.Sprint(decide(kept)), "seed %d, group %s", seed, s.Source.Name)
			})
		}
		require.Positive(t, refused)
		require.Positive(t, placed)
	}
}

func TestAPreferredDomainIsTheSameFromAKeptOrder(t *testing.T) {
	afresh := Policy{ScoreDomain: func(before, _ *ledger.Domain) int64 { return -int64(before.Room()) }}
	for seed := range *seeds / 4 {
		newChurn(t, seed).run(Policy{}, snapshot.Topology{Preferred: "rack"}, func(s *Search) {
			attempt := func(policy Policy) []ledger.Slot {
				s.Undo(0)
				s.policy = &policy
				s.greedy.attempt(s.Root, s.Cluster, strategy{})
				return nodesOf(s.Steps())
			}
			require.Equal(t, attempt(afresh), attempt(Policy{}), "seed %d, group %s", seed, s.Source.Name)
		})
	}
}

func TestRankingsAreBounded(t *testing.T) {
	var all rankings
	first := all.of([]byte("first"), 1)
	for i := range 3 * mostRankings {
		all.of(fmt.Append(nil, i), 1)
		require.Same(t, first, all.of([]byte("first"), 1), "one that is in use stays")
	}
	require.Len(t, all.byKey, mostRankings)
	all.of([]byte("large"), mostRankedItems/2)
	require.Len(t, all.byKey, 2)
}
