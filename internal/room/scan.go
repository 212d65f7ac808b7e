package room

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A scanner bounds what nodes hold with a whole tier gone. It makes no unit and asks
// for no price, so it is cheap enough to try on every node.
type scanner struct {
	tier   tier
	policy Policy
	group  *group
	base   *snapshot.Snapshot
	meter  *budget.Meter

	// These back what the methods return, which is valid until the next call.
	pods        []BoundPod
	frees, room []int64
	losses      []int
}

// inTier returns the pods of a node that are in the tier.
func (s *scanner) inTier(slot ledger.Slot) []BoundPod {
	s.pods = s.policy.Select(s.pods[:0], slot, s.tier.ceiling)
	return s.pods
}

// atMost returns no less than what a node has of a resource with the tier gone. It reads
// no pod.
func (s *scanner) atMost(slot ledger.Slot, resource *ledger.Resource) int64 {
	if s.tier.index == 0 {
		return resource.Free(slot)
	}
	return max(wide.Add(resource.Slack(slot), ledger.MostFreed(s.inTier(slot), resource)), 0)
}

// mightTake reports whether a node has enough of a shape's scarcest request for one pod.
func (s *scanner) mightTake(slot ledger.Slot, shape int) bool {
	resource, request := s.group.Shapes[shape].Scarcest()
	s.meter.Tick(8)
	return request.Into(s.atMost(slot, resource)) > 0
}

// hasScarcest reports whether the nodes have enough of a shape's scarcest request for
// some pods. In a low tier most domains do not.
func (s *scanner) hasScarcest(nodes []ledger.Slot, shape, pods int) bool {
	resource, request := s.group.Shapes[shape].Scarcest()
	left := int64(pods)
	for i := 0; left > 0 && i < len(nodes); i++ {
		left -= request.Into(s.atMost(nodes[i], resource))
	}
	s.meter.Tick(8 * len(nodes))
	return left <= 0
}

// fewestVictims bounds the victims for pods that hasScarcest allows. Those that do not
// fit yet need some number of nodes to gain room, and each node loses at least the pods
// that stand in the way of its first gain.
func (s *scanner) fewestVictims(nodes []ledger.Slot, shape, pods int) (victims int) {
	resource, request := s.group.Shapes[shape].Scarcest()
	left, largestGain, losses := int64(pods), int64(0), s.losses[:0]
	for i := 0; left > 0 && i < len(nodes); i++ {
		slot := nodes[i]
		fit := request.Into(resource.Free(slot))
		gain := request.Into(s.atMost(slot, resource)) - fit
		if gain > 0 { // so atMost has left this node's pods in s.pods
			largestGain = max(largestGain, gain)
			losses = append(losses, ledger.FewestToFree(s.pods, resource, request.Short(resource.Slack(slot))))
		}
		left -= fit
	}
	s.meter.Tick(16 * len(nodes))
	slices.Sort(losses)
	for i := 0; left > 0 && i < len(losses); i++ {
		victims, left = victims+losses[i], left-largestGain
	}
	s.losses = losses
	return victims
}

// vacate returns the tier's pods on a node, the amounts that each frees, and the room
// without them.
func (s *scanner) vacate(slot ledger.Slot) (pods []BoundPod, frees, room []int64) {
	pods, frees, room = s.inTier(slot), s.frees[:0], s.room[:0]
	for _, resource := range s.group.Resources {
		room = append(room, resource.Slack(slot))
	}
	room = append(room, s.group.stocks.Slack(slot)...)
	for _, bound := range pods {
		frees = append(s.group.appendRequests(frees, bound.Pod), s.group.stocks.Held(bound.Pod, slot)...)
		addTo(room, frees[len(frees)-len(room):])
	}
	s.frees, s.room = frees, room
	s.meter.Tick(32 + 64*len(pods))
	return pods, frees, room
}

// hasRoom is hasScarcest for all of a shape's requests.
func (s *scanner) hasRoom(nodes []ledger.Slot, shape, pods int) bool {
	for i := 0; pods > 0 && i < len(nodes); i++ {
		if s.mightTake(nodes[i], shape) {
			_, _, room := s.vacate(nodes[i])
			pods -= s.group.capacity(nodes[i], room, shape)
		}
	}
	return pods <= 0
}

// mightHold reports whether d might take the quorum. It reads only the pods that stay,
// which suits a tier that has most of them.
func (s *scanner) mightHold(d *ledger.Domain) bool {
	g := s.group
	pods, all := make([]int, len(g.Shapes)), 0
	for _, slot := range d.Nodes() {
		s.room = zeroed(s.room, len(g.Resources))
		going := s.inTier(slot)
		for _, bound := range ledger.Read(s.base).BoundPods(slot) {
			if len(going) > 0 && going[0].Pod == bound.Pod {
				going = going[1:]
				continue
			}
			s.frees = g.appendRequests(s.frees[:0], bound.Pod)
			addTo(s.room, s.frees)
		}
		for r, resource := range g.Resources {
			s.room[r] = resource.Allocatable(slot) - s.room[r]
		}
		for shape := range pods {
			if n := min(g.capacity(slot, s.room, shape), g.Shapes[shape].Count-pods[shape]); n > 0 && g.Shapes[shape].Suits(slot) {
				pods[shape], all = pods[shape]+n, all+n
			}
		}
		if all >= g.fewest() || !s.meter.Tick(256) {
			return true
		}
	}
	return false
}
