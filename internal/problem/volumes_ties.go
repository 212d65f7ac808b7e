package problem

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/match"
	"github.com/muster/muster/snapshot"
)

// volumeTies keeps the matching of the last assignments that it was asked about. The next mostly
// begin with the same, so a greedy placement pays for each pod once.
type volumeTies struct {
	matching match.Matching[*pool]
	served   []Assignment
	ends     []int        // by assignment, the length of the matching with its private claims
	asked    []Assignment // scratch
}

// A VolumeLack is why the claims of some assignments cannot all be met, whatever pods are added.
// It is valid until the next question to Volumes.
type VolumeLack struct {
	// Shared is set if a claim that pods share is to blame. Otherwise the claims that Weight
	// counts may be no more than Volumes, in any placement, and here they are.
	Shared  bool
	Volumes int64

	v         *Volumes
	claim     string
	exhausted map[*pool]bool
}

// Weight returns how many claims of a pod on a node could only have one of the Volumes. It is the
// same for all nodes that are together in the Partition.
func (l *VolumeLack) Weight(shape int, slot ledger.Slot) (claims int64) {
	for _, c := range l.v.p.Shapes[shape].competing {
		o := l.v.supply.at(slot).offers[c.request]
		if !c.shared && !o.provision && len(o.pools) > 0 && !slices.ContainsFunc(o.pools, func(p *pool) bool { return !l.exhausted[p] }) {
			claims++
		}
	}
	return claims
}

// Tied reports whether pods on one node may decide if another has volumes for its own. v may be nil.
func (v *Volumes) Tied() bool { return v != nil && v.supply != nil }

// Partition is all that Serve reads of a node, once each meets its own claims. v must be Tied.
func (v *Volumes) Partition() Partition { return Partition{Of: v.supply.partOf} }

// Competes reports whether the claims of a shape may take free volumes.
func (s *Shape) Competes() bool { return len(s.competing) > 0 }

// Serve returns nil if the claims of some assignments can all be met. v must be Tied.
func (v *Volumes) Serve(assignments []Assignment) *VolumeLack {
	t, kept := &v.ties, 0
	for kept < min(len(t.served), len(assignments)) && t.served[kept] == assignments[kept] {
		kept++
	}
	t.served, t.ends = t.served[:kept], t.ends[:kept]
	if kept == 0 {
		t.matching.Truncate(0)
	} else {
		t.matching.Truncate(t.ends[kept-1])
	}
	for _, a := range assignments[kept:] {
		if unmet := v.addPrivate(a); unmet != "" {
			lack := &VolumeLack{v: v, claim: unmet, exhausted: t.matching.Exhausted()}
			for p := range lack.exhausted {
				lack.Volumes += int64(p.Len())
			}
			return lack
		}
		t.served, t.ends = append(t.served, a), append(t.ends, t.matching.Len())
	}
	var shared wantedVolumes
	for _, a := range assignments {
		for _, c := range v.p.Shapes[a.Shape].competing {
			if c.shared {
				shared.add(c, a.Slot, v.supply)
			}
		}
	}
	for _, w := range shared.all {
		if !w.provision && !t.matching.Add(w.pools) {
			return &VolumeLack{Shared: true, claim: w.Claim}
		}
	}
	return nil
}

// addPrivate returns the first claim of an assignment, of those that are not shared, that is not met.
func (v *Volumes) addPrivate(a Assignment) (unmet string) {
	for _, c := range v.p.Shapes[a.Shape].competing {
		o := v.supply.at(a.Slot).offers[c.request]
		for i := 0; !c.shared && !o.provision && i < a.Pods; i++ {
			if !v.ties.matching.Add(o.pools) {
				return c.Claim
			}
		}
	}
	return ""
}

// servePlacement is Serve for the placement and some more pods.
func (v *Volumes) servePlacement(more ...Assignment) *VolumeLack {
	asked := v.ties.asked[:0]
	for _, step := range v.p.steps {
		asked = append(asked, Assignment{step.Lot.Shape, step.Slot, step.Count})
	}
	asked = append(asked, more...)
	v.ties.asked = asked
	return v.Serve(asked)
}

// A wantedVolume is a claim, with what all the nodes of its pods can get.
type wantedVolume struct {
	lateClaim
	offer
	slot ledger.Slot // of its first pod
}

// wantedVolumes has claims in the order of their first use. The zero value has none.
type wantedVolumes struct {
	all   []wantedVolume
	index map[string]int
}

// add notes a use of a claim on a node. The supply may be nil if no claims compete.
func (ws *wantedVolumes) add(c lateClaim, slot ledger.Slot, from *supply) {
	o := offer{provision: true}
	if c.open() && from != nil && from.stocked[c.request] {
		o = from.at(slot).offers[c.request]
	}
	i, known := ws.index[c.Claim]
	switch {
	case !known && ws.index == nil:
		ws.index, ws.all = map[string]int{c.Claim: 0}, []wantedVolume{{c, o, slot}}
	case !known:
		ws.index[c.Claim], ws.all = len(ws.all), append(ws.all, wantedVolume{c, o, slot})
	case ws.all[i].slot != slot:
		w := &ws.all[i]
		w.offer = offer{pools: slices.DeleteFunc(slices.Clone(w.pools), func(p *pool) bool { return !slices.Contains(o.pools, p) })}
	}
}

// BindVolumes completes a plan for the placement with where each claim gets its volume. As in
// Kubernetes, the smallest requests choose first, and a volume is provisioned only for a claim
// that is left without a free one.
func (p *Problem) BindVolumes(plan *snapshot.Plan) {
	if p.volumes == nil {
		return
	}
	var from *supply
	if p.Volumes != nil {
		from = p.Volumes.supply
	}
	var wanted wantedVolumes
	for _, b := range plan.Bindings {
		slot, _ := p.Table.Slot(b.Node)
		for i, m := 0, p.volumes.mountsOf[b.Pod]; m != nil && i < len(m.late); i++ {
			wanted.add(m.late[i], slot, from)
		}
	}
	size := func(w wantedVolume) int64 { return p.volumes.requests[w.request].Size }
	slices.SortFunc(wanted.all, func(a, b wantedVolume) int {
		// Those that have no other way go first, so that all of them are matched.
		return cmp.Or(oneIf(a.provision)-oneIf(b.provision), cmp.Compare(size(a), size(b)), strings.Compare(a.Claim, b.Claim))
	})
	var matching match.Matching[*pool]
	var matched []string
	for _, w := range wanted.all {
		switch {
		case !w.open():
			plan.Volumes = append(plan.Volumes, w.VolumeBinding)
		case matching.Add(w.pools):
			matched = append(matched, w.Claim)
		default:
			plan.Volumes = append(plan.Volumes, snapshot.VolumeBinding{Claim: w.Claim, Node: p.Table.Name(w.slot)})
		}
	}
	given := map[*pool]int{}
	for i, claim := range matched {
		source := matching.PoolOf(i)
		plan.Volumes = append(plan.Volumes, snapshot.VolumeBinding{Claim: claim, Volume: source.volumes[given[source]].Name})
		given[source]++
	}
	slices.SortFunc(plan.Volumes, func(a, b snapshot.VolumeBinding) int { return strings.Compare(a.Claim, b.Claim) })
	plan.Enforced = slices.Sorted(slices.Values(p.volumes.waived))
}
