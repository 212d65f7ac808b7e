package kinds

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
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

// A network is the tree of all HyperNodes.
type network struct {
	hyperNodes []*object.Object
	tiers      []tier // from the lowest
}

func addHyperNode(l *Loader, f *object.Findings, _ *hyperNode) {
	l.network.hyperNodes = append(l.network.hyperNodes, f.Source)
}

// labelTiers gives each node, for every tier, the name of the highest HyperNode
// above it of that tier or a lower one, and lists the tiers.
func (w *network) labelTiers(all []snapshot.Node) error {
	asHyperNode := func(o *object.Object) *hyperNode { h, _ := o.Value.(*hyperNode); return h }
	slices.SortStableFunc(w.hyperNodes, func(a, b *object.Object) int { return cmp.Compare(asHyperNode(a).Spec.Tier, asHyperNode(b).Spec.Tier) })
	below := map[string][]int{} // indexes of nodes, by HyperNode
	for _, o := range w.hyperNodes {
		h, f := asHyperNode(o), object.Findings{Source: o}
		current := tier{h.Spec.Tier, h.Spec.TierName}
		if n := len(w.tiers); n == 0 || w.tiers[n-1].number != current.number {
			f.Require(n < snapshot.MaxGroupDepth, "spec.tier", "is one tier too many")
			w.addTier(all, current)
		}
		var nodes []int
		for i, member := range h.Spec.Members {
			nodes = append(nodes, nodesOf(&f, all, object.Item("spec.members", i), member, below)...)
		}
		if f.Err != nil {
			return f.Err
		}
		slices.Sort(nodes)
		below[h.Name] = slices.Compact(nodes)
		for _, i := range below[h.Name] {
			if all[i].Labels == nil {
				all[i].Labels = map[string]string{}
			}
			all[i].Labels[current.label()] = h.Name
		}
	}
	return nil
}

// addTier starts a tier off as a copy of the one below.
func (w *network) addTier(all []snapshot.Node, t tier) {
	if n := len(w.tiers); n > 0 {
		for _, node := range all {
			if name, in := node.Labels[w.tiers[n-1].label()]; in {
				node.Labels[t.label()] = name
			}
		}
	}
	w.tiers = append(w.tiers, t)
}

func nodesOf(f *object.Findings, all []snapshot.Node, field string, member hyperNodeMember, below map[string][]int) (nodes []int) {
	var matches func(*snapshot.Node) bool
	switch s := member.Selector; {
	case member.Type == "HyperNode" && s.ExactMatch != nil:
		return below[s.ExactMatch.Name]
	case member.Type != "Node":
		f.Failf(field, "must be of type Node, or of type HyperNode with exactMatch")
		return nil
	case s.ExactMatch != nil:
		i, found := nodeIndex(all, s.ExactMatch.Name)
		if !found {
			return nil
		}
		return []int{i}
	case s.RegexMatch != nil:
		pattern, err := regexp.Compile(s.RegexMatch.Pattern)
		if err != nil {
			f.Failf(field+".selector.regexMatch.pattern", "%v", err)
			return nil
		}
		matches = func(node *snapshot.Node) bool { return pattern.MatchString(node.Name) }
	default:
		f.Require(s.LabelMatch != nil, field+".selector", "must have exactMatch, regexMatch or labelMatch")
		matches = snapshot.NodeTerm{Labels: convert.LabelSelector(f, field+".selector.labelMatch", s.LabelMatch)}.Matches
	}
	for i := range all {
		if matches(&all[i]) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

func checkNetwork(f *object.Findings, field string, asked *volcanoNetwork) {
	if asked != nil {
		f.Require(slices.Contains([]string{"", "hard", "soft"}, asked.Mode), field+".mode", "must be hard or soft")
		f.Require(asked.HighestTierAllowed == nil || asked.HighestTierName == "", field, "has both highestTierAllowed and highestTierName")
	}
}

// topology prefers the lowest tier, and in hard mode requires the highest
// that is allowed. Without HyperNodes of such a tier it is unsupported.
func (w *network) topology(d *group.Declaration, asked *volcanoNetwork) (topology snapshot.Topology) {
	if asked == nil {
		return topology
	}
	for _, t := range w.tiers {
		topology.Levels = slices.Insert(topology.Levels, 0, t.label())
		byNumber := asked.HighestTierAllowed != nil && t.number <= *asked.HighestTierAllowed
		if asked.Mode != "soft" && (byNumber || t.name != "" && t.name == asked.HighestTierName) {
			topology.Required = t.label()
		}
	}
	if len(w.tiers) == 0 || asked.Mode != "soft" && topology.Required == "" {
		d.Unsupported = append(d.Unsupported, networkTopology)
		return snapshot.Topology{}
	}
	if lowest := w.tiers[0].label(); lowest != topology.Required {
		topology.Preferred = lowest
	}
	return topology
}
