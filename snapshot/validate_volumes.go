package snapshot

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

func (m Mount) flaw() flaw {
	return first(
		must(m.Claim != "" || m.Handle != "" && m.Request == nil, ".Claim", "is empty"),
		must(m.Driver != "" || m.Handle == "" && !m.NeedsDriver, ".Driver", "is empty"),
		m.Request.flaw().under(".Request"),
	)
}

func (r *VolumeRequest) flaw() flaw {
	if r == nil {
		return flaw{}
	}
	return first(
		must(r.Size >= 0, ".Size", "is negative"),
		each(".Selector", r.Selector, Requirement.flaw),
		each(".Topology", r.Topology, NodeTerm.flaw),
	)
}

// requestsFlaw notes what a pending member asks of each claim, which must be what the others ask.
func (v *groupValidator) requestsFlaw(pod *Pod) flaw {
	for i := 0; pod.Constraints != nil && i < len(pod.Constraints.Mounts); i++ {
		m := &pod.Constraints.Mounts[i]
		if m.Request == nil {
			continue
		}
		claim := m.ClaimName(pod.Name)
		if other := v.mounts[claim]; other != nil && (other.ClaimUID != m.ClaimUID || !reflect.DeepEqual(other.Request, m.Request)) {
			return flawf(fmt.Sprintf("Constraints.Mounts[%d]", i), "differs from another mount of the claim %q", claim)
		}
		v.mounts = with(v.mounts, claim, m)
	}
	return flaw{}
}

func (v *Volume) flaw() flaw {
	return first(must(v.Name != "", "Name", "is empty"), must(v.Size >= 0, "Size", "is negative"), each("Nodes", v.Nodes, NodeTerm.flaw))
}

func (c *StorageCapacity) flaw() flaw {
	return first(must(c.Name != "", "Name", "is empty"), must(c.Size >= 0, "Size", "is negative"), each("Nodes", c.Nodes, Requirement.flaw))
}

func (a *Attachment) flaw() flaw {
	return first(
		must(a.Name != "", "Name", "is empty"), must(a.Node != "", "Node", "is empty"),
		must(a.Driver != "", "Driver", "is empty"), must(a.Handle != "", "Handle", "is empty"),
	)
}

func attachLimitsFlaw(node string, limits map[string]int) flaw {
	for _, driver := range slices.Sorted(maps.Keys(limits)) {
		if limits[driver] < 0 {
			return flawf(driver, "%d is negative", limits[driver])
		}
	}
	return must(node != "", "", "need the name of a node")
}
