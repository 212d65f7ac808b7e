package queues

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// limitsPrefix begins the name under which a pod draws its limit of a resource.
const limitsPrefix = "limits."

// A resourceQuota is a cap of the model.
type resourceQuota struct {
	name, objectName string
	hard             snapshot.Resources
	scopes           []corev1.ScopedResourceSelectorRequirement
}

// AddResourceQuota adds one, unless it caps nothing that pods take.
func (s *Set) AddResourceQuota(f *object.Findings, source *corev1.ResourceQuota) {
	q := &resourceQuota{name: "resourcequota/" + source.Namespace + "/" + source.Name, objectName: source.Name, hard: snapshot.Resources{}}
	var others []string
	for _, key := range slices.Sorted(maps.Keys(source.Spec.Hard)) {
		prefix, resource := capped(string(key))
		if resource == "" {
			others = append(others, string(key))
			continue
		}
		amount := amounts(f, "spec.hard", corev1.ResourceList{corev1.ResourceName(resource): source.Spec.Hard[key]})[resource]
		if other, twice := q.hard[prefix+resource]; !twice || amount < other {
			q.hard[prefix+resource] = amount
		}
	}
	notExpressed(f, len(others) > 0, "spec.hard", "nothing is held to "+strings.Join(others, ", "))
	for _, scope := range source.Spec.Scopes {
		q.scopes = append(q.scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := source.Spec.ScopeSelector; selector != nil {
		q.scopes = append(q.scopes, selector.MatchExpressions...)
	}
	for _, scope := range q.scopes {
		_, known := inScope(scope, &corev1.Pod{})
		notExpressed(f, !known, "spec.scopes", fmt.Sprintf("no pod is in the scope %s %s", scope.ScopeName, scope.Operator))
	}
	if len(q.hard) > 0 {
		s.caps[source.Namespace] = append(s.caps[source.Namespace], q)
	}
}

// capped returns the resource of pods that a key of spec.hard caps, or "", and limitsPrefix if it caps their limits.
func capped(key string) (prefix, resource string) {
	native := func(name string) bool {
		return name == snapshot.CPU || name == snapshot.Memory || name == string(corev1.ResourceEphemeralStorage)
	}
	if name, ok := strings.CutPrefix(key, limitsPrefix); ok && native(name) {
		return limitsPrefix, name
	}
	switch name, requested := strings.CutPrefix(key, corev1.DefaultResourceRequestsPrefix); {
	case key == snapshot.Pods || key == "count/pods":
		return "", snapshot.Pods
	case native(name) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || requested && strings.Contains(name, "/"):
		return "", name
	}
	return "", ""
}

func (q *resourceQuota) queue(taken snapshot.Resources) snapshot.Queue {
	listed := snapshot.FlavorQuota{Resources: map[string]snapshot.Quota{}}
	for resource, amount := range q.hard {
		listed.Resources[resource] = snapshot.Quota{Nominal: amount - taken[resource]}
	}
	return snapshot.Queue{Name: q.name, Flavors: []snapshot.FlavorQuota{listed}}
}

// Caps returns those that count a pod which has its defaults, and adds to its draws the limits that they count.
// The gate, if not empty, says why one of them would refuse the pod whatever its use.
func (s *Set) Caps(f *object.Findings, pod *corev1.Pod, converted *snapshot.Pod) (caps []string, gate string) {
	for _, q := range s.caps[pod.Namespace] {
		if slices.ContainsFunc(q.scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { in, _ := inScope(scope, pod); return !in }) {
			continue
		}
		caps = append(caps, q.name)
		for _, key := range slices.Sorted(maps.Keys(q.hard)) {
			resource, ofLimits := strings.CutPrefix(key, limitsPrefix)
			if ofLimits {
				limits := convert.Amounts(f, "spec.containers[*].resources.limits", resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}))
				converted.Draws = cloned(converted.Draws)
				converted.Draws[key] = limits[resource]
			}
			if container := omits(pod, corev1.ResourceName(resource), ofLimits); container != "" && gate == "" {
				gate = fmt.Sprintf("its container %q to state %s, which the ResourceQuota %q caps", container, key, q.objectName)
			}
		}
	}
	return caps, gate
}

// omits returns a container that lacks a request or a limit which a quota insists on, or "".
func omits(pod *corev1.Pod, resource corev1.ResourceName, limit bool) string {
	if resource != corev1.ResourceCPU && resource != corev1.ResourceMemory || resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		list := container.Resources.Requests
		if limit {
			list = container.Resources.Limits
		}
		if _, has := list[resource]; !has {
			return container.Name
		}
	}
	return ""
}

func inScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) (in, known bool) {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating), true
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return isBestEffort(pod) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort), true
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podTerms(pod), func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil }), true
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.Spec.PriorityClassName
		listed := class != "" && slices.Contains(scope.Values, class)
		in, known = map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed, corev1.ScopeSelectorOpExists: class != "", corev1.ScopeSelectorOpDoesNotExist: class == "",
		}[scope.Operator]
	}
	return in, known
}

func isBestEffort(pod *corev1.Pod) bool {
	var options resourcehelper.PodResourcesOptions
	options.ExcludeOverhead = true
	requests, limits := resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options)
	return requests.Cpu().IsZero() && requests.Memory().IsZero() && limits.Cpu().IsZero() && limits.Memory().IsZero()
}

// podTerms returns those of a pod's affinity and anti-affinity, required or preferred.
func podTerms(pod *corev1.Pod) (terms []corev1.PodAffinityTerm) {
	if pod.Spec.Affinity == nil {
		return nil
	}
	for _, a := range []*corev1.PodAffinity{pod.Spec.Affinity.PodAffinity, (*corev1.PodAffinity)(pod.Spec.Affinity.PodAntiAffinity)} {
		if a == nil {
			continue
		}
		terms = append(terms, a.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}
