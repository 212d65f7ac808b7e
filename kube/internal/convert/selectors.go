package convert

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// matchNothing returns a selector that no labels pass. The model's empty
// selector passes all, unlike several of Kubernetes'.
func matchNothing() snapshot.Selector {
	return snapshot.Selector{{Key: corev1.LabelHostname, Operator: snapshot.In}}
}

// LabelSelector converts a selector. A nil one matches nothing.
func LabelSelector(f *object.Findings, field string, selector *metav1.LabelSelector) snapshot.Selector {
	if selector == nil {
		return matchNothing()
	}
	converted := snapshot.MatchLabels(selector.MatchLabels)
	for i, e := range selector.MatchExpressions {
		at, operator := object.Item(field+".matchExpressions", i), snapshot.Operator(e.Operator)
		switch e.Operator {
		case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
			f.Require(len(e.Values) > 0, at+".values", "is empty")
		case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
			f.Require(len(e.Values) == 0, at+".values", "must be empty with this operator")
		default:
			f.Failf(at+".operator", "%q is not In, NotIn, Exists or DoesNotExist", e.Operator)
		}
		converted = append(converted, snapshot.Requirement{Key: e.Key, Operator: operator, Values: e.Values})
	}
	return converted
}

// withOwnLabels adds a requirement for each of the keys that the pod has, as
// matchLabelKeys and mismatchLabelKeys ask. In a stored pod the API server has
// done so already, with the value that the label had then.
func (c *podConverter) withOwnLabels(selector snapshot.Selector, operator snapshot.Operator, keys []string) snapshot.Selector {
	for _, key := range keys {
		merged := c.pod.UID != "" && slices.ContainsFunc(selector, func(r snapshot.Requirement) bool {
			return r.Key == key && r.Operator == operator
		})
		if value, has := c.pod.Labels[key]; has && !merged {
			selector = append(selector, snapshot.Requirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
	return selector
}

func nodeTerms(f *object.Findings, field string, terms []corev1.NodeSelectorTerm) snapshot.NodeTerms {
	if len(terms) == 0 {
		return snapshot.NodeTerms{{Labels: matchNothing()}}
	}
	converted := make(snapshot.NodeTerms, len(terms))
	for i, term := range terms {
		converted[i] = nodeTerm(f, object.Item(field+".nodeSelectorTerms", i), term)
	}
	return converted
}

// nodeTerm follows kube-scheduler: an empty or malformed term matches no node.
func nodeTerm(f *object.Findings, field string, term corev1.NodeSelectorTerm) snapshot.NodeTerm {
	_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	if err != nil {
		f.Warnf(field, "matches no node: %v", err)
	}
	byOtherField := slices.ContainsFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key != metav1.ObjectNameField
	})
	if byOtherField {
		f.Warnf(field, "matches no node: the only key of matchFields is %s", metav1.ObjectNameField)
	}
	if err != nil || byOtherField || len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		return snapshot.NodeTerm{Labels: matchNothing()}
	}
	return snapshot.NodeTerm{Labels: nodeRequirements(term.MatchExpressions), Name: nodeRequirements(term.MatchFields)}
}

func nodeRequirements(requirements []corev1.NodeSelectorRequirement) snapshot.Selector {
	var selector snapshot.Selector
	for _, r := range requirements {
		selector = append(selector, snapshot.Requirement{Key: r.Key, Operator: snapshot.Operator(r.Operator), Values: r.Values})
	}
	return selector
}
