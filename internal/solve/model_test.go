package solve

import (
	"context"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/tiny"
)

var seeds = flag.Uint64("seeds", 12, "number of seeded cases of each kind")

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
		group, err := Prepare(c.Group)
		require.NoError(t, err)
		s, err := NewEngine(Config{}).Open(snap, group, budget.New(context.Background(), 1e8))
		if err != nil || s.Root == nil {
			t.Skip("nothing to search")
		}

		var most int
		for _, d := range DomainsOf(s.Root, s.Cluster).All() {
			bound := min(s.bounds.holdsRoot(d).among(s.Root, 1).pods, s.bounds.totalsAllow(s.Root, 1, d))
			m := s.newModel(d, nil)
			found, proved := m.maximize(m.pods, 1)
			require.True(t, proved)
			if found == nil {
				continue
			}
			m.realize(found)
			plan, ok := s.Plan()
			require.True(t, ok)
			require.NoError(t, snap.Verify(plan))
			require.LessOrEqual(t, s.Placed(s.Root), bound)
			most = max(most, s.Placed(s.Root))
			s.Undo(0)
		}
		require.Equal(t, tiny.MostPods(tiny.LargestPlans(snap, c.Group)), most)
	})
}
