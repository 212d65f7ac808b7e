package room

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A node has the units of one tier that have pods on it. It knows the rules that concern
// that node alone. Leaving out the others can only make room look cheaper, so what nodes
// say is a lower bound.
type node struct {
	slot      ledger.Slot
	slack     []int64 // with every occupant there; may be negative
	most      []int   // by size, a bound on its pods with every occupant gone
	occupants []occupant
	spanning  []*Unit // the occupants that are on other nodes too
	// devicesFit is the deviceCheck's answers, by pattern and occupants gone.
	devicesFit map[string]bool

	// pattern is what the draft has here, and may be nil. variable is set if the weights of the
	// occupants may have changed with the draft or the prices.
	pattern  []int
	variable bool

	// The curves are for the pattern, the weights of the occupants, the anchor, and whether covers
	// ask the allocator.
	curves []curve
	anchor *Unit
	exact  bool
}

func (n *node) forget() {
	for i := range n.curves {
		n.curves[i].counted, n.curves[i].known = false, false
	}
}

// An occupant is the part of a unit that is on one node.
type occupant struct {
	*Unit
	weight     Cost
	frees      []int64
	blocks     []int // the shapes that it keeps off the node
	hasVolumes bool  // that count against an attach limit
}

// blocksAny reports whether o must go for a pattern, whatever the room.
func (o *occupant) blocksAny(pattern []int) bool {
	return slices.ContainsFunc(o.blocks, func(shape int) bool { return pattern[shape] > 0 })
}

// A nodeTable makes the nodes of one tier as they are asked for.
type nodeTable struct {
	*nodeMemory
	group *group
	units *unitTable
	scan  *scanner
	// reach is nil until reaching is called.
	reach []*Unit
}

// at returns nil if the node takes no pod even with the whole tier gone.
func (t *nodeTable) at(slot ledger.Slot) *node {
	if !t.visited[slot] {
		t.visited[slot], t.bySlot[slot] = true, t.newNode(slot)
	}
	return t.bySlot[slot]
}

func (t *nodeTable) newNode(slot ledger.Slot) *node {
	g, first := t.group, 0
	for first < len(g.Shapes) && !t.scan.mightTake(slot, first) {
		first++
	}
	if first == len(g.Shapes) {
		return nil
	}
	pods, frees, room := t.scan.vacate(slot)
	var n *node
	for shape := first; shape < len(g.Shapes); shape++ {
		if most := g.capacity(slot, room, shape); most > 0 && g.Shapes[shape].Suits(slot) {
			if n == nil {
				n = t.nodeArena.New()
				n.slot, n.most = slot, t.countArena.Take(len(g.requests))
			}
			n.most[shape] = most
		}
	}
	if n == nil {
		return nil
	}
	for i, p := range g.pools {
		if size := len(g.Shapes) + i; slices.ContainsFunc(p.shapes, func(shape int) bool { return n.most[shape] > 0 }) {
			n.most[size] = portions(room, g.requests[size], p.portions)
		}
	}
	t.addOccupants(n, pods, frees)
	t.findBlocks(n)
	return n
}

// addOccupants gives n its slack, and the occupants that the pods belong to.
func (t *nodeTable) addOccupants(n *node, pods []BoundPod, frees []int64) {
	g, width := t.group, t.group.width
	amounts := t.amountArena.Clone(frees)
	n.slack, n.occupants = t.amountArena.Take(width), t.occupantArena.Take(len(pods))[:0]
	for r, resource := range g.Resources {
		n.slack[r] = resource.Slack(n.slot)
	}
	copy(n.slack[len(g.Resources):], g.stocks.Slack(n.slot))
	for i, bound := range pods {
		u, own := t.units.of(bound.Pod), amounts[i*width:(i+1)*width]
		if u == nil || u.Rank > t.scan.tier.ceiling {
			continue
		}
		if known := slices.IndexFunc(n.occupants, func(o occupant) bool { return len(u.Pods) > 1 && o.Unit == u }); known >= 0 {
			o := &n.occupants[known]
			addTo(o.frees, own)
			o.hasVolumes = o.hasVolumes || g.Evictions().HasVolumes(bound.Pod)
			continue
		}
		n.variable = n.variable || u.sharesCost() || u.gone()
		if u.nodes > 1 {
			n.spanning = append(n.spanning, u)
		}
		n.occupants = append(n.occupants, occupant{
			Unit: u, weight: u.weigh(1), frees: own, hasVolumes: g.Evictions().HasVolumes(bound.Pod),
		})
	}
	slices.SortFunc(n.occupants, func(a, b occupant) int { return byName(a.Unit, b.Unit) })
}

func (t *nodeTable) findBlocks(n *node) {
	for shape := 0; !t.group.local && shape < len(t.group.Shapes); shape++ {
		for _, bound := range ledger.Read(t.scan.base).BoundPods(n.slot) {
			if !t.group.Evictions().Blocks(bound.Pod, shape, n.slot) {
				continue
			}
			if i := slices.IndexFunc(n.occupants, func(o occupant) bool { return o.Unit == t.units.byPod[bound.Pod] }); i >= 0 {
				n.occupants[i].blocks = append(n.occupants[i].blocks, shape)
			} else {
				n.most[shape] = 0
			}
		}
	}
}

// unitsFor returns the units of the tier that occupy the nodes, or that interact with the
// group from anywhere.
func (t *nodeTable) unitsFor(slots []ledger.Slot) (units []*Unit) {
	seen := map[*Unit]bool{}
	add := func(u *Unit) {
		if !seen[u] {
			seen[u], units = true, append(units, u)
		}
	}
	for _, slot := range slots {
		for n, i := t.at(slot), 0; n != nil && i < len(n.occupants); i++ {
			add(n.occupants[i].Unit)
		}
	}
	for _, u := range t.reaching() {
		add(u)
	}
	return units
}

// unitsThatMatter returns those of the tier that interact with the group, or are on a node that
// suits it, whether or not their going would let that take a pod.
func (t *nodeTable) unitsThatMatter() []*Unit {
	units := t.unitsFor(nil)
	seen := map[*Unit]bool{}
	for _, slot := range t.group.Cluster.Nodes() {
		if !t.group.suitsAny(slot) {
			continue
		}
		for _, bound := range t.scan.inTier(slot) {
			if u := t.units.of(bound.Pod); u != nil && !u.reaches && !seen[u] && t.scan.meter.Tick(32) {
				seen[u], units = true, append(units, u)
			}
		}
	}
	return units
}

// reaching returns the units of the tier that may matter to other nodes than their own. It reads
// the pods of the tier, and no others.
func (t *nodeTable) reaching() []*Unit {
	if t.reach != nil || t.group.local {
		return t.reach
	}
	t.reach = []*Unit{}
	nodes, _ := t.group.Evictions().Relevant()
	for _, slot := range nodes {
		for _, bound := range t.scan.inTier(slot) {
			if !t.scan.meter.Tick(32) || !t.group.reaches(bound.Pod) {
				continue
			}
			u := t.units.of(bound.Pod)
			if u != nil && u.Rank <= t.scan.tier.ceiling {
				t.reach = append(t.reach, u)
			}
		}
	}
	slices.SortFunc(t.reach, byName)
	t.reach = slices.Compact(t.reach)
	return t.reach
}

// markVariable notes that the weights of some units change without the draft's having pods beside them.
func (t *nodeTable) markVariable(units []*Unit) {
	for _, u := range units {
		slot, _ := t.group.Table.Slot(u.Pods[0].Node)
		if n := t.bySlot[slot]; n != nil {
			n.variable = true
		}
	}
}
