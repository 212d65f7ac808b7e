package differential

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/bench/peers/object"
)

// ruledRole makes pods that may have any rule about nodes and other pods.
func (c *trial) ruledRole() func(string) *corev1.Pod {
	template := object.Pod("", nil)
	template.Labels = map[string]string{"app": pick(c, "web", "db")}
	if c.chance(60) {
		template.Labels["version"] = pick(c, "1", "2")
	}
	c.addContainers(&template.Spec)
	c.addPlacement(&template.Spec)
	if c.chance(12) {
		template.Spec.Volumes = []corev1.Volume{c.sharedVolume()}
	}
	ephemeral := c.chance(4)
	return func(name string) *corev1.Pod {
		pod := template.DeepCopy()
		pod.Name, pod.UID = name, object.UID(name)
		if ephemeral {
			pod.Spec.Volumes = append(pod.Spec.Volumes, c.ephemeralVolume(pod))
		}
		return pod
	}
}

func (c *trial) addContainers(spec *corev1.PodSpec) {
	spec.HostNetwork = c.chance(6)
	count := 0
	container := func() corev1.Container {
		count++
		return corev1.Container{
			Name: fmt.Sprint("c", count), Image: "example.com/app", Resources: c.requirements(),
			Ports: some(c, 15, func() corev1.ContainerPort { return c.port(spec.HostNetwork) }),
		}
	}
	spec.Containers = some(c, 100, container)
	spec.InitContainers = append(some(c, 20, container), some(c, 15, container)...)
	for i := range spec.InitContainers {
		if c.chance(50) {
			spec.InitContainers[i].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
	}
	if c.chance(4) {
		spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyNever)
		spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{
			Action:    corev1.ContainerRestartRuleActionRestartAllContainers,
			ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{1}},
		}}
	}
	if c.chance(10) {
		spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: c.amount(corev1.ResourceCPU, 1)}
	}
	if c.chance(12) {
		level := c.requirements()
		for _, name := range []corev1.ResourceName{object.GPU, corev1.ResourceEphemeralStorage} {
			delete(level.Requests, name)
			delete(level.Limits, name)
		}
		spec.Resources = &level
	}
}

func (c *trial) requirements() corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		odds := 50
		if name == corev1.ResourceEphemeralStorage {
			odds = 5
		}
		if c.chance(odds) {
			r.Requests[name] = c.amount(name, 1)
		}
		if c.chance(odds / 2) {
			limit := c.amount(name, 2)
			limit.Add(r.Requests[name])
			r.Limits[name] = limit
		}
	}
	for _, name := range []corev1.ResourceName{object.GPU, hugePages} {
		if c.chance(8) {
			r.Limits[name] = c.amount(name, 2)
		}
	}
	return r
}

func (c *trial) port(hostNetwork bool) corev1.ContainerPort {
	port := corev1.ContainerPort{
		ContainerPort: pick[int32](c, 80, 80, 443),
		Protocol:      pick(c, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:        pick(c, "", "", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"),
	}
	if !hostNetwork && c.chance(85) {
		port.HostPort = port.ContainerPort
	}
	return port
}

func (c *trial) addPlacement(spec *corev1.PodSpec) {
	if c.chance(10) {
		spec.NodeSelector = map[string]string{zone: c.labelValue(zone)}
	}
	spec.Tolerations = some(c, 50, c.toleration)
	spec.Affinity = &corev1.Affinity{
		NodeAffinity:    &corev1.NodeAffinity{},
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(c, 18, c.podTerm)},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(c, 22, c.podTerm)},
	}
	if c.chance(20) {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: some(c, 96, c.nodeTerm)}
	}
	if c.chance(10) {
		spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 50, Preference: c.labelTerm()}}
		spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: c.podTerm()}}
	}
	for _, key := range []string{zone, object.Rack, object.Host} {
		if c.chance(14) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, c.spread(key))
		}
	}
}

func (c *trial) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key:      pick(c, "dedicated", "level", corev1.TaintNodeUnschedulable),
		Operator: pick(c, "", corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt),
		Effect:   pick(c, "", c.effect()),
	}
	switch t.Operator {
	case corev1.TolerationOpExists:
		t.Key = pick(c, t.Key, "")
	case corev1.TolerationOpLt, corev1.TolerationOpGt:
		t.Value = pick(c, "1", "2")
	default:
		t.Value = pick(c, "", "1", "x")
	}
	if t.Effect == corev1.TaintEffectNoExecute {
		t.TolerationSeconds = new(int64(0))
	}
	return t
}

func (c *trial) nodeTerm() (term corev1.NodeSelectorTerm) {
	if c.chance(80) {
		term = c.labelTerm()
	}
	if c.chance(25) {
		operator := pick(c, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		term.MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: operator, Values: []string{c.node()}}}
	}
	return term
}

func (c *trial) labelTerm() corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: some(c, 100, func() corev1.NodeSelectorRequirement {
		r := corev1.NodeSelectorRequirement{Key: pick(c, zone, object.Rack, generation)}
		r.Operator = pick[corev1.NodeSelectorOperator](c, "In", "In", "NotIn", "NotIn", "Exists", "Exists", "DoesNotExist", "Gt", "Lt")
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			r.Values = some(c, 100, func() string { return c.labelValue(r.Key) })
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			r.Key, r.Values = generation, []string{pick(c, "1", "2", "3")}
		}
		return r
	})}
}

func (c *trial) podSelector() *metav1.LabelSelector {
	switch {
	case c.chance(5):
		return nil
	case c.chance(10):
		return &metav1.LabelSelector{}
	case c.chance(70):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(c, "web", "db")}}
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{pick(c,
		metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{"web", "db"}},
		metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"db"}},
		metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpExists},
		metav1.LabelSelectorRequirement{Key: "canary", Operator: metav1.LabelSelectorOpDoesNotExist},
	)}}
}

func (c *trial) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{LabelSelector: c.podSelector(), TopologyKey: pick(c, zone, object.Rack, object.Host)}
	term.Namespaces = some(c, 15, func() string { return pick(c, metav1.NamespaceDefault, "other") })
	if c.chance(20) {
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pick(c, nil, map[string]string{"team": "red"})}
	}
	if term.LabelSelector != nil && c.chance(20) {
		*pick(c, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"version"}
	}
	return term
}

func (c *trial) spread(key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(c, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	s := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](c, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: c.podSelector(), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	switch {
	case c.chance(15):
		s.WhenUnsatisfiable = corev1.ScheduleAnyway
	case c.chance(25):
		s.MinDomains = new(int32(c.between(1, 4)))
	}
	if s.LabelSelector != nil && c.chance(20) {
		s.MatchLabelKeys = []string{"version"}
	}
	return s
}
