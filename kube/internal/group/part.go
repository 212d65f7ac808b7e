package group

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The constraints of groups that the model cannot express. A caller that enforces one
// gives its name in gang.Options.Enforced.
const (
	elasticPodSets = "elasticPodSets"
	podSetClaims   = "podSetClaims"
)

// A Part is a declared group, or a piece of one that has rules of its own: a
// Volcano task or subgroup, a Kueue pod set. It has members or parts.
type Part struct {
	name     string
	MinCount int
	Optional bool
	Topology snapshot.Topology
	claims   []snapshot.ClaimRef
	Members  []*Member
	Parts    []*Part
}

// Add appends a part of which minCount members must run.
func (p *Part) Add(name string, minCount int, members []*Member) *Part {
	child := &Part{name: p.name + "/" + name, MinCount: minCount, Members: members}
	p.Parts = append(p.Parts, child)
	return child
}

// AddRole is Add for a part that is optional if it needs no member.
func (p *Part) AddRole(name string, minCount int, members []*Member) *Part {
	child := p.Add(name, minCount, members)
	child.Optional = minCount == 0
	return child
}

// RequireAllParts makes p, whose members are now in its parts, need each part that is not
// optional. If all are, any will do.
func (p *Part) RequireAllParts() {
	p.MinCount, p.Members = 0, nil
	for _, child := range p.Parts {
		if !child.Optional {
			p.MinCount++
		}
	}
	for _, child := range p.Parts {
		child.Optional = child.Optional && p.MinCount > 0
	}
}

// DivideBy gives p a part for each role that has members or a minimum, and needs all of those minimums.
func (p *Part) DivideBy(roleOf func(*Member) string, minimums map[string]int) {
	roles, members := Partition(p.Members, roleOf)
	for _, role := range object.Union(roles, slices.Collect(maps.Keys(minimums))) {
		if len(members[role]) > 0 || minimums[role] > 0 {
			p.AddRole(role, minimums[role], members[role])
		}
	}
	p.RequireAllParts()
}

// Confine puts a topology around that which p has.
func (p *Part) Confine(t snapshot.Topology) {
	if p.Topology.Required != "" || p.Topology.Preferred != "" {
		inner := *p
		inner.name += "/confined"
		*p = Part{name: p.name, MinCount: 1, Parts: []*Part{&inner}}
	}
	p.Topology = t
}

// Partition returns the members by key, and the keys in order.
func Partition(members []*Member, key func(*Member) string) (keys []string, byKey map[string][]*Member) {
	byKey = map[string][]*Member{}
	for _, m := range members {
		k := key(m)
		byKey[k] = append(byKey[k], m)
	}
	return slices.Sorted(maps.Keys(byKey)), byKey
}

// divide gives whole the parts that d's object and the annotations of its pods
// ask for. What the model cannot express is added to d.Unsupported.
func (as *Assembler) divide(d *Declaration, whole *Part) {
	if d.Divide != nil {
		d.Divide(whole)
		d.Divide = nil // which may hold on to the whole input
	}
	if d.UsesLevels {
		as.addLevels(whole)
	}
	as.divideIntoPodSets(d, whole)
	d.placeClaims(whole)
	d.reshaped = len(whole.Parts)+len(whole.Topology.Segments) > 0
}

// convertPart returns p in the model, and keeps its pods for the snapshot.
func (as *Assembler) convertPart(d *Declaration, p *Part) *snapshot.PodGroup {
	g := &snapshot.PodGroup{Namespace: d.Key.Namespace, Name: p.name, MinCount: p.MinCount, Optional: p.Optional, Topology: p.Topology, Claims: p.claims}
	for _, child := range p.Parts {
		g.Subgroups = append(g.Subgroups, as.convertPart(d, child))
	}
	for _, m := range p.Members {
		d.applyToPod(&m.Pod, p.name, p.MinCount)
	}
	as.rank(p)
	var own, imposed *snapshot.Constraints // the last of each, so that pods go on sharing
	for _, m := range p.Members {
		if m.IsPending() {
			if imposed == nil || m.Constraints != own {
				own, imposed = m.Constraints, d.imposeOn(m.Constraints)
			}
			m.Constraints = imposed
			g.Pods = append(g.Pods, m.Pod)
		}
		if !m.IsPending() || m.NominatedNode != "" {
			as.Pods = append(as.Pods, m.Pod)
		}
	}
	return g
}

// imposeOn returns a pod's constraints with those of the group added.
func (d *Declaration) imposeOn(own *snapshot.Constraints) *snapshot.Constraints {
	if len(d.gates)+len(d.Unsupported) == 0 {
		return own
	}
	var all snapshot.Constraints
	if own != nil {
		all = *own
	}
	all.Gates, all.Unsupported = object.Union(all.Gates, d.gates), object.Union(all.Unsupported, d.Unsupported)
	return &all
}

// placeClaims gives the claims of d to the one part that has its members. The
// model has no claim that several parts share.
func (d *Declaration) placeClaims(p *Part) {
	for len(p.Parts) == 1 {
		p = p.Parts[0]
	}
	if len(p.Parts) == 0 {
		d.claimOwner = p.name
		for _, use := range d.Claims {
			if use.IsReady() {
				p.claims = append(p.claims, use.Ref)
			}
		}
		slices.SortFunc(p.claims, func(a, b snapshot.ClaimRef) int { return strings.Compare(a.Name, b.Name) })
		return
	}
	for _, m := range d.members {
		own := slices.DeleteFunc(slices.Clone(m.Claims), func(ref snapshot.ClaimRef) bool { return ref.Claim == "" && ref.Spec == nil })
		if len(own) < len(m.Claims) {
			m.Claims, d.Unsupported = own, object.Union(d.Unsupported, []string{podSetClaims})
		}
	}
}
