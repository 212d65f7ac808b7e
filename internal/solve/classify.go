package solve

import (
	"encoding/binary"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A classifier numbers the classes of nodes that are together in every partition, from zero
// and in the order in which it meets them.
type classifier struct {
	partitions []problem.Partition
	numbers    map[string]int
	key        []byte
}

func (c *classifier) of(slot ledger.Slot) int {
	if len(c.partitions) == 0 {
		return 0
	}
	c.key = c.key[:0]
	for _, p := range c.partitions {
		c.key = binary.LittleEndian.AppendUint32(c.key, uint32(p.Of(slot)))
	}
	class, ok := c.numbers[string(c.key)]
	if !ok {
		if c.numbers == nil {
			c.numbers = map[string]int{}
		}
		class = len(c.numbers)
		c.numbers[string(c.key)] = class
	}
	return class
}

// classify gathers the nodes by class. The classes are in order of their first node, and
// keep the order of their nodes.
func classify(nodes []ledger.Slot, partitions []problem.Partition) (classes [][]ledger.Slot) {
	if len(partitions) == 0 && len(nodes) > 0 {
		return [][]ledger.Slot{nodes}
	}
	c := classifier{partitions: partitions}
	for _, slot := range nodes {
		class := c.of(slot)
		if class == len(classes) {
			classes = append(classes, nil)
		}
		classes[class] = append(classes[class], slot)
	}
	return classes
}
