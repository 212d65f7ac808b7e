package solve

import (
	"slices"

	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// refined divides domains by where a claim that all pods share can be used. Every
// placement is within one of the parts, and counting in them is as good as in any
// domain, so a rack's device takes the group to a rack where it fits.
func (s *Search) refined(domains []*domain) []*domain {
	var regions [][]ledger.Slot
	for i := 0; s.Devices != nil && i < len(s.Devices.Shared); i++ {
		if c := s.Devices.Shared[i]; !slices.ContainsFunc(s.Root.Demand, func(d problem.Demand) bool { return !c.Users[d.Shape] }) {
			if own := s.Devices.Regions(c.Claim); len(own) > len(regions) {
				regions = own
			}
		}
	}
	if len(regions) == 0 {
		return domains
	}
	within := regionsOf(regions)
	var parts []*domain
	for _, d := range domains {
		nodes := map[int][]ledger.Slot{}
		var met []int
		for _, slot := range d.Nodes() {
			for _, region := range within[slot] {
				if nodes[region] = append(nodes[region], slot); len(nodes[region]) == 1 {
					met = append(met, region)
				}
			}
		}
		// A domain that no region meets stays, to be refused with its reasons.
		if len(met) == 0 || slices.ContainsFunc(met, func(region int) bool { return len(nodes[region]) == len(d.Nodes()) }) {
			parts = append(parts, d)
			continue
		}
		for _, region := range met {
			parts = append(parts, d.Only(nodes[region]))
		}
	}
	return parts
}

func regionsOf(regions [][]ledger.Slot) map[ledger.Slot][]int {
	within := map[ledger.Slot][]int{}
	for i, region := range regions {
		for _, slot := range region {
			within[slot] = append(within[slot], i)
		}
	}
	return within
}

// addSharedClaim keeps the users of a claim in one of its regions.
func (m *model) addSharedClaim(c *problem.SharedClaim) {
	within := regionsOf(m.s.Devices.Regions(c.Claim))
	chosen := map[int]ilp.Var{}
	var all ilp.Expr
	for _, a := range m.atoms {
		users := region{cells: a.cells}.pods(func(shape int) bool { return c.Users[shape] })
		var regions []int
		for _, slot := range a.nodes {
			regions = append(regions, within[slot]...)
		}
		slices.Sort(regions)
		top := m.top(users)
		for _, r := range slices.Compact(regions) {
			if _, ok := chosen[r]; !ok {
				chosen[r] = m.Decision(1)
				all = all.Plus(1, chosen[r])
			}
			users = users.Plus(-top, chosen[r])
		}
		m.s.meter.Spend(8 * len(regions))
		m.AtMost(users, 0)
	}
	m.AtMost(all, 1)
}
