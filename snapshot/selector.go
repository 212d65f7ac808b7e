package snapshot

import (
	"maps"
	"slices"
)

// An Operator relates a label to a list of values.
type Operator string

// The operators of a Requirement. NotIn and DoesNotExist hold for a missing
// label; GreaterThan and LessThan take one value and hold only for integers.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
	GreaterThan  Operator = "Gt"
	LessThan     Operator = "Lt"
)

// A Requirement is a test of one label. In with no values matches nothing.
type Requirement struct {
	Key      string
	Operator Operator
	Values   []string
}

func (r Requirement) matches(value string, present bool) bool {
	switch r.Operator {
	case In:
		return present && slices.Contains(r.Values, value)
	case NotIn:
		return !present || !slices.Contains(r.Values, value)
	case Exists:
		return present
	case DoesNotExist:
		return !present
	default:
		return present && len(r.Values) == 1 && r.Operator.compares(value, r.Values[0])
	}
}

// A Selector matches the labels that meet all of its requirements. The empty
// Selector matches everything.
type Selector []Requirement

// MatchLabels returns the selector that asks for each of the given labels.
func MatchLabels(labels map[string]string) Selector {
	var s Selector
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		s = append(s, Requirement{Key: key, Operator: In, Values: []string{labels[key]}})
	}
	return s
}

// Matches reports whether labels meet every requirement of s.
func (s Selector) Matches(labels map[string]string) bool {
	for _, r := range s {
		value, present := labels[r.Key]
		if !r.matches(value, present) {
			return false
		}
	}
	return true
}

// A NodeTerm matches the nodes that pass both of its selectors.
type NodeTerm struct {
	Labels Selector
	// Name tests the node's name. The keys of its requirements are not read.
	Name Selector
}

// Matches reports whether the node passes t.
func (t NodeTerm) Matches(node *Node) bool {
	if node == nil {
		return false
	}
	for _, r := range t.Name {
		if !r.matches(node.Name, true) {
			return false
		}
	}
	return t.Labels.Matches(node.Labels)
}

// NodeTerms match the nodes that pass at least one term. An empty list matches
// every node.
type NodeTerms []NodeTerm

// Matches reports whether ts is empty or the node passes one of its terms.
func (ts NodeTerms) Matches(node *Node) bool {
	return len(ts) == 0 || slices.ContainsFunc(ts, func(t NodeTerm) bool { return t.Matches(node) })
}

// A PodTerm names the pods that another pod wants, or refuses, to share a
// domain with.
type PodTerm struct {
	Selector Selector
	// TopologyKey is the node label whose values are the domains.
	TopologyKey string

	// The term looks at the pods of the listed namespaces and of those whose
	// labels match NamespaceSelector. With none of the three fields set, it
	// looks at the namespace of the pod that has the term.
	Namespaces        []string
	NamespaceSelector Selector
	AllNamespaces     bool
}
