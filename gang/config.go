package gang

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// config puts the options in the form that searches use.
func (o Options) config() solve.Config {
	config := solve.Config{Policy: o.policy(), Budget: o.Budget, Trace: o.Trace}
	config.Parallelism = cmp.Or(o.Parallelism, runtime.GOMAXPROCS(0))
	config.Problem.Enforced = slices.Clone(o.Enforced)
	config.Problem.Allocator = allocateOptions(o.Allocator)
	if o.Filter != nil {
		config.Problem.Filter, config.Problem.FilterLabels = o.Filter.Allows, slices.Clone(o.Filter.Labels())
	}
	if o.Domains != nil {
		config.Domains = o.enumerate
	}
	return config
}

// policy turns the scorers into a policy, in which the built-in ones need no calls.
func (o Options) policy() (policy solve.Policy) {
	switch scorer := o.NodeScorer.(type) {
	case nil, score.Pack:
	case score.Spread:
		policy.Roomiest = true
	default:
		policy.Lasting = lasting(scorer)
		policy.ScoreNode = func(pod *snapshot.Pod, before, after solve.View) int64 {
			return scorer.ScoreNode(pod, score.Node(before), score.Node(after))
		}
	}
	switch scorer := o.DomainScorer.(type) {
	case nil, score.Pack:
	default:
		policy.ScoreDomain = func(before, after *ledger.Domain) int64 {
			return scorer.ScoreDomain((*topology.Domain)(before), (*topology.Domain)(after))
		}
	}
	return policy
}

// lasting reports whether a scorer is known to read nothing but the two nodes. The
// caller's own may read the pod, or learn between decisions.
func lasting(scorer NodeScorer) bool {
	switch scorer := scorer.(type) {
	case nil, score.Pack, score.Spread, score.BestFit, *score.Fragmentation:
		return true
	case score.Sum:
		return !slices.ContainsFunc(scorer, func(t score.Term) bool { return !lasting(t.Node) })
	default:
		return false
	}
}

func (o Options) enumerate(search *solve.Search) (domains []*ledger.Domain, err error) {
	root := search.Root
	for _, listed := range o.Domains.Domains((*topology.Domain)(search.Cluster), search.Source, slices.Clone(root.Required)) {
		d := (*ledger.Domain)(listed)
		if d == nil || d.Table() != search.Table || slices.ContainsFunc(root.Required, func(key string) bool { return !d.Fixes(key) }) {
			return nil, &snapshot.Error{
				Code: snapshot.ErrInvalid, Object: search.Object("group", root.Group),
				Detail: "the DomainEnumerator returned a domain that was not split from the given cluster by the given keys",
			}
		}
		domains = append(domains, d)
	}
	return domains, nil
}
