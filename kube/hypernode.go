package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/snapshot"
)

// A hyperNode is a domain of Volcano's network tree. The model knows domains by
// node labels, so each tier becomes a label whose values are its HyperNodes.
type hyperNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Tier     int               `json:"tier"`
		TierName string            `json:"tierName"`
		Members  []hyperNodeMember `json:"members"`
	} `json:"spec"`
}

type hyperNodeMember struct {
	Type     string `json:"type"`
	Selector struct {
		ExactMatch *struct {
			Name string `json:"name"`
		} `json:"exactMatch"`
		RegexMatch *struct {
			Pattern string `json:"pattern"`
		} `json:"regexMatch"`
		LabelMatch *metav1.LabelSelector `json:"labelMatch"`
	} `json:"selector"`
}

// volcanoNetwork asks for one HyperNode of at most a given tier.
type volcanoNetwork struct {
	Mode               string `json:"mode"`
	HighestTierAllowed *int   `json:"highestTierAllowed"`
	HighestTierName    string `json:"highestTierName"`
}

type tier struct {
	number int
	name   string
}

func (t tier) label() string { return "topology.volcano.sh/tier-" + strconv.Itoa(t.number) }

// labelTiers gives each node, for every tier, the name of the highest HyperNode
// above it of that tier or a lower one, and lists the tiers from the lowest.
func (l *loader) labelTiers() error {
	asHyperNode := func(o *object) *hyperNode { h, _ := o.value.(*hyperNode); return h }
	slices.SortStableFunc(l.hyperNodes, func(a, b *object) int { return cmp.Compare(asHyperNode(a).Spec.Tier, asHyperNode(b).Spec.Tier) })
	below := map[string][]int{} // indexes of nodes, by HyperNode
	for _, o := range l.hyperNodes {
		h, f := asHyperNode(o), findings{source: o}
		current := tier{h.Spec.Tier, h.Spec.TierName}
		if n := len(l.tiers); n == 0 || l.tiers[n-1].number != current.number {
			f.require(n < snapshot.MaxGroupDepth, "spec.tier", "is one tier too many")
			l.addTier(current)
		}
		var nodes []int
		for i, member := range h.Spec.Members {
			nodes = append(nodes, l.nodesOf(&f, item("spec.members", i), member, below)...)
		}
		if f.err != nil {
			return f.err
		}
		slices.Sort(nodes)
		below[h.Name] = slices.Compact(nodes)
		for _, i := range below[h.Name] {
			if l.nodes[i].Labels == nil {
				l.nodes[i].Labels = map[string]string{}
			}
			l.nodes[i].Labels[current.label()] = h.Name
		}
	}
	return nil
}

// addTier starts a tier off as a copy of the one below.
func (l *loader) addTier(t tier) {
	if n := len(l.tiers); n > 0 {
		for _, node := range l.nodes {
			if name, in := node.Labels[l.tiers[n-1].label()]; in {
				node.Labels[t.label()] = name
			}
		}
	}
	l.tiers = append(l.tiers, t)
}

func (l *loader) nodesOf(f *findings, field string, member hyperNodeMember, below map[string][]int) (nodes []int) {
	var matches func(*snapshot.Node) bool
	switch s := member.Selector; {
	case member.Type == "HyperNode" && s.ExactMatch != nil:
		return below[s.ExactMatch.Name]
	case member.Type != "Node":
		f.failf(field, "must be of type Node, or of type HyperNode with exactMatch")
		return nil
	case s.ExactMatch != nil:
		i, found := l.nodeIndex(s.ExactMatch.Name)
		if !found {
			return nil
		}
		return []int{i}
	case s.RegexMatch != nil:
		pattern, err := regexp.Compile(s.RegexMatch.Pattern)
		if err != nil {
			f.failf(field+".selector.regexMatch.pattern", "%v", err)
			return nil
		}
		matches = func(node *snapshot.Node) bool { return pattern.MatchString(node.Name) }
	default:
		f.require(s.LabelMatch != nil, field+".selector", "must have exactMatch, regexMatch or labelMatch")
		matches = snapshot.NodeTerm{Labels: f.labelSelector(field+".selector.labelMatch", s.LabelMatch)}.Matches
	}
	for i := range l.nodes {
		if matches(&l.nodes[i]) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// nodeIndex relies on the objects having been sorted by name.
func (l *loader) nodeIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(l.nodes, name, func(node snapshot.Node, name string) int { return cmp.Compare(node.Name, name) })
}

func (f *findings) checkNetwork(field string, network *volcanoNetwork) {
	if network != nil {
		f.require(slices.Contains([]string{"", "hard", "soft"}, network.Mode), field+".mode", "must be hard or soft")
		f.require(network.HighestTierAllowed == nil || network.HighestTierName == "", field, "has both highestTierAllowed and highestTierName")
	}
}

// networkTopology prefers the lowest tier, and in hard mode requires the highest
// that is allowed. Without HyperNodes of such a tier it is unsupported.
func (l *loader) networkTopology(d *declaration, network *volcanoNetwork) (topology snapshot.Topology) {
	if network == nil {
		return topology
	}
	for _, t := range l.tiers {
		topology.Levels = slices.Insert(topology.Levels, 0, t.label())
		byNumber := network.HighestTierAllowed != nil && t.number <= *network.HighestTierAllowed
		if network.Mode != "soft" && (byNumber || t.name != "" && t.name == network.HighestTierName) {
			topology.Required = t.label()
		}
	}
	if len(l.tiers) == 0 || network.Mode != "soft" && topology.Required == "" {
		d.unsupported = append(d.unsupported, networkTopology)
		return snapshot.Topology{}
	}
	if lowest := l.tiers[0].label(); lowest != topology.Required {
		topology.Preferred = lowest
	}
	return topology
}
