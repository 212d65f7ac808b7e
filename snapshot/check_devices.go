package snapshot

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/muster/muster/internal/inventory"
)

// A grant is an allocated device with what its names stand for.
type grant struct {
	AllocatedDevice
	device *Device
	// request is the one that it serves, which is top or one of its entries.
	top, request *DeviceRequest
}

// allocation returns why the plan may not give a claim its devices, or "".
func (c *claimChecker) allocation(claim *usedClaim) string {
	if len(claim.Allocation.Devices) > MaxClaimDevices {
		return fmt.Sprintf("has more than %d devices", MaxClaimDevices)
	}
	var grants []grant
	for _, d := range claim.Allocation.Devices {
		g := grant{AllocatedDevice: d}
		g.top, g.request = claim.Spec.find(d.Request)
		if why := c.grant(&g, grants, claim); why != "" {
			return fmt.Sprintf("the device %s for the request %q %s", d.DeviceID, d.Request, why)
		}
		grants = append(grants, g)
	}
	for i := range claim.Spec.Requests {
		if why := c.request(&claim.Spec.Requests[i], grants, claim.nodes); why != "" {
			return fmt.Sprintf("the request %q %s", claim.Spec.Requests[i].Name, why)
		}
	}
	for _, constraint := range claim.Spec.Constraints {
		if !constraint.keptBy(grants) {
			return fmt.Sprintf("its devices break the constraint on %q", constraint.Match+constraint.Distinct)
		}
	}
	return ""
}

// grant checks one device and takes it.
func (c *claimChecker) grant(g *grant, earlier []grant, claim *usedClaim) string {
	pool := c.pool(g.pool())
	i, published := pool.Find(g.Device)
	switch {
	case g.request == nil || len(g.request.FirstAvailable) > 0:
		return "serves no such request"
	case !published:
		return "is not in a usable pool"
	}
	g.device = pool.Devices[i].Source
	suits, err := c.suits(g.request, g.Driver, g.device)
	share, _ := g.request.share(g.Driver, g.device)
	repeats := func(e grant) bool { return e.DeviceID == g.DeviceID && (e.top == g.top || !g.device.Shareable) }
	switch {
	case err != nil:
		return "cannot be judged: " + err.Error()
	case !suits:
		return "is not selected"
	case !g.request.tolerates(g.device):
		return "has a taint that is not tolerated"
	case slices.ContainsFunc(earlier, repeats):
		return "is listed twice"
	case g.AdminAccess != g.request.AdminAccess || g.Shared != g.device.Shareable || !maps.Equal(g.Consumed, share):
		return "is not held in the way that was asked"
	}
	return cmp.Or(claim.reaches(pool, i), c.take(g.AllocatedDevice, pool, i))
}

// reaches checks that every user reaches a device, and that the allocation's Nodes
// keep later users to where they will.
func (claim *usedClaim) reaches(pool *poolState, i int) string {
	reach, home := pool.Areas[pool.Devices[i].Area], claim.nodes[0]
	pinned := reach.Node != "" || pool.Binds.Has(i)
	for _, node := range claim.nodes {
		if pinned && node.Name != cmp.Or(reach.Node, home.Name) || !reach.Term.Matches(node) {
			return fmt.Sprintf("cannot be used from the node %q", node.Name)
		}
	}
	terms := claim.Allocation.Nodes
	if len(terms) == 0 {
		terms = NodeTerms{{}}
	}
	for _, t := range terms {
		onlyHome := slices.ContainsFunc(t.Name, func(r Requirement) bool { return r.Operator == In && len(r.Values) == 1 && r.Values[0] == home.Name })
		if !onlyHome && (pinned || !t.Labels.includes(reach.Term.Labels) || !t.Name.includes(reach.Term.Name)) {
			return "cannot be used from all of the allocation's Nodes"
		}
	}
	return ""
}

// includes reports whether s has every requirement of other.
func (s Selector) includes(other Selector) bool {
	return !slices.ContainsFunc(other, func(r Requirement) bool {
		return !slices.ContainsFunc(s, func(own Requirement) bool {
			return own.Key == r.Key && own.Operator == r.Operator && slices.Equal(own.Values, r.Values)
		})
	})
}

func (c *claimChecker) take(d AllocatedDevice, pool *poolState, i int) string {
	switch {
	case d.AdminAccess:
		return ""
	case !pool.Free.Has(i) && pool.Used.Has(i):
		return "is in use"
	case !pool.Free.Has(i):
		return "would overdraw a counter"
	}
	for limit := pool.Devices[i].First; limit < pool.Devices[i].End; limit++ {
		if name := pool.Limits[limit].Name; int64(d.Consumed[name]) > pool.Left[limit] {
			return fmt.Sprintf("has too little of %q left", name)
		}
	}
	c.hold(d)
	return ""
}

// suits reports whether a device passes the selectors of a request, and is large
// enough for it.
func (c *claimChecker) suits(r *DeviceRequest, driver string, d *Device) (bool, error) {
	selectors := r.Selectors
	if class, ok := c.snap.class(r.Class); ok {
		selectors = slices.Concat(class.Selectors, selectors)
	}
	for _, selector := range selectors {
		if ok, err := selector.Selects(driver, d); err != nil {
			return false, fmt.Errorf("the selector %s: %w", selector, err)
		} else if !ok {
			return false, nil
		}
	}
	_, ok := r.share(driver, d)
	return ok, nil
}

func (r *DeviceRequest) tolerates(d *Device) bool {
	own := Constraints{Tolerations: r.Tolerations}
	return !slices.ContainsFunc(d.Taints, func(t Taint) bool { return (t.Effect == NoSchedule || t.Effect == NoExecute) && !own.Tolerates(t) })
}

// share returns what r consumes of a shareable device, and whether the device
// could serve r if nothing else used it.
func (r *DeviceRequest) share(driver string, d *Device) (Quantities, bool) {
	asked := Quantities{}
	for name, amount := range r.Capacity {
		own, ok := d.CapacityName(driver, name)
		if !ok || amount > d.Capacity[own].Value {
			return nil, false
		}
		asked[own] = max(asked[own], amount)
	}
	if !d.Shareable {
		return nil, true
	}
	share := Quantities{}
	for name, capacity := range d.Capacity {
		amount, ok := asked[name]
		if ok {
			amount, ok = capacity.round(amount)
		} else {
			amount, ok = *cmp.Or(capacity.Default, &capacity.Value), true
		}
		if !ok || amount > capacity.Value {
			return nil, false
		}
		share[name] = amount
	}
	return share, true
}

// round applies the policy of c to an amount that is at most its Value.
func (c Capacity) round(amount Quantity) (Quantity, bool) {
	if len(c.Valid) > 0 {
		i := slices.IndexFunc(c.Valid, func(valid Quantity) bool { return valid >= amount })
		return c.Valid[max(i, 0)], i >= 0
	}
	amount = max(amount, c.Min)
	if c.Step > 0 {
		gap := (c.Step - (amount-c.Min)%c.Step) % c.Step
		if gap > c.Value-amount {
			return 0, false
		}
		amount += gap
	}
	return amount, c.Max == nil || amount <= *c.Max
}

// request checks that a request has the right number of devices. Which entry of
// FirstAvailable they serve is a matter of preference, and any will do.
func (c *claimChecker) request(top *DeviceRequest, grants []grant, nodes []*Node) string {
	for _, r := range append([]DeviceRequest{*top}, top.FirstAvailable...) {
		if _, ok := c.snap.class(r.Class); r.Class != "" && !ok {
			return fmt.Sprintf("names the missing class %q", r.Class)
		}
	}
	own := slices.DeleteFunc(slices.Clone(grants), func(g grant) bool { return g.top != top })
	if len(own) == 0 {
		return "has no device"
	}
	r := own[0].request
	switch {
	case slices.ContainsFunc(own, func(g grant) bool { return g.request != r }):
		return "is served by more than one of its entries"
	case r.All:
		return c.all(r, len(own), nodes)
	case len(own) != max(r.Count, 1):
		return fmt.Sprintf("has %d devices and asks for %d", len(own), max(r.Count, 1))
	}
	return ""
}

// all checks that some user's node, which could have been the first, reaches no
// more devices that suit r than it was given.
func (c *claimChecker) all(r *DeviceRequest, given int, nodes []*Node) string {
	complete := false
	for _, node := range slices.Compact(slices.Clone(nodes)) {
		suitable := 0
		for pool, area := range c.areasSeenFrom(node) {
			if pool.Flaw != "" {
				return fmt.Sprintf("asks for all devices, and the pool %q is unusable: %s", pool.Name, pool.Flaw)
			}
			for i := range area.All() {
				if ok, err := c.suits(r, pool.Driver, pool.Devices[i].Source); err != nil {
					return "cannot be judged: " + err.Error()
				} else if ok {
					suitable++
				}
			}
		}
		complete = complete || suitable == given
	}
	if !complete {
		return "asks for all devices and has only some"
	}
	return ""
}

// areasSeenFrom yields the devices that a node reaches, a few at a time.
func (c *claimChecker) areasSeenFrom(node *Node) iter.Seq2[*poolState, inventory.Set] {
	return func(yield func(*poolState, inventory.Set) bool) {
		all := c.snap.pools()
		candidates := []iter.Seq2[*poolState, *inventory.Area[NodeTerm]]{all.AreasNaming(node.Name)}
		for _, label := range all.AreaLabels() {
			candidates = append(candidates, all.AreasWith(label, node.Labels[label]))
		}
		for _, some := range candidates {
			for pool, area := range some {
				if area.Term.Matches(node) && !yield(pool, area.Devices) {
					return
				}
			}
		}
	}
}

func (k DeviceConstraint) keptBy(grants []grant) bool {
	type value struct {
		kind AttributeType
		text string
	}
	covered, holders := 0, map[value]int{}
	for _, g := range grants {
		if len(k.Requests) > 0 && !slices.Contains(k.Requests, g.Request) && !slices.Contains(k.Requests, g.top.Name) {
			continue
		}
		attribute, _ := g.device.Attribute(g.Driver, k.Match+k.Distinct)
		if len(attribute.Values) == 0 {
			return false
		}
		covered++
		for _, text := range slices.Compact(slices.Sorted(slices.Values(attribute.Values))) {
			holders[value{attribute.Type, text}]++
		}
	}
	commonest := 0
	for _, n := range holders {
		commonest = max(commonest, n)
	}
	if k.Match != "" {
		return commonest == covered
	}
	return commonest <= 1
}
