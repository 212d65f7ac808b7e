package inventory

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// An areaEntry files an area of a pool where the nodes that could reach it will look:
// under the node that it names, or else under a value of a label that it asks for, such as
// rack=r7, or else under nothing.
type areaEntry struct {
	node, label, value string
	pool               ID
	area               int
}

func (a areaEntry) Less(b areaEntry) bool {
	if a.node != b.node {
		return a.node < b.node
	}
	return cmp.Or(strings.Compare(a.label, b.label), strings.Compare(a.value, b.value), a.pool.Compare(b.pool), a.area-b.area) < 0
}

func (p *Pool[D, T]) entries() iter.Seq[areaEntry] {
	return func(yield func(areaEntry) bool) {
		for i, area := range p.Areas {
			label, values := "", []string{""}
			if area.Node == "" && area.Label != "" {
				label, values = area.Label, area.Values
			}
			for _, value := range values {
				if !yield(areaEntry{area.Node, label, value, p.ID, i}) {
					return
				}
			}
		}
	}
}

func (v *Inventory[D, T]) filedUnder(node, label, value string) iter.Seq2[*PoolState[D, T], *Area[T]] {
	return func(yield func(*PoolState[D, T], *Area[T]) bool) {
		for e := range v.areas.From(areaEntry{node: node, label: label, value: value}) {
			if e.node != node || e.label != label || e.value != value {
				return
			}
			if pool := v.State(e.pool); !yield(pool, &pool.Areas[e.area]) {
				return
			}
		}
	}
}

// AreasNaming yields the areas that name a node, in order of pool.
func (v *Inventory[D, T]) AreasNaming(node string) iter.Seq2[*PoolState[D, T], *Area[T]] {
	return v.filedUnder(node, "", "")
}

// AreasWith yields the areas that name no node and are filed under a value of a label. With
// the label "" it yields those that have none.
func (v *Inventory[D, T]) AreasWith(label, value string) iter.Seq2[*PoolState[D, T], *Area[T]] {
	if label == "" {
		value = ""
	}
	return v.filedUnder("", label, value)
}

// AreaLabels returns each label for which AreasWith can yield anything.
func (v *Inventory[D, T]) AreaLabels() (labels []string) {
	for e, ok := v.areas.Ceil(areaEntry{}); ok && e.node == ""; e, ok = v.areas.Ceil(areaEntry{label: after(e.label)}) {
		labels = append(labels, e.label)
	}
	return labels
}

// NodePools has the pools that name a node. It is replaced when any of them is, so its
// tags last as long as the node's own devices stay as they are.
type NodePools[D, T any] struct {
	Pools []*PoolState[D, T] // in order
	// Free counts the Free devices that name the node.
	Free int32
	// Whole is set if the node reaches all devices of the pools, whatever its labels.
	Whole bool
	few   [2]*PoolState[D, T] // the memory of Pools, if that is enough
	Tags  Tags
}

// OfNode returns the pools of the node in a slot, or nil if it has none.
func (v *Inventory[D, T]) OfNode(slot int) *NodePools[D, T] { return v.nodes.Get(slot) }

// PoolsOf is OfNode for the list alone, which must not be modified.
func (v *Inventory[D, T]) PoolsOf(slot int) []*PoolState[D, T] {
	if own := v.OfNode(slot); own != nil {
		return own.Pools
	}
	return nil
}

// IndexNode files the pools of a node under its slot, and returns how many Free devices
// name it. It must be called when a node arrives, and when Publish returns its name.
func (v *Inventory[D, T]) IndexNode(o *cow.Owner, node string, slot int) (free int) {
	var pools []*PoolState[D, T]
	for pool := range v.AreasNaming(node) {
		pools = append(pools, pool)
	}
	return v.setNode(o, node, slot, slices.Compact(pools))
}

// Refresh is IndexNode for one of the Nodes of a pool whose holds have changed.
func (v *Inventory[D, T]) Refresh(o *cow.Owner, node string, slot int, changed *PoolState[D, T]) (free int) {
	pools := append(make([]*PoolState[D, T], 0, 4), v.PoolsOf(slot)...)
	pools[slices.IndexFunc(pools, func(old *PoolState[D, T]) bool { return old.Pool == changed.Pool })] = changed
	return v.setNode(o, node, slot, pools)
}

// RemoveNode forgets the node in a slot, so that its pools can be collected once they go.
func (v *Inventory[D, T]) RemoveNode(o *cow.Owner, slot int) {
	if v.OfNode(slot) != nil {
		*v.nodes.Ref(o, slot) = nil
	}
}

func (v *Inventory[D, T]) setNode(o *cow.Owner, node string, slot int, pools []*PoolState[D, T]) (free int) {
	if len(pools) == 0 {
		v.RemoveNode(o, slot)
		return 0
	}
	if slices.Equal(pools, v.PoolsOf(slot)) {
		return int(v.OfNode(slot).Free)
	}
	own := &NodePools[D, T]{Whole: true}
	own.Pools = append(own.few[:0], pools...)
	for _, pool := range pools {
		own.Whole = own.Whole && len(pool.Areas) == 1 && pool.Areas[0].Text == ""
		for _, area := range pool.AreasOf(node) {
			free += area.Devices.Common(pool.Free)
		}
	}
	own.Free = int32(free)
	*v.nodes.Ref(o, slot) = own
	return free
}
