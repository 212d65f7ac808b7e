package allocate

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Census counts the devices of one node after another by kind. A kind is what the selectors
// of some request pick, such as the GPUs. Constraints, counters and taints are left out, so a
// node with too few of a kind cannot serve a claim, and one with enough may.
type Census struct {
	locator *locator
	kinds   []*deviceRequest

	// These are of the node last visited. selected is by kind and then by pool.
	pools    []reachedPool
	selected []set
}

// Uncounted is the number of devices of a kind that are shared, or that other nodes can free.
const Uncounted = math.MaxInt32

// NewCensus returns a census without kinds, or nil if a delegate decides what a request takes.
func (a *Allocator) NewCensus() *Census {
	if a.delegate != nil {
		return nil
	}
	return &Census{locator: &a.locator}
}

// certain returns the requests of a claim that take a known number of devices.
func certain(claim *Claim) (requests []*deviceRequest) {
	for _, options := range claim.requests {
		if r := options[0]; len(options) == 1 && !r.all && !r.admin {
			requests = append(requests, r)
		}
	}
	return requests
}

// Add returns the kinds that a claim takes, and numbers those that are new.
func (c *Census) Add(claim *Claim) (kinds []int) {
	for _, r := range certain(claim) {
		kind := slices.IndexFunc(c.kinds, func(known *deviceRequest) bool { return slices.Equal(known.selectors, r.selectors) })
		if kind < 0 {
			kind, c.kinds = len(c.kinds), append(c.kinds, r)
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// Takes returns the least number of devices of a kind that one instance of a claim takes.
func (c *Census) Takes(claim *Claim, kind int) (devices int64) {
	for _, r := range certain(claim) {
		if !slices.ContainsFunc(c.kinds[kind].selectors, func(s *selector) bool { return !slices.Contains(r.selectors, s) }) {
			devices += int64(r.count)
		}
	}
	return devices
}

// Visit makes a node the one that Unused and Among are about.
func (c *Census) Visit(slot ledger.Slot) {
	c.pools = c.locator.ofNode(slot).pools
	n := len(c.kinds) * len(c.pools)
	c.selected = slices.Grow(c.selected[:0], n)[:n]
	for i := range c.selected {
		pool := c.pools[i%len(c.pools)]
		c.selected[i] = append(c.selected[i][:0], pool.reach...)
		// A device on which a selector fails is counted. The error is for the question that needs it.
		_ = c.kinds[i/len(c.pools)].keepSelected(pool.poolState, c.selected[i])
	}
}

// Unused returns how many devices of a kind nothing holds, or Uncounted.
func (c *Census) Unused(kind int) (devices int64) {
	for i, pool := range c.pools {
		switch selected := c.selected[kind*len(c.pools)+i]; {
		case selected.Len() == 0:
		case selected.Common(pool.Shareable) > 0 || !selected.Within(pool.Local):
			return Uncounted
		default:
			devices += int64(selected.Len() - selected.Common(pool.Used))
		}
	}
	return devices
}

// Among returns how many of some devices are the node's, and of a kind.
func (c *Census) Among(held []snapshot.AllocatedDevice, kind int) (devices int64) {
	for i, pool := range c.pools {
		selected := c.selected[kind*len(c.pools)+i]
		if selected.Len() == 0 {
			continue
		}
		for j := range held {
			if d := &held[j]; d.Driver == pool.Driver && d.Pool == pool.Name {
				if device, ok := pool.Find(d.Device); ok && selected.Has(device) {
					devices++
				}
			}
		}
	}
	return devices
}
