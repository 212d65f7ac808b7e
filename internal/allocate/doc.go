// Package allocate finds devices for claims, exactly.
//
// A claim is compiled into parts, which nothing but the supply of devices ties
// together (compile.go, part.go). A claim for two pairs of a GPU and a NIC, each pair under
// one PCIe root, is one part twice. Equal parts are one, whichever claim they come from.
//
// A question is a few parts with a count for each, and the devices that could serve them
// (question.go, load.go). The solver takes these steps until one settles it:
//
//  1. Counting gives an upper bound (bound.go).
//  2. A first attempt takes devices one by one, and moves earlier picks along
//     augmenting paths. For plain requests that is bipartite matching (attempt.go).
//  3. An integer program decides the rest. Its variables count parts and
//     interchangeable devices, and it branches on attribute values, alternatives
//     and the ways to fill a shared device or a set of counters (program*.go).
//
// The first two take polynomial time and no budget. The third is exponential in
// the worst case, since shares alone are bin packing, and a meter ends it.
//
// An [Allocator] only joins these, each of which owns its state:
//
//	compiler       turns specs into requests and parts
//	locator        finds the devices that nodes reach
//	classifier     tells which nodes look alike to the claims
//	solver         answers questions, and keeps the solutions that it finds
//	explainer      narrows a refusal down to a conflict
//	answerCache    keeps what the first two steps say of a node, from one decision to the next
//	delegate       asks the caller's own allocator instead
package allocate
