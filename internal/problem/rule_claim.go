package problem

// RuleClaim keeps a pod on the nodes that reach the devices which its claim has already.
const RuleClaim Rule = "claim"

// compileClaimUse adds the rules of claims that need no allocator: where those
// that have devices can be used, and how many pods may share one.
func compileClaimUse(c *compiler) {
	for i := range c.Shapes {
		for _, use := range c.Shapes[i].claims {
			if len(use.nodes) > 0 {
				c.require(&c.Shapes[i], Reason{RuleClaim, use.entry}, c.selectedNodes(nil, use.nodes))
			}
		}
	}
	type reservable struct {
		name   string
		places int
	}
	for _, o := range distinct(c, func(s *Shape) (all []reservable) {
		for _, use := range s.claims {
			if use.places != unlimited {
				all = append(all, reservable{use.shared, use.places})
			}
		}
		return all
	}) {
		l := &Limit{Partition: allAsOne(), Amounts: make([]int64, len(c.Shapes)), room: map[Part]int64{1: int64(o.rule.places)}}
		c.each(o.owners, func(shape int, _ *Shape) { l.Amounts[shape] = 1 })
		addLimit(c, Reason{RuleLimit, "pods of the claim " + o.rule.name}, l, o.owners)
	}
}
