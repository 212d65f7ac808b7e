package solve

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// Domains are those in which a unit may start. They are valid until the search is closed.
type Domains struct {
	listed []*domain
	// division, if not nil, stands for all of its parts, which are made on demand.
	division *ledger.Division
	keys     []string
	parts    *ledger.Domains
}

// divide returns the domains of the cluster by some keys, in the given memory.
func divide(cluster *domain, keys []string, memory *ledger.Domains) Domains {
	division := cluster.Table().Division(keys)
	memory.Open(cluster, division)
	return Domains{division: division, keys: keys, parts: memory}
}

// Len returns the number of domains.
func (ds Domains) Len() int {
	if ds.division != nil {
		return ds.division.Len()
	}
	return len(ds.listed)
}

// All returns the domains, in time in proportion to their number.
func (ds Domains) All() []*ledger.Domain {
	if ds.division != nil {
		return ds.parts.All()
	}
	return ds.listed
}

// Containing returns those that have a node.
func (ds Domains) Containing(slot ledger.Slot) Domains {
	return Domains{listed: slices.DeleteFunc(slices.Clone(ds.All()), func(d *domain) bool { return !d.Contains(slot) })}
}

// Domains returns those in which the group may start.
func (s *Search) Domains() (Domains, error) {
	root := s.Root
	if list := s.engine.config.Domains; list != nil {
		domains, err := list(s)
		if len(root.Bound) > 0 {
			domains = slices.DeleteFunc(domains, func(d *domain) bool { return d.Around(root.Bound[0], root.Required...) == nil })
		}
		return Domains{listed: domains}, err
	}
	if len(root.Bound) == 0 && len(root.Required) > 0 {
		return divide(s.Cluster, root.Required, &s.scratch.domains), nil
	}
	return DomainsOf(root, s.Cluster), nil
}

// DomainsOf returns the parts of scope in which u may start.
func DomainsOf(u *problem.Unit, scope *ledger.Domain) Domains {
	if len(u.Bound) == 0 {
		return Domains{listed: scope.Split(u.Required...)}
	}
	if d := scope.Around(u.Bound[0], u.Required...); d != nil {
		return Domains{listed: []*domain{d}}
	}
	return Domains{}
}

// refined divides domains by where a claim that all pods share can be used. Every
// placement is within one of the parts, and counting in them is as good as in any
// domain, so a rack's device takes the group to a rack where it fits.
func (s *state) refined(domains Domains) Domains {
	var regions [][]ledger.Slot
	for _, c := range s.Sharings {
		if !slices.ContainsFunc(s.Root.Demand, func(d problem.Demand) bool { return !c.Users[d.Shape] }) {
			if own := c.Regions(); len(own) > len(regions) {
				regions = own
			}
		}
	}
	if len(regions) == 0 {
		return domains
	}
	within := regionsOf(regions)
	var parts []*domain
	for _, d := range domains.All() {
		nodes := map[int][]ledger.Slot{}
		var met []int
		for _, slot := range d.Nodes() {
			for _, region := range within[slot] {
				nodes[region] = append(nodes[region], slot)
				if len(nodes[region]) == 1 {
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
	return Domains{listed: parts}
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
