package convert

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
)

// MaxUserPriority is the highest that an API server allows outside its own classes.
const MaxUserPriority = 1_000_000_000

// A priorityClass is what admission copies to a pod or a group.
type priorityClass struct {
	value  int32
	policy corev1.PreemptionPolicy
}

// AddPriorityClass takes the lowest of several defaults, as admission does.
func (c *Catalog) AddPriorityClass(f *object.Findings, class *schedulingv1.PriorityClass) {
	converted := priorityClass{class.Value, ptr.Deref(class.PreemptionPolicy, "")}
	CheckPreemptionPolicy(f, "preemptionPolicy", converted.policy)
	c.priorities[class.Name] = converted
	if lowest, found := c.priorities[""]; class.GlobalDefault && (!found || class.Value < lowest.value) {
		c.priorities[""] = converted
	}
}

func (c *Catalog) priorityClass(name string) (priorityClass, bool) {
	c.Reads.Note(object.Ref{Kind: "PriorityClass", Name: name})
	class, found := c.priorities[name]
	return class, found
}

// Priority resolves a class, unless admission has already stored its value. It
// returns a gate if the class is not known.
func (c *Catalog) Priority(stored *int32, class string) (priority int32, gates []string) {
	if stored != nil {
		return *stored, nil
	}
	resolved, found := c.priorityClass(class)
	if !found && class != "" {
		return 0, []string{Missing("PriorityClass", class)}
	}
	return resolved.value, nil
}

// NeverPreempts resolves the policy of a pod or a group: its own, or else that of
// the class which gave it its priority.
func (c *Catalog) NeverPreempts(own corev1.PreemptionPolicy, stored *int32, class string) bool {
	if stored == nil || class != "" {
		resolved, _ := c.priorityClass(class)
		own = cmp.Or(own, resolved.policy)
	}
	return own == corev1.PreemptNever
}

// CheckPreemptionPolicy accepts the API's two policies, and none.
func CheckPreemptionPolicy(f *object.Findings, field string, policy corev1.PreemptionPolicy) {
	f.Require(policy == "" || policy == corev1.PreemptNever || policy == corev1.PreemptLowerPriority, field, "must be Never or PreemptLowerPriority")
}
