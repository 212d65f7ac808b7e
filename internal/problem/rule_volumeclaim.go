package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// The rules of claims that have no volume yet: each must get one, and all its pods must reach that.
const (
	RuleVolumeClaim       Rule = "volume claim"
	RuleSharedVolumeClaim Rule = "shared volume claim"
)

// compileVolumeClaims gives each claim the cheapest form that is exact for it. Most are only a
// test of the node, and a matching is kept only if some compete for free volumes.
func compileVolumeClaims(c *compiler) {
	if c.volumes == nil || len(c.volumes.requests) == 0 {
		return
	}
	supply := newSupply(c.Problem)
	for i := range c.Shapes {
		s := &c.Shapes[i]
		for _, claim := range s.lateClaims() {
			c.require(s, Reason{RuleVolumeClaim, claim.Claim}, c.nodesFor(claim, supply))
			if claim.open() && supply.stocked[claim.request] {
				s.mounting, s.competing = true, append(s.competing, claim)
			}
		}
		if len(s.competing) > 0 {
			c.needVolumes().supply = supply
		}
	}
	for _, o := range distinct(c, func(s *Shape) []lateClaim {
		return slices.DeleteFunc(slices.Clone(s.lateClaims()), func(claim lateClaim) bool { return !claim.shared })
	}) {
		c.shareVolumeClaim(o.rule, o.owners, supply)
	}
}

func (s *Shape) lateClaims() []lateClaim {
	if s.mounts == nil {
		return nil
	}
	return s.mounts.late
}

// nodesFor returns the nodes on which a claim would get a volume if no other took any.
func (c *compiler) nodesFor(claim lateClaim, supply *supply) predicate {
	provisions := supply.provisions[claim.request]
	switch {
	case claim.Volume != "":
		return c.selectedNodes(nil, claim.reach)
	case claim.Node != "":
		selected, present := c.Table.Slot(claim.Node)
		return func(slot ledger.Slot) bool { return present && slot == selected && provisions(slot) }
	case !supply.stocked[claim.request]:
		return provisions
	default:
		return func(slot ledger.Slot) bool { return !supply.at(slot).offers[claim.request].none() }
	}
}

// shareVolumeClaim keeps the users of a claim within reach of one volume. One that is local, or
// is to be provisioned, has them all on the node of the first, which is an affinity.
func (c *compiler) shareVolumeClaim(claim lateClaim, users ShapeSet, supply *supply) {
	if supply.hasFar(claim.request) {
		supply.farShared = append(supply.farShared, claim.request)
		c.Sharings = append(c.Sharings, Sharing{users, func() [][]ledger.Slot { return supply.regions(claim.request) }})
		return
	}
	a := &Affinity{Partitions: []Partition{ByNode()}, Owners: users, Providers: users}
	a.present = []*counter{c.counting(newCounter(ByNode()), users)}
	c.couple(Reason{RuleSharedVolumeClaim, claim.Claim}, users, users, a.Partitions, a.allows)
	c.Affinities = append(c.Affinities, a)
}

// ReasonFor returns a reason that was found for a shape as it is for one of its pods. They differ in
// the names of their volume claims.
func (p *Problem) ReasonFor(pod string, shape int, reason Reason) Reason {
	if reason.Rule == RuleVolumeClaim {
		i := slices.IndexFunc(p.Shapes[shape].lateClaims(), func(c lateClaim) bool { return c.Claim == reason.Subject })
		reason.Subject = p.volumes.mountsOf[pod].late[i].Claim
	}
	return reason
}
