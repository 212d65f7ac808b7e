// Package preempt chooses the running pods to evict so that a group can start.
//
// The domain, the nodes, the devices and the victims are one decision. Victims have
// a lower priority than the group and are never its own members. They are chosen
// for the quorum alone, none of them can be spared from the plan, and extra pods
// then take what room is left. If the group would still not start, nobody is
// evicted.
//
// Of all the victims that would do, it takes those with the least [Cost], and
// [Report.Least] says whether that was proved. At equal cost it prefers pods that
// can run elsewhere (with [Options.Relocate]), then a gang's extra pods to those
// that drop it below its quorum, then younger pods.
//
// A pod that is already terminating costs nothing and is taken to be gone. The
// plan waits for it if it needs its room.
//
// For a group of one shape and victims that are independent of each other, the
// time is about linear in the pods of the priorities that it has to look at.
// Otherwise the worst case is exponential, and the solver's budget ends it.
package preempt
