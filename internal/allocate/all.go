package allocate

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// countAll returns how many devices a request for all of them takes, and at least
// 1. Any node of a location could be the first to use the claim, and the others must
// then reach all that it does, so only the one that sees the fewest can be.
func (k *deviceRequest) countAll(at *location) (int, error) {
	nodes, least := at.nodes, many
	if nodes == nil {
		nodes = []*location{at}
	}
	for _, node := range nodes {
		count := 0
		for _, pool := range node.pools {
			if pool.Flaw != "" {
				return 0, k.errorf("asks for all devices, and the pool %q of %s is unusable: %s", pool.Name, pool.Driver, pool.Flaw)
			}
			among := slices.Clone(pool.reach)
			if err := k.keepCapable(pool.poolState, among); err != nil {
				return 0, err
			}
			count += among.Len()
		}
		least = min(least, count)
	}
	return max(least, 1), nil
}

// checkAll returns the errors that Kubernetes has for a request for all devices: they
// make the claim too large, or break a constraint among themselves.
func (s *question) checkAll(p *part, v *view) error {
	if !p.all || s.narrowed {
		return nil
	}
	least := 0
	for position, options := range p.requests {
		least += v.fewest(options)
		// Kubernetes looks at a later alternative only if it needs it, so one of those
		// merely does not fit.
		if len(options) == 0 || !options[0].all {
			continue
		}
		k := options[0]
		if attribute, broken := s.breaks(p, v.locals[k.id], position, 0); broken {
			return k.errorf("asks for all devices, and they break the constraint on %q", s.compiler.attributes[attribute].name)
		}
	}
	if least > snapshot.MaxClaimDevices {
		return claimError(p.requests[0][0].owner, "Requests",
			"ask for %d devices on the node %q, and the limit is %d", least, v.location.node.Name, snapshot.MaxClaimDevices)
	}
	for _, inner := range p.inner {
		if err := s.checkAll(inner.part, v); err != nil {
			return err
		}
	}
	return nil
}

// fewest returns the size of the smallest of some options.
func (v *view) fewest(options []*deviceRequest) int {
	least := many
	for _, k := range options {
		least = min(least, v.locals[k.id].size)
	}
	return least
}

// breaks returns the attribute of a constraint of p that all the devices of a local request
// cannot keep together.
func (s *question) breaks(p *part, l *localRequest, position, option int) (attribute int, broken bool) {
	if len(p.inner) > 0 {
		return p.match, !s.columns[p.match].matches(l.fits)
	}
	for _, r := range p.constraints {
		c := &s.columns[r.attribute]
		if r.covers.has(position, option) && (r.distinct && !c.differs(l.fits) || !r.distinct && !c.matches(l.fits)) {
			return r.attribute, true
		}
	}
	return 0, false
}

func (c *column) matches(devices set) bool {
	return devices.Len() == 0 || slices.ContainsFunc(c.holders, devices.Within)
}

func (c *column) differs(devices set) bool {
	return devices.Within(c.has) && !slices.ContainsFunc(c.holders, func(holders set) bool { return holders.Common(devices) > 1 })
}
