package move

import (
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// in returns how many pods of a come to some nodes, and the most that can.
func (a *arrival) in(nodes []int) (pods ilp.Expr, top int64) {
	for _, i := range nodes {
		pods, top = append(pods, a.on[i]...), top+a.top[i]
	}
	return pods, top
}

// indicator returns an expression that is 1 if some pods are more than none, and that may otherwise be 0.
func (p *program) indicator(pods ilp.Expr, top int64) ilp.Expr {
	if top <= 1 {
		return slices.Clip(pods)
	}
	some := p.Amount(1)
	p.AtMost(slices.Clip(pods).Plus(-top, some), 0)
	return ilp.Sum(some)
}

func (p *program) isOn(pod *snapshot.Pod, nodes []int) bool {
	i, present := p.index[pod.Node]
	return present && slices.Contains(nodes, i)
}

// addLimits takes a domain that is over its limit to be just at it, as addNode does.
func (p *program) addLimits() {
	store := ledger.Read(p.now)
	for _, limit := range store.Limits() {
		for _, nodes := range p.domainsOf(limit.Keys) {
			labels := p.nodes[nodes[0]].Labels
			if len(limit.Values) > 0 && !slices.EqualFunc(limit.Keys, limit.Values, func(key, value string) bool { return labels[key] == value }) {
				continue
			}
			var load ilp.Expr
			var consumed int64
			for _, i := range nodes {
				consumed = wide.Add(consumed, store.Resource(limit.Resource).Consumed(p.slots[i]))
			}
			for _, a := range p.arrivals {
				pods, _ := a.in(nodes)
				load = append(load, pods.Times(a.pod.Consumes(limit.Resource))...)
			}
			for _, m := range p.movable {
				if p.isOn(m.Pod, nodes) {
					load = load.Plus(-m.Consumes(limit.Resource), p.out[m.Pod])
				}
			}
			p.AtMost(load, max(limit.Max-consumed, 0))
		}
	}
}

// addTies gives a tie a domain if any of its pods is placed. All of them go there, and any member that runs elsewhere moves.
func (p *program) addTies() {
	for _, t := range p.ties {
		var homes ilp.Expr
		domains, homeOf := p.domainsOf(t.path), map[int]ilp.Var{}
		elsewhere := map[*snapshot.Pod]ilp.Expr{}
		for d, nodes := range domains {
			homeOf[d] = p.Decision(1)
			homes = homes.Plus(1, homeOf[d])
			for _, pod := range t.members {
				if !p.isOn(pod, nodes) {
					elsewhere[pod] = elsewhere[pod].Plus(1, homeOf[d])
				}
			}
		}
		p.AtMost(homes, 1)
		for _, pod := range t.members {
			if out, movable := p.out[pod]; movable {
				p.AtMost(elsewhere[pod].Plus(-1, out), 0)
			} else if !p.draft.moves(pod) {
				p.AtMost(elsewhere[pod], 0)
			}
		}
		for _, k := range p.kinds {
			if slices.Contains(k.ties, t) {
				p.confine(k, domains, homeOf)
			}
		}
	}
}

func (p *program) confine(k *kind, domains [][]int, homeOf map[int]ilp.Var) {
	a, outside := p.arrivals[k.id], make([]int, len(p.nodes))
	for i := range outside {
		outside[i] = i
	}
	for d, nodes := range domains {
		pods, top := a.in(nodes)
		p.AtMost(pods.Plus(-min(top, int64(k.pods)), homeOf[d]), 0)
		outside = slices.DeleteFunc(outside, func(i int) bool { return slices.Contains(nodes, i) })
	}
	pods, _ := a.in(outside)
	p.AtMost(pods, 0)
}

// addExclusions keeps apart the pods that anti-affinity or host ports do, if either of them is placed. The outline
// of a pending group has its own rows, and the pods that cannot move are in the bounds of the variables.
func (p *program) addExclusions() {
	for i, a := range p.arrivals[:len(p.kinds)] {
		for _, b := range p.arrivals[i:] {
			for _, keys := range p.keysApart(a.pod, b.pod) {
				for _, nodes := range p.domainsOf(keys) {
					p.exclude(a, b, nodes)
				}
			}
			p.meter.Spend(32)
		}
	}
}

// keysApart returns the domains that two pods may not share. No keys stand for a node.
func (p *program) keysApart(a, b *snapshot.Pod) (all [][]string) {
	var keys []string
	for _, pair := range [...][2]*snapshot.Pod{{a, b}, {b, a}} {
		for _, term := range constraintsOf(pair[0]).AntiAffinity {
			if !slices.Contains(keys, term.TopologyKey) && p.snap.Selects(term, pair[0].Namespace, pair[1]) {
				keys, all = append(keys, term.TopologyKey), append(all, []string{term.TopologyKey})
			}
		}
	}
	clashes := func(port snapshot.HostPort) bool {
		return slices.ContainsFunc(constraintsOf(b).HostPorts, port.Clashes)
	}
	if slices.ContainsFunc(constraintsOf(a).HostPorts, clashes) {
		all = append(all, nil)
	}
	return all
}

func (p *program) exclude(a, b *arrival, nodes []int) {
	displaces := func(comes ilp.Expr, other *arrival) {
		for _, m := range other.residents {
			if p.isOn(m.Pod, nodes) {
				p.AtMost(slices.Clip(comes).Plus(-1, p.out[m.Pod]), 0)
			}
		}
	}
	if a == b {
		pods, _ := a.in(nodes)
		p.AtMost(pods, 1)
		displaces(pods, a)
		return
	}
	first, second := p.indicator(a.in(nodes)), p.indicator(b.in(nodes))
	p.AtMost(slices.Concat(first, second), 1)
	displaces(first, b)
	displaces(second, a)
}

// addSpreads has what any order of placement must meet. When the last pod of a kind comes to a domain, that has the
// counted pods that stay and all of the kind that came, and no domain has more than it ends with.
func (p *program) addSpreads() {
	for _, k := range p.kinds {
		for _, s := range k.spreads {
			if !s.HonorTaints || len(p.closes) == 0 { // or the domains depend on which nodes close
				p.addSpread(k, s)
			}
		}
	}
}

func (p *program) addSpread(k *kind, s spread) {
	counted := slices.DeleteFunc(slices.Clone(p.arrivals[:len(p.kinds)]), func(a *arrival) bool {
		return a.pod.Namespace != k.Namespace || !s.Selector.Matches(a.pod.Labels)
	})
	all := int64(len(p.movers) + len(p.movable)) // more than any domain has
	for _, d := range s.domains {
		all += d.fixed
	}
	least := p.Amount(all)
	if s.tooFew {
		p.AtMost(ilp.Sum(least), 0)
	}
	for _, d := range s.domains {
		var gone, come ilp.Expr
		had := d.fixed
		for _, a := range counted {
			pods, _ := a.in(d.nodes)
			come = append(come, pods...)
			for _, m := range a.residents {
				if p.isOn(m.Pod, d.nodes) {
					gone, had = gone.Plus(-1, p.out[m.Pod]), had+1
				}
			}
		}
		p.AtLeast(slices.Concat(come, gone).Plus(-1, least), -had)
		own, top := p.arrivals[k.id].in(d.nodes)
		p.AtMost(slices.Concat(own, gone, p.indicator(own, top).Times(had)).Plus(-1, least), int64(min(s.MaxSkew, 1<<30)))
	}
}
