package profile

import (
	"maps"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
)

// A Policy is what the name of a scorer stands for. Any field may be nil.
type Policy struct {
	Node   gang.NodeScorer
	Domain gang.DomainScorer
	// Allocator chooses devices as Node expects. A profile has that of its last
	// policy with one.
	Allocator gang.Allocator
}

// A Factory makes a policy each time a configuration is loaded. The function that
// it is given decodes the scorer's settings, if there are any, into a struct.
type Factory func(settings func(into any) error) (Policy, error)

type term struct {
	score.Term
	allocator gang.Allocator
}

func withBuiltIn(policies map[string]Factory) map[string]Factory {
	all := map[string]Factory{
		"pack":        fixed(Policy{Node: score.Pack{}, Domain: score.Pack{}}),
		"spread":      fixed(Policy{Node: score.Spread{}, Domain: score.Spread{}}),
		"cleanest":    cleanest,
		"efficient":   efficient,
		"consolidate": consolidate,

		"best-fit":      bestFit,
		"fragmentation": fragmentation,
	}
	maps.Copy(all, policies)
	return all
}

// fixed returns the factory of a policy that has no settings.
func fixed(policy Policy) Factory {
	return func(settings func(any) error) (Policy, error) { return policy, settings(new(struct{})) }
}
