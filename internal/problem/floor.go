package problem

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// MinResources is the name under which a caller enforces a group's floor itself.
const MinResources = "minResources"

// A Shortfall is a resource of which the cluster has less free than a group's floor asks. Need
// is that floor less what the bound members request.
type Shortfall struct {
	Resource   string
	Need, Free int64
}

// Enforced returns, in order, the constraints of the group that are left to the caller.
func (p *Problem) Enforced() (constraints []string) {
	for _, u := range p.Unsupported {
		constraints = append(constraints, u.Constraint)
	}
	if p.FloorEnforced {
		constraints = append(constraints, MinResources)
	}
	slices.Sort(constraints)
	return slices.Compact(constraints)
}

// checkFloor holds the group's MinResources against the totals of the cluster.
func (p *Problem) checkFloor(enforced []string) error {
	floor := p.Source.MinResources
	if len(floor) == 0 || p.frozen { // a fork of the same snapshot has only more room
		return nil
	}
	if slices.Contains(enforced, MinResources) {
		p.FloorEnforced = true
		return nil
	}
	var members []resident
	for _, leaf := range p.leaves {
		members = append(members, p.store.Tagged(ledger.Tag{Kind: ledger.Member, Namespace: p.Source.Namespace, Text: leaf.Name})...)
	}
	for _, name := range slices.Sorted(maps.Keys(floor)) {
		var held int64
		for _, m := range members {
			held = wide.Add(held, max(m.Pod.Requests[name], int64(oneIf(name == snapshot.Pods))))
		}
		short := Shortfall{name, floor[name] - held, p.store.Cluster().Free(p.store.Resource(name))}
		if short.Need <= short.Free {
			continue
		}
		if _, served := p.snap.DeviceClassFor(name); served { // devices may make up the rest
			return &snapshot.Error{
				Code: snapshot.ErrUnsupported, Object: p.Object("group", p.Source.Name),
				Detail: fmt.Sprintf("the constraint %q is not supported for %q, which a device class serves", MinResources, name),
			}
		}
		p.Shortfalls = append(p.Shortfalls, short)
	}
	return nil
}
