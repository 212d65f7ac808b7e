package admit

import (
	"maps"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// A need is what a group takes of one pair of one queue.
type need struct {
	node *forest.Node
	id   forest.ID
	span
	amount func(*snapshot.Pod) int64
}

func (n *need) short() bool { return n.least > 0 && n.least > n.node.Available(n.id) }

// mayBeShort reports whether some pods that would start the group take more than is available.
func (n *need) mayBeShort() bool { return n.most > 0 && n.most > n.node.Available(n.id) }

func (r *request) appendNeed(needs []need, n *forest.Node, id forest.ID, amount func(*snapshot.Pod) int64) []need {
	if s := spanOf(r.tree.Root, amount); s.all > 0 {
		return append(needs, need{n, id, s, amount})
	}
	return needs
}

// An option is one flavor for each choice.
type option struct {
	flavors []*snapshot.Flavor // by choice
	needs   []need             // of the group's queue
	// prepared is the group, confined to the flavors. It is nil until it is needed.
	prepared *gang.Prepared
}

// mostOptions bounds the combinations of flavors that are tried. Each may take a search.
const mostOptions = 64

// options returns the combinations of flavors in order, the first choice varying slowest, and
// reports whether those are all. If there are too many, it returns those in which every choice
// takes its first flavor, its second, and so on.
func (r *request) options() (options []*option, all bool) {
	count, longest := 1, 1
	for _, c := range r.choices {
		count, longest = min(count*len(c.flavors), mostOptions+1), max(longest, len(c.flavors))
	}
	all = count <= mostOptions || len(r.choices) == 1
	if count > mostOptions {
		count = longest
	}
	for number := range count {
		o := &option{flavors: make([]*snapshot.Flavor, len(r.choices))}
		for i, rest := len(r.choices)-1, number; i >= 0; i-- {
			flavors := r.choices[i].flavors
			if all {
				o.flavors[i], rest = flavors[rest%len(flavors)], rest/len(flavors)
			} else {
				o.flavors[i] = flavors[min(number, len(flavors)-1)]
			}
		}
		if r.consistent(o) {
			r.findNeeds(o)
			options = append(options, o)
		}
	}
	return options, all
}

// consistent reports whether some node could be of all the flavors that an option gives one set.
func (r *request) consistent(o *option) bool {
	for i, c := range r.choices {
		for k := i - 1; k >= 0 && r.choices[k].set == c.set; k-- {
			if contradict(o.flavors[i].NodeLabels, o.flavors[k].NodeLabels) {
				return false
			}
		}
	}
	return true
}

func (r *request) findNeeds(o *option) {
	var pairs []forest.Pair
	takers := map[forest.Pair][]*podSet{}
	for i, c := range r.choices {
		for _, resource := range c.resources {
			pair := forest.Pair{Flavor: o.flavors[i].Name, Resource: resource}
			if takers[pair] == nil {
				pairs = append(pairs, pair)
			}
			takers[pair] = append(takers[pair], c.set)
		}
	}
	for _, pair := range pairs {
		sets := takers[pair]
		o.needs = r.appendNeed(o.needs, r.node, r.view.ID(pair), func(pod *snapshot.Pod) int64 {
			if len(sets) < len(r.sets) && !slices.Contains(sets, r.setOf(pod)) {
				return 0
			}
			return pod.Consumes(pair.Resource)
		})
	}
}

// demand returns so much of each need of an option.
func (o *option) demand(part func(span) int64) (amounts []forest.Amount) {
	for _, n := range o.needs {
		if value := part(n.span); value > 0 {
			amounts = append(amounts, forest.Amount{ID: n.id, Value: value})
		}
	}
	return amounts
}

func least(s span) int64 { return s.least }
func most(s span) int64  { return s.most }

// flavorNames returns those of an option that have one, each once.
func (o *option) flavorNames() (names []string) {
	for _, f := range o.flavors {
		if f.Name != "" && !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}

// confined returns the group with the flavors of an option: itself, if those have no names.
func (r *request) confined(o *option) (*gang.Prepared, error) {
	if o.prepared != nil {
		return o.prepared, nil
	}
	if len(o.flavorNames()) == 0 && !slices.ContainsFunc(r.tree.Lots, hasFlavors) {
		return r.prepared, nil
	}
	var err error
	o.prepared, err = gang.Prepare((&confiner{request: r, option: o}).copyOf(r.group))
	return o.prepared, err
}

func hasFlavors(lot *problem.Lot) bool {
	return slices.ContainsFunc(lot.Pods, func(pod *snapshot.Pod) bool { return pod.Charge != nil && len(pod.Charge.Flavors) > 0 })
}

// A confiner copies a group, and gives its pods their flavors.
type confiner struct {
	*request
	option *option
	// before and after are the last pod, so that those of one template go on sharing.
	before, after *snapshot.Pod
}

func (c *confiner) copyOf(source *snapshot.PodGroup) *snapshot.PodGroup {
	g := *source
	g.Pods, g.Replicas, g.Subgroups = slices.Clone(g.Pods), slices.Clone(g.Replicas), slices.Clone(g.Subgroups)
	for i := range g.Pods {
		c.confine(&source.Pods[i], &g.Pods[i])
	}
	for i := range g.Replicas {
		c.confine(&source.Replicas[i].Template, &g.Replicas[i].Template)
	}
	for i, sub := range g.Subgroups {
		g.Subgroups[i] = c.copyOf(sub)
	}
	return &g
}

func (c *confiner) confine(source, pod *snapshot.Pod) {
	if last := c.before; last != nil && last.Constraints == source.Constraints && last.Charge == source.Charge &&
		maps.Equal(last.Requests, source.Requests) && maps.Equal(last.Draws, source.Draws) {
		pod.Constraints, pod.Charge = c.after.Constraints, c.after.Charge
		return
	}
	c.before, c.after = source, pod
	set, constraints, charge := c.setOf(source), *constraintsOf(source), snapshot.Charge{Flavors: map[string]string{}}
	if source.Charge != nil {
		charge.Caps = source.Charge.Caps
	}
	selector := map[string]string{}
	maps.Copy(selector, constraints.NodeSelector)
	for i, choice := range c.choices {
		if flavor := c.option.flavors[i]; choice.set == set && flavor.Name != "" {
			maps.Copy(selector, flavor.NodeLabels)
			constraints.Tolerations = slices.Concat(constraints.Tolerations, flavor.Tolerations)
			for _, resource := range choice.resources {
				charge.Flavors[resource] = flavor.Name
			}
		}
	}
	constraints.NodeSelector = selector
	pod.Constraints, pod.Charge = &constraints, &charge
}
