// Package allocate finds devices for claims, exactly.
//
// A claim is compiled into parts, which nothing but the supply of devices ties
// together. Equal parts are one, whichever claim they come from, so a question is
// a few parts with a count for each. It is asked of a scene: the devices that could
// serve them. The first of these steps that settles it ends it:
//
//  1. Counting gives an upper bound (bound.go).
//  2. A first attempt takes devices one by one, and moves earlier picks along
//     augmenting paths. For plain requests that is bipartite matching (attempt.go).
//  3. An integer program decides the rest. Its variables count parts and
//     interchangeable devices, and it branches on attribute values, alternatives
//     and the ways to fill a shared device or a set of counters (program.go,
//     supply.go).
//
// The first two take polynomial time and no budget. The third is exponential in
// the worst case, since shares alone are bin packing, and a meter ends it.
//
// What the first two say of one node is kept with the inventory, for all nodes whose
// devices are in the same state (state.go, routine.go).
package allocate
