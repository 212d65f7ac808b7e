package ledger

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/wide"
)

// A Domain is the nodes that have each label on a path from the whole cluster.
// It is valid until the next write to its table.
type Domain struct {
	table  *Table
	parent *Domain // nil for the cluster
	column *Column // of label
	nodes  []Slot  // in order of name
	label  Label
	// whole is set if nodes are all that have label, so that its totals apply.
	whole bool
	taken *Taken
	// only, if not nil, has all of nodes, which are not all that have the labels.
	only map[Slot]bool
}

// Cluster returns the domain of all nodes.
func (t *Table) Cluster() *Domain {
	return &Domain{table: t, nodes: t.members(everywhere), label: everywhere, whole: true}
}

func (d *Domain) isCluster() bool { return d.parent == nil && d.only == nil }

// OrEmpty returns d, or a domain without nodes if d is nil or zero.
func (d *Domain) OrEmpty() *Domain {
	if d == nil || d.table == nil {
		return new(Table).Cluster()
	}
	return d
}

// Table returns the table that d is part of.
func (d *Domain) Table() *Table { return d.table }

// Nodes returns the nodes in order of name. They must not be modified.
func (d *Domain) Nodes() []Slot { return d.nodes }

// Parent returns the domain that d was split from, or nil for the cluster.
func (d *Domain) Parent() *Domain { return d.parent }

// Label returns the last key and value on the path of d.
func (d *Domain) Label() (key, value string) {
	l := d.table.labels.Get(int(d.label))
	return l.key, l.value
}

// Contains reports whether a present node is in d.
func (d *Domain) Contains(slot Slot) bool {
	for ; d.only == nil && d.parent != nil; d = d.parent {
		if d.column.Of(slot) != d.label {
			return false
		}
	}
	return d.only == nil || d.only[slot]
}

// Only returns d with only some of its nodes, which must be in order of name.
func (d *Domain) Only(nodes []Slot) *Domain {
	part := *d
	part.nodes, part.whole, part.only = nodes, false, make(map[Slot]bool, len(nodes))
	for _, slot := range nodes {
		part.only[slot] = true
	}
	return &part
}

// Partial reports whether d was made by Only.
func (d *Domain) Partial() bool { return d.only != nil }

// Fixes reports whether the path of d has a label with the given key.
func (d *Domain) Fixes(key string) bool {
	for ; d.parent != nil; d = d.parent {
		if own, _ := d.Label(); own == key {
			return true
		}
	}
	return false
}

// Free returns how much of r the nodes have left in all, or math.MaxInt64 if
// that is more. It takes constant time unless d is only part of a label's nodes.
func (d *Domain) Free(r *Resource) int64 {
	var sum wide.Sum
	if d.whole {
		sum = r.totals.Get(int(d.label))
	} else {
		for _, slot := range d.nodes {
			sum.Add(r.Free(slot))
		}
	}
	if d.taken != nil {
		sum.Add(-d.taken.Of(r))
	}
	return sum.Int64()
}

// Holds returns a number of equal requests for r that d cannot exceed, going by
// its total alone.
func (d *Domain) Holds(r *Resource, request int64) int {
	free := d.Free(r)
	if free == math.MaxInt64 || request == 0 { // the total may have been cut off
		return math.MaxInt
	}
	return int(min(free/request, math.MaxInt))
}

// Room returns the Room of the totals of d.
func (d *Domain) Room() Room { return d.table.RoomOf(d.Free) }

// After returns d as it is once the given amounts are taken.
func (d *Domain) After(taken Taken) *Domain {
	after := *d
	after.taken = &taken
	return &after
}

// Taken returns what After was given, which is nothing for any other domain.
func (d *Domain) Taken() Taken {
	if d.taken == nil {
		return Taken{}
	}
	return *d.taken
}

// Around returns the part of d.Split(keys...) that agrees with a node on the
// keys, or nil if there is none. The node need not be in d.
func (d *Domain) Around(slot Slot, keys ...string) *Domain {
	for _, key := range keys {
		column := d.table.Column(key)
		label := column.Of(slot)
		if label == NoLabel || d.Fixes(key) && label != column.Of(d.nodes[0]) {
			return nil
		}
		if d.Fixes(key) {
			continue
		}
		all := d.table.members(label)
		part := &Domain{table: d.table, parent: d, column: column, label: label, nodes: all, whole: true}
		outside := func(s Slot) bool { return !d.Contains(s) }
		if !d.isCluster() && slices.ContainsFunc(all, outside) {
			part.nodes, part.whole = slices.DeleteFunc(slices.Clone(all), outside), false
		}
		if len(part.nodes) == 0 {
			return nil
		}
		d = part
	}
	return d
}

// In returns d as a domain of another table, which must have the same nodes in
// the same slots, as a fork does in which only pods have changed.
func (d *Domain) In(t *Table) *Domain {
	if d.table == t {
		return d
	}
	other := *d
	other.table = t
	if d.parent != nil {
		other.parent = d.parent.In(t)
	}
	return &other
}
