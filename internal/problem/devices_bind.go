package problem

import (
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// An Assignment is some pods of a shape on a node.
type Assignment struct {
	Shape int
	Slot  ledger.Slot
	Pods  int
}

// A wantList has each claim that some assignments need allocated.
type wantList struct {
	wants []allocate.Want
	// firsts has, for each want, the entry and the assignment that first needed it.
	firsts []firstUse
	shared map[*SharedClaim]int // by index in wants
}

type firstUse struct {
	entry, group string
	assignment   int
}

func (d *Devices) wants(assignments []Assignment, onlyTied bool) *wantList {
	l := &wantList{wants: make([]allocate.Want, 0, len(assignments)), firsts: make([]firstUse, 0, len(assignments)), shared: map[*SharedClaim]int{}}
	slots := make([]ledger.Slot, len(assignments))
	for i, assignment := range assignments {
		slots[i] = assignment.Slot
		uses := d.shapes[assignment.Shape].uses
		if extended, _ := d.extendedOn(assignment.Shape, assignment.Slot); extended != nil {
			uses = append(slices.Clip(uses), claimUse{Claim: extended, entry: snapshot.ExtendedResources})
		}
		for _, use := range uses {
			if use.tied || !onlyTied {
				l.add(use, i, assignment.Pods, slots[i:i+1:i+1])
			}
		}
	}
	for _, i := range l.shared {
		slices.SortFunc(l.wants[i].Nodes, d.table.ByName)
		l.wants[i].Nodes = slices.Compact(l.wants[i].Nodes)
	}
	return l
}

func (l *wantList) add(use claimUse, assignment, pods int, node []ledger.Slot) {
	if i, known := l.shared[use.shared]; known {
		l.wants[i].Nodes = append(l.wants[i].Nodes, node...)
		return
	}
	if use.shared != nil {
		l.shared[use.shared], pods, node = len(l.wants), 1, slices.Clone(node)
	}
	for range pods {
		l.wants, l.firsts = append(l.wants, allocate.Want{Claim: use.Claim, Nodes: node}), append(l.firsts, firstUse{use.entry, use.group, assignment})
	}
}

// Bind allocates the claims of some bindings, each of which has an assignment of one pod.
// It returns false if the budget does not allow that.
func (d *Devices) Bind(bindings []snapshot.Binding, assignments []Assignment) ([]snapshot.ClaimBinding, bool) {
	l := d.wants(assignments, false)
	if len(l.wants) == 0 {
		return nil, true
	}
	allocations, answer := d.Allocate(l.wants)
	if answer != budget.Yes {
		return nil, false
	}
	claims := make([]snapshot.ClaimBinding, len(allocations))
	for i, first := range l.firsts {
		claims[i] = snapshot.ClaimBinding{Group: first.group, Name: first.entry, Allocation: allocations[i]}
		if first.group == "" {
			claims[i].Pod = bindings[first.assignment].Pod
		}
	}
	return claims, true
}
