// Package room finds the running pods that must give way for a group to reach its
// quorum, at the least cost. A [Policy] says which pods may, in which tiers, and what
// they cost. The search itself knows nothing of priorities or times.
//
// Take a gang of four 8-GPU pods that needs one rack, under a policy with two tiers:
//
//  1. [Finder.Find] takes the terminating pods away, as they cost nothing, and compiles
//     the group on what is left (room.go, group.go).
//  2. It explores the empty tier, then the first, and the second only if that could be
//     cheaper than the best solution so far (tiers.go).
//  3. Within a tier each rack gets a lower bound (domain.go). A quick one counts GPUs
//     alone, and rules out most racks (scan.go).
//  4. In the others, each node's pods are gathered into units (node.go, unit.go), and the
//     cheapest that make room for 1, 2, … pods are found (cover.go, curve.go). Dynamic
//     programming picks the cheapest four places in the rack (site.go, estimate.go), for each
//     need of the group (need.go) and within its rules across nodes (layout.go).
//  5. A builder makes a draft of such estimates, task by task (task.go, build.go, draft.go,
//     weight.go, slope.go), which the solver confirms on a fork (heuristics.go, whatif.go). For
//     one shape and independent victims, as here, it meets the bound and is the answer.
//  6. Otherwise prices on the totals raise the bound (price.go), pieces of the draft are placed
//     again (improve.go), and an integer program closes the gap or narrows it (exact.go,
//     options.go). Where no draft holds, the solver's own greedy placement serves (greedy.go).
//  7. The solver places the whole group with the best victims gone, and each victim
//     that this plan can do without is reprieved (finish.go, reprieve.go, obstruction.go).
package room
