package forest

import "slices"

// A Victim is the pods that one workload loses to a group of another queue.
type Victim struct {
	Queue *Node
	// Branch is the highest queue at or above that one which is not also above the group's.
	Branch  *Node
	Amounts []Amount
}

// Borrows reports whether each queue from the victim's own up to its branch borrows one of some pairs.
func (v *Victim) Borrows(contested []ID) bool {
	for n := v.Queue; n != v.Branch.Parent; n = n.Parent {
		if !n.BorrowsAny(contested) {
			return false
		}
	}
	return true
}

// BelowFloor returns a queue that is below its floor in a pair that the victim used, or nil.
func (v *Victim) BelowFloor() *Node {
	for n := v.Queue; n != v.Branch.Parent; n = n.Parent {
		if slices.ContainsFunc(v.Amounts, func(a Amount) bool { return n.Floor(a.ID) > 0 && n.Used(a.ID) < n.Floor(a.ID) }) {
			return n
		}
	}
	return nil
}

// Unjustified looks for an order of some victims in which each may be taken once those before it
// are gone. It returns nil if there is one, and otherwise victims of which none could be last.
// The victims must be gone from the view, which is left as it was. mayGo is asked with the
// victim back, and must not turn false as use rises.
//
// It works backwards, and puts back any victim that could have been the last. That only
// raises the use which the others see, so no choice is wrong. It takes O(n²) calls of
// mayGo at worst, and mostly O(n).
func Unjustified(victims []*Victim, mayGo func(*Victim) bool) []*Victim {
	left, back := slices.Clone(victims), make([]*Victim, 0, len(victims))
	for before := -1; len(left) > 0 && len(back) > before; {
		before = len(back)
		left = slices.DeleteFunc(left, func(v *Victim) bool {
			v.Queue.ChargeAll(v.Amounts, 1)
			if !mayGo(v) {
				v.Queue.ChargeAll(v.Amounts, -1)
				return false
			}
			back = append(back, v)
			return true
		})
	}
	for _, v := range back {
		v.Queue.ChargeAll(v.Amounts, -1)
	}
	if len(left) == 0 {
		return nil
	}
	return left
}
