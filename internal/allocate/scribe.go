package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A grant is a pick by the numbers of its want and its claim.
type grant struct {
	ref
	want, request, option int
}

// grantsOf returns the picks of some jobs in order of want, request, pool and device.
func grantsOf(jobs []job) (grants []grant) {
	for _, j := range jobs {
		for _, k := range j.picks {
			grants = append(grants, grant{k.ref, j.want, j.origins[k.position], j.option(int(k.position), int(k.option))})
		}
	}
	slices.SortFunc(grants, func(x, y grant) int {
		if x.want != y.want || x.request != y.request || x.pool == y.pool {
			return cmp.Or(cmp.Compare(x.want, y.want), cmp.Compare(x.request, y.request), cmp.Compare(x.index, y.index))
		}
		return x.pool.Compare(y.pool.ID)
	})
	return grants
}

// A scribe writes the allocations of one call. They are cut from a few blocks, which
// go to the caller with them.
type scribe struct {
	allocations []snapshot.Allocation // by want
	devices     arena.Arena[snapshot.AllocatedDevice]
	pins        arena.Arena[pin]
}

// A pin is the memory of the terms that name one node.
type pin struct {
	terms [1]snapshot.NodeTerm
	name  [1]snapshot.Requirement
	node  [1]string
}

func newScribe(wants []Want) *scribe {
	devices, nodes := 0, 0
	for i, w := range wants {
		if devices += w.Claim.least; i == 0 || w.Nodes[0] != wants[i-1].Nodes[0] {
			nodes++
		}
	}
	s := &scribe{allocations: make([]snapshot.Allocation, len(wants))}
	s.devices.Grow(devices)
	s.pins.Grow(nodes)
	return s
}

func (s *scribe) pin(node string) snapshot.NodeTerms {
	p := s.pins.New()
	p.node[0], p.terms[0].Name = node, p.name[:]
	p.name[0] = snapshot.Requirement{Key: "metadata.name", Operator: snapshot.In, Values: p.node[:]}
	return p.terms[:]
}

// writeJobs writes the allocations of the wants that some jobs are all the parts of.
func (a *Allocator) writeJobs(out *scribe, wants []Want, jobs []job) {
	pins := map[ledger.Slot]snapshot.NodeTerms{}
	for grants := grantsOf(jobs); len(grants) > 0; {
		want, n := grants[0].want, 1
		for n < len(grants) && grants[n].want == want {
			n++
		}
		allocation := &out.allocations[want]
		allocation.Devices = out.devices.Take(n)
		for i, g := range grants[:n] {
			a.describeGrant(&allocation.Devices[i], wants[want].Claim, g)
		}
		nodes, pinned := reachOf(grants[:n])
		if slot := wants[want].Nodes[0]; pinned { // then the want has no other
			if pins[slot] == nil {
				pins[slot] = out.pin(a.store.Name(slot))
			}
			nodes = pins[slot]
		}
		allocation.Nodes, grants = nodes, grants[n:]
	}
}

// describeGrant fills in a zero device.
func (a *Allocator) describeGrant(d *snapshot.AllocatedDevice, c *Claim, g grant) {
	k := c.requests[g.request][g.option]
	d.Request, d.DeviceID = c.requestName(g.request, g.option), deviceID(g.pool, g.index)
	if d.AdminAccess, d.Shared = k.admin, g.pool.Shareable.Has(g.index); !d.Shared {
		return
	}
	if share, _ := a.share(k, g.pool, g.index); len(share) > 0 {
		d.Consumed = make(snapshot.Quantities, len(share))
		for i, amount := range share {
			d.Consumed[g.pool.Limits[g.pool.Devices[g.index].First+i].Name] = snapshot.Quantity(amount)
		}
	}
}

// reachOf returns where some devices can be used, unless they are pinned to the node
// that they were picked for.
func reachOf(grants []grant) (nodes snapshot.NodeTerms, pinned bool) {
	var all snapshot.NodeTerm
	for _, g := range grants {
		z := &g.pool.Zones[g.pool.Devices[g.index].Zone]
		if z.Node != "" || g.pool.Binds.Has(g.index) {
			return nil, true
		}
		all.Labels, all.Name = joined(all.Labels, z.Term.Labels), joined(all.Name, z.Term.Name)
	}
	if len(all.Labels)+len(all.Name) == 0 {
		return nil, false
	}
	return snapshot.NodeTerms{all}, false
}

func joined(s, more snapshot.Selector) snapshot.Selector {
	for _, r := range more {
		same := func(own snapshot.Requirement) bool {
			return own.Key == r.Key && own.Operator == r.Operator && slices.Equal(own.Values, r.Values)
		}
		if !slices.ContainsFunc(s, same) {
			s = append(s, r)
		}
	}
	return s
}
