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
	var inputs solve.Inputs
	known := addInputs(&inputs, o.NodeScorer)
	if known && config.Policy.ScoreNode != nil {
		config.Policy.NodeInputs = &inputs
	}
	// Pods that the scorer tells apart must be of different shapes, as for the filter.
	config.Problem.FilterLabels = append(config.Problem.FilterLabels, inputs.PodLabels...)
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
		policy.ScoreNode = func(pod *snapshot.Pod, before, after solve.View) int64 {
			return scorer.ScoreNode(pod, score.Node(before), score.Node(after))
		}
	}
	switch scorer := o.domainScorer().(type) {
	case nil, score.Pack:
	default:
		policy.KeepDomainScores = readsOnlyDomains(scorer)
		policy.ScoreDomain = func(before, after *ledger.Domain) int64 {
			return scorer.ScoreDomain((*topology.Domain)(before), (*topology.Domain)(after))
		}
	}
	return policy
}

// domainScorer is the one given or, without one, lets the warm nodes of the node scorer draw a
// group to their domain.
func (o Options) domainScorer() DomainScorer {
	if o.DomainScorer != nil {
		return o.DomainScorer
	}
	var sum score.Sum
	switch scorer := o.NodeScorer.(type) {
	case score.Warm:
		sum = score.Sum{{Weight: score.Scale, Domain: scorer}}
	case score.Sum:
		for _, term := range scorer {
			if warm, ok := term.Node.(score.Warm); ok {
				sum = append(sum, score.Term{Weight: term.Weight, Domain: warm})
			}
		}
	}
	if sum == nil {
		return nil
	}
	return append(sum, score.Term{Domain: score.Pack{}})
}

// addInputs adds what a scorer reads to inputs, and reports whether that is known. It goes by
// the scorer's type, not by a method, which a type that embeds the scorer would inherit.
func addInputs(inputs *solve.Inputs, scorer NodeScorer) bool {
	switch scorer := scorer.(type) {
	case nil:
	case score.Pack, score.Spread, score.ByLabel, score.Consolidate, score.Warm:
		inputs.WholeNode = true
	case score.BestFit, *score.Fragmentation:
		inputs.WholeNode, inputs.Devices = true, true
	case score.Declared:
		inputs.Resources = append(inputs.Resources, scorer.Resources...)
		inputs.NodeLabels = append(inputs.NodeLabels, scorer.NodeLabels...)
		inputs.PodLabels = append(inputs.PodLabels, scorer.PodLabels...)
		inputs.Devices = inputs.Devices || scorer.Devices
	case *score.Declared:
		return scorer != nil && addInputs(inputs, *scorer)
	case score.Sum:
		known := true
		for _, term := range scorer {
			known = addInputs(inputs, term.Node) && known
		}
		return known
	default:
		return false
	}
	return true
}

// readsOnlyDomains reports whether a scorer is known to go by its two domains alone.
func readsOnlyDomains(scorer DomainScorer) bool {
	switch scorer := scorer.(type) {
	case nil, score.Pack, score.Spread, score.ByLabel, score.Warm, score.Declared, *score.Declared:
		return true
	case score.Sum:
		return !slices.ContainsFunc(scorer, func(t score.Term) bool { return !readsOnlyDomains(t.Domain) })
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
