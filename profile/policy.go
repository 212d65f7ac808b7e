package profile

import (
	"maps"

	"github.com/muster/muster/fleet"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
)

// A Policy is what the name of a scorer stands for. Any field may be nil.
type Policy struct {
	Node    gang.NodeScorer
	Domain  gang.DomainScorer
	Cluster fleet.Scorer
}

// A Factory makes a policy each time a configuration is loaded. The function that
// it is given decodes the scorer's settings, if there are any, into a struct.
type Factory func(settings func(into any) error) (Policy, error)

func withBuiltIn(policies map[string]Factory) map[string]Factory {
	all := map[string]Factory{
		"pack":        fixed(Policy{Node: score.Pack{}, Domain: score.Pack{}}),
		"spread":      fixed(Policy{Node: score.Spread{}, Domain: score.Spread{}}),
		"cleanest":    cleanest,
		"efficient":   efficient,
		"consolidate": consolidate,

		"best-fit":      bestFit,
		"fragmentation": fragmentation,

		"capacity": fixed(Policy{Cluster: fleet.Capacity{}}),
		"cost":     cost,
		"locality": locality,
	}
	maps.Copy(all, policies)
	return all
}

// fixed returns the factory of a policy that has no settings.
func fixed(policy Policy) Factory {
	return func(settings func(any) error) (Policy, error) { return policy, settings(new(struct{})) }
}
