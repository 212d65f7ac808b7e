package problem

import "github.com/muster/muster/internal/ledger"

// An Exclusion keeps the pods of Left out of any domain with a pod of Right,
// and the reverse. A shape on both sides is alone in its domain. Anti-affinity,
// host ports and exclusive volumes are all exclusions; none depends on the order
// of placement.
type Exclusion struct {
	Partition
	Left, Right ShapeSet

	reason      Reason
	left, right *counter
}

// Allows reports whether one more pod of a shape may go on a node.
func (e *Exclusion) Allows(shape int, slot ledger.Slot) bool {
	return (!e.Left[shape] || e.right.at(slot) == 0) && (!e.Right[shape] || e.left.at(slot) == 0)
}

// exclude keeps two sets of shapes in different domains.
func (c *compiler) exclude(reason Reason, partition Partition, left, right ShapeSet) {
	if right.empty() {
		return
	}
	e := &Exclusion{Partition: partition, Left: left, Right: right, reason: reason}
	e.left, e.right = c.counting(newCounter(partition), left), c.counting(newCounter(partition), right)
	c.Exclusions = append(c.Exclusions, e)
	for shape := range c.Shapes {
		switch s := &c.Shapes[shape]; {
		case !left[shape] && !right[shape]:
		case partition.PerNode:
			s.nodeRules = append(s.nodeRules, e)
		default:
			allows := func(slot ledger.Slot) bool { return e.Allows(shape, slot) }
			s.couplings = append(s.couplings, coupling{reason, []Partition{partition}, allows})
		}
	}
}

// bar keeps the shapes out of the domains where others counts a pod.
func (c *compiler) bar(reason Reason, shapes ShapeSet, others *counter) {
	if others.total > 0 {
		c.requireOf(shapes, reason, func(slot ledger.Slot) bool { return others.at(slot) == 0 })
	}
}
