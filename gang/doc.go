// Package gang places a group of pods as one decision: all of its quorum, or
// nothing.
//
// The search is complete. Pods may have different requests, device claims,
// selectors and rules about each other, and the group may be a tree of subgroups
// and segments. If a
// placement exists, it is found or the verdict is [Undecided]; [Unschedulable]
// is always proved. Among placements the solver takes, in this order:
//
//  1. the one with the most pods;
//  2. the one in the domain that most members are nominated to;
//  3. the one that best meets the preferred topology;
//  4. the one in the domain that the [DomainScorer] ranks highest.
//
// [Result.Optimal] says whether the first was proved. The others get a small
// share of the budget.
//
// Nodes are ranked by a pod's own preferences and then by the [NodeScorer]. When
// no such greedy order reaches the most pods, the search that does ranks nodes by
// their room alone.
//
// The same cluster and group give the same result, whatever the order of the
// input or the snapshot's history, unless a deadline interrupts the decision.
//
// A group of one shape takes time in proportion to the nodes of the domains
// that its totals do not rule out, or to its own size if any node will do. The
// worst case is exponential, and [Options.Budget] ends it. The solver evicts
// nothing.
package gang
