package kinds

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// expandDaemonSet makes a pod for each node that should have one and has none that is up to date.
func expandDaemonSet(x *expander, set *appsv1.DaemonSet) {
	pods := &group.Replicas{Prefix: set.Name, CountField: "spec.template", Template: &set.Spec.Template, TemplateField: "spec.template"}
	current, outdated := x.sortByRevision(pods, appsv1.ControllerRevisionHashLabelKey, func(*corev1.Pod) int { return 0 })
	addDaemonTolerations(&pods.Template.Spec)
	selected, nodes := x.daemonNodes(pods)
	switch {
	case x.Source.IsStored() && len(nodes) > 0:
		x.Warnf("kind", "has no pods in the input, so the room that they take counts as free")
		return
	case len(nodes)+len(x.loader.Offers) == 0 && !x.Source.IsStored():
		x.Warnf("spec.template", "selects no node of the input")
	}
	served, surging := map[string]bool{}, surges(set.Spec.UpdateStrategy.RollingUpdate)
	var deleted []*corev1.Pod
	for i, pod := range slices.Concat(current, outdated) {
		node := convert.DaemonNode(pod)
		switch {
		case !selected[node]:
			deleted = append(deleted, pod)
		case i < len(current) || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
			served[node] = true
		case !surging:
			deleted = append(deleted, pod)
		}
	}
	x.replace(deleted)
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return served[node] })
	pods.Count, pods.Finish = len(nodes), func(pod *corev1.Pod, i int) { group.ConfineToNode(&pod.Spec, nodes[i]) }
	if x.wrapper != nil {
		x.addIndependent(0, pods)
	} else {
		x.loader.expansion.Add(x.Findings, pods)
	}
}

// surges reports whether a node gets its new pod before it loses the old one.
func surges(rolling *appsv1.RollingUpdateDaemonSet) bool {
	return rolling != nil && rolling.MaxSurge != nil && rolling.MaxSurge.String() != "0" && rolling.MaxSurge.String() != "0%"
}

// addDaemonTolerations adds those that the controller gives every pod.
func addDaemonTolerations(spec *corev1.PodSpec) {
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
}

// daemonNodes returns the nodes that a template's name, selector and affinity select, where a pod
// may stay, and in order those of them whose taints also let one start.
func (x *expander) daemonNodes(pods *group.Replicas) (selected map[string]bool, tolerated []string) {
	spec := &pods.Template.Spec
	pod := &corev1.Pod{Spec: *(&corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations}).DeepCopy()}
	f := &object.Findings{Source: x.Source, Prefix: "spec.template."}
	rules := convert.Pod(f, x.loader.Catalog, pod, convert.PodOptions{}).Constraints
	x.Err = cmp.Or(x.Err, f.Err)
	selected = map[string]bool{}
	for i := range x.loader.nodes {
		node := &x.loader.nodes[i]
		selects, starts := daemonOn(rules, node)
		selected[node.Name] = cmp.Or(spec.NodeName, node.Name) == node.Name && selects
		if selected[node.Name] && starts {
			tolerated = append(tolerated, node.Name)
		}
	}
	return selected, tolerated
}

// daemonOn reports whether the rules of a daemon, which may be nil, select a node, and whether its taints let one start.
func daemonOn(rules *snapshot.Constraints, node *snapshot.Node) (selects, starts bool) {
	repels := func(t snapshot.Taint) bool { return t.Effect != snapshot.PreferNoSchedule && !rules.Tolerates(t) }
	selects = rules == nil || snapshot.MatchLabels(rules.NodeSelector).Matches(node.Labels) && rules.NodeAffinity.Matches(node)
	return selects, !slices.ContainsFunc(node.Taints, repels)
}
