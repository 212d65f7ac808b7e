package queue

import (
	"slices"

	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A refusal is one that no count explains. It stands until a change that could undo it.
type refusal struct {
	needs    *needs
	settings Settings
	priority int32
	repelled bool // by some pod's anti-affinity
	devices  bool // the group needed some
	// nominated is set if the group has room of its own, which counts take for another's.
	nominated bool

	with access // the most with which it was refused
	// hopeless is set if it is proved that no room can be held, which the mere end of a pod
	// that was going to end does not change.
	hopeless bool
}

func (r *refusal) forget() { r.with, r.hopeless = noAccess, false }

// update forgets as much of r as some changes could undo. The view is the group's.
func (r *refusal) update(snap *snapshot.Snapshot, c *changes, nodes []headroom.Change, view headroom.View) {
	if r.with == noAccess && !r.hopeless {
		return
	}
	if c.wide() || r.needs.floor && len(c.pods)+len(nodes) > 0 || r.settings.opaque() || c.objects && (r.devices || r.needs.readsObjects(snap) || r.settings.Preempt.HardBudgets) {
		r.forget()
		return
	}
	var freed bool
	for _, p := range c.pods {
		if p.onlyTimes && r.settings.Preempt.Filter == nil {
			continue
		}
		if takesRoom(p.after) && r.helpedByArrival(p.after, snap) || takesRoom(p.before) && r.helpedByDeparture(p.before, snap) {
			r.forget()
			return
		}
		if was := p.before; takesRoom(was) {
			freed = true
			if was.Permanent || was.Node == "" { // its room was never going to come free
				r.with, r.hopeless = min(r.with, anywhere), false
			}
		}
	}
	// That leaves room. It is of no use on a node that still takes no pod, or that had
	// enough for the whole group already.
	for i := 0; freed && i < len(nodes); i++ {
		n := r.needs
		takesOne := r.nominated || nodes[i].After.Takes(n.smallest.WithoutServed(snap), view) > 0
		if takesOne && nodes[i].Before.Takes(n.largest.WithoutServed(snap), headroom.Fullest()) < n.size {
			r.with = noAccess
		}
	}
}

func (r *refusal) helpedByArrival(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	addsExtra := pod.EvictedBelow > 0 // one more that its gang can spare
	return addsExtra || r.needs.counts(pod, snap) || r.needs.sharesVolumes(pod) || r.decidesVictims(pod) ||
		r.devices && snap.HoldsClaims(pod.Namespace, pod.Name)
}

// helpedByDeparture reports whether a pod that goes can help by more than the room on its node.
func (r *refusal) helpedByDeparture(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	// A unit gives way whole, so one of its pods can keep the others in place.
	keepsUnit := pod.EvictedWith != "" && (pod.Priority >= r.priority || pod.Permanent || pod.NeverEvicted || r.needs.ordered || r.needs.sharesClaims)
	return keepsUnit || r.needs.related(pod, snap) || r.decidesVictims(pod) ||
		r.repelled && len(constraintsOf(pod).AntiAffinity) > 0 || r.devices && usesDevices(pod, snap)
}

// decidesVictims reports whether a pod has a say in whether pods on other nodes may be
// evicted, beyond its priority.
func (r *refusal) decidesVictims(pod *snapshot.Pod) bool {
	options := &r.settings.Preempt
	return (options.Filter != nil || options.HardBudgets) && (pod.EvictedWith != "" || pod.Group != "")
}

// repelled reports whether a required anti-affinity term of a bound or nominated pod
// selects a pod of a group.
func repelled(g *snapshot.PodGroup, snap *snapshot.Snapshot) bool {
	store := ledger.Read(snap)
	nominees := store.Tagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes})
	for template := range templates(g) {
		pod := &snapshot.Pod{Namespace: g.Namespace, Labels: template.Labels}
		for _, t := range store.TermsSelecting(pod) {
			if t.Kind == ledger.AntiAffinity {
				return true
			}
		}
		if slices.ContainsFunc(nominees, func(n ledger.StoredPod[snapshot.Pod]) bool { return repels(n.Pod, pod, snap) }) {
			return true
		}
	}
	return false
}

func repels(owner, other *snapshot.Pod, snap *snapshot.Snapshot) bool {
	return slices.ContainsFunc(constraintsOf(owner).AntiAffinity, func(t snapshot.PodTerm) bool { return snap.Selects(t, owner.Namespace, other) })
}
