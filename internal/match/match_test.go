package match_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/match"
)

type pool struct{ size int }

func (p *pool) Len() int { return p.size }

// matchable tries every pool for every claim.
func matchable(claims [][]*pool, taken map[*pool]int) bool {
	return len(claims) == 0 || slices.ContainsFunc(claims[0], func(p *pool) bool {
		taken[p]++
		defer func() { taken[p]-- }()
		return taken[p] <= p.size && matchable(claims[1:], taken)
	})
}

func TestAgainstBruteForce(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pools := []*pool{{1}, {1}, {1 + random.IntN(2)}, {1 + random.IntN(3)}}
		var m match.Matching[*pool]
		var claims [][]*pool
		for range 20 {
			if random.IntN(6) == 0 {
				claims = claims[:random.IntN(len(claims)+1)]
				m.Truncate(len(claims))
			}
			options := slices.DeleteFunc(slices.Clone(pools), func(*pool) bool { return random.IntN(2) == 0 })
			more := append(slices.Clip(claims), options)
			added := m.Add(options)
			require.Equal(t, matchable(more, map[*pool]int{}), added)
			if added {
				claims = more
			} else {
				requireOutnumbered(t, m.Exhausted(), more)
			}

			require.Equal(t, len(claims), m.Len())
			taken := map[*pool]int{}
			for i, options := range claims {
				p := m.PoolOf(i)
				taken[p]++
				require.True(t, slices.Contains(options, p) && taken[p] <= p.size)
			}
		}
	}
}

func requireOutnumbered(t *testing.T, pools map[*pool]bool, claims [][]*pool) {
	t.Helper()
	var things, confined int
	for p := range pools {
		things += p.size
	}
	for _, options := range claims {
		if !slices.ContainsFunc(options, func(p *pool) bool { return !pools[p] }) {
			confined++
		}
	}
	require.Greater(t, confined, things)
}
