package problem

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Exclusion keeps the pods of Left out of any domain with a pod of Right,
// and the reverse. A shape on both sides is alone in its domain. Anti-affinity,
// host ports and exclusive volumes are all exclusions; none depends on the order
// of placement.
type Exclusion struct {
	Partition
	Left, Right ShapeSet

	reason      Reason
	left, right *counter
}

func (e *Exclusion) allows(shape int, slot ledger.Slot) bool {
	return (!e.Left[shape] || e.right.at(slot) == 0) && (!e.Right[shape] || e.left.at(slot) == 0)
}

func (p *Problem) exclude(reason Reason, partition Partition, left, right ShapeSet) {
	if right.empty() {
		return
	}
	e := &Exclusion{Partition: partition, Left: left, Right: right, reason: reason}
	e.left, e.right = p.counting(newCounter(partition), left), p.counting(newCounter(partition), right)
	p.Exclusions = append(p.Exclusions, e)
	for shape := range p.Shapes {
		switch s := &p.Shapes[shape]; {
		case !left[shape] && !right[shape]:
		case partition.PerNode:
			s.nodeRules = append(s.nodeRules, e)
		default:
			allows := func(slot ledger.Slot) bool { return e.allows(shape, slot) }
			s.couplings = append(s.couplings, coupling{reason, []Partition{partition}, allows})
		}
	}
}

// bar keeps the shapes out of the domains where others counts a pod.
func (p *Problem) bar(reason Reason, shapes ShapeSet, others *counter) {
	if others.total > 0 {
		p.each(shapes, func(_ int, s *Shape) {
			s.require(reason, func(slot ledger.Slot) bool { return others.at(slot) == 0 })
		})
	}
}

func (p *Problem) compileExclusions() {
	p.compileAntiAffinity()
	p.compileForeignAntiAffinity()
	p.compileHostPorts()
	p.compileVolumes()
}

func (p *Problem) compileAntiAffinity() {
	for _, o := range distinct(p, func(s *Shape) []snapshot.PodTerm { return s.Pod.Constraints.AntiAffinity }) {
		reason, domains := Reason{RuleAntiAffinity, o.rule.TopologyKey}, ByKey(p.Table, o.rule.TopologyKey)
		selects := p.selecting(p.Source.Namespace, o.rule)
		p.bar(reason, o.owners, p.selected(domains, o.pod, ledger.AntiAffinity, o.index))
		if len(p.nominees) > 0 { // one is seen from its own node alone, provided that is in a domain
			p.bar(reason, o.owners, p.nominated(ByNode().only(domains.has), selects))
		}
		p.exclude(reason, domains, o.owners, p.shapesMatching(selects))
	}
}

// compileForeignAntiAffinity honours the terms of bound and nominated pods.
func (p *Problem) compileForeignAntiAffinity() {
	for i := range p.Shapes {
		s := &p.Shapes[i]
		for _, t := range s.selectedBy {
			if t.Kind == ledger.AntiAffinity && t.Holders.Total() > 0 {
				column := p.Table.Column(t.Key)
				s.require(Reason{RuleAntiAffinity, t.Key}, func(slot ledger.Slot) bool { return t.Holders.In(column.Of(slot)) == 0 })
			}
		}
	}
	if len(p.nominees) == 0 {
		return
	}
	for i := range p.Shapes {
		s, barred := &p.Shapes[i], map[ledger.Slot]bool{}
		for _, n := range p.nominees {
			for _, term := range constraintsOf(n.Pod).AntiAffinity {
				if p.snap.Selects(term, n.Pod.Namespace, s.Pod) && ByKey(p.Table, term.TopologyKey).Of(n.Slot) != NoPart {
					barred[n.Slot] = true
				}
			}
		}
		if len(barred) > 0 {
			s.require(Reason{Rule: RuleAntiAffinity}, func(slot ledger.Slot) bool { return !barred[slot] })
		}
	}
}

func (p *Problem) compileHostPorts() {
	for _, o := range distinct(p, func(s *Shape) []snapshot.HostPort { return s.Pod.Constraints.HostPorts }) {
		reason := Reason{RuleHostPort, strconv.Itoa(int(o.rule.Port))}
		clashes := func(pod *snapshot.Pod) bool { return slices.ContainsFunc(constraintsOf(pod).HostPorts, o.rule.Clashes) }
		p.bar(reason, o.owners, p.nominated(ByNode(), clashes))
		if tag := (ledger.Tag{Kind: ledger.HostPort, Text: reason.Subject}); p.store.AnyTagged(tag, clashes) {
			free := func(slot ledger.Slot) bool {
				for pod := range p.store.TaggedOn(tag, slot) {
					if clashes(pod) {
						return false
					}
				}
				return true
			}
			p.each(o.owners, func(_ int, s *Shape) { s.require(reason, free) })
		}
		p.exclude(reason, ByNode(), o.owners, p.shapesMatching(clashes))
	}
}

func (p *Problem) compileVolumes() {
	for _, o := range distinct(p, func(s *Shape) []string { return s.volumes }) {
		reason := Reason{RuleVolume, o.rule}
		if p.mounted(p.store, o.rule) {
			p.each(o.owners, func(_ int, s *Shape) { s.require(reason, func(ledger.Slot) bool { return false }) })
		}
		p.bar(reason, o.owners, p.nominated(ByNode(), func(pod *snapshot.Pod) bool { return p.mounts(pod, o.rule) }))
		p.exclude(reason, allAsOne(), o.owners, o.owners)
	}
}
