package snapshot

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
)

// admission has the rules that read only the node's own properties.
func (*checker) admission(pod *Pod, node *target) string {
	c := pod.constraints()
	if !c.selectsNode(node.Node) {
		return "it does not match the node selector or affinity"
	}
	if taint, found := c.untolerated(node.Taints); found {
		return fmt.Sprintf("the taint %q is not tolerated", taint.Key)
	}
	if node.Unschedulable && !c.Tolerates(Taint{Key: UnschedulableTaint, Effect: NoSchedule}) {
		return "the node is unschedulable"
	}
	for _, feature := range c.Features {
		if !slices.Contains(node.Features, feature) {
			return fmt.Sprintf("the node lacks the feature %q", feature)
		}
	}
	for _, terms := range c.VolumeAffinity {
		if !terms.Matches(node.Node) {
			return "a volume cannot be reached"
		}
	}
	return ""
}

func (c *Constraints) selectsNode(node *Node) bool {
	for key, want := range c.NodeSelector {
		if value, ok := node.Labels[key]; !ok || value != want {
			return false
		}
	}
	return c.NodeAffinity.Matches(node)
}

func (c *Constraints) untolerated(taints []Taint) (Taint, bool) {
	for _, taint := range taints {
		if taint.Effect != PreferNoSchedule && !c.Tolerates(taint) {
			return taint, true
		}
	}
	return Taint{}, false
}

func (c *checker) room(pod *Pod, node *target) (why string) {
	store := c.snap.read()
	if int64(len(node.extraPods)) >= store.Resource(Pods).Free(node.slot) {
		return "the node takes no more pods"
	}
	var short string // the first by name, so that the error does not depend on map order
	for name, request := range pod.Requests {
		free := store.Resource(name).Free(node.slot)
		for _, other := range node.extraPods {
			free = max(free-other.Requests[name], 0)
		}
		if request > free && (why == "" || name < short) && c.snap.servingClass(name, node.Node) == nil {
			short, why = name, fmt.Sprintf("it asks for %d of %q and %d is free", request, name, free)
		}
	}
	return why
}

// A limitedDomain is the name of a limit and a key for one of its domains.
type limitedDomain struct{ limit, values string }

// limits also charges the pod, since a failure ends the replay.
func (c *checker) limits(pod *Pod, node *target) string {
	for name, limit := range c.snap.read().Limits() {
		amount := pod.Consumes(limit.Resource)
		values, ok := labelValues(node.Node, limit.Keys)
		if amount == 0 || !ok || len(limit.Values) > 0 && !slices.Equal(values, limit.Values) {
			continue
		}
		domain := limitedDomain{name, string(fingerprint.Append(nil, &values))}
		consumed, known := c.consumed[domain]
		if !known {
			consumed = c.consumption(limit, node)
		}
		if amount > limit.Max-consumed {
			return fmt.Sprintf("it would pass the limit %q", name)
		}
		c.consumed = with(c.consumed, domain, consumed+amount)
	}
	return ""
}

// consumption sums a limit's resource over the domain around a node.
func (c *checker) consumption(limit ledger.Limit, node *target) (sum int64) {
	store := c.snap.read()
	resource := store.Resource(limit.Resource)
	for _, slot := range store.Cluster().Around(node.slot, limit.Keys...).Nodes() {
		sum = wide.Add(sum, resource.Consumed(slot))
		for _, nominee := range c.nominees[store.Name(slot)] {
			sum = wide.Add(sum, nominee.Consumes(limit.Resource))
		}
	}
	return sum
}

func labelValues(node *Node, keys []string) (values []string, ok bool) {
	for _, key := range keys {
		value, ok := node.Labels[key]
		if !ok {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

func (c *checker) ports(pod *Pod, node *target) string {
	for _, port := range pod.constraints().HostPorts {
		others := slices.AppendSeq(slices.Clone(node.extraPods), c.snap.read().TaggedOn(port.tag(), node.slot))
		for _, other := range others {
			if slices.ContainsFunc(other.constraints().HostPorts, port.Clashes) {
				return fmt.Sprintf("host port %d is taken", port.Port)
			}
		}
	}
	return ""
}

func (c *checker) volumes(pod *Pod, node *target) string {
	for _, claim := range pod.constraints().ExclusiveVolumes {
		mounts := func(other *Pod) bool {
			return other.Namespace == pod.Namespace && slices.Contains(other.constraints().ExclusiveVolumes, claim)
		}
		bound := c.snap.read().AnyTagged(ledger.Tag{Kind: ledger.ExclusiveVolume, Namespace: pod.Namespace, Text: claim}, nil)
		if bound || c.mounted[claim] || slices.ContainsFunc(c.nominees[node.Name], mounts) {
			return fmt.Sprintf("the volume claim %q is in use", claim)
		}
	}
	for _, claim := range pod.constraints().ExclusiveVolumes { // a failure ends the replay
		c.mounted = with(c.mounted, claim, true)
	}
	return ""
}
