package problem

import (
	"slices"

	"github.com/muster/muster/snapshot"
)

// A rule is one row of the table from which all else learns how pods may be placed. Each
// has a file of its own.
//
// The tests of a rule with neither conflicts nor counts are taken to depend on the node
// alone, so that no eviction is tried for them.
type rule struct {
	// compile gives the shapes their tests, couplings and preferences.
	compile func(*compiler)
	// selectors, if not nil, appends the pod selectors that the rule has in some constraints.
	// Pods that they tell apart are of different shapes.
	selectors func([]snapshot.Selector, *snapshot.Constraints) []snapshot.Selector

	// The rest is for the hard rules between pods. has reports whether a pod has one.
	has func(*snapshot.Constraints) bool
	// conflicts reports whether the other pod, if it ran on a node, would keep the pending
	// one off that. A nil node asks whether it could help to keep it off any. Evicting such a pod
	// can only help, but see [groupVolumes].
	conflicts func(pair, *snapshot.Node) bool
	// counts reports whether the other pod is one whose presence may help the pending one,
	// so that evicting it may do harm, and the order of placement matters.
	counts func(pair) bool
}

// rules is the table. An explanation names the first that a node fails.
var rules = [...]rule{
	{compile: compileNodeAffinity},
	{compile: compileTaints},
	{compile: compileVolumeAffinity},
	{compile: compileVolumeClaims},
	{compile: compileVolumeDrivers},
	{compile: compileFilter},
	{compile: compileAntiAffinity, selectors: antiAffinitySelectors, has: hasAntiAffinity, conflicts: antiAffinityConflicts},
	{compile: compileHostPorts, has: hasHostPorts, conflicts: hostPortsConflict},
	{compile: compileExclusiveVolumes, has: hasExclusiveVolumes, conflicts: volumesConflict},
	{compile: compileAttachLimits, has: hasAttachments, conflicts: attachmentsConflict},
	{compile: compileAffinity, selectors: affinitySelectors, has: hasAffinity, counts: affinityCounts},
	{compile: compileSpread, selectors: spreadSelectors, has: hasHardSpread, counts: spreadCounts},
	{compile: compileLimits},
	{compile: compileAllowances},
	{compile: compileClaimUse},
	{compile: compileNodePreferences},
	{compile: compilePodPreferences, selectors: preferenceSelectors},
}

// A pair is a pending pod, with its namespace and constraints filled in, and another pod.
type pair struct {
	snap           *snapshot.Snapshot
	pending, other *snapshot.Pod
}

// Relates reports whether some constraints have a hard rule between pods.
func Relates(c *snapshot.Constraints) bool {
	return slices.ContainsFunc(rules[:], func(r rule) bool { return r.has != nil && r.has(c) })
}

// Ordered reports whether some constraints have a rule that one pod can open a node to.
func Ordered(c *snapshot.Constraints) bool {
	return slices.ContainsFunc(rules[:], func(r rule) bool { return r.counts != nil && r.has(c) })
}

// Selectors returns all the pod selectors of some constraints.
func Selectors(c *snapshot.Constraints) (all []snapshot.Selector) {
	for i := range rules {
		if r := &rules[i]; r.selectors != nil {
			all = r.selectors(all, c)
		}
	}
	return all
}

// selectorsAgainst returns those by which a pod can keep others away.
func selectorsAgainst(c *snapshot.Constraints) (all []snapshot.Selector) {
	for i := range rules {
		if r := &rules[i]; r.selectors != nil && r.conflicts != nil {
			all = r.selectors(all, c)
		}
	}
	return all
}

// Conflicts reports whether another pod, if it ran on a node, would keep a pending one off
// that. A nil node stands for any. The pending pod must have its namespace and constraints.
func Conflicts(snap *snapshot.Snapshot, pending, other *snapshot.Pod, node *snapshot.Node) bool {
	for i := range rules {
		if r := &rules[i]; r.conflicts != nil && r.conflicts(pair{snap, pending, other}, node) {
			return true
		}
	}
	return false
}

// Counts reports whether a rule of a pending pod counts another, which may then help it.
func Counts(snap *snapshot.Snapshot, pending, other *snapshot.Pod) bool {
	for i := range rules {
		if r := &rules[i]; r.counts != nil && r.counts(pair{snap, pending, other}) {
			return true
		}
	}
	return false
}

// A Rule is a kind of reason for which a pod cannot go on a node. Package gang gives the
// meaning of each.
type Rule string

// RuleResource is the only one that is not in the table.
const RuleResource Rule = "resource"

// A Reason is a rule and the resource, key or name that it is about.
type Reason struct {
	Rule    Rule
	Subject string
}
