// Package capacity says which nodes to add so that pending groups can start, at the least price.
//
// [Grow] takes a snapshot, some groups and some [Offer] values. It uses the room that is free
// first, evicts and moves nothing, and returns the units to buy, a plan for each group, and a
// proved lower bound on the price. Every plan has passed [snapshot.Snapshot.Verify] on the grown
// cluster, so each rule holds on the new nodes too, topology and devices included.
//
// A group starts when it reaches its MinCount, and nothing is bought for its pods beyond that. A
// group without a MinCount needs all its pods.
//
// The search has three stages:
//
//   - A relaxation keeps each pod's requests, devices and choice of nodes, the pods that it cannot
//     share a node with, and the widest domain that its gang requires. Solving that gives the
//     bound and a layout (relaxation.go, sketch.go, ties.go).
//   - The layout is bound under every rule. The solver of package gang places the groups that
//     break one, on more nodes if it must, and their pods are then packed again within the domains
//     that it chose (cluster.go, mend.go).
//   - If the problem is small, an integer program looks for any cheaper purchase (exact.go).
//
// The first two take polynomial time beside their share of the budget. The last is exponential in
// the worst case.
package capacity
