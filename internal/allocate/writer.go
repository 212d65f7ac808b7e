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
	deviceRef
	want, request, option int
}

// grantsOf returns the picks of some parts in order of want, request, pool and device.
func grantsOf(parts []wantPart) (grants []grant) {
	for _, j := range parts {
		for _, k := range j.picks {
			grants = append(grants, grant{k.deviceRef, j.want, j.origins[k.position], j.option(int(k.position), int(k.option))})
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

// An allocationWriter writes the allocations of one call. They are cut from a few blocks, which
// go to the caller with them.
type allocationWriter struct {
	store       *ledger.Store[snapshot.Node, snapshot.Pod]
	wants       []Want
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

func newAllocationWriter(store *ledger.Store[snapshot.Node, snapshot.Pod], wants []Want) *allocationWriter {
	devices, nodes := 0, 0
	for i, want := range wants {
		devices += want.Claim.least
		if i == 0 || want.Nodes[0] != wants[i-1].Nodes[0] {
			nodes++
		}
	}
	w := &allocationWriter{store: store, wants: wants, allocations: make([]snapshot.Allocation, len(wants))}
	w.devices.Grow(devices)
	w.pins.Grow(nodes)
	return w
}

func (w *allocationWriter) pin(slot ledger.Slot) snapshot.NodeTerms {
	p := w.pins.New()
	p.node[0], p.terms[0].Name = w.store.Name(slot), p.name[:]
	p.name[0] = snapshot.Requirement{Key: "metadata.name", Operator: snapshot.In, Values: p.node[:]}
	return p.terms[:]
}

// write takes all grants of some wants, in order.
func (w *allocationWriter) write(grants []grant) {
	pins := map[ledger.Slot]snapshot.NodeTerms{}
	for len(grants) > 0 {
		own := w.writeFirst(grants)
		nodes, pinned := reachOf(own)
		if slot := w.wants[own[0].want].Nodes[0]; pinned { // then the want has no other
			if pins[slot] == nil {
				pins[slot] = w.pin(slot)
			}
			nodes = pins[slot]
		}
		w.allocations[own[0].want].Nodes, grants = nodes, grants[len(own):]
	}
}

// writeLocal is write for devices that only one node reaches.
func (w *allocationWriter) writeLocal(slot ledger.Slot, grants []grant) {
	for pin := w.pin(slot); len(grants) > 0; {
		own := w.writeFirst(grants)
		w.allocations[own[0].want].Nodes, grants = pin, grants[len(own):]
	}
}

// writeFirst writes the devices of the first want of some grants, and returns the grants of that want.
func (w *allocationWriter) writeFirst(grants []grant) []grant {
	want, n := grants[0].want, 1
	for n < len(grants) && grants[n].want == want {
		n++
	}
	devices := w.devices.Take(n)
	for i := range devices {
		grants[i].describe(&devices[i], w.wants[want].Claim)
	}
	w.allocations[want].Devices = devices
	return grants[:n]
}

// describe fills in a zero device.
func (g *grant) describe(d *snapshot.AllocatedDevice, c *Claim) {
	k := c.requests[g.request][g.option]
	d.Request, d.DeviceID = c.requestName(g.request, g.option), deviceID(g.pool, g.index)
	d.AdminAccess, d.Shared = k.admin, g.pool.Shareable.Has(g.index)
	if !d.Shared {
		return
	}
	if share, _ := k.share(g.pool, g.index); len(share) > 0 {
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
		z := &g.pool.Areas[g.pool.Devices[g.index].Area]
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
