package solve

import (
	"context"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

var seeds = flag.Uint64("seeds", 40, "number of seeded cases of each kind")

// Greedy placement settles most small cases, so here the integer program gets
// them all to itself.
func FuzzModelAgainstBruteForce(f *testing.F) {
	for _, kind := range tiny.Kinds() {
		for seed := range *seeds {
			f.Add(tiny.Seeded(kind.Features, 1<<32+seed))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := tiny.Decode(data)
		snap, err := c.Snapshot()
		require.NoError(t, err)
		group, err := problem.Prepare(c.Group)
		require.NoError(t, err)
		p, err := group.Compile(snap, problem.Options{})
		if err != nil || p.Root == nil {
			t.Skip("nothing to search")
		}

		s, most := New(p, Policy{}, budget.New(context.Background(), 1e8), new(Scratch)), 0
		for _, d := range s.DomainsOf(s.Root, s.Cluster) {
			bound := min(s.holdsRoot(d).supply(s.Root, 1).pods, s.totalsAllow(s.Root, 1, d))
			m := s.newModel(d, nil)
			found, proved := m.maximize(m.pods, 1)
			require.True(t, proved)
			if found == nil {
				continue
			}
			m.realize(found)
			require.NoError(t, snap.Check(snapshot.Plan{Group: c.Group, Bindings: s.Bindings()}))
			require.LessOrEqual(t, s.Placed(s.Root), bound)
			most = max(most, s.Placed(s.Root))
			s.Undo(0)
		}
		require.Equal(t, tiny.MostPods(tiny.LargestPlans(snap, c.Group)), most)
	})
}
