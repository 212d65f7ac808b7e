package headroom

import (
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/snapshot"
)

// A Counter has the number of pods of one demand that each domain has room for, in one view.
type Counter struct {
	given  *Demand
	demand *Demand // that, without the resources that a device class serves
	view   View

	pods    map[string]int64 // by domain; none is zero
	domains map[int64]int    // how many have each of those numbers
	most    int64
}

// Most returns how many pods the best domain has room for.
func (c *Counter) Most() int64 { return c.most }

// Reclassified reports whether a device class has begun or ceased to serve one of the
// resources, after which c is of no use.
func (c *Counter) Reclassified(snap *snapshot.Snapshot) bool {
	return !slices.Equal(c.given.WithoutServed(snap).requests, c.demand.requests)
}

// Update follows some changes.
func (c *Counter) Update(changes []Change) {
	for i := range changes {
		before, after := &changes[i].Before, &changes[i].After
		if before.node != after.node || before.roomFor(c.demand, c.view) != after.roomFor(c.demand, c.view) {
			c.add(after, after.Takes(c.demand, c.view))
			c.add(before, -before.Takes(c.demand, c.view))
		}
	}
}

func (c *Counter) add(n *Node, pods int64) {
	if pods == 0 {
		return
	}
	key := make([]byte, 0, 64)
	for _, label := range c.demand.keys {
		value, ok := n.node.Labels[label]
		if !ok {
			return
		}
		key = fingerprint.AppendString(key, value)
	}
	domain := string(key)
	was := c.pods[domain]
	if now := was + pods; now > 0 {
		c.pods[domain], c.most = now, max(c.most, now)
		c.domains[now]++
	} else {
		delete(c.pods, domain)
	}
	if c.domains[was] > 1 {
		c.domains[was]--
		return
	}
	delete(c.domains, was)
	if was == c.most {
		c.most = 0
		for pods := range c.domains {
			c.most = max(c.most, pods)
		}
	}
}
