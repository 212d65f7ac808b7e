package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxAlternatives is the limit of Kubernetes on FirstAvailable.
const maxAlternatives = 8

// eachNamed returns the flaw of the first entry, by name, that has one.
func eachNamed[M ~map[string]T, T any](field string, entries M, check func(T) flaw) (worst flaw) {
	var worstName string
	for name, entry := range entries {
		if f := check(entry); f != (flaw{}) && (worst == flaw{} || name < worstName) {
			worst, worstName = f.under(fmt.Sprintf("%s[%q]", field, name)), name
		}
	}
	return worst
}

// eachOnce is like each, for items whose names must be set and differ.
func eachOnce[T any](field string, items []T, name func(T) string, check func(T) flaw) flaw {
	seen := 0
	return each(field, items, func(item T) flaw {
		repeated := slices.ContainsFunc(items[:seen], func(earlier T) bool { return name(earlier) == name(item) })
		seen++
		return first(must(name(item) != "" && !repeated, ".Name", "is empty or used twice"), check(item))
	})
}

func (q Quantity) flaw() flaw   { return must(q >= 0, "", "is negative") }
func (q Quantities) flaw() flaw { return eachNamed("", q, Quantity.flaw) }

func (s *Slice) flaw() flaw {
	return first(
		must(s.Name != "", "Name", "is empty"),
		must(s.Driver != "", "Driver", "is empty"),
		must(s.Pool != "", "Pool", "is empty"),
		must(s.SliceCount >= 0, "SliceCount", "is negative"),
		s.Reach.Nodes.flaw().under("Reach.Nodes"),
		eachNamed("CounterSets", s.CounterSets, Quantities.flaw),
		each("Devices", s.Devices, func(d Device) flaw {
			return first(
				must(d.Name != "", ".Name", "is empty"),
				must(d.Reach.Node == "" || s.Reach.Node == "" || d.Reach.Node == s.Reach.Node, ".Reach.Node", "differs from that of the slice"),
				d.Reach.Nodes.flaw().under(".Reach.Nodes"),
				eachNamed(".Attributes", d.Attributes, Attribute.flaw),
				eachNamed(".Capacity", d.Capacity, Capacity.flaw),
				eachNamed(".Counters", d.Counters, Quantities.flaw),
			)
		}),
	)
}

func (a Attribute) flaw() flaw {
	return first(
		must(a.Type <= VersionType, ".Type", "is unknown"),
		must(a.List || len(a.Values) == 1, ".Values", "must be exactly one unless List is set"),
	)
}

func (c Capacity) flaw() flaw {
	return first(
		c.Value.flaw().under(".Value"),
		must(c.Default == nil || *c.Default >= 0, ".Default", "is negative"),
		each(".Valid", c.Valid, Quantity.flaw),
		must(slices.IsSorted(c.Valid), ".Valid", "is not in rising order"),
		c.Min.flaw().under(".Min"),
		c.Step.flaw().under(".Step"),
		must(c.Max == nil || *c.Max >= c.Min, ".Max", "is below Min"),
	)
}

func (c *DeviceClass) flaw() flaw {
	reserved := c.Resource == CPU || c.Resource == Memory || c.Resource == Pods || strings.HasPrefix(c.Resource, ClassResourcePrefix)
	return first(
		must(c.Name != "", "Name", "is empty"),
		must(!slices.Contains(c.Selectors, nil), "Selectors", "has a nil entry"),
		must(!reserved, "Resource", "is not an extended resource that a class can choose"),
	)
}

func (c *Claim) flaw() flaw {
	f := must(c.Name != "", "Name", "is empty")
	if c.Allocation == nil {
		return first(f, must(c.Spec != nil, "Spec", "is needed without an Allocation"), c.Spec.flaw().under("Spec."))
	}
	return first(f, each("Allocation.Devices", c.Allocation.Devices, AllocatedDevice.flaw), each("Allocation.Nodes", c.Allocation.Nodes, NodeTerm.flaw))
}

func (d AllocatedDevice) flaw() flaw {
	return first(
		must(d.Driver != "" && d.Pool != "" && d.Device != "", ".DeviceID", "has an empty part"),
		d.Consumed.flaw().under(".Consumed"),
	)
}

func (p *Pod) portionsFlaw() flaw {
	if len(p.Portions) == 0 {
		return flaw{}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Portions)) {
		left := p.Requests[name]
		for _, portion := range p.Portions[name] {
			if portion <= 0 || portion > left {
				return flawf(fmt.Sprintf("Portions[%q]", name), "must be positive and add up to at most the request")
			}
			left -= portion
		}
	}
	return flaw{}
}

// claimsFlaw checks the claims of a pod or a group. Many pods share one spec, so
// those in valid are passed over, and the others are added to it unless it is nil.
func claimsFlaw(refs []ClaimRef, valid map[*ClaimSpec]bool) flaw {
	return eachOnce("Claims", refs, func(r ClaimRef) string { return r.Name }, func(r ClaimRef) flaw {
		f := first(
			must(!strings.Contains(r.Name, "/"), ".Name", "has a slash"),
			must(r.Claim == "" || r.Spec == nil, ".Spec", "cannot stand beside Claim"),
		)
		if r.Spec == nil || valid[r.Spec] {
			return f
		}
		if valid != nil {
			valid[r.Spec] = true // a flaw ends the validation
		}
		return first(f, r.Spec.flaw().under(".Spec."))
	})
}

// Validate returns an [ErrInvalid] error that names the first thing wrong with the
// spec, or nil.
func (c *ClaimSpec) Validate() error {
	if c == nil {
		return invalid("claim", "", "is nil")
	}
	if f := c.flaw(); f != (flaw{}) {
		return invalid("claim", f.field, f.detail)
	}
	return nil
}

func (c *ClaimSpec) flaw() flaw {
	switch {
	case c == nil:
		return flaw{}
	case len(c.Requests) > MaxClaimDevices:
		return flawf("Requests", "are more than %d", MaxClaimDevices)
	case len(c.Constraints) > MaxClaimDevices:
		return flawf("Constraints", "are more than %d", MaxClaimDevices)
	}
	return first(
		eachOnce("Requests", c.Requests, DeviceRequest.name, DeviceRequest.flaw),
		each("Constraints", c.Constraints, func(k DeviceConstraint) flaw {
			return first(
				must((k.Match == "") != (k.Distinct == ""), "", "needs exactly one of Match and Distinct"),
				must(strings.Contains(k.Match+k.Distinct, "/"), "", `must name its attribute as "domain/id"`),
				each(".Requests", k.Requests, func(name string) flaw {
					_, request := c.find(name)
					return must(request != nil, "", "names no request")
				}),
			)
		}),
	)
}

func (r DeviceRequest) name() string { return r.Name }

func (r DeviceRequest) flaw() flaw {
	if len(r.FirstAvailable) > 0 {
		bare := r.Class == "" && len(r.Selectors)+len(r.Capacity)+len(r.Tolerations) == 0 && r.Count == 0 && !r.All && !r.AdminAccess
		if !bare || len(r.FirstAvailable) > maxAlternatives {
			return flawf(".FirstAvailable", "must stand alone and have at most %d entries", maxAlternatives)
		}
		return eachOnce(".FirstAvailable", r.FirstAvailable, DeviceRequest.name, func(entry DeviceRequest) flaw {
			if len(entry.FirstAvailable) > 0 || entry.AdminAccess {
				return flawf("", "cannot have FirstAvailable or AdminAccess")
			}
			return entry.flaw()
		})
	}
	return first(
		must(r.Count >= 0, ".Count", "is negative"),
		must(!r.All || r.Count == 0, ".Count", "cannot stand beside All"),
		must(!slices.Contains(r.Selectors, nil), ".Selectors", "has a nil entry"),
		r.Capacity.flaw().under(".Capacity"),
		each(".Tolerations", r.Tolerations, func(t Toleration) flaw {
			return must(t.Operator == "" || t.Operator == Exists, ".Operator", "must be empty or Exists")
		}),
	)
}

// find returns the request or the entry that has a name, and the request that it
// is or is part of.
func (c *ClaimSpec) find(name string) (top, found *DeviceRequest) {
	for i := range c.Requests {
		top = &c.Requests[i]
		if top.Name == name {
			return top, top
		}
		for j := range top.FirstAvailable {
			if top.Name+"/"+top.FirstAvailable[j].Name == name {
				return top, &top.FirstAvailable[j]
			}
		}
	}
	return nil, nil
}
