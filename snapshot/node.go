package snapshot

import "strconv"

// Resources holds an amount of each resource, by its Kubernetes name. CPU is in
// millicores and everything else in whole units. A missing resource is zero.
type Resources map[string]int64

// The resources that every cluster has.
const (
	CPU    = "cpu"    // millicores
	Memory = "memory" // bytes
	// Pods is the number of pods that a node may run. Every pod takes one
	// without asking, so a node that lists none takes no pod.
	Pods = "pods"
)

// A Node is a machine that pods can be bound to.
type Node struct {
	Name   string
	UID    string // optional; tells a node from a later one of the same name
	Labels map[string]string

	// Allocatable is what the node offers to pods in all, not what is left.
	Allocatable Resources

	Taints []Taint
	// Unschedulable keeps off the pods that do not tolerate UnschedulableTaint.
	Unschedulable bool
	// Features are the kubelet features that the node declares.
	Features []string
}

// UnschedulableTaint is the key of the NoSchedule taint that an unschedulable
// node is taken to have.
const UnschedulableTaint = "node.kubernetes.io/unschedulable"

// An Effect says what a taint does to pods that do not tolerate it.
type Effect string

// The effects of a taint. NoSchedule and NoExecute keep a pod off the node;
// PreferNoSchedule only ranks the node lower.
const (
	NoSchedule       Effect = "NoSchedule"
	NoExecute        Effect = "NoExecute"
	PreferNoSchedule Effect = "PreferNoSchedule"
)

// A Taint repels the pods that do not tolerate it.
type Taint struct {
	Key, Value string
	Effect     Effect
}

// A Toleration lets a pod ignore the taints that it matches.
type Toleration struct {
	Key string // empty matches every key
	// Operator compares the taint's value with Value. It is Exists,
	// GreaterThan, LessThan or, for equality, empty.
	Operator Operator
	Value    string
	Effect   Effect // empty matches every effect
}

func (t Toleration) matches(taint Taint) bool {
	if t.Effect != "" && t.Effect != taint.Effect || t.Key != "" && t.Key != taint.Key {
		return false
	}
	switch t.Operator {
	case Exists:
		return true
	case GreaterThan, LessThan:
		return t.Operator.compares(taint.Value, t.Value)
	default:
		return t.Value == taint.Value
	}
}

// compares reports whether value is above or below bound, as op asks. What is
// not an integer is neither.
func (op Operator) compares(value, bound string) bool {
	v, errValue := strconv.ParseInt(value, 10, 64)
	b, errBound := strconv.ParseInt(bound, 10, 64)
	if errValue != nil || errBound != nil {
		return false
	}
	return op == GreaterThan && v > b || op == LessThan && v < b
}

// A Limit caps a quantity summed over the pods of a domain, such as the watts
// drawn in one rack. Like a node's room it is tested only for a pod that adds
// to the sum, so a domain may be over its limit and still take other pods.
type Limit struct {
	// Keys are the node labels whose values together name a domain. A node
	// that lacks one is in no domain and is not limited.
	Keys []string
	// Values, one for each key, confine the limit to a single domain. Without
	// them it holds for each domain.
	Values []string
	// Resource is summed over the Requests and Draws of the domain's pods.
	Resource string
	Max      int64
}
