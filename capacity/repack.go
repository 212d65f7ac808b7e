package capacity

import (
	"slices"

	"github.com/muster/muster/internal/fingerprint"
)

// A scope is some members that must stay in one domain of some keys, or with no keys may go anywhere.
type scope struct {
	keys    []string
	domain  string
	members []*member
}

// repack returns a layout in which the pods of a cluster stay in the domains that their rules read,
// on the cheapest nodes there. So the rules hold as they did, and in the same order. Where a new unit or
// a single node is such a domain, its pods stay where they are.
func (s *search) repack(c *cluster, steps int64) (_ layout, ok bool) {
	k, pods := s.newSketch(true), 0
	scopes := s.gather(c, k)
	for _, in := range scopes {
		pods += len(in.members)
	}
	slices.SortStableFunc(scopes, func(a, b *scope) int { return len(b.keys) - len(a.keys) })
	for _, in := range scopes {
		outside := func(at *site) bool { return at.owns(in.keys) || at.domain(in.keys) != in.domain }
		hosts := slices.DeleteFunc(slices.Clone(k.hosts), func(h *host) bool { return outside(h.site) })
		offered := slices.DeleteFunc(slices.Clone(s.offered), outside)
		q := k.quote(in.members, hosts, offered, steps/int64(pods)*int64(len(in.members)))
		if q.Left > 0 {
			return layout{}, false
		}
		k.accept(q)
	}
	return k.layout, pods > 0
}

// gather returns the scopes of a cluster's pods, and puts those that must stay in a sketch.
func (s *search) gather(c *cluster, k *sketch) (scopes []*scope) {
	kept, known := map[string]*host{}, map[string]*scope{}
	for _, h := range k.hosts {
		kept[h.name] = h
	}
	for _, n := range c.order {
		for _, b := range c.plans[n].Bindings {
			m, at := s.members[podName{n.group.Namespace, b.Pod}], s.siteOf(b.Node)
			switch {
			case at == nil || m == nil: // only doubt keeps it out of the relaxation
				return nil
			case at.owns(n.keys) || slices.Contains(n.keys, hostname):
				k.put(s.keep(k, kept, b.Node), m)
				continue
			}
			domain := at.domain(n.keys)
			name := string(fingerprint.Append(nil, &n.keys)) + domain
			if known[name] == nil {
				known[name] = &scope{keys: n.keys, domain: domain}
				scopes = append(scopes, known[name])
			}
			known[name].members = append(known[name].members, m)
		}
	}
	return scopes
}

// keep returns the host that stands for a node, and buys its unit if that is not yet done.
func (s *search) keep(k *sketch, kept map[string]*host, node string) *host {
	if kept[node] == nil {
		o, unit, _ := s.findNode(node)
		hosts := k.nextUnit(s.siteOf(node))
		k.buy(hosts)
		for i, h := range hosts {
			kept[o.nodeName(unit, i)] = h
		}
	}
	return kept[node]
}

// siteOf returns the site that stands for a node, or nil if it has room for no pod.
func (s *search) siteOf(node string) *site {
	if o, _, _ := s.findNode(node); o != nil {
		node = o.nodeName(0, 0)
	}
	return s.sites[node]
}
