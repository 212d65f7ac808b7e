// Package dra allocates devices to claims, as Dynamic Resource Allocation does in
// Kubernetes, but for any number of claims and nodes at once.
//
// It guarantees that:
//
//   - An allocation keeps every rule: selectors, counts, alternatives, matching and
//     distinct attributes, counters, shared capacity, taints and reach.
//   - A refusal is proved, and names a set of requests that conflict and what is
//     short. No claim is refused because an earlier one took what it needed.
//   - The result depends only on the snapshot and the demands.
//
// Equal requests are treated as one, and so are devices that no request can tell
// apart, whatever their UUIDs. Most questions are then settled by counting and
// matching, in polynomial time. Shares and counters make the problem NP-hard, so
// the rest is searched within a budget of steps and may end [Undecided].
//
// Publish devices with [snapshot.Snapshot.SetSlice], and call [Allocator.Allocate].
// To choose nodes and devices together, give pods Claims and use package gang.
package dra
