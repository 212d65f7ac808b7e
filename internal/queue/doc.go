// Package queue is the machinery of muster.Queue, whose documentation has the behaviour.
//
// It makes the plans that a queue would which decided every entry again after every change,
// and its tests hold it to one. It differs only in skipping turns that would be refused.
//
//   - round.go walks the entries in order, and gives a turn to those that are due.
//   - changes.go reads what has changed from the snapshot's history.
//   - retry.go files each entry by how its last turn ended, and so knows which are due.
//   - bucket.go keeps together the entries that are short of the same room (needs.go).
//   - refusal.go is for refusals that room does not explain, one for each shape (shape.go).
//   - hold.go keeps the room of the head, which package hold finds.
//
// The entries of the snapshot's queues come after the round, in an order that depends on their use:
//
//   - lines.go has a line for each queue, and follows the changes.
//   - scan.go finds the first entry of a line that is due, and gates.go wakes a line that had none.
//   - turn.go gives the turns, and keeps the hold of a head that is in a line.
//   - alike.go lets one refusal stand for a line's entries of one shape.
//   - evictors.go ends loops of evictions.
package queue
