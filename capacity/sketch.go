package capacity

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/snapshot"
)

// A layout is a purchase and a node for some pods, which no rule has yet been asked about.
type layout struct {
	units    []int // by offer
	bindings map[*need][]snapshot.Binding
}

func (l *layout) bind(m *member, node string) {
	l.bindings[m.need] = append(l.bindings[m.need], snapshot.Binding{Pod: m.pod.Name, Node: node})
}

// queues has members by shape, in the order in which they get a node.
type queues map[int][]*member

func queuesOf(members []*member) queues {
	q := queues{}
	for _, m := range members {
		q[m.shape] = append(q[m.shape], m)
	}
	return q
}

// take returns the next pods of a shape.
func (q queues) take(b pack.Batch) []*member {
	taken := q[b.Shape][:b.Pods]
	q[b.Shape] = q[b.Shape][b.Pods:]
	return taken
}

// A sketch is a layout in the making, with the room that it leaves in the relaxation.
type sketch struct {
	*relaxation
	layout
	meter *budget.Meter
	hosts []*host // the nodes of the cluster, and then those that are bought
	// sparse keeps to the crowd of each shape.
	sparse bool
}

// A host is a node that can be given pods.
type host struct {
	*pack.Bin
	site *site
	name string
	// unit names that of a new node.
	unit string
}

// domain returns a text that is equal for the hosts that agree on some keys other than the hostname.
func (h *host) domain(keys []string) string {
	if h.site.owns(keys) {
		return "\xff" + h.unit // no text of a site begins so
	}
	return h.site.domain(keys)
}

func (s *search) newSketch(sparse bool) *sketch {
	k := &sketch{relaxation: s.relaxation, layout: s.newLayout(), meter: s.meter, sparse: sparse}
	for _, at := range s.nodes {
		k.hosts = append(k.hosts, &host{Bin: pack.NewBin(s.shapes, k.roomOf(at)), site: at, name: at.Name})
	}
	s.meter.Spend(len(s.nodes) * (30 + len(s.shapes)/4))
	return k
}

func (s *search) newLayout() layout {
	return layout{make([]int, len(s.offers)), map[*need][]snapshot.Binding{}}
}

func (k *sketch) roomOf(at *site) pack.Node {
	room := at.room
	if k.sparse {
		room.Most = slices.Clone(room.Most)
		for s, crowd := range k.crowds {
			if crowd > 0 {
				room.Most[s] = min(room.Most[s], crowd)
			}
		}
	}
	return room
}

// nextUnit returns the hosts of the unit of an offer that would be bought next.
func (k *sketch) nextUnit(at *site) []*host {
	o, room := at.offer, k.roomOf(at)
	hosts, unit := make([]*host, o.nodes()), k.units[o.id]
	for i := range hosts {
		hosts[i] = &host{pack.NewBin(k.shapes, room), at, o.nodeName(unit, i), o.unitName(unit)}
	}
	k.meter.Spend(len(hosts) * (40 + len(k.shapes)/4))
	return hosts
}

// buy adds the hosts that nextUnit gave.
func (k *sketch) buy(hosts []*host) {
	k.units[hosts[0].site.offer.id]++
	k.hosts = append(k.hosts, hosts...)
}

func (k *sketch) put(h *host, members ...*member) {
	for _, m := range members {
		h.Add(m.shape, 1)
		k.bind(m, h.name)
	}
}

// A quote is what it would take to place some members on some hosts and offers.
type quote struct {
	pack.Purchase
	members []*member
	hosts   []*host
	offered []*site
}

// quote looks for the cheapest way within some steps, and changes nothing.
func (k *sketch) quote(members []*member, hosts []*host, offered []*site, steps int64) quote {
	nodes, offers := make([]pack.Node, len(hosts)), make([]pack.Offer, len(offered))
	for i, h := range hosts {
		nodes[i] = h.Rest(-2 - i)
	}
	for i, at := range offered {
		o := at.offer
		offers[i] = pack.Offer{Node: k.roomOf(at), Nodes: o.nodes(), Price: o.price, Max: o.max - k.units[o.id]}
	}
	q := quote{members: members, hosts: hosts, offered: offered}
	k.meter.Within(steps, func() { q.Purchase = pack.Cover(k.shapes, k.demandOf(members), nodes, offers, k.meter) })
	return q
}

// accept carries out the latest quote. The members that it leaves out are the last of their shapes.
func (k *sketch) accept(q quote) {
	waiting := queuesOf(q.members)
	fill := func(hosts []*host, pods [][]pack.Batch) {
		for i, batches := range pods {
			for _, b := range batches {
				k.put(hosts[i], waiting.take(b)...)
			}
		}
	}
	fill(q.hosts, q.Given)
	for _, unit := range q.Units {
		hosts := k.nextUnit(q.offered[unit.Offer])
		k.buy(hosts)
		fill(hosts, unit.Nodes)
	}
}
