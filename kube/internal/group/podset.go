package group

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// withLevels adds the levels of the Topology that has every label which t names.
// Kueue would choose it through a queue's flavors; here it is the first by name.
func (as *Assembler) withLevels(t snapshot.Topology) snapshot.Topology {
	as.Reads.Note(object.Ref{Kind: "Topology"})
	labels := []string{t.Required, t.Preferred}
	for _, segment := range t.Segments {
		labels = append(labels, segment.Key)
	}
	labels = slices.DeleteFunc(labels, func(label string) bool { return label == "" })
	for _, levels := range as.Hierarchies {
		switch {
		case len(labels) == 0 || slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(levels, label) }):
		case t.Levels == nil:
			t.Levels = levels
		case !slices.Equal(t.Levels, levels):
			as.Warnings = append(as.Warnings, fmt.Errorf("several Topologies have the level %q: using the first by name, with levels %q", labels[0], t.Levels))
		}
	}
	return t
}

// addLevels is withLevels for p and all the parts below it that have none.
func (as *Assembler) addLevels(p *Part) {
	if p.Topology.Levels == nil {
		p.Topology = as.withLevels(p.Topology)
	}
	for _, child := range p.Parts {
		as.addLevels(child)
	}
}

// sharesAcrossParts reports whether pods of two parts of p are named to share a domain.
func sharesAcrossParts(p *Part) bool {
	partOf := map[string]*Part{}
	for _, child := range p.Parts {
		for _, m := range child.Members {
			name := m.request.SharedWith
			if name != "" && cmp.Or(partOf[name], child) != child {
				return true
			}
			partOf[name] = child
		}
	}
	return false
}

// sparedLevels returns those whose whole domains a lone pod leaves to gangs: the levels of the
// first Topology by name.
func (as *Assembler) sparedLevels() []string {
	as.Reads.Note(object.Ref{Kind: "Topology"})
	if len(as.Hierarchies) == 0 {
		return nil
	}
	return as.Hierarchies[0]
}

// divideIntoPodSets applies the topology annotations of the pods below p. Each
// pod set gets a domain of its own, unless it is named to share one.
func (as *Assembler) divideIntoPodSets(d *Declaration, p *Part) {
	if sharesAcrossParts(p) {
		d.Unsupported = append(d.Unsupported, elasticPodSets)
	}
	for _, child := range p.Parts {
		as.divideIntoPodSets(d, child)
	}
	if len(p.Members) < p.MinCount || !slices.ContainsFunc(p.Members, func(m *Member) bool { return !m.request.IsZero() }) {
		return
	}
	keys, sets := Partition(p.Members, func(m *Member) string { return podSetOf(d, m) })
	switch {
	case len(keys) == 1 && p.Topology.Required == "" && p.Topology.Preferred == "":
		p.Topology = as.withLevels(p.Members[0].request.Topology)
	case len(keys) == 1: // the group's own topology stays, around that of its pods
		p.Add("0", p.MinCount, p.Members).Topology = as.withLevels(p.Members[0].request.Topology)
		p.RequireAllParts()
	case p.MinCount == 0 || p.MinCount == len(p.Members):
		basic := p.MinCount == 0
		for i, key := range keys {
			set := p.Add(strconv.Itoa(i), len(sets[key]), sets[key])
			set.Topology = as.withLevels(sets[key][0].request.Topology)
			if basic {
				set.MinCount = 0
			}
		}
		p.RequireAllParts()
		if basic {
			p.MinCount = 0
		}
	default: // a quorum of pods that cuts across parts
		d.Unsupported = append(d.Unsupported, elasticPodSets)
	}
}

// podSetOf returns a key that is equal for the pods that share a domain.
func podSetOf(d *Declaration, m *Member) string {
	if m.request.IsZero() {
		return ""
	}
	role := ""
	if m.request.SharedWith == "" {
		role = m.Role()
		// Without a role, Kueue tells the sets of a plain group by their shape.
		if role == "" && d.Key.API == kueueAPI {
			role = shapeOf(m)
		}
	}
	return fmt.Sprintf("%q %v", role, m.request)
}

func shapeOf(m *Member) string {
	c := cmp.Or(m.Constraints, &snapshot.Constraints{})
	return fmt.Sprint(m.Requests, c.NodeSelector, c.NodeAffinity, c.Tolerations)
}
