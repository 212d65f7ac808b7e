package solve

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// leastLost tries every owner for each domain from the given one on.
func leastLost(claimants []claimant, domain, domains int) (least int) {
	if domain == domains {
		for _, c := range claimants {
			least += c.wants * c.pods
		}
		return least
	}
	least = leastLost(claimants, domain+1, domains)
	for i := range claimants {
		if c := &claimants[i]; c.wants > 0 && slices.Contains(c.options, domain) {
			c.wants--
			least = min(least, leastLost(claimants, domain+1, domains))
			c.wants++
		}
	}
	return least
}

func TestMatchAgainstBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		domains, claimants := 1+random.IntN(7), make([]claimant, 1+random.IntN(5))
		for i := range claimants {
			claimants[i] = claimant{wants: random.IntN(4), pods: 1 + random.IntN(4), options: random.Perm(domains)[:random.IntN(domains+1)]}
		}
		slices.SortFunc(claimants, func(a, b claimant) int { return b.pods - a.pods })
		owners, lost := match(claimants, domains)
		require.Equal(t, leastLost(claimants, 0, domains), lost, "%+v", claimants)
		for domain, owner := range owners {
			if owner != unowned {
				require.Contains(t, claimants[owner].options, domain)
				claimants[owner].wants--
			}
		}
		require.Equal(t, lost, leastLost(claimants, domains, domains), "the owners must lose just that")
	}
}
