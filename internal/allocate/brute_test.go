package allocate_test

import (
	"slices"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// A brute reads the rules straight from a world's objects, and tries everything.
type brute struct {
	*world
	devices []published
	// work counts what was tried. Past its limit the answers mean nothing.
	work int
}

const bruteLimit = 2000

type published struct {
	snapshot.Device
	id       snapshot.DeviceID
	counters map[string]snapshot.Quantities
}

// A use is a device that serves a request.
type use struct {
	*published
	name, top string // of the request with its entry, and without
	admin     bool
	share     snapshot.Quantities
}

// A candidate is a way to serve one claim, with the option of each request.
type candidate struct {
	uses    []use
	options []string
}

func newBrute(w *world) *brute {
	b := &brute{world: w}
	pools := map[string][]snapshot.Slice{}
	for _, s := range w.slices {
		if len(pools[s.Pool]) == 0 || s.Generation > pools[s.Pool][0].Generation {
			pools[s.Pool] = []snapshot.Slice{s}
		} else if s.Generation == pools[s.Pool][0].Generation {
			pools[s.Pool] = append(pools[s.Pool], s)
		}
	}
	for _, s := range w.slices {
		b.devices = append(b.devices, usable(pools[s.Pool])...)
		delete(pools, s.Pool)
	}
	return b
}

func usable(pool []snapshot.Slice) (devices []published) {
	counters := map[string]snapshot.Quantities{}
	for _, s := range pool {
		for set, amounts := range s.CounterSets {
			counters[set] = amounts
		}
	}
	for _, s := range pool {
		if s.SliceCount != 0 && s.SliceCount != len(pool) {
			return nil
		}
		for _, d := range s.Devices {
			if slices.ContainsFunc(devices, func(p published) bool { return p.Name == d.Name }) || len(d.Counters) > 0 && len(counters) == 0 {
				return nil
			}
			devices = append(devices, published{d, snapshot.DeviceID{Driver: s.Driver, Pool: s.Pool, Device: d.Name}, counters})
		}
	}
	return devices
}

func (b *brute) reaches(name string, d *published) bool {
	node := &b.nodes[slices.IndexFunc(b.nodes, func(n snapshot.Node) bool { return n.Name == name })]
	return (d.Reach.Node == "" || d.Reach.Node == name) && d.Reach.Nodes.Matches(node)
}

// shareOf finds each amount by trying all from the least up.
func shareOf(r *snapshot.DeviceRequest, d *published) (snapshot.Quantities, bool) {
	share := snapshot.Quantities{}
	for name, asked := range r.Capacity {
		c, ok := d.Capacity[name]
		for d.Shareable && asked <= c.Value && !givesOut(c, asked) {
			asked++
		}
		if share[name] = asked; !ok || asked > c.Value {
			return nil, false
		}
	}
	for name, c := range d.Capacity {
		if _, named := share[name]; !named && c.Default != nil {
			share[name] = *c.Default
		} else if !named {
			share[name] = c.Value
		}
	}
	return share, true
}

func givesOut(c snapshot.Capacity, amount snapshot.Quantity) bool {
	if len(c.Valid) > 0 {
		return slices.Contains(c.Valid, amount)
	}
	return amount >= c.Min && (c.Step == 0 || (amount-c.Min)%c.Step == 0) && (c.Max == nil || amount <= *c.Max)
}

// selected returns the devices that a node reaches and a request selects.
func (b *brute) selected(r *snapshot.DeviceRequest, node string) (uses []use) {
	for i := range b.devices {
		d := &b.devices[i]
		share, ok := shareOf(r, d)
		for _, s := range r.Selectors {
			passes, _ := s.Selects(driver, &d.Device)
			ok = ok && passes
		}
		if ok && b.reaches(node, d) {
			uses = append(uses, use{published: d, admin: r.AdminAccess, share: share})
		}
	}
	return uses
}

// choices returns each set of devices that could serve a request for some nodes.
func (b *brute) choices(r *snapshot.DeviceRequest, nodes []string) (sets [][]use) {
	if r.All {
		for _, node := range nodes {
			sets = append(sets, b.selected(r, node))
		}
	} else {
		sets = subsets(b.selected(r, nodes[0]), max(r.Count, 1))
	}
	barred := func(u use) bool {
		tainted := slices.ContainsFunc(u.Taints, func(t snapshot.Taint) bool {
			return t.Effect != "None" && (len(r.Tolerations) == 0 || r.Tolerations[0].Effect != "" && r.Tolerations[0].Effect != t.Effect)
		})
		return tainted || slices.ContainsFunc(nodes, func(node string) bool { return !b.reaches(node, u.published) || u.BindsToNode && node != nodes[0] })
	}
	return slices.DeleteFunc(sets, func(set []use) bool { return len(set) == 0 || slices.ContainsFunc(set, barred) })
}

func subsets(uses []use, size int) (sets [][]use) {
	if size == 0 {
		return [][]use{nil}
	}
	for i, first := range uses {
		for _, rest := range subsets(uses[i+1:], size-1) {
			sets = append(sets, append([]use{first}, rest...))
		}
	}
	return sets
}

// candidates returns every way to serve a demand if there were no others.
func (b *brute) candidates(d dra.Demand) []candidate {
	all := []candidate{{}}
	for _, top := range d.Spec.Requests {
		options := top.FirstAvailable
		if options == nil {
			options = []snapshot.DeviceRequest{top}
		}
		var longer []candidate
		for _, r := range options {
			name := top.Name
			if top.FirstAvailable != nil {
				name += "/" + r.Name
			}
			for _, set := range b.choices(&r, d.Nodes) {
				for i := range set {
					set[i].name, set[i].top = name, top.Name
				}
				for _, c := range all {
					c = candidate{slices.Concat(c.uses, set), append(slices.Clone(c.options), name)}
					if b.work++; b.work < bruteLimit && keeps(d.Spec, c.uses) && b.holds(c.uses) {
						longer = append(longer, c)
					}
				}
			}
		}
		all = longer
	}
	return all
}

// keeps tests the rules within one claim.
func keeps(spec *snapshot.ClaimSpec, uses []use) bool {
	for i, u := range uses {
		if !u.Shareable && slices.ContainsFunc(uses[:i], func(other use) bool { return other.id == u.id }) {
			return false
		}
	}
	return !slices.ContainsFunc(spec.Constraints, func(k snapshot.DeviceConstraint) bool { return breaks(k, uses) })
}

func breaks(k snapshot.DeviceConstraint, uses []use) bool {
	var covered []snapshot.Attribute
	for _, u := range uses {
		if k.Requests == nil || slices.Contains(k.Requests, u.name) || slices.Contains(k.Requests, u.top) {
			published := map[string]string{driver + "/a": "a", driver + "/b": driver + "/b"}
			covered = append(covered, u.Attributes[published[k.Match+k.Distinct]])
		}
	}
	agreed := len(covered) == 0
	for _, a := range covered {
		for _, value := range a.Values {
			lacking := func(other snapshot.Attribute) bool {
				return other.Type != a.Type || !slices.Contains(other.Values, value)
			}
			holders := len(slices.DeleteFunc(slices.Clone(covered), lacking))
			if agreed = agreed || holders == len(covered); k.Distinct != "" && holders > 1 {
				return true
			}
		}
		if len(a.Values) == 0 {
			return true
		}
	}
	return k.Match != "" && !agreed
}

// holds tests that the devices can bear some uses beside what is held already.
func (b *brute) holds(uses []use) bool {
	all := slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return u.admin })
	fresh, whole := len(all), map[snapshot.DeviceID]bool{}
	for _, h := range b.held {
		if i := slices.IndexFunc(b.devices, func(d published) bool { return d.id == h.DeviceID }); i >= 0 && !h.AdminAccess {
			all, whole[h.DeviceID] = append(all, use{published: &b.devices[i], share: h.Consumed}), !h.Shared
		}
	}
	for _, u := range all[:fresh] {
		same := func(other use) bool { return other.id == u.id }
		sharers := slices.DeleteFunc(slices.Clone(all), func(other use) bool { return !same(other) })
		if whole[u.id] || !u.Shareable && len(sharers) > 1 || u.Shareable && overfull(sharers) {
			return false
		}
		if !slices.ContainsFunc(all[fresh:], same) && b.overdrawn(u.published, all) {
			return false
		}
	}
	return true
}

func overfull(sharers []use) bool {
	for name, c := range sharers[0].Capacity {
		for _, u := range sharers {
			if c.Value -= u.share[name]; c.Value < 0 {
				return true
			}
		}
	}
	return false
}

// overdrawn reports whether a counter that d draws on is.
func (b *brute) overdrawn(d *published, all []use) bool {
	for set, draws := range d.Counters {
		for name, amount := range draws {
			left := d.counters[set][name]
			for _, other := range b.devices {
				if other.id.Pool == d.id.Pool && slices.ContainsFunc(all, func(u use) bool { return u.id == other.id }) {
					left -= other.Counters[set][name]
				}
			}
			if amount > 0 && left < 0 {
				return true
			}
		}
	}
	return false
}

func (b *brute) combine(candidates [][]candidate, uses []use) bool {
	return len(candidates) == 0 || slices.ContainsFunc(candidates[0], func(c candidate) bool {
		b.work++
		more := slices.Concat(uses, c.uses)
		return b.work < bruteLimit && b.holds(more) && b.combine(candidates[1:], more)
	})
}

func (b *brute) allCandidates(demands []dra.Demand) (all [][]candidate) {
	for _, d := range demands {
		all = append(all, b.candidates(d))
	}
	return all
}

func (b *brute) serves(demands []dra.Demand) bool { return b.combine(b.allCandidates(demands), nil) }

// bestOptions returns, for demands that can be served, the first options of each
// with which all else can be met. Their names happen to sort in that order.
func (b *brute) bestOptions(demands []dra.Demand) (best [][]string) {
	all := b.allCandidates(demands)
	for i, own := range all {
		slices.SortStableFunc(own, func(x, y candidate) int { return slices.Compare(x.options, y.options) })
		for _, c := range slices.CompactFunc(slices.Clone(own), func(x, y candidate) bool { return slices.Equal(x.options, y.options) }) {
			all[i] = slices.DeleteFunc(slices.Clone(own), func(other candidate) bool { return !slices.Equal(other.options, c.options) })
			if b.combine(all, nil) {
				best = append(best, c.options)
				break
			}
		}
	}
	return best
}

func (b *brute) gaveUp() bool { return b.work >= bruteLimit }
