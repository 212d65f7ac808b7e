package problem

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// RuleHostPort keeps pods whose host ports clash on different nodes.
const RuleHostPort Rule = "host port"

func hasHostPorts(c *snapshot.Constraints) bool { return len(c.HostPorts) > 0 }

func hostPortsConflict(p pair, _ *snapshot.Node) bool {
	return slices.ContainsFunc(p.pending.Constraints.HostPorts, func(port snapshot.HostPort) bool { return occupies(p.other, port) })
}

func occupies(pod *snapshot.Pod, port snapshot.HostPort) bool {
	return slices.ContainsFunc(constraintsOf(pod).HostPorts, port.Clashes)
}

func compileHostPorts(c *compiler) {
	for _, o := range distinct(c, func(s *Shape) []snapshot.HostPort { return s.Pod.Constraints.HostPorts }) {
		reason := Reason{RuleHostPort, strconv.Itoa(int(o.rule.Port))}
		clashes := func(pod *snapshot.Pod) bool { return occupies(pod, o.rule) }
		c.bar(reason, o.owners, c.nominated(ByNode(), clashes))
		if tag := (ledger.Tag{Kind: ledger.HostPort, Text: reason.Subject}); c.store.AnyTagged(tag, clashes) {
			c.requireOf(o.owners, reason, func(slot ledger.Slot) bool {
				for pod := range c.store.TaggedOn(tag, slot) {
					if clashes(pod) {
						return false
					}
				}
				return true
			})
		}
		c.exclude(reason, ByNode(), o.owners, c.shapesMatching(clashes))
	}
}
