package problem

import "github.com/muster/muster/internal/ledger"

// A Part is the number of one domain of a Partition. It depends on the
// snapshot's history, so nothing may be ordered by it.
type Part int32

// NoPart is the Part of a node that is in no domain.
const NoPart = Part(ledger.NoLabel)

// A Partition divides the nodes into the domains that a rule reads.
type Partition struct {
	Of func(ledger.Slot) Part
	// PerNode is set if no domain has two nodes.
	PerNode bool
}

// ByKey returns the partition whose parts are the labels of a key.
func ByKey(t *ledger.Table, key string) Partition {
	column := t.Column(key)
	return Partition{func(slot ledger.Slot) Part { return Part(column.Of(slot)) }, t.PerNode(column)}
}

// ByKeys returns the partition whose domains agree on all the keys.
func ByKeys(t *ledger.Table, keys []string) Partition {
	if len(keys) == 1 {
		return ByKey(t, keys[0])
	}
	division := t.Division(keys)
	return Partition{Of: func(slot ledger.Slot) Part { return Part(division.Of(slot) + 1) }}
}

// ByNode returns the partition in which each node is alone.
func ByNode() Partition {
	return Partition{func(slot ledger.Slot) Part { return Part(slot + 1) }, true}
}

func allAsOne() Partition { return Partition{Of: func(ledger.Slot) Part { return 1 }} }

// only returns the partition without the nodes that fail a test.
func (p Partition) only(nodes predicate) Partition {
	return Partition{PerNode: p.PerNode, Of: func(slot ledger.Slot) Part {
		if !nodes(slot) {
			return NoPart
		}
		return p.Of(slot)
	}}
}

// has reports whether a node is in some domain.
func (p Partition) has(slot ledger.Slot) bool { return p.Of(slot) != NoPart }
