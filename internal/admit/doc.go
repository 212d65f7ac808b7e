// Package admit decides quota together with placement. Package quota documents the behaviour.
//
// Take a gang of four 8-GPU pods, in a queue with two flavors:
//
//  1. Its pods are gathered into sets that each take one flavor (request.go), and each way to
//     give them flavors is an option with its needs of quota (option.go, quorum.go).
//  2. For each option that has quota, the solver is given a copy of the group that is confined to
//     those flavors, and to what is available if the group is elastic (decide.go).
//  3. If none fits, the search for room gets the same copy. Its candidates are those that the
//     queue may evict (evict.go, claim.go), and its victims must also free the quota that
//     is short (condition.go, bound.go).
//  4. A refusal says what was short (explain.go).
//
// An [Order] says which of many groups is decided next (order.go, ticket.go), and a [Monitor]
// which of them are not worth a decision (monitor.go).
package admit
