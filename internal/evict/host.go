package evict

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A host is a node with the units of the current tier that have pods on it. It
// knows the rules that concern that node alone. Leaving out the others can only
// make room look cheaper, so what hosts say is a lower bound.
type host struct {
	slot    ledger.Slot
	slack   []int64 // by resource, with every tenant there; may be negative
	most    []int   // by shape, a bound on its pods with every tenant gone
	tenants []tenant
	// curves has, by shape, what has been worked out at the present weights.
	curves []curve
	// served has what the devices were found to hold, by pattern and holders gone.
	served map[string]bool
}

// A tenant is the part of a unit that is on one node.
type tenant struct {
	*Unit
	frees  []int64 // by resource
	blocks []int   // the shapes that it keeps off the node
	holder bool    // of devices
}

// host returns nil if the node takes no pod even with the whole tier gone.
func (s *selector) host(slot ledger.Slot) *host {
	if !s.visited[slot] {
		s.visited[slot], s.hosts[slot] = true, s.newHost(slot)
	}
	return s.hosts[slot]
}

// vacate returns the pods of a node whose priority is in the tier, what each frees and
// the room without them, until the next call. It makes no unit and allocates nothing.
func (s *selector) vacate(slot ledger.Slot) (pods []*snapshot.Pod, frees, room []int64) {
	pods, frees, room = s.scratch.pods[:0], s.scratch.frees[:0], s.scratch.room[:0]
	for _, resource := range s.Resources {
		room = append(room, resource.Slack(slot))
	}
	for _, t := range ledger.Read(s.base).Tenants(slot) {
		if s.inTier(t.Priority) {
			pods, frees = append(pods, t.Pod), s.appendRequests(frees, t.Pod)
			addTo(room, frees[len(frees)-len(room):])
		}
	}
	s.scratch.pods, s.scratch.frees, s.scratch.room = pods, frees, room
	s.meter.Tick(32 + 64*len(pods))
	return pods, frees, room
}

func (s *selector) newHost(slot ledger.Slot) *host {
	pods, frees, room := s.vacate(slot)
	var h *host
	for shape := range s.Shapes {
		if most := s.holds(room, shape); most > 0 && s.Suits(shape, slot) {
			if h == nil {
				h = &s.hostSlab.keep(host{slot: slot, most: s.countSlab.take(len(s.Shapes))})[0]
			}
			h.most[shape] = most
		}
	}
	if h != nil {
		s.lodge(h, pods, frees)
		s.findBlocks(h, ledger.Read(s.base).Tenants(slot))
	}
	return h
}

// lodge gives h its slack, and the tenants that the pods belong to.
func (s *selector) lodge(h *host, pods []*snapshot.Pod, frees []int64) {
	n := len(s.Resources)
	amounts := s.amountSlab.keep(frees...)
	h.slack, h.tenants = s.amountSlab.take(n), s.tenantSlab.take(len(pods))[:0]
	for r, resource := range s.Resources {
		h.slack[r] = resource.Slack(h.slot)
	}
	for i, pod := range pods {
		u, own := s.unitOf(pod), amounts[i*n:(i+1)*n]
		if u == nil || !s.inTier(u.Priority) {
			continue
		}
		if known := slices.IndexFunc(h.tenants, func(t tenant) bool { return len(u.Pods) > 1 && t.Unit == u }); known >= 0 {
			addTo(h.tenants[known].frees, own)
			h.tenants[known].holder = h.tenants[known].holder || s.HasDevices(pod)
			continue
		}
		s.weigh(u)
		h.tenants = append(h.tenants, tenant{Unit: u, frees: own, holder: s.HasDevices(pod)})
	}
	slices.SortFunc(h.tenants, func(a, b tenant) int { return byName(a.Unit, b.Unit) })
}

func (s *selector) findBlocks(h *host, all []ledger.Tenant[snapshot.Pod]) {
	for shape := 0; !s.roomOnly && shape < len(s.Shapes); shape++ {
		for _, t := range all {
			if !s.Blocks(t.Pod, shape, h.slot) {
				continue
			}
			if i := slices.IndexFunc(h.tenants, func(own tenant) bool { return own.Unit == s.units[t.Pod] }); i >= 0 {
				h.tenants[i].blocks = append(h.tenants[i].blocks, shape)
			} else {
				h.most[shape] = 0
			}
		}
	}
}

// appendRequests appends what a pod takes of each of the problem's resources.
func (s *selector) appendRequests(amounts []int64, pod *snapshot.Pod) []int64 {
	last := len(s.Resources) - 1
	for _, resource := range s.Resources[:last] {
		amounts = append(amounts, pod.Requests[resource.Name()])
	}
	return append(amounts, 1)
}

// addTo adds amounts, which are not negative, to room. It stops at the largest
// int64, which only a node that is overcommitted past that could reach.
func addTo(room, amounts []int64) {
	for r, amount := range amounts {
		room[r] = wide.Add(room[r], amount)
	}
}

// holds returns how many pods of a shape fit in some room.
func (s *selector) holds(room []int64, shape int) int {
	most := int64(s.mostOnNode[shape])
	for r, request := range s.Shapes[shape].Requests {
		switch {
		case request == 0:
		case room[r] < request:
			return 0
		case most > 1 && room[r]-request < request:
			most = 1
		case most > 1:
			most = min(most, room[r]/request)
		}
	}
	return int(most)
}

// deficit appends how much of each resource must come free for h to hold a
// pattern. It is zero or less where there is enough.
func (s *selector) deficit(amounts []int64, h *host, pattern []int) []int64 {
	for r, slack := range h.slack {
		var need int64
		for shape, n := range pattern {
			need = wide.Add(need, wide.Mul(s.Shapes[shape].Requests[r], int64(n)))
		}
		if need > 0 && slack < 0 {
			need = wide.Add(need, -slack)
		} else if need > 0 {
			need -= slack
		}
		amounts = append(amounts, need)
	}
	return amounts
}

// bars reports whether t must go for a pattern, whatever the room.
func (t *tenant) bars(pattern []int) bool {
	return slices.ContainsFunc(t.blocks, func(shape int) bool { return pattern[shape] > 0 })
}
