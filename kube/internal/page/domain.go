package page

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/kube/internal/natural"
)

// levelWords are those by which a node label is taken to name a domain, widest first.
var levelWords = []string{"region", "zone", "block", "topology", "clique", "rack"}

// widthOf returns the place of a label in levelWords, and whether it has one of them. A label
// that has none, or only "topology", is taken to lie between a block and a rack.
func widthOf(label string) (place int, usual bool) {
	words := strings.FieldsFunc(strings.ToLower(label), func(r rune) bool { return !unicode.IsLetter(r) })
	for _, word := range slices.Backward(words) {
		if place = slices.Index(levelWords, word); place >= 0 {
			return place, true
		}
	}
	return slices.Index(levelWords, "topology"), false
}

// chooseLevels returns the labels by which nodes are drawn, widest first: those that are known to
// name domains, and each usual one that divides the cluster further, short of single nodes.
func chooseLevels(nodes []*node, known []string) (levels []string) {
	values := map[string]map[string]bool{} // nil for a label that is no level
	labelled := map[string]int{}
	for _, n := range nodes {
		for label, value := range n.Labels {
			if labelled[label]++; labelled[label] == 1 {
				if _, usual := widthOf(label); usual || slices.Contains(known, label) {
					values[label] = map[string]bool{}
				}
			}
			if values[label] != nil {
				values[label][value] = true
			}
		}
	}
	candidates := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		widthA, _ := widthOf(a)
		widthB, _ := widthOf(b)
		return cmp.Or(cmp.Compare(widthA, widthB), cmp.Compare(len(values[a]), len(values[b])), strings.Compare(a, b))
	})
	domains := 1
	for _, label := range candidates {
		deeper := append(slices.Clip(levels), label)
		count := countDomains(nodes, deeper)
		if slices.Contains(known, label) || count > domains && len(values[label]) < labelled[label] {
			levels, domains = deeper, count
		}
	}
	return levels
}

func countDomains(nodes []*node, levels []string) int {
	paths := map[string]bool{}
	for _, n := range nodes {
		paths[strings.Join(n.pathIn(levels), "\x00")] = true
	}
	return len(paths)
}

func (n *node) pathIn(levels []string) []string {
	path := make([]string, len(levels))
	for i, label := range levels {
		path[i] = n.Labels[label]
	}
	return path
}

// sortByDomain gives the nodes their paths, and puts those that lack a level after those that have it.
func sortByDomain(nodes []*node, levels []string) {
	for _, n := range nodes {
		n.path = n.pathIn(levels)
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		return cmp.Or(slices.CompareFunc(a.path, b.path, func(a, b string) int {
			if a == "" || b == "" {
				return strings.Compare(b, a)
			}
			return natural.Compare(a, b)
		}), natural.Compare(a.Name, b.Name))
	})
}

// A domain is the nodes that have one path.
type domain struct {
	path          []string
	Before, After []*side
	Changes       bool
}

// Path names the domain by all its levels.
func (d domain) Path() string { return describe(d.path) }

// Name is its value of the narrowest level.
func (d domain) Name() string { return describe(d.path[max(len(d.path)-1, 0):]) }

// Rows cuts d into rows of boxes, so that the two sides of a node are level.
func (d domain) Rows() (rows []domain) {
	for i := 0; i < len(d.Before); i += boxesInRow {
		end := min(i+boxesInRow, len(d.Before))
		rows = append(rows, domain{path: d.path, Before: d.Before[i:end], After: d.After[i:end]})
	}
	return rows
}

func describe(path []string) string {
	if len(path) == 0 {
		return "all nodes"
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(path), func(value string) bool { return value == "" }), " / "), "no label")
}

// domainsOf takes nodes that are sorted by domain.
func domainsOf(nodes []*node) (domains []domain) {
	for i, n := range nodes {
		if i == 0 || !slices.Equal(n.path, nodes[i-1].path) {
			domains = append(domains, domain{path: n.path})
		}
		d := &domains[len(domains)-1]
		d.Before, d.After, d.Changes = append(d.Before, &n.Before), append(d.After, &n.After), d.Changes || n.Changes()
	}
	return domains
}

// A region is one row of the map: the domains that differ only in the narrowest level.
type region struct {
	Path    string
	Domains []domain
}

func regionsOf(domains []domain) (regions []region) {
	above := func(d domain) []string { return d.path[:max(len(d.path)-1, 0)] }
	for i, d := range domains {
		if i == 0 || !slices.Equal(above(d), above(domains[i-1])) {
			regions = append(regions, region{Path: describe(above(d))})
		}
		r := &regions[len(regions)-1]
		r.Domains = append(r.Domains, d)
	}
	return regions
}
