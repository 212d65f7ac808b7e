package problem

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/match"
	"github.com/muster/muster/snapshot"
)

// Volumes has the rules of volumes that are more than a test of a node: attach limits, and claims
// that compete for free volumes. As with Devices, searches ask what one node holds as if no other
// took anything. That is exact unless far volumes tie nodes together, and then Serve has the last
// word. Every answer is exact, and takes polynomial time.
type Volumes struct {
	p      *Problem
	limits *attachLimits // nil if no driver of the group's is limited
	supply *supply       // nil if no claims compete

	alone match.Matching[*pool] // scratch, for one node
	ties  volumeTies
	kinds map[string]int
}

// needVolumes returns those of the problem, which it makes if there are none.
func (c *compiler) needVolumes() *Volumes {
	if c.Volumes == nil {
		c.Volumes = &Volumes{p: c.Problem}
		c.KeepPatterns()
	}
	return c.Volumes
}

// most returns how many more pods of a shape, up to most, the volumes of a node allow beside a
// pattern that it holds, which may be nil. If that is fewer than most, it also says why.
func (v *Volumes) most(slot ledger.Slot, pattern []int, shape, most int) (n int, short Reason) {
	if v.limits != nil {
		if fit, driver := v.limits.most(slot, pattern, shape, most); fit < most {
			most, short = fit, Reason{RuleAttachLimit, driver}
		}
	}
	claims := v.p.Shapes[shape].competing
	if most == 0 || len(claims) == 0 {
		return most, short
	}
	here := v.supply.at(slot)
	if !slices.ContainsFunc(claims, func(c lateClaim) bool { return !here.offers[c.request].provision }) {
		return most, short
	}
	shared, _ := v.load(here, pattern)
	for pods := range most {
		if unmet := v.addPod(here, claims, &shared); unmet != "" {
			return pods, Reason{RuleVolumeClaim, unmet}
		}
	}
	return most, short
}

// load matches the claims of a pattern with the volumes of one node. It returns those that are
// shared, and whether all are met.
func (v *Volumes) load(here *site, pattern []int) (shared []string, ok bool) {
	v.alone.Truncate(0)
	for shape, pods := range pattern {
		for range pods {
			if v.addPod(here, v.p.Shapes[shape].competing, &shared) != "" {
				return shared, false
			}
		}
	}
	return shared, true
}

// addPod adds the claims of one pod to those of its node, and returns the first that is not met.
func (v *Volumes) addPod(here *site, claims []lateClaim, shared *[]string) (unmet string) {
	for _, c := range claims {
		o := here.offers[c.request]
		if o.provision || c.shared && slices.Contains(*shared, c.Claim) {
			continue
		}
		if !v.alone.Add(o.pools) {
			return c.Claim
		}
		if c.shared {
			*shared = append(*shared, c.Claim)
		}
	}
	return ""
}

// HoldsWithout reports whether the volumes of a node might allow a pattern once some of its pods
// are gone. If it does, it also does with more of them gone.
func (v *Volumes) HoldsWithout(slot ledger.Slot, pattern []int, gone func(*snapshot.Pod) bool) bool {
	if v.limits != nil && !v.p.volumes.leans() && !v.limits.holdsWithout(slot, pattern, gone) {
		return false
	}
	if v.supply == nil {
		return true
	}
	_, ok := v.load(v.supply.at(slot), pattern)
	return ok
}

// appendKind appends a key that is equal only for nodes that answer most alike.
func (v *Volumes) appendKind(key []byte, slot ledger.Slot) []byte {
	if v.limits != nil {
		key = v.limits.appendKind(key, slot)
	}
	if v.supply != nil {
		key = v.supply.appendKind(key, slot)
	}
	return key
}

// obstacle returns why the volumes allow no more pods of a shape on a node.
func (v *Volumes) obstacle(shape int, slot ledger.Slot) (Reason, bool) {
	if n, short := v.most(slot, v.p.Pattern(slot), shape, 1); n == 0 {
		return short, true
	}
	claims := v.p.Shapes[shape].competing
	if len(claims) == 0 {
		return Reason{}, false
	}
	lack := v.servePlacement(Assignment{shape, slot, 1})
	if lack == nil {
		return Reason{}, false
	}
	// The claim that went without may be another pod's, which one of this pod's has displaced.
	i := max(slices.IndexFunc(claims, func(c lateClaim) bool { return c.Claim == lack.claim }), 0)
	return Reason{RuleVolumeClaim, claims[i].Claim}, true
}
