package kube

import "reflect"

// Facts returns all that t has written, of which a snapshot cannot list some kinds.
func (t *Tracker) Facts() map[ref]fact { return t.written }

// Leftovers names the tables of t that are not empty.
func (t *Tracker) Leftovers() (names []string) {
	inv := &t.catalog.inventory
	for name, table := range map[string]any{
		"done": t.done, "readers": t.readers, "written": t.written, "population": t.population, "slices": t.slices,
		"children": t.children, "poolDevices": t.poolDevices, "pods": t.pods, "members": t.members, "roots": t.roots,
		"trees": t.trees, "placed": t.placed, "evicted": t.evicted, "reserved": t.reserved,
		"reservedBy": t.reservedBy, "siblings": t.siblings, "resources": t.catalog.nodeResources,
		"volumes": t.catalog.volumes, "volume claims": t.catalog.claims,
		"pools": inv.pools, "claims": inv.claims, "conditions": inv.conditions, "doubts": inv.doubts, "doubtful": inv.doubtful,
		"specs": inv.specs, "sources": inv.sources, "selectors": inv.selectors,
	} {
		if reflect.ValueOf(table).Len() > 0 {
			names = append(names, name)
		}
	}
	return names
}

// Cached returns the number of specs and selectors that t keeps.
func (t *Tracker) Cached() int {
	inv := &t.catalog.inventory
	return len(inv.specs) + len(inv.sources) + len(inv.selectors)
}
