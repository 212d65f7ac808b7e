// Package quota is the policy of queues: who may use how much, who goes next, and whose pods may be
// taken back. The queues themselves are in package snapshot, which checks every plan against them.
//
// A muster.Scheduler decides a group that names a [snapshot.Queue] as one question: its flavors,
// its nodes, its devices and its victims. So no pod is evicted for a group that would then have
// quota and no room, and a flavor without room hides none that has both. A group that quota keeps
// out is Waiting, and one that has quota or could get it, but has no room, is Unschedulable.
//
// # Victims
//
// The queue's [snapshot.EvictionPolicy] says whom its groups may evict. Pods of another queue go
// only while that queue, and each above it up to the common ancestor, borrows what is contested: what
// is short or, if room is, all that the group requests. If the group would borrow too, that must hold
// for each victim even as the last. Among the victims that are allowed, the cost is that of package
// preempt, by their priorities in their queues.
//
// # Order
//
// The first group of each queue is compared with the others' as if it were admitted. One that would not
// borrow goes first. Then, in a tree with fair share, the one whose side would have the lowest share
// does, level by level from the root. In any other tree it is the one that borrows from the nearest
// queues. Priority and age break ties.
//
// [Turns] gives that order for a list of groups, and a muster.Queue for groups that come and go.
// [Admit] asks about quota alone.
package quota
